package sshconfig

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// option is one setting. Its value is as written, quotes included.
type option struct {
	name, value, origin string
	words               []string
}

func (o option) key() string { return strings.ToLower(o.name) }

// ssh keeps a backslash before an ordinary letter, as in DOMAIN\user.
var ordinaryEscape = regexp.MustCompile(`\\(\w)`)

// argument is an option of the command line.
func argument(name, value string) option {
	words, err := shlex.Split(ordinaryEscape.ReplaceAllString(value, `\\$1`))
	if err != nil {
		words = strings.Fields(value)
	}
	return option{name, value, argsOrigin, words}
}

// applying holds the options that apply to one request: its own, and then those of the config files. For each the first value wins.
type applying struct {
	*Reader
	request Request
	options []option
}

func (w *applying) first(key string) option {
	found, _ := lists.Find(w.options, func(each option) bool { return each.key() == key })
	return found
}

// word returns the first word of an option's winning value, or "".
func (w *applying) word(key string) string { return slices.Concat(w.first(key).words, []string{""})[0] }

func (w *applying) user() string { return cmp.Or(w.request.User, w.word("user"), localUser()) }

func (w *applying) port() string {
	if w.request.Port != 0 {
		return fmt.Sprint(w.request.Port)
	}
	return cmp.Or(w.word("port"), "22")
}

func (w *applying) hostName() string {
	return strings.NewReplacer("%h", w.request.Host, "%%", "%").Replace(cmp.Or(w.word("hostname"), "%h"))
}

// Matches reports whether a list of ssh's patterns takes a name: one of them fits, and none that starts with ! does.
func Matches(patterns []string, name string) (matched bool) {
	// Only * and ? have a meaning in them.
	plain := strings.NewReplacer(`\`, `\\`, "[", `\[`)
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if fits, _ := path.Match(plain.Replace(pattern), name); fits && negated {
			return false
		} else if fits {
			matched = true
		}
	}
	return matched
}
