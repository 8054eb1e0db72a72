// Package resolve turns a kubespray inventory into the wanted state. Untyped values end here.
package resolve

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Kubespray's groups.
const (
	ControlPlanes = "kube_control_plane"
	Workers       = "kube_node"
	Etcd          = "etcd"
)

var impliedGroups = []inventory.ImpliedGroup{
	{Name: ControlPlanes, From: []string{"kube-master"}},
	{Name: Workers, From: []string{"kube-node"}},
	{Name: "calico_rr", From: []string{"calico-rr"}},
	{Name: "no_floating", From: []string{"no-floating"}},
	{Name: "k8s_cluster", From: []string{Workers, ControlPlanes, "calico_rr"}},
}

//go:embed defaults.yaml
var defaultsFile []byte

// defaults returns the variables' default values. Callers share the map, and must not change it.
var defaults = sync.OnceValue(func() map[string]any {
	var values map[string]any
	render.Check(yaml.Unmarshal(defaultsFile, &values))
	addPublicDefaults(values)
	maps.Copy(values, acceptedTemplates())
	releases := map[string]any{}
	for _, minor := range catalogue.Minors() {
		releases[minor] = untyped(catalogue.Release(minor))
	}
	values["_kubejet_releases"], values["_kubejet_default_version"] = releases, catalogue.DefaultVersion()
	values["_kubejet_defaults"] = spec.LatestDefaults
	return values
})

func untyped(texts map[string]string) map[string]any {
	values := map[string]any{}
	for key, text := range texts {
		values[key] = text
	}
	return values
}

// Options are the command line's part in resolving.
type Options struct {
	Sources, ExtraVars []string
	VaultPasswords     func() ([][]byte, error)
	// User, KeyFile, Password and BecomePassword apply only where the inventory does not set them, as in Ansible.
	User, KeyFile, Password, BecomePassword string
	// IgnoredVariables are treated as if the inventory did not set them, where they would be refused.
	IgnoredVariables []string
	// SkipVaults passes over encrypted files that there is no password for.
	SkipVaults bool
}

// Inventory is a loaded inventory whose groups make sense as a cluster.
type Inventory struct {
	source          *inventory.Inventory
	options         Options
	configuredLogin configuredLogin
	// names are the cluster's hosts: control planes, then hosts that only run etcd, then workers.
	names                        []string
	controlPlanes, workers, etcd map[string]bool
	hostEtcd                     bool
	// checksums are the site's own catalogue.
	checksums catalogue.Checksums

	lookForAddons sync.Once
	hasAddons     bool

	mutex   sync.Mutex
	secrets []string
}

// Read loads the inventory's files without validating their settings.
func Read(ctx context.Context, options Options) (*Inventory, error) {
	source, err := inventory.Load(ctx, inventory.Options{
		Sources: options.Sources, ExtraVars: options.ExtraVars, VaultPasswords: options.VaultPasswords,
		Defaults: defaults(), Implied: impliedGroups, SkipVaults: options.SkipVaults,
	})
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	inv := &Inventory{source: source, options: options, controlPlanes: map[string]bool{}, workers: map[string]bool{}, etcd: map[string]bool{}}
	for _, host := range source.Group(ControlPlanes) {
		inv.names, inv.controlPlanes[host.Name()] = append(inv.names, host.Name()), true
	}
	for _, host := range source.Group(Workers) {
		if inv.workers[host.Name()] = true; !inv.controlPlanes[host.Name()] {
			inv.names = append(inv.names, host.Name())
		}
	}
	if inv.configuredLogin, err = readConfiguredLogin(); err != nil {
		return nil, err
	}
	inv.findEtcd()
	inv.hide(options.Password, options.BecomePassword)
	return inv, nil
}

// Sums returns checksums of the inventory's files, which change when their text does.
func (inv *Inventory) Sums() []string { return inv.source.Sums() }

// Names are the cluster's hosts, control planes first.
func (inv *Inventory) Names() []string { return slices.Clone(inv.names) }

// ControlPlanes are the names in kube_control_plane.
func (inv *Inventory) ControlPlanes() []string {
	return slices.Clone(inv.names[:len(inv.controlPlanes)])
}

// Has reports whether the name is one of the cluster's hosts.
func (inv *Inventory) Has(name string) bool {
	return inv.controlPlanes[name] || inv.workers[name] || inv.etcd[name]
}

// Limit gives the cluster's hosts that a --limit pattern selects.
func (inv *Inventory) Limit(pattern string) ([]string, error) {
	hosts, err := inv.source.Match(pattern)
	if err != nil {
		return nil, fail.Default(fail.Usage, err)
	}
	selected := map[string]bool{}
	for _, host := range hosts {
		selected[host.Name()] = true
	}
	names := slices.DeleteFunc(inv.Names(), func(name string) bool { return !selected[name] })
	if len(names) == 0 {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "limit-empty", Cause: fmt.Sprintf("--limit %s selects no host of the cluster", pattern),
			Next: "Name hosts of kube_control_plane or kube_node.",
		}
	}
	return names, nil
}

// Unknown is the problem with a name that is not one of the cluster's hosts.
func (inv *Inventory) Unknown(name string) *fail.Problem {
	problem := &fail.Problem{
		Kind: fail.Usage, ID: "unknown-host", Host: name, Cause: "no host of this name is in the inventory",
		Next: fmt.Sprintf("Add it under [%s] in %s.", Workers, strings.Join(inv.source.Files(), " or ")),
	}
	if inv.source.Host(name) != nil {
		problem.Cause = fmt.Sprintf("it is in the inventory, but in neither %s nor %s", Workers, ControlPlanes)
	} else if near := fail.Nearest(name, inv.names); near != "" {
		problem.Next += fmt.Sprintf(" Or did you mean %s?", near)
	}
	return problem
}

func (inv *Inventory) hide(secrets ...string) {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(inv.secrets, secret) {
			inv.secrets = append(inv.secrets, secret)
		}
	}
}

// Secrets are the values met so far that must show in no output.
func (inv *Inventory) Secrets() []string {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	return slices.Concat(inv.secrets, inv.source.Secrets())
}
