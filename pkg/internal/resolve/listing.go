package resolve

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Listing is the inventory as Ansible would resolve it.
type Listing struct {
	Groups map[string][]string `json:"groups"`
	// Hosts holds every variable that the user defined, as JSON.
	Hosts map[string]map[string]json.RawMessage `json:"hosts"`
}

// List resolves the hosts that match the pattern. Unless mask is "", it stands in for each secret.
// A variable that needs a host's facts is left out, and one that fails is marked. Both get a warning.
func (inv *Inventory) List(pattern, mask string) (listing Listing, warnings []*fail.Problem, err error) {
	listing = Listing{Groups: map[string][]string{}, Hosts: map[string]map[string]json.RawMessage{}}
	for _, group := range []string{ControlPlanes, Workers, Etcd} {
		listing.Groups[group] = []string{}
		for _, host := range inv.source.Group(group) {
			listing.Groups[group] = append(listing.Groups[group], host.Name())
		}
	}
	hosts, err := inv.source.Match(pattern)
	if err != nil {
		return listing, nil, fail.Default(fail.Usage, err)
	}
	isSecret := map[string]bool{}
	for _, host := range hosts {
		values := map[string]json.RawMessage{}
		listing.Hosts[host.Name()] = values
		view := host.WithFacts(assumedFacts())
		for _, name := range host.Names() {
			value, found, err := view.Get(name)
			if _, judged := isSecret[name]; !judged {
				isSecret[name] = secretName.MatchString(name)
			}
			if mask != "" {
				value = masked(value, isSecret[name] || view.Vaulted(name), mask)
			}
			if err == nil && found {
				if values[name], err = json.Marshal(value); err != nil {
					values[name], err = json.Marshal(fmt.Sprint(value)) // JSON has no infinity
				}
			}
			if warnings = append(warnings, fail.List(err)...); err != nil && !fail.Is(err, "inventory-needs-facts") {
				values[name] = unevaluable
			}
		}
	}
	return listing, fail.Distinct(warnings), nil
}

var unevaluable = json.RawMessage(`"(cannot be evaluated)"`)

var secretName = regexp.MustCompile(`(?i)(^|[_.-])((peer)?pass|password|(ht)?passwd|passphrase|pwd|secret|token|auth|authorization|credentials?|(secret|private|access|api|certificate|encryption|ipsec|auth|activation)_?key)$`)

// masked replaces the value with mask if hidden is set, and likewise any nested value under a key that looks like a secret's name.
func masked(value any, hidden bool, mask string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = masked(inner, hidden || secretName.MatchString(key), mask)
		}
	case []any:
		for i, inner := range value {
			value[i] = masked(inner, hidden, mask)
		}
	case nil, bool:
	default:
		if hidden {
			return mask
		}
	}
	return value
}
