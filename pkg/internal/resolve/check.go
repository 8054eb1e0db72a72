package resolve

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/lists"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var knownGroups = []string{
	ControlPlanes, Workers, Etcd, "k8s_cluster", "calico_rr", "no_floating", "kube-master", "kube-node", "k8s-cluster", "calico-rr", "no-floating",
}

// CheckGroups checks the inventory's groups, which every command relies on, for misspelt names and a missing control plane.
func (inv *Inventory) CheckGroups() (warnings []*fail.Problem, err error) {
	warnings = slices.Clone(inv.source.Warnings())
	var problems []*fail.Problem
	for _, group := range inv.source.GroupNames() {
		near := fail.Nearest(group, knownGroups[:4])
		if near == "" && fail.Nearest(group, []string{"kube-master"}) != "" {
			near = ControlPlanes
		}
		if near == "" || slices.Contains(knownGroups, group) {
			continue
		}
		problem := &fail.Problem{
			Kind: fail.Usage, ID: "group-misspelt", Where: inv.source.GroupPosition(group).String(),
			Cause: fmt.Sprintf("the group %s means nothing to kubejet", group), Next: fmt.Sprintf("Did you mean %s?", near),
		}
		if len(inv.source.Group(near)) == 0 && near != Etcd {
			problems = append(problems, problem)
		} else {
			warnings = append(warnings, problem)
		}
	}
	if len(inv.controlPlanes) == 0 && len(problems) == 0 {
		problems = append(problems, &fail.Problem{
			Kind: fail.Usage, ID: "no-control-plane", Where: strings.Join(inv.source.Files(), ", "),
			Cause: "no host is in the group " + ControlPlanes, Next: "List one or three hosts under it.",
		})
	}
	return warnings, fail.Join(problems)
}

// Check resolves all that `apply` would, without a host. What depends on a host's facts is left for later.
func (inv *Inventory) Check() (cluster *spec.Cluster, warnings []*fail.Problem, err error) {
	cluster, warnings, err = inv.check(inv.Resolver(&facts.Site{Founding: true, HostEtcd: inv.hostEtcd}, false))
	if cluster != nil && cluster.Version.Compare(catalogue.OldestInstall) < 0 {
		warnings = append(warnings, &fail.Problem{
			ID: "version-too-old", Where: inv.common().Where("kube_version"),
			Cause: fmt.Sprintf("kube_version is %s, and a new cluster needs %s or later", cluster.Version, catalogue.OldestInstall.Line()),
			Next:  "kubejet accepts this version only for a cluster that runs it already. For a new one, set a later version.",
		})
	}
	return cluster, warnings, err
}

// CheckExisting runs Check and CheckVariables for a cluster that another tool built from the inventory. site is a stand-in for that cluster.
func (inv *Inventory) CheckExisting(site *facts.Site) (cluster *spec.Cluster, warnings []*fail.Problem, err error) {
	r := inv.common()
	// Such a cluster runs the versions that the inventory names, so kubejet needs no checksum of those.
	site.Record.Versions = map[string]string{}
	for name := range catalogue.Release(catalogue.Minors()[0]) {
		if r.Defined(name) {
			site.Record.Versions[name] = strings.TrimPrefix(r.Text(name), "v")
		}
	}
	// With coredns_dual both sets of CoreDNS pods share one ConfigMap, and kubejet reads such a running cluster as plain coredns.
	if r.Text("dns_mode") == "coredns_dual" {
		site.Record.Settings = map[string]string{"dns_mode": "coredns"}
	}
	site.HostEtcd = r.Text("etcd_deployment_type") != "kubeadm" && !r.Flag("etcd_kubeadm_enabled")
	cluster, warnings, err = inv.check(inv.Resolver(site, false))
	refusable, variablesErr := inv.CheckVariablesOn(site, inv.Names(), Applying)
	return cluster, append(warnings, refusable...), errors.Join(err, variablesErr)
}

func (inv *Inventory) check(resolver *Resolver) (cluster *spec.Cluster, warnings []*fail.Problem, err error) {
	cluster, err = resolver.Cluster()
	if fail.Is(err, "variable-invalid") && len(cluster.Versions) == 0 {
		return nil, nil, err
	}
	_, _, bundlesErr := inv.Bundles()
	_, nameErr := inv.Name()
	err = errors.Join(err, bundlesErr, nameErr)
	errs, nodes := make([]error, len(inv.names)), make([]*spec.Node, len(inv.names))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range inv.names {
		group.Go(func() error {
			if err := inv.source.Interrupted(); err != nil {
				return err
			}
			machine, machineErr := inv.Machine(name)
			nodes[i], errs[i] = resolver.Node(cluster, machine)
			_, upkeepErr := resolver.Upkeep(name)
			errs[i] = errors.Join(machineErr, errs[i], upkeepErr)
			// A node's settings may each list all hosts, so only its address is kept.
			nodes[i] = &spec.Node{Machine: machine, Address: nodes[i].Address}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	_, waypointsErr := inv.Waypoints()
	_, siteErr := inv.Site()
	_, kubeconfigErr := inv.LocalKubeconfig()
	addons, addonsErr := resolver.Addons()
	for _, addon := range addons.Releases {
		if addon.Builtin == nil {
			continue
		}
		warnings = append(warnings, fail.List(addon.Builtin.Warning)...)
		// On a cluster that kubespray built, the add-on is taken to be kubespray's, which kubejet leaves alone.
		if resolver.site.Manages(facts.KubesprayAddons) {
			err = errors.Join(err, addon.Builtin.Problem)
		}
	}
	warnings = slices.Concat(warnings, fail.List(addons.Warnings), lists.NonZero([]*fail.Problem{inv.configuredLogin.notice}))
	problems := slices.DeleteFunc(fail.List(errors.Join(err, addonsErr, waypointsErr, siteErr, kubeconfigErr, errors.Join(errs...))), func(p *fail.Problem) bool { return p.ID == "inventory-needs-facts" })
	problems = append(problems, inv.overlaps(cluster.Network, nodes)...)
	if members := len(inv.EtcdHosts(inv.hostEtcd)); members%2 == 0 {
		warnings = append(warnings, &fail.Problem{
			ID: "even-control-planes", Cause: fmt.Sprintf("%d etcd members survive no more failures than %d", members, members-1),
			Next: "Use an odd number.",
		})
	}
	if cluster.Kubelet.SignedByCluster && !inv.common().Flag("kubelet_csr_approver_enabled") {
		warnings = append(warnings, &fail.Problem{
			ID: "renewals-unapproved", Cause: "kubelet_rotate_server_certificates is true, and nothing in the cluster approves the kubelets' yearly requests",
			Next: "Run `kubejet apply` at least monthly, which approves them, or set kubelet_csr_approver_enabled: true.",
		})
	}
	return cluster, warnings, errors.Join(fail.Join(problems), inv.CheckAddresses(nodes))
}

// overlaps reports the first host whose address is inside the pod range, and the first inside the Service range.
func (inv *Inventory) overlaps(network spec.Network, nodes []*spec.Node) []*fail.Problem {
	r := inv.common()
	for _, node := range nodes {
		for name, prefix := range map[string]netip.Prefix{"kube_pods_subnet": network.Pods, "kube_service_addresses": network.Services} {
			if prefix.Contains(node.Address) {
				r.Invalid(name, fmt.Sprintf("is %s, which holds the address %s of %s", prefix, node.Address, node.Name), "Choose a range that the site does not use.")
			}
		}
	}
	return r.Problems
}

// CheckAddresses finds nodes that share an address.
func (inv *Inventory) CheckAddresses(nodes []*spec.Node) error {
	var problems []*fail.Problem
	owners := map[netip.Addr]*spec.Node{}
	for _, node := range nodes {
		// Behind NAT, hosts share ansible_host and differ in port. Their own addresses are known only once they are seen.
		if !node.Address.IsValid() || node.Address.String() == node.Login.Address && owners[node.Address] != nil && owners[node.Address].Login.Port != node.Login.Port {
			continue
		}
		if owner := owners[node.Address]; owner != nil {
			problems = append(problems, &fail.Problem{
				Kind: fail.Usage, ID: "duplicate-address", Where: inv.source.Host(node.Name).Position().String(),
				Cause: fmt.Sprintf("%s and %s both have the address %s", owner.Name, node.Name, node.Address),
				Next:  "Give each host its own address in ip.",
			})
		}
		owners[node.Address] = node
	}
	return fail.Join(problems)
}
