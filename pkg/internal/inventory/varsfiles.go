package inventory

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// varsFolder is one group_vars or host_vars. Like Ansible, it reads only what a host needs.
type varsFolder struct {
	path    string
	entries map[string]bool
	read    map[string]variables
}

// layerVariables gives each host its sets of variables in Ansible's order of precedence.
func (l *loader) layerVariables(hosts []*Host) {
	groupFolders, hostFolders := l.varsFolders("group_vars"), l.varsFolders("host_vars")
	all := l.tree.groups[groupAll]
	for _, host := range hosts {
		groups := host.ranked()
		layers := []variables{all.vars}
		for _, g := range groups {
			layers = append(layers, g.vars)
			host.groups = append(host.groups, g.name)
		}
		for _, folder := range groupFolders {
			layers = append(layers, l.varsOf(folder, groupAll))
		}
		for _, folder := range groupFolders {
			for _, g := range groups {
				layers = append(layers, l.varsOf(folder, g.name))
			}
		}
		layers = append(layers, host.vars)
		for _, folder := range hostFolders {
			layers = append(layers, l.varsOf(folder, host.name))
		}
		slices.Reverse(layers)
		slices.Sort(host.groups)
		host.layers = slices.DeleteFunc(layers, func(layer variables) bool { return len(layer) == 0 })
		host.inventory = l.Inventory
	}
	l.warnOfNearMisses(groupFolders, "group", slices.Collect(maps.Keys(l.tree.groups)))
	l.warnOfNearMisses(hostFolders, "host", hostNames(hosts))
}

// warnOfNearMisses speaks up about group_vars/k8s-cluster beside a group k8s_cluster, which Ansible ignores in silence.
func (l *loader) warnOfNearMisses(folders []*varsFolder, kind string, names []string) {
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "_")) }
	exists, meant := map[string]bool{}, map[string]string{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		exists[name], meant[fold(name)] = true, name
	}
	for _, folder := range folders {
		for _, entry := range slices.Sorted(maps.Keys(folder.entries)) {
			name := entry
			if extension := filepath.Ext(entry); slices.Contains(yamlExtensions, extension) {
				name = strings.TrimSuffix(entry, extension)
			}
			if near := meant[fold(name)]; near != "" && !exists[name] {
				l.warn(problem("skipped-file", Position{File: filepath.Join(folder.path, entry)}, "Rename it if it is meant for "+near+".",
					"this is not read, since no %s is named %s", kind, name))
			}
		}
	}
}

func (l *loader) varsFolders(kind string) []*varsFolder {
	var folders []*varsFolder
	for _, root := range l.varsRoots {
		folder := &varsFolder{path: filepath.Join(root, kind), entries: map[string]bool{}, read: map[string]variables{}}
		if info, err := os.Stat(folder.path); err != nil || !info.IsDir() {
			l.warnIfPresent(folder.path)
			continue
		}
		for _, name := range l.listFolder(folder.path, 0) {
			folder.entries[name] = true
		}
		folders = append(folders, folder)
	}
	return folders
}

// warnIfPresent speaks up about a broken link, or the file that Git on Windows makes of a link, where Ansible is silent.
func (l *loader) warnIfPresent(path string) {
	if _, err := os.Lstat(path); err == nil {
		l.warn(problem("skipped-file", Position{File: path}, "If it is meant as a link, repair it.", "this leads to nothing that can be read as variables, and is skipped"))
	}
}

// varsOf reads the first of NAME, NAME.yml, NAME.yaml and NAME.json.
func (l *loader) varsOf(folder *varsFolder, name string) variables {
	if vars, done := folder.read[name]; done {
		return vars
	}
	var vars variables
	chosen := ""
	for _, extension := range append([]string{""}, yamlExtensions...) {
		if !folder.entries[name+extension] {
			continue
		}
		path := filepath.Join(folder.path, name+extension)
		if chosen != "" {
			l.warn(problem("skipped-file", Position{File: path}, "Merge the two.", "this file is not read, since Ansible takes only %s", chosen))
			continue
		}
		vars = variables{}
		if l.readVarsPath(path, vars, 0) {
			chosen = path
		}
	}
	folder.read[name] = vars
	return vars
}

// readVarsPath reports whether the path exists.
func (l *loader) readVarsPath(path string, into variables, depth int) bool {
	info, err := os.Stat(path)
	extension := filepath.Ext(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		l.warnIfPresent(path)
		return false
	case err != nil:
		l.report(unreadable(path, err))
	case info.IsDir() && (depth == 0 || extension == ""):
		for _, name := range l.listFolder(path, depth) {
			if !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
				l.readVarsPath(filepath.Join(path, name), into, depth+1)
			}
		}
	case info.Mode().IsRegular() && (depth == 0 || extension == "" || slices.Contains(yamlExtensions, extension)):
		if doc, p := l.load(path); p != nil && doc.vaulted && l.skipVaults && l.keyring.empty() {
			l.warn(problem("vault-skipped", Position{File: path}, "If it sets a version or a source, give the vault password.", "this file is encrypted, and is left unread"))
		} else if !l.report(p) {
			l.parseVars(doc, into)
		}
	}
	return true
}

func (l *loader) parseVars(doc document, into variables) {
	value, p := l.parseYAML(doc)
	if l.report(p) || !py.Truthy(value) {
		return
	}
	values, isMap := value.(*py.Dict)
	if !isMap {
		l.report(problem("syntax", doc.at(1), "Write each variable as name: value, with a space after the colon.", "this holds %s, not a map of variables", py.TypeName(value)))
	}
	for _, variable := range l.definitions(doc, values) {
		into[variable.name] = variable
	}
}
