package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// inputs are the attributes that say what a cluster should be, and what may be done to it.
type inputs struct {
	Inventory        string          `json:"inventory"`
	Hosts            map[string]host `json:"hosts"`
	Variables        json.RawMessage `json:"variables"`
	Bundle           string          `json:"bundle"`
	BaseBundles      []string        `json:"base_bundles"`
	VerifyKey        string          `json:"verify_key"`
	IgnoreVariables  []string        `json:"ignore_variables"`
	IgnoreChecks     []string        `json:"ignore_checks"`
	TimeoutSec       int64           `json:"timeout_sec"`
	AllowDestroy     bool            `json:"allow_destroy"`
	AllowDeadRemoval bool            `json:"allow_dead_removal"`
	AcceptDataLoss   bool            `json:"accept_data_loss"`
}

type host struct {
	Address string            `json:"address"`
	Roles   []string          `json:"roles"`
	User    string            `json:"user"`
	Port    int               `json:"port"`
	IP      string            `json:"ip"`
	Labels  map[string]string `json:"labels"`
	Taints  []string          `json:"taints"`
}

const (
	controlPlanes = "kube_control_plane"
	etcdHosts     = "etcd"
)

var groupOfRole = map[string]string{"control_plane": controlPlanes, "worker": "kube_node", "etcd": etcdHosts}

// entry is a host's line in an inventory.
type entry struct {
	Groups    []string                   `json:"groups"`
	Variables map[string]json.RawMessage `json:"variables"`
}

// roster is hosts by name.
type roster map[string]entry

// only keeps the hosts that pass the test.
func (r roster) only(test func(name string) bool) roster {
	kept := roster{}
	for name, each := range r {
		if test(name) {
			kept[name] = each
		}
	}
	return kept
}

func (r roster) has(name string) bool {
	_, listed := r[name]
	return listed
}

func (r roster) without(other roster) roster {
	return r.only(func(name string) bool { return !other.has(name) })
}

func (r roster) with(other roster) roster {
	both := r.without(other)
	maps.Copy(both, other)
	return both
}

// inline puts etcd on the control planes, unless a host has that role.
func (in inputs) inline() roster {
	ownEtcd := slices.ContainsFunc(slices.Collect(maps.Values(in.Hosts)), func(h host) bool { return slices.Contains(h.Roles, "etcd") })
	listed := roster{}
	for name, each := range in.Hosts {
		var line entry
		for _, role := range each.Roles {
			line.Groups = append(line.Groups, groupOfRole[role])
		}
		if !ownEtcd && slices.Contains(line.Groups, controlPlanes) {
			line.Groups = append(line.Groups, etcdHosts)
		}
		_ = json.Unmarshal(marshal(struct { // it has just been written
			Address string            `json:"ansible_host"`
			User    string            `json:"ansible_user,omitempty"`
			Port    int               `json:"ansible_port,omitempty"`
			IP      string            `json:"ip,omitempty"`
			Labels  map[string]string `json:"node_labels,omitempty"`
			Taints  []string          `json:"node_taints,omitempty"`
		}{each.Address, each.User, each.Port, each.IP, each.Labels, each.Taints}), &line.Variables)
		listed[name] = line
	}
	return listed
}

// hostList is the roster as an inventory.
func (r roster) hostList() []byte {
	type group struct {
		Hosts map[string]map[string]json.RawMessage `json:"hosts"`
	}
	groups := map[string]group{}
	for name, each := range r {
		for _, title := range each.Groups {
			if groups[title].Hosts == nil {
				groups[title] = group{map[string]map[string]json.RawMessage{}}
			}
			groups[title].Hosts[name] = each.Variables
		}
	}
	return marshal(groups)
}

// marshal is for plain structs and maps, which cannot fail.
func marshal(value any) []byte {
	written, _ := json.MarshalIndent(value, "", " ")
	return written
}

// withoutBundles is for a command that sends nothing to the hosts, and so has to work after the bundle is gone.
func (in inputs) withoutBundles() inputs {
	in.Bundle, in.BaseBundles, in.VerifyKey = "", nil, ""
	return in
}

// unwritten reports whether the inventory is a path with nothing at it, as when this same configuration is about to write it.
func (in inputs) unwritten() bool {
	_, err := os.Stat(in.Inventory)
	return in.Inventory != "" && errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(in.Inventory, "~")
}
