package spec

import (
	"bytes"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// VariableClass is what kubejet does with a variable.
type VariableClass string

// A Warned variable asks for something that this version lacks and a cluster can do without.
const (
	Honoured  VariableClass = "honoured"
	NoBearing VariableClass = "no-bearing"
	Different VariableClass = "different"
	Warned    VariableClass = "warned"
	Refused   VariableClass = "refused"
)

// VariableRule classes the variables of one topic. The head of variables.yaml describes the fields.
type VariableRule struct {
	Topic   string
	Class   VariableClass
	Names   string
	Accepts map[string][]any
	When    string
	Workers bool
	Addon   bool
	Adopted VariableClass
	Why     string
	Next    string
}

// Members are the rule's names and families, the latter ending in *.
func (r *VariableRule) Members() []string {
	return append(strings.Fields(r.Names), slices.Sorted(maps.Keys(r.Accepts))...)
}

// Accepted gives the values of a variable that are not objected to, and nil if no value is.
func (r *VariableRule) Accepted(name string) []any {
	if values, listed := r.Accepts[name]; listed {
		return values
	}
	if r.Class != Honoured && r.Class != NoBearing {
		return onlyOff
	}
	return nil
}

var onlyOff = []any{false}

// VariableTable classes kubespray's variables and kubejet's own. Callers share it, and must not change it.
type VariableTable struct {
	Rules []*VariableRule
	// Names are those that the table spells out, sorted.
	Names    []string
	exact    map[string]*VariableRule
	families map[string]*VariableRule
}

//go:embed variables.yaml
var variablesFile []byte

// Variables gives the table.
var Variables = sync.OnceValue(func() *VariableTable {
	table := &VariableTable{exact: map[string]*VariableRule{}, families: map[string]*VariableRule{}}
	decoder := yaml.NewDecoder(bytes.NewReader(variablesFile))
	decoder.KnownFields(true)
	if err := decoder.Decode(&table.Rules); err != nil {
		panic("the embedded table of variables is malformed: " + err.Error())
	}
	for _, rule := range table.Rules {
		for _, member := range rule.Members() {
			if prefix, isFamily := strings.CutSuffix(member, "*"); isFamily {
				table.families[prefix] = rule
			} else {
				table.exact[member] = rule
			}
		}
	}
	table.Names = slices.Sorted(maps.Keys(table.exact))
	return table
})

// Find gives a name's rule, or nil for a variable of the user's own. Family is the prefix that matched, if one did.
func (t *VariableTable) Find(name string) (rule *VariableRule, family string) {
	if rule := t.exact[name]; rule != nil {
		return rule, ""
	}
	for end := strings.LastIndex(name, "_"); end > 0; end = strings.LastIndex(name[:end], "_") {
		if rule := t.families[name[:end+1]]; rule != nil {
			return rule, name[:end+1]
		}
	}
	return nil, ""
}
