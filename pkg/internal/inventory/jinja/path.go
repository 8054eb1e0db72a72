package jinja

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

var environmentName = regexp.MustCompile(`\$(?:\w+|\{[^}]*\})`)

var pathFilters = library{
	"normpath":   onText(path.Clean),
	"expanduser": onText(ExpandHome),
	"expandvars": onText(func(text string) string {
		return environmentName.ReplaceAllStringFunc(text, func(written string) string {
			if value, set := os.LookupEnv(strings.Trim(written, "${}")); set {
				return value
			}
			return written
		})
	}),
	"basename": onText(func(name string) string { return name[strings.LastIndex(name, "/")+1:] }),
	"dirname": onText(func(name string) string {
		folder, _ := path.Split(name)
		if trimmed := strings.TrimRight(folder, "/"); trimmed != "" {
			return trimmed
		}
		return folder
	}),
	"splitext": onText(func(name string) any {
		_, file := path.Split(name)
		extension := path.Ext(strings.TrimLeft(file, "."))
		return py.NewTuple(strings.TrimSuffix(name, extension), extension)
	}),
	"realpath": onText(func(name string) string { return realPath(must(filepath.Abs(name))) }),
	"relpath": takes("start", func(c *call) any {
		return must(filepath.Rel(must(filepath.Abs(asString(c.optional("start", ".")))), must(filepath.Abs(asString(c.input)))))
	}),
	"fileglob": onText(func(pattern string) any { return py.Strings(must(Files(pattern))) }),
	"path_join": takes("", func(c *call) any {
		if is[string](c.input) {
			return need(c.input)
		}
		joined := ""
		for _, item := range c.items(c.input) {
			switch part := asString(item); {
			case strings.HasPrefix(part, "/"):
				joined = part
			case joined == "" || strings.HasSuffix(joined, "/"):
				joined += part
			default:
				joined += "/" + part
			}
		}
		return joined
	}),
}

// ExpandHome replaces a leading ~ with the user's home folder.
func ExpandHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return home + name[1:]
		}
	}
	return name
}

// Files gives the regular files that match a pattern. As in a shell, * does not match a leading dot.
func Files(pattern string) ([]string, error) {
	names, err := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || !info.Mode().IsRegular() || filepath.Base(name)[0] == '.' && filepath.Base(pattern)[0] != '.'
	}), err
}

// realPath follows the links of as much of an absolute path as exists.
func realPath(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}

func fileTest(stat func(string) (os.FileInfo, error), has func(os.FileMode) bool) function {
	return onText(func(name string) bool {
		info, err := stat(name)
		return err == nil && has(info.Mode())
	})
}
