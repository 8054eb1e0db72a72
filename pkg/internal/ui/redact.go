// Package ui renders events, plans and problems: on a terminal, as plain lines and in the log file.
package ui

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/engine"
)

// Mask stands in for a secret.
const Mask = "********"

// shortestSecret is the least length of a value that is masked.
// Masking a shorter one, such as a port from a vaulted file, would also hide unrelated text.
const shortestSecret = 5

// Redactor masks secrets in output. kubejet itself should never print one, but an error from a host may quote one.
type Redactor struct {
	// Secrets gives the values known so far. It may be nil.
	Secrets func() []string
}

var (
	urlPassword     = regexp.MustCompile(`(://[^/\s:@]*:)[^/\s]+@`)
	anyURL          = regexp.MustCompile(`://\S+`)
	secretParameter = regexp.MustCompile(`(?i)([?&;][\w.-]*(?:token|key|secret|sig|signature|passw(?:or)?d|credential|auth|jwt)=)[^"'&#;]+`)
	bootstrapToken  = regexp.MustCompile(`\b([a-z0-9]{6}\.)[a-z0-9]{16}\b`)
	jsonString      = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)
)

// Text masks the secrets in a text.
func (r *Redactor) Text(text string) string {
	if r.Secrets != nil {
		// Longest first, since one secret may hold another.
		secrets := slices.SortedFunc(slices.Values(r.Secrets()), func(a, b string) int { return len(b) - len(a) })
		for _, secret := range secrets {
			if len(secret) >= shortestSecret {
				text = maskFolded(strings.ReplaceAll(text, secret, Mask), secret)
			}
		}
	}
	return bootstrapToken.ReplaceAllString(maskURLs(text), "${1}"+Mask)
}

// literal is a word of a shell command in which nothing runs. Masking any other could hide a command from the person who approves it.
const literal = `('[^'$` + "`" + `;|&\n]*'|"[^"$` + "`" + `;|&\n]*"|[^\s'"$` + "`" + `;|&()<>]+)`

// commandSecret finds the usual ways in which a command is given a password.
var commandSecret = regexp.MustCompile(`((?i:(?:pass(?:w(?:or)?d|phrase)?|token|secret|key)=|--[\w-]*(?:pass(?:w(?:or)?d|phrase)?|token|secret|key) +|(?:bearer|basic|token:|key:) +)` +
	`|(?:-u|--user) +['"]?[^\s:]+:|sshpass +-p *|ipmitool\b[^;|&\n]* -P *|mysql\w*\b[^;|&\n]* -p)` + literal)

// Impact masks the known secrets in the site's commands, and the words that look like one.
func (r *Redactor) Impact(impact engine.Impact) engine.Impact {
	impact.Commands = slices.Clone(impact.Commands)
	for i, command := range impact.Commands {
		impact.Commands[i].Text = commandSecret.ReplaceAllString(r.Text(command.Text), "${1}"+Mask)
	}
	return impact
}

// maskURLs masks the password of each URL, and the query parameters in which signed links and private mirrors carry a secret.
func maskURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return anyURL.ReplaceAllStringFunc(text, func(url string) string {
		return secretParameter.ReplaceAllString(urlPassword.ReplaceAllString(url, "${1}"+Mask+"@"), "${1}"+Mask)
	})
}

// maskFolded finds a secret of several words or lines in a text that has been wrapped or indented.
func maskFolded(text, secret string) string {
	var words []string
	for word := range strings.FieldsSeq(secret) {
		if !strings.Contains(text, word) {
			return text
		}
		words = append(words, regexp.QuoteMeta(word))
	}
	if len(words) < 2 {
		return text
	}
	folded, err := regexp.Compile(strings.Join(words, `\s+`))
	if err != nil {
		return text // the secret is not UTF-8
	}
	return folded.ReplaceAllLiteralString(text, Mask)
}

// JSON masks the secrets in a document's strings, and leaves its keys and its shape alone.
func (r *Redactor) JSON(document []byte) []byte {
	// Cache the result for each line: in the listing of a large inventory nearly every line repeats.
	masked, done := make([]byte, 0, len(document)), map[string][]byte{}
	for line := range bytes.Lines(document) {
		if _, seen := done[string(line)]; !seen {
			done[string(line)] = r.jsonLine(line)
		}
		masked = append(masked, done[string(line)]...)
	}
	return masked
}

func (r *Redactor) jsonLine(line []byte) []byte {
	return jsonString.ReplaceAllFunc(line, func(quoted []byte) []byte {
		var text string
		if json.Unmarshal(quoted, &text) != nil || r.Text(text) == text {
			return quoted
		}
		masked, _ := json.Marshal(r.Text(text)) // a string cannot fail
		return masked
	})
}
