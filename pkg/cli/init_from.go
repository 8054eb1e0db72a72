package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// discovered reads the cluster of the control plane named by from, and returns an inventory for it as file contents by path.
func (a *app) discovered(ctx context.Context, from string) (files map[string]string, err error) {
	login, err := hostVariables(from, a.keyFile)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kubejet-init-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	address, shared, _ := strings.Cut(login, ", ")
	a.sources, a.limit = []string{filepath.Join(dir, hostsFile)}, ""
	first := fmt.Sprintf("kube_control_plane: {hosts: {%s: {%s}}}\n", strings.TrimPrefix(address, "ansible_host: "), login)
	if err := os.WriteFile(a.sources[0], []byte(first), 0o600); err != nil {
		return nil, err
	}
	err = a.withCommand(ctx, func(c engine.Command) error {
		found, err := op.Discover(ctx, c)
		if err == nil {
			files = inventoryOf(found, shared)
		}
		return err
	})
	return files, err
}

// inventoryOf renders the inventory files of a discovered cluster. Each host gets its node's address, and the login that worked for the first host.
func inventoryOf(found *op.Discovery, login string) map[string]string {
	var hosts strings.Builder
	fmt.Fprintf(&hosts, "# The hosts of a cluster that %s built. Correct ansible_host where SSH goes to another address than the node's.\nall:\n", found.Builder)
	fmt.Fprintf(&hosts, "  vars: {%s}\n  hosts:\n", login)
	for _, host := range found.Hosts {
		fmt.Fprintf(&hosts, "    %q: {ansible_host: %s, ip: %[2]s}\n", host.Name, host.Address)
	}
	hosts.WriteString("  children:\n")
	for i, group := range []string{resolve.ControlPlanes, resolve.Etcd, resolve.Workers} {
		fmt.Fprintf(&hosts, "    %s:\n      hosts:\n", group)
		for _, host := range found.Hosts {
			if []bool{host.ControlPlane, host.Etcd, host.Worker}[i] {
				fmt.Fprintf(&hosts, "        %q:\n", host.Name)
			}
		}
	}

	var variables strings.Builder
	variables.WriteString("# What the cluster ran when this was written. kubejet reads all else from the cluster each time.\n" +
		"# Add the site's mirror for upgrades. A node can be added without one.\n")
	for _, name := range slices.Sorted(maps.Keys(found.Variables)) {
		value := found.Variables[name]
		if _, err := strconv.Atoi(value); err != nil && value != "true" && value != "false" && !strings.HasPrefix(value, "{") {
			value = strconv.Quote(value)
		}
		fmt.Fprintf(&variables, "%s: %s\n", name, value)
	}
	// The runbooks add files to the folder group_vars/all, beside which Ansible would not read an all.yml.
	return map[string]string{hostsFile: hosts.String(), "group_vars/all/all.yml": variables.String()}
}
