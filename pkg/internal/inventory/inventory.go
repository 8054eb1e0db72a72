// Package inventory reads Ansible inventories as ansible-core 2.17 does. It knows nothing of Kubernetes, and
// never writes a file.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// Options say what to read.
type Options struct {
	// Sources holds each -i: a file, a folder, an executable, or a comma list of hosts.
	Sources []string
	// ExtraVars holds each -e: k=v pairs, JSON or YAML, or @file.
	ExtraVars []string
	// VaultPasswords is called at most once, and only when vaulted content is met. It may be nil.
	VaultPasswords func() ([][]byte, error)
	// SkipVaults reads an encrypted file as empty, with a warning, if no password was given.
	SkipVaults bool
	// Defaults have the lowest precedence, like a role's. Strings are lazy templates.
	Defaults map[string]any
	// Implied groups are filled in order after loading, as group_by tasks would fill them.
	Implied []ImpliedGroup
}

// ImpliedGroup puts the hosts of the groups From into the group Name.
type ImpliedGroup struct {
	Name string
	From []string
}

// Position is a place in the user's files. Line is 0 where there are no lines, as in a flag or a script's output.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Inventory is a loaded inventory. It is safe for concurrent use.
type Inventory struct {
	// ctx bounds the templates and the commands that their lookups run, long after Load has returned.
	ctx     context.Context
	tree    *tree
	members map[string][]*Host
	files   []string
	// sums are those of the texts that Load has read.
	sums     []string
	warnings []*fail.Problem
	keyring  *keyring
	// localhost is lazy, since its host_vars may need a password that nothing else does.
	localhost func() (*Host, error)

	extra, defaults, magic variables
	// templates holds a compiled template for each source text.
	templates sync.Map
	// fetched holds what lookups got from outside, so that it is the same for the whole run.
	fetched sync.Map
	// latest holds the last result of each definition, which the next host can often reuse.
	latest sync.Map
	// interned holds the results that hosts share by value.
	interned sync.Map
}

// Load reads the sources and the variables beside them. Templates are evaluated later, by Host.Get.
func Load(ctx context.Context, o Options) (*Inventory, error) {
	inv := &Inventory{ctx: ctx, tree: newTree(), keyring: newKeyring(o.VaultPasswords)}
	l := loader{Inventory: inv, skipVaults: o.SkipVaults}
	for _, source := range o.Sources {
		l.readSource(source)
	}
	inv.tree.reconcile()
	for _, implied := range o.Implied {
		inv.tree.imply(implied)
	}
	inv.members = map[string][]*Host{}
	for _, group := range inv.tree.groupOrder {
		inv.members[group.name] = group.members()
	}
	l.layerVariables(inv.tree.hostOrder)
	inv.localhost = sync.OnceValues(func() (*Host, error) { return inv.findLocalhost(l.varsRoots) })
	inv.extra = l.readExtraVars(o.ExtraVars)
	if len(l.problems) > 0 {
		return nil, fail.Join(l.problems)
	}
	inv.defaults = fromGo(o.Defaults, Position{File: "built-in defaults"}, false)
	inv.magic = inv.magicVariables(o.Sources)
	return inv, nil
}

// Hosts gives all hosts in Ansible's order.
func (inv *Inventory) Hosts() []*Host { return inv.Group(groupAll) }

// Host gives the host of that name, or nil.
func (inv *Inventory) Host(name string) *Host { return inv.tree.hosts[name] }

// Group gives the hosts of a group and of its children, in Ansible's order.
func (inv *Inventory) Group(name string) []*Host { return slices.Clone(inv.members[name]) }

// GroupNames gives the names of all groups, sorted. "all" and "ungrouped" are among them.
func (inv *Inventory) GroupNames() []string { return slices.Sorted(maps.Keys(inv.members)) }

// GroupPosition gives the place that first names a group. It is zero for a group that no file names.
func (inv *Inventory) GroupPosition(name string) Position {
	if group := inv.tree.groups[name]; group != nil {
		return group.position
	}
	return Position{}
}

// Interrupted is nil until the context of Load has ended. From then on no template is evaluated.
func (inv *Inventory) Interrupted() error { return context.Cause(inv.ctx) }

// Mentions reports whether a template among the user's variables has this name in it.
func (inv *Inventory) Mentions(name string) bool {
	word := regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`)
	mentions := func(leaf any) bool {
		text, _ := leaf.(string)
		return jinja.IsTemplate(text) && word.MatchString(text)
	}
	looked := map[*definition]bool{}
	for _, host := range inv.tree.hostOrder {
		for _, layer := range append([]variables{inv.extra}, host.layers...) {
			for _, variable := range layer {
				// Hosts share whole layers, so one known definition stands for the rest.
				if looked[variable] {
					break
				}
				if looked[variable] = true; variable.fixed == nil && py.Any(variable.raw, mentions) {
					return true
				}
			}
		}
	}
	return false
}

// Files gives the host lists that were read, in order.
func (inv *Inventory) Files() []string { return slices.Clone(inv.files) }

// Sums has a line for each host list and file of variables, which changes with its text and not with its place.
func (inv *Inventory) Sums() []string { return slices.Clone(inv.sums) }

// Warnings gives what Ansible accepts but the user may not mean, such as a duplicate key.
func (inv *Inventory) Warnings() []*fail.Problem { return slices.Clone(inv.warnings) }

// Secrets gives the values decrypted so far and those of the password lookup, for redaction.
func (inv *Inventory) Secrets() []string { return inv.keyring.known() }

func problem(id string, at Position, next, format string, args ...any) *fail.Problem {
	return &fail.Problem{Kind: fail.Usage, ID: "inventory-" + id, Where: at.String(), Cause: fmt.Sprintf(format, args...), Next: next}
}

// suggest puts a likely spelling, if there is one, before the advice.
func suggest(word string, candidates []string, advice string) string {
	if nearest := fail.Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("Did you mean %s? %s", nearest, advice)
	}
	return advice
}
