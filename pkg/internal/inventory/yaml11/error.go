package yaml11

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

const (
	templateAsMap  = "a value starts with a template but has no quotes, so YAML takes it for a map"
	quoteTemplates = `Put quotes around a value that starts with {{, as in name: "{{ other }}".`
)

// Error is a fault in a document. It never quotes a value, which may be a secret.
type Error struct {
	Line        int
	Cause, Next string
	// Limit is set when the document is well formed but too large.
	Limit bool
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

var (
	libraryMessage   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor    = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	unquotedTemplate = regexp.MustCompile(`^\s*(?:- +|[^#\s][^#]*?: +)\{[{%]`)
	tightColon       = regexp.MustCompile(`^\s*\w+(?::\S| *=)`)
	halfQuoted       = regexp.MustCompile(`^\s*(?:- +|[\w.-]+: +)(?:"[^"\\]*"|'[^']*')[^\s:']`)
	tabIndent        = regexp.MustCompile(`^ *\t\s*[^#\s]`)
)

func syntaxError(text string, err error) *Error {
	parts := libraryMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		parts = []string{"", "", err.Error()}
	}
	message := parts[2]
	lines := strings.Split(text, "\n")
	reported, _ := strconv.Atoi(parts[1])
	if strings.Contains(message, "exceeded max depth") {
		return tooDeep(max(reported, 1))
	}
	line := firstFailingLine(lines, max(reported, 1), err.Error())
	out := &Error{Line: line, Cause: "this is not valid YAML: " + message,
		Next: "Check the indentation and the quotes of this line and the one before it."}
	switch source := lines[line-1]; {
	case tabIndent.MatchString(source):
		out.Cause, out.Next = "this line is indented with a tab, which YAML forbids", "Indent it with spaces."
	case unquotedTemplate.MatchString(source):
		out.Cause, out.Next = templateAsMap, quoteTemplates
	case strings.Contains(source, "\u00a0") || line > 1 && strings.Contains(lines[line-2], ":\u00a0"):
		out.Cause, out.Next = "this line or the one before it has a no-break space, which YAML does not take for a space", "Replace it with a plain space."
	case strings.HasPrefix(source, "<<<<<<<"):
		out.Cause, out.Next = "this line is a marker of a Git merge conflict", "Resolve the conflict."
	case strings.HasPrefix(source, "```"):
		out.Cause, out.Next = "this line is a code marker that was copied from Markdown", "Remove the lines that start with ```."
	case tightColon.MatchString(source):
		out.Cause, out.Next = "the name on this line is not followed by a colon and a space", "Write name: value."
	case halfQuoted.MatchString(source):
		out.Cause, out.Next = "the value goes on after its closing quote", `Put the quotes around the whole value, as in name: "{{ other }}/path".`
	case unknownAnchor.MatchString(message):
		out.Cause, out.Next = "a value starts with * but names no anchor", "Define the anchor earlier in the file, or put quotes around the value."
	}
	return out
}

// firstFailingLine finds the shortest run of lines that fails as the whole text does. The library often names
// the line where the enclosing map began, which may be hundreds of lines before the fault.
func firstFailingLine(lines []string, from int, message string) int {
	low, high := min(from, len(lines)), len(lines)
	for low < high {
		middle := (low + high) / 2
		var node yaml.Node
		if err := yaml.Unmarshal([]byte(strings.Join(lines[:middle], "\n")+"\n"), &node); err != nil && err.Error() == message {
			high = middle
		} else {
			low = middle + 1
		}
	}
	if low == len(lines) && lines[low-1] == "" {
		return min(from, low)
	}
	return low
}

func tooDeep(line int) *Error {
	return &Error{Line: line, Limit: true, Cause: fmt.Sprintf("values nest more than %d deep", py.MaxDepth), Next: "Flatten the value."}
}

func unknownTag(node *yaml.Node) *Error {
	return &Error{Line: node.Line, Cause: "the value starts with a tag that is not supported", Next: "Put quotes around a value that starts with !. The tags !vault and !unsafe are known."}
}
