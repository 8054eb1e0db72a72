package inventory

import (
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// omitted is the value of Ansible's omit.
const omitted = "__omit_place_holder__"

var (
	// ownMagicNames are the variables of Ansible's own that differ from host to host.
	ownMagicNames = []string{"inventory_hostname", "inventory_hostname_short", "group_names", "inventory_file", "inventory_dir"}

	// standIns are what Ansible's connection fills a missing setting from, for the host at hand only.
	standIns = map[string][]string{
		"ansible_host":                 {"ansible_ssh_host", "inventory_hostname"},
		"ansible_ssh_host":             {"ansible_host", "inventory_hostname"},
		"ansible_user":                 {"ansible_ssh_user"},
		"ansible_ssh_user":             {"ansible_user"},
		"ansible_port":                 {"ansible_ssh_port"},
		"ansible_ssh_port":             {"ansible_port"},
		"ansible_password":             {"ansible_ssh_pass"},
		"ansible_ssh_pass":             {"ansible_password"},
		"ansible_private_key_file":     {"ansible_ssh_private_key_file"},
		"ansible_ssh_private_key_file": {"ansible_private_key_file"},
	}

	connectionVariable = regexp.MustCompile(`^ansible_(?:host|port|user|password|connection|timeout|private_key_file|pipelining|remote_tmp|(?:ssh|become|sudo|su|shell)(?:_.*)?|.*_interpreter)$`)
)

// isReserved reports whether Ansible overrides what an inventory says about the name.
func isReserved(name string) bool {
	switch name {
	case "inventory_hostname", "inventory_hostname_short", "group_names", "groups", "hostvars", "omit":
		return true
	}
	return false
}

// isFact tells what Ansible gathers from a host from the settings that a user gives it.
func isFact(name string) bool {
	return strings.HasPrefix(name, "ansible_") && (strings.HasPrefix(name, "ansible_ssh_host_key_") || !connectionVariable.MatchString(name))
}

func (inv *Inventory) magicVariables(sources []string) variables {
	groups := &py.Dict{}
	for _, g := range inv.tree.groupOrder {
		groups.Set(g.name, py.Indexed(hostNames(inv.members[g.name])))
	}
	// There is no play, so its hosts are all hosts.
	everyHost := groups.Or(groupAll, nil)
	vars := variables{}
	for name, value := range map[string]any{
		"ansible_play_hosts":        everyHost,
		"ansible_play_hosts_all":    everyHost,
		"ansible_play_batch":        everyHost,
		"play_hosts":                everyHost,
		"ansible_run_tags":          py.NewList("all"),
		"ansible_skip_tags":         py.NewList(),
		"groups":                    groups,
		"omit":                      omitted,
		"playbook_dir":              playbookDir(),
		"ansible_inventory_sources": py.Strings(sources),
		"ansible_check_mode":        false,
		"ansible_diff_mode":         false,
		"ansible_verbosity":         0,
		"ansible_version":           py.NewDict("string", "2.17.6", "full", "2.17.6", "major", 2, "minor", 17, "revision", 6),
	} {
		vars[name] = constant(name, value)
	}
	return vars
}

// playbookDir is what kubespray would have if it ran from the working folder. From 2.22 on, its cluster.yml only imports one in ./playbooks.
func playbookDir() string {
	dir, _ := os.Getwd() // without one, a path that starts with it is reported where it is used
	if info, err := os.Stat("playbooks"); err == nil && info.IsDir() {
		return filepath.Join(dir, "playbooks")
	}
	return dir
}

func (h *Host) ownMagic(name string) *result {
	var value any
	switch name {
	case "inventory_hostname":
		value = h.name
	case "inventory_hostname_short":
		value, _, _ = strings.Cut(h.name, ".")
		if _, err := netip.ParseAddr(h.name); err == nil {
			value = h.name
		}
	case "group_names":
		return h.inventory.intern("\x00"+strings.Join(h.groups, "\x00"), py.Strings(h.groups))
	case "inventory_file":
		if h.file != "" {
			return h.inventory.intern(h.file, h.file)
		}
	case "inventory_dir":
		if h.file != "" {
			return h.inventory.intern(filepath.Dir(h.file), filepath.Dir(h.file))
		}
	}
	return &result{value: value, written: true}
}

// intern gives hosts with the same value the same result, so that they can share what is computed from it.
func (inv *Inventory) intern(key string, value any) *result {
	stored, _ := inv.interned.LoadOrStore(key, &result{value: value, written: true})
	return stored.(*result)
}

// visibleNames gives the sorted names that a template can use.
func (h *Host) visibleNames(withDefaults bool) []string {
	names := append(h.Names(), ownMagicNames...)
	names = slices.AppendSeq(names, maps.Keys(h.inventory.magic))
	names = slices.AppendSeq(names, maps.Keys(h.facts))
	if withDefaults {
		names = slices.AppendSeq(names, maps.Keys(h.inventory.defaults))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
