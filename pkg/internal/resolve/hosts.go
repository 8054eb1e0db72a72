package resolve

import (
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file chooses hosts by their roles.

// Core are the control planes and the hosts of etcd, whichever kind of etcd the cluster turns out to have.
func (inv *Inventory) Core() []string {
	controlPlanes := inv.ControlPlanes()
	return append(controlPlanes, lists.Except(inv.EtcdHosts(true), controlPlanes)...)
}

// WithCore is the core and then the named hosts, each once.
func (inv *Inventory) WithCore(names []string) []string {
	core := inv.Core()
	return append(core, lists.Except(names, core)...)
}

// IncludesCore reports whether any of the hosts is a control plane or a host of etcd.
func (inv *Inventory) IncludesCore(names []string) bool {
	return slices.ContainsFunc(inv.Core(), lists.In(names))
}

// Affected are the hosts that a change to the named ones affects.
// Every worker's proxy lists the control planes, and with some networks every host has routes to every other.
func (inv *Inventory) Affected(names []string) []string {
	if inv.common().network().HostRoutes || inv.IncludesCore(names) {
		return inv.Names()
	}
	return names
}

// RequireListed is the error for those of the names that are not the cluster's hosts, or nil.
func (inv *Inventory) RequireListed(names []string) (errs error) {
	for _, name := range lists.Reject(names, inv.Has) {
		errs = errors.Join(errs, inv.Unknown(name))
	}
	return errs
}
