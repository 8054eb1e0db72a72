package inventory

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

const (
	maxFolderDepth = 32
	maxProblems    = 100
)

var (
	// skippedInFolder joins Ansible's own list with that of kubespray's ansible.cfg.
	skippedInFolder = regexp.MustCompile(`^\.|^(?:host_vars|group_vars|vars_plugins)$|artifacts|credentials|(?:~|\.(?:orig|bak|ini|cfg|retry|pyc|pyo|creds|gpg))$`)
	sectionLine     = regexp.MustCompile(`(?m)^\s*\[[\w.-]+(?::\w+)?\]\s*(?:#.*)?$`)
	groupKeyLine    = regexp.MustCompile(`(?m)^\s*(?:all|hosts|children|plugin):|^[^=\n]*"(?:hosts|children)"\s*:`)
	// objectLine is at the top of a Kubernetes object, or of a kubeadm patch.
	objectLine     = regexp.MustCompile(`(?m)^(?:apiVersion|spec|metadata|- op):`)
	yamlExtensions = []string{".yml", ".yaml", ".json"}
)

// loader fills an Inventory, and goes on after a fault so as to report all at once.
type loader struct {
	*Inventory
	skipVaults bool
	problems   []*fail.Problem
	// varsRoots are the folders that may hold group_vars and host_vars, weakest first.
	varsRoots []string
	// besideINI is set while a folder with an INI file is read.
	besideINI bool
}

// report notes a problem, and says whether there was one.
func (l *loader) report(p *fail.Problem) bool {
	if p != nil && len(l.problems) < maxProblems {
		l.problems = append(l.problems, p)
	}
	return p != nil
}

func (l *loader) warn(p *fail.Problem) { l.warnings = append(l.warnings, p) }

func (l *loader) readSource(source string) {
	path := jinja.ExpandHome(source)
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.Contains(source, ","):
		l.readHostList(source)
	case err != nil:
		l.report(unreadable(source, err))
	case info.IsDir():
		l.addVarsRoot(path)
		l.readSourceFolder(source, path)
	default:
		l.addVarsRoot(filepath.Dir(path))
		l.readHostFile(path, false)
	}
}

func (l *loader) readSourceFolder(source, path string) {
	skipped, _ := fs.Glob(os.DirFS(path), "*.ini") // the pattern is valid
	l.besideINI = len(skipped) > 0
	before := len(l.files) + len(l.problems)
	switch l.readFolder(path, 0); {
	case len(l.files)+len(l.problems) > before:
	// Kubespray skips INI files in a folder, and would find no host. With just one there, it is plain what is meant.
	case len(skipped) == 1:
		l.readHostFile(filepath.Join(path, skipped[0]), false)
	default:
		l.report(problem("no-host-list", Position{File: source}, "Name the file itself, as in -i "+filepath.Join(source, "inventory.ini")+".",
			"this folder has no host list, or several that end in .ini"))
	}
}

func (l *loader) addVarsRoot(folder string) {
	folder = filepath.Clean(folder)
	l.varsRoots = append(slices.DeleteFunc(l.varsRoots, func(root string) bool { return root == folder }), folder)
}

func (l *loader) readHostList(list string) {
	at := Position{File: "-i on the command line"}
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		if name, port := splitPort(entry); l.tree.hosts[name] == nil {
			l.report(l.tree.addHost(name, port, l.tree.groups[groupUngrouped], at))
		}
	}
}

// listFolder gives the sorted names in a folder.
func (l *loader) listFolder(folder string, depth int) []string {
	if depth > maxFolderDepth {
		l.report(problem("limit", Position{File: folder}, "Look for a link that leads back to its own folder.", "folders nest more than %d deep", maxFolderDepth))
	}
	// A folder with two links to itself would otherwise be walked 2^32 times.
	if slices.ContainsFunc(l.problems, func(p *fail.Problem) bool { return p.ID == "inventory-limit" }) {
		return nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		l.report(unreadable(folder, err))
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func (l *loader) readFolder(folder string, depth int) {
	for _, name := range l.listFolder(folder, depth) {
		if skippedInFolder.MatchString(name) {
			continue
		}
		path := filepath.Join(folder, name)
		switch info, err := os.Stat(path); {
		case err != nil:
			l.report(unreadable(path, err))
		case info.IsDir() && name == "addons": // Kubernetes objects, which name no hosts
		case info.IsDir():
			l.readFolder(path, depth+1)
		case info.Mode().IsRegular():
			l.readHostFile(path, true)
		}
	}
}

func (l *loader) readHostFile(path string, inFolder bool) {
	known := len(l.tree.hostOrder)
	if isProgram(path) {
		l.runScript(path)
	} else {
		doc, p := l.readDocument(path)
		if inFolder && p == nil && objectLine.MatchString(doc.text) {
			return
		}
		if inFolder && l.isStray(doc, p) {
			l.warn(problem("skipped-file", Position{File: path}, "Move it out of the folder, or name the host list itself with -i.", "this file is not a host list, and is skipped"))
			return
		}
		if l.report(p) {
			return
		}
		l.sum(doc)
		l.parseHostFile(doc)
	}
	l.files = append(l.files, path)
	absolute, _ := filepath.Abs(path) // It fails only with no working directory, where nothing relative could be read.
	for _, host := range l.tree.hostOrder[known:] {
		host.file = absolute
	}
}

// isStray tells a README or a picture in a folder from a broken host list. Ansible skips both with a warning,
// but going on without some of the hosts is not safe.
func (l *loader) isStray(doc document, unread *fail.Problem) bool {
	if doc.name == "" || doc.vaulted {
		return false
	}
	if unread != nil {
		raw, _ := readLimited(doc.name) // It was read a moment ago.
		doc.text = strings.ReplaceAll(raw, "\x00", "")
	}
	if strings.EqualFold(filepath.Ext(doc.name), ".md") {
		return true
	}
	if sectionLine.MatchString(doc.text) || groupKeyLine.MatchString(doc.text) {
		return false
	}
	// A few words pass for the names of hosts. With no group among them, they must not hide the INI file.
	if unread != nil || l.besideINI {
		return true
	}
	trial := loader{Inventory: &Inventory{tree: newTree(), keyring: l.keyring}}
	trial.parseHostFile(doc)
	return len(trial.problems) > 0
}

// parseHostFile picks the format as Ansible does: YAML where the name allows it and the text is a map, or else INI.
func (l *loader) parseHostFile(doc document) {
	extension := filepath.Ext(strings.TrimLeft(filepath.Base(doc.name), "."))
	namedYAML := slices.Contains(yamlExtensions, extension)
	if extension == ".toml" {
		l.report(problem("unsupported", Position{File: doc.name}, "Convert it with ansible-inventory --list --yaml --export.", "inventories in TOML are not supported"))
		return
	}
	if !namedYAML && extension != "" {
		l.parseINI(doc)
		return
	}
	value, p := l.parseYAML(doc)
	groups, isMap := value.(*py.Dict)
	_, isList := value.(*py.List)
	switch {
	case isMap:
		l.parseGroups(doc, groups)
	case p == nil && value == nil:
	case p != nil && groupKeyLine.MatchString(doc.text):
		l.report(p)
	case sectionLine.MatchString(doc.text):
		l.parseINI(doc)
	case p != nil && namedYAML:
		l.report(p)
	case isList:
		l.report(problem("syntax", doc.at(1), "Start with a group, such as all:, and put hosts: under it.", "this file is a list, but a YAML inventory is a map of groups"))
	default:
		l.parseINI(doc)
	}
}

// isProgram looks past the mode, since copies from Windows shares make every file executable.
func isProgram(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4)) // A failure shows when the file is read in earnest.
	return slices.ContainsFunc([]string{"#!", "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, func(magic string) bool {
		return strings.HasPrefix(string(start), magic)
	})
}
