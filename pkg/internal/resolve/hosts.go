package resolve

import (
	"cmp"
	"errors"
	"path/filepath"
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
// Every worker's proxy lists the control planes. With some networks every host has routes to every other, and a hardened kubelet lists all nodes.
func (inv *Inventory) Affected(names []string) []string {
	if r := inv.common(); r.network().HostRoutes || r.Flag(kubeletHardening) && !r.Defined("kubelet_secure_addresses") || inv.IncludesCore(names) {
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

// LocalKubeconfig is the file of this machine in which kubeconfig_localhost wants an administrator's kubeconfig, or "".
func (inv *Inventory) LocalKubeconfig() (string, error) {
	r := inv.common()
	if !r.Flag("kubeconfig_localhost") {
		return "", r.Err()
	}
	return filepath.Join(r.Text("artifacts_dir"), "admin.conf"), r.Err()
}

// Bundles are the files of this machine that a closed site takes all from, and the public key that they have to be signed for, or "".
func (inv *Inventory) Bundles() (paths []string, keyFile string, err error) {
	r := inv.common()
	if keyFile = r.Text("kubejet_verify_key"); keyFile != "" {
		keyFile = r.LocalPath(keyFile)
	}
	return lists.Map(lists.NonZero(r.List("kubejet_bundles")), r.LocalPath), keyFile, r.Err()
}

// Name is what the site calls the cluster: kubejet_name, or else a cluster_name of its own, or else the inventory's folder.
// It is usable even with an error.
func (inv *Inventory) Name() (string, error) {
	r := inv.common()
	own := r.Text("cluster_name")
	if own == "cluster.local" {
		own = ""
	}
	return cmp.Or(r.Text("kubejet_name"), own, filepath.Base(r.Text("inventory_dir"))), r.Err()
}
