package manual

// This file says what the manual knows of a variable of the inventory.

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lithammer/dedent"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

var (
	// listedName is a variable in a list of them, with the values that pass in brackets after it.
	listedName = regexp.MustCompile("`([a-zA-Z0-9_*]+)`(?: \\(((?:`[^`]*`|[^`)])*)\\))?")
	yamlBlock  = regexp.MustCompile("(?s)```yaml\n(.*?\n) *```")
)

// classes say in a sentence what each section of the page means.
var classes = map[string]string{
	"Honoured":               "kubejet uses it.",
	"Deliberately different": "kubejet does this in another way than kubespray.",
	"Warned of":              "kubejet warns, and goes on without it.",
	"Refused":                "kubejet stops before it changes anything. --ignore-var NAME makes that a warning.",
	"Of no bearing":          "It has no effect.",
}

var variables = sync.OnceValue(func() map[string][]Part {
	found := map[string][]Part{}
	for _, each := range rowsOf(references()["variables"]) {
		names := slices.IndexFunc(each.cells, func(cell Part) bool { return strings.HasPrefix(cell.Heading, "Variable") })
		if names < 0 {
			continue
		}
		for _, name := range listedName.FindAllStringSubmatch(each.cells[names].Text, -1) {
			parts := slices.Concat([]Part{{"Topic", each.subsection}}, each.cells[:names], []Part{{"Effect", classes[each.section]}, {"Passes with", name[2]}}, each.cells[names+1:])
			for i := range parts {
				// The mark of a footnote means nothing away from its page.
				parts[i].Text = strings.TrimSuffix(parts[i].Text, " †")
			}
			found[name[1]] = append(found[name[1]], lists.Filter(parts, func(part Part) bool { return part.Text != "" })...)
		}
	}
	return found
})

// Variables are the names that the manual lists, sorted.
func Variables() []string {
	return lists.Reject(slices.Sorted(maps.Keys(variables())), func(name string) bool { return strings.HasSuffix(name, "*") })
}

// Variable gives its effect, its default, an example and the pages that speak of it. For an unknown name it gives nothing.
func Variable(name string) []Entry {
	parts := variables()[name]
	for end := len(name); parts == nil && end > 0; end-- {
		parts = variables()[name[:end]+"*"]
	}
	if parts == nil {
		return nil
	}
	pages := lists.Filter(slices.Concat(Runbooks(), References()), func(page string) bool {
		return page != "variables" && (strings.Contains(source(page, ""), "`"+name+"`") || strings.Contains(source(page, ""), name+":"))
	})
	more := []Part{{"Example", example(name, parts, pages)}, {"Pages", strings.Join(pages, ", ")}}
	return []Entry{{name, slices.Concat(parts, lists.Filter(more, func(part Part) bool { return part.Text != "" }))}}
}

//go:embed examples.yaml
var examples string

// example is the variable as one of the pages sets it, or else as examples.yaml does, or else with its default.
func example(name string, parts []Part, pages []string) string {
	setting := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `:.*(\n[ -].*)*`)
	for _, page := range pages {
		for _, block := range yamlBlock.FindAllStringSubmatch(source(page, ""), -1) {
			if lines := setting.FindString(dedent.Dedent(block[1])); lines != "" {
				return "\n" + lines
			}
		}
	}
	if lines := setting.FindString(examples); lines != "" {
		return "\n" + lines
	}
	written, has := lists.Find(parts, func(part Part) bool { return part.Heading == "Default" && strings.HasPrefix(part.Text, "`") })
	if !has {
		return ""
	}
	value := strings.Trim(written.Text, "`")
	if strings.HasPrefix(value, "{{") || strings.HasPrefix(value, "*") || strings.Contains(value, ": ") && !strings.ContainsAny(value[:1], "[{") {
		value = "'" + value + "'"
	}
	return "\n" + name + ": " + value
}
