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
func (w *applying) expand(text string, check func(value string) error) (string, error) {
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
func (w *applying) expandCommand(command string) (string, error) {
	return w.expand(command, func(value string) error {
		if !inert.MatchString(value) {
			return fmt.Errorf("%q has characters that cannot be passed to a ProxyCommand", value)
		}
		return nil
	})
}

func (w *applying) expandPath(path string) (string, error) {
	path, err := w.expand(path, func(string) error { return nil })
	return expandHome(variable.ReplaceAllStringFunc(path, os.ExpandEnv), w.Home), err
}

// expandHome fills in ~ and ~USER.
func expandHome(path, home string) string {
	first, rest, _ := strings.Cut(path, "/")
	if name, named := strings.CutPrefix(first, "~"); !named {
		return path
	} else if name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = account.HomeDir
	}
	if home == "" {
		return path
	}
	return filepath.Join(home, rest)
}
