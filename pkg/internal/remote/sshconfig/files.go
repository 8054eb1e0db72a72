package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/google/shlex"
	"github.com/kevinburke/ssh_config"
)

const maxIncludeDepth = 16

// Reader resolves requests, and reads each config file once. It is safe for concurrent use.
//
// It walks the files itself and takes only the patterns from the ssh_config library, which cannot list the options
// of an included file and gives up on a whole file for most Match lines.
type Reader struct {
	// Home may be empty.
	Home       string
	SystemFile string

	files sync.Map // path to []option
}

// walk collects the options that apply to one request. For each the first value wins.
type walk struct {
	*Reader
	request Request
	options []option
	// fromSystem is the index of the first option that is from the system's file.
	fromSystem int
}

func (r *Reader) collect(request Request) (*walk, error) {
	w := &walk{Reader: r, request: request, options: slices.Clone(request.options)}
	folder := filepath.Join(r.Home, ".ssh")
	var err error
	switch {
	case request.configFile == "none":
	case request.configFile != "":
		file := w.expandHome(request.configFile)
		if _, err = os.Stat(file); err == nil {
			err = w.file(file, folder, 0)
		}
	case r.Home != "":
		err = w.file(filepath.Join(folder, "config"), folder, 0)
	}
	w.fromSystem = len(w.options)
	if err == nil && request.configFile == "" && r.SystemFile != "" {
		err = w.file(r.SystemFile, filepath.Dir(r.SystemFile), 0)
	}
	return w, err
}

func (r *Reader) lines(path string) ([]option, error) {
	if lines, ok := r.files.Load(path); ok {
		return lines.([]option), nil
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("cannot read the ssh config: %w", err)
	}
	var lines []option
	for i, text := range strings.Split(string(content), "\n") {
		if text = strings.TrimSpace(text); text != "" && text[0] != '#' {
			lines = append(lines, splitOption(text, fmt.Sprintf("%s:%d", path, i+1)))
		}
	}
	r.files.Store(path, lines)
	return lines, nil
}

func (w *walk) file(path, includeFolder string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s includes itself", path)
	}
	lines, err := w.lines(path)
	applies := true
	for _, line := range lines {
		switch key := line.key(); {
		case key == "host":
			applies = matches(line.words(), w.request.Host)
		case key == "match":
			applies, err = w.match(line)
		case applies && key == "include":
			err = w.include(line, includeFolder, depth)
		case applies:
			w.options = append(w.options, line)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (w *walk) include(line option, folder string, depth int) error {
	for _, pattern := range line.words() {
		if pattern = w.expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(folder, pattern)
		}
		paths, _ := filepath.Glob(pattern) // A malformed pattern matches nothing, as in ssh.
		for _, path := range paths {
			if err := w.file(path, folder, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) match(line option) (bool, error) {
	for words := line.words(); len(words) > 0; {
		criterion, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		words = words[1:]
		met := criterion != "canonical"
		if criterion != "all" && criterion != "final" && criterion != "canonical" {
			if len(words) == 0 {
				return false, fmt.Errorf("the criterion %s in %s needs a value", criterion, line.origin)
			}
			var err error
			if met, err = w.meets(criterion, words[0], line.origin); err != nil {
				return false, err
			}
			words = words[1:]
		}
		if met == negated {
			return false, nil
		}
	}
	return true, nil
}

func (w *walk) meets(criterion, value, origin string) (bool, error) {
	subjects := map[string]string{"host": w.hostName(), "originalhost": w.request.Host, "user": w.user(), "localuser": localUser(), "tagged": w.word("tag")}
	if subject, ok := subjects[criterion]; ok {
		return matches(strings.Split(value, ","), subject), nil
	}
	if criterion != "exec" {
		return false, &UnsupportedError{"Match " + criterion, origin}
	}
	command, err := w.expandCommand(value)
	if err != nil {
		return false, err
	}
	return exec.Command("/bin/sh", "-c", command).Run() == nil, nil
}

func matches(patterns []string, subject string) bool {
	var host ssh_config.Host
	for _, text := range patterns {
		if pattern, err := ssh_config.NewPattern(text); err == nil {
			host.Patterns = append(host.Patterns, pattern)
		}
	}
	return host.Matches(subject)
}

// words splits a value at spaces, and drops quotes and a trailing comment.
func (o option) words() []string {
	// ssh keeps a backslash before an ordinary letter, as in DOMAIN\user.
	words, err := shlex.Split(ordinaryEscape.ReplaceAllString(o.value, `\\$1`))
	if err != nil {
		return strings.Fields(o.value)
	}
	return words
}

var ordinaryEscape = regexp.MustCompile(`\\(\w)`)

func (w *walk) first(key string) option {
	for _, each := range w.options {
		if each.key() == key {
			return each
		}
	}
	return option{}
}

// word returns the first word of an option's winning value, or "".
func (w *walk) word(key string) string { return append(w.first(key).words(), "")[0] }

func (w *walk) user() string { return cmp.Or(w.request.User, w.word("user"), localUser()) }

func (w *walk) port() string {
	if w.request.Port != 0 {
		return fmt.Sprint(w.request.Port)
	}
	return cmp.Or(w.word("port"), "22")
}

func (w *walk) hostName() string {
	return strings.NewReplacer("%h", w.request.Host, "%%", "%").Replace(cmp.Or(w.word("hostname"), "%h"))
}
