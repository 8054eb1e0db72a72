package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// unfit is the refusal for a foreign cluster that kubejet would not understand, or nil.
func unfit(site *facts.Site, controlPlanes []string) *fail.Problem {
	const keep = "Keep the tool that built it"
	if site.Version != (spec.Version{}) && catalogue.Release(site.Version.Line()) == nil {
		return refusal("cluster-unfit", "", fmt.Sprintf("the cluster runs Kubernetes %s, and this kubejet knows %s", site.Version, catalogue.Range()),
			keep+" until the cluster is in that range, or get a newer kubejet.")
	}
	for _, name := range controlPlanes {
		host := site.Hosts[name]
		if host == nil || host.Cluster() != facts.Fingerprint(site.CA) {
			continue
		}
		if problem := otherRuntimeNode(site, name); problem != nil {
			return problem
		}
		if ca := facts.PodFlags(host.Manifest(spec.APIServer))["etcd-cafile"]; ca != "" && ca != spec.EtcdCACert && !strings.HasSuffix(ca, "/etcd/ca.crt") ||
			ca != "" && !site.HostEtcd && !strings.Contains(host.Manifest(spec.APIServer), "https://127.0.0.1:2379") {
			return refusal("cluster-unfit", name, "its API server uses an etcd that neither kubeadm nor kubespray set up, whose members kubejet could not change or back up", keep+".")
		}
	}
	return nil
}

// otherRuntimeNode is the refusal for a node that does not run its pods with containerd, or nil.
func otherRuntimeNode(site *facts.Site, name string) *fail.Problem {
	node := site.Node(name)
	if node == nil || node.Runtime == "" || strings.HasPrefix(node.Runtime, "containerd:") {
		return nil
	}
	return refusal("cluster-unfit", name, "it runs its pods with "+node.Runtime+", and kubejet can set up, check and clean only containerd",
		"Move it to containerd with the tool that built it.")
}

// Indispensable is the refusal to remove the control plane whose address every node of a foreign cluster dials, or nil.
func Indispensable(api spec.API, name string, addresses ...netip.Addr) *fail.Problem {
	if api.Proxy != nil || api.Balancer == nil || !slices.Contains(addresses, api.Balancer.Address) {
		return nil
	}
	return refusal("endpoint-tied", name, "every node reaches the API at its address, "+api.Endpoint().String()+", and would be cut off without it",
		"Have the third line put a balancer in front of the control planes first.")
}
