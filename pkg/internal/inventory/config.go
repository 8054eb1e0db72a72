package inventory

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
)

// Config is the ansible.cfg that Ansible would read here, with the environment laid over it.
type Config struct {
	// Path is "" where there is no such file.
	Path string
	file *ini.File
}

// ReadConfig reads the first ansible.cfg in Ansible's order.
func ReadConfig() (Config, error) {
	named := jinja.ExpandHome(os.Getenv("ANSIBLE_CONFIG"))
	if info, err := os.Stat(named); err == nil && info.IsDir() {
		named = filepath.Join(named, "ansible.cfg")
	}
	here := "ansible.cfg"
	// Anybody could have put it there, and it can name a command to run.
	if info, err := os.Stat("."); err != nil || info.Mode()&0o002 != 0 {
		here = ""
	}
	places := []string{named, here, jinja.ExpandHome("~/.ansible.cfg"), "/etc/ansible/ansible.cfg"}
	first := slices.IndexFunc(places, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
	if first < 0 {
		return Config{file: ini.Empty()}, nil
	}
	path := places[first]
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, AllowPythonMultilineValues: true, InsensitiveKeys: true, IgnoreContinuation: true}, path)
	if err != nil {
		return Config{}, problem("syntax", Position{File: path}, "Correct it, or name another with ANSIBLE_CONFIG.", "cannot read this: %s", strings.TrimSpace(err.Error()))
	}
	return Config{Path: path, file: file}, nil
}

// Text is a setting from the environment variable, or else from the file.
func (c Config) Text(variable, section, key string) string {
	return strings.Join(strings.Fields(cmp.Or(os.Getenv(variable), c.InFile(section, key))), " ")
}

// InFile is a setting of the file alone.
func (c Config) InFile(section, key string) string {
	if found, err := c.file.Section(section).GetKey(key); err == nil {
		return found.Value()
	}
	return ""
}

// File is Text for a path. One in the file starts at that file's folder.
func (c Config) File(variable, section, key string) string {
	path := jinja.ExpandHome(os.ExpandEnv(c.InFile(section, key)))
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(c.Path), path)
	}
	return cmp.Or(os.Getenv(variable), path)
}
