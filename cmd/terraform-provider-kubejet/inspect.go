package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// These stand in for a value in `inventory show`.
const mask, unevaluable = "********", `"(cannot be evaluated)"`

// loginVariables are what it takes to reach a host once the inventory has lost it. None is a secret.
var loginVariables = strings.Fields(`ansible_host ansible_ssh_host ansible_port ansible_ssh_port ansible_user ansible_ssh_user ansible_private_key_file
	ansible_ssh_private_key_file ansible_ssh_common_args ansible_ssh_extra_args ansible_ssh_args ansible_connection ip ip6 access_ip access_ip6 bin_dir etcd_member_name`)

// inspection is what the inputs say, with no host touched.
type inspection struct {
	hash  string
	hosts roster
	// objections are those of `inventory check`, which judges for a cluster of kubejet's own.
	objections problems
}

func (r runner) inspect(ctx context.Context) (found inspection, err error) {
	r.leaving = nil
	checked, err := r.run(ctx, "inventory", "check")
	if checked.ContentHash == "" {
		return found, err
	}
	found = inspection{hash: checked.ContentHash, hosts: roster{}, objections: problemsOf(err)}
	listing, err := r.run(ctx, "inventory", "show")
	if err != nil {
		return found, err
	}
	for _, group := range slices.Sorted(maps.Values(groupOfRole)) {
		for _, name := range listing.Groups[group] {
			login := maps.Clone(listing.Hosts[name])
			maps.DeleteFunc(login, func(variable string, value json.RawMessage) bool {
				return !slices.Contains(loginVariables, variable) || strings.Contains(string(value), mask) || string(value) == unevaluable
			})
			found.hosts[name] = entry{append(found.hosts[name].Groups, group), login}
		}
	}
	return found, r.refuseSecrets(listing.Hosts[listing.Groups[controlPlanes][0]])
}

// refuseSecrets keeps out of the state whatever kubejet itself would mask.
func (r runner) refuseSecrets(shown map[string]json.RawMessage) error {
	if !isSet(r.Variables) {
		return nil
	}
	var given map[string]any
	if json.Unmarshal(r.Variables, &given) != nil {
		return errors.New("variables must be an object")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		var masked any
		if json.Unmarshal(shown[name], &masked) == nil && holdsSecret(given[name], masked) {
			return problems{{
				Cause: "variables has a secret in " + name + ", which would be stored in the state",
				Next:  "Move it to the provider's secret_variables. A template such as \"{{ mirror_password }}\" may name it from here.",
			}}
		}
	}
	return nil
}

func holdsSecret(given, masked any) (found bool) {
	switch shown := masked.(type) {
	case map[string]any:
		members, _ := given.(map[string]any)
		for name, member := range members {
			found = found || holdsSecret(member, shown[name])
		}
	case []any:
		members, _ := given.([]any)
		for i := range min(len(members), len(shown)) {
			found = found || holdsSecret(members[i], shown[i])
		}
	case string:
		text, isText := given.(string)
		found = strings.Contains(shown, mask) && (!isText || text != "" && !strings.Contains(text, "{{"))
	}
	return found
}
