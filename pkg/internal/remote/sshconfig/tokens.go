package sshconfig

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	token    = regexp.MustCompile(`%.`)
	variable = regexp.MustCompile(`\$\{\w+\}`)
	// inert text means the same to a shell inside and outside quotes, and is no option.
	inert = regexp.MustCompile(`^[\w./][\w.:@/+%-]*$|^::[\w.:]*$`)
)

var localUser = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
})

// expand fills in ssh's % tokens, and passes each value to check.
func (w *walk) expand(text string, check func(value string) error) (string, error) {
	var failure error
	expanded := token.ReplaceAllStringFunc(text, func(name string) string {
		if name == "%%" {
			return "%"
		}
		machine, _ := os.Hostname()
		short, _, _ := strings.Cut(machine, ".")
		value, known := map[string]string{
			"%h": w.hostName(), "%n": w.request.Host, "%p": w.port(), "%r": w.user(), "%k": cmp.Or(w.word("hostkeyalias"), w.request.Host),
			"%d": w.Home, "%u": localUser(), "%i": strconv.Itoa(os.Getuid()), "%l": machine, "%L": short,
		}[name]
		if !known {
			failure = &UnsupportedError{"token " + name, strconv.Quote(text)}
		} else if err := check(value); err != nil {
			failure = err
		}
		return value
	})
	return expanded, failure
}

// expandCommand refuses a value that a shell would not take as data. Quoting cannot help, since the token may
// already stand inside quotes.
func (w *walk) expandCommand(command string) (string, error) {
	return w.expand(command, func(value string) error {
		if !inert.MatchString(value) {
			return fmt.Errorf("%q has characters that cannot be passed to a ProxyCommand or Match exec", value)
		}
		return nil
	})
}

func (w *walk) expandPath(path string) (string, error) {
	path, err := w.expand(path, func(string) error { return nil })
	return w.expandHome(variable.ReplaceAllStringFunc(path, os.ExpandEnv)), err
}

func (w *walk) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && w.Home != "" {
		return filepath.Join(w.Home, rest)
	}
	return path
}
