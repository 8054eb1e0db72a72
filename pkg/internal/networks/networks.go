// Package networks lists the pod networks that kubejet installs.
package networks

import (
	"maps"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/calico"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/cilium"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/custom"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/flannel"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// all has each network under its value of kube_network_plugin.
var all = map[string]converge.Network{
	"bridge":     bridge.Network,
	"calico":     calico.Network,
	"cilium":     cilium.Network,
	"custom_cni": custom.Network,
	"flannel":    flannel.Network,
}

// Names are the values of kube_network_plugin that kubejet installs a network for.
func Names() []string { return slices.Sorted(maps.Keys(all)) }

// Read has the network that is named in Plugin fill in the rest.
func Read(r *vars.Reader, network *spec.Network) {
	if known, has := all[network.Plugin]; has {
		known.Read(r, network)
	}
}

// Plan is the pod network's steps on the targets and, with wholeCluster, those for its objects.
func Plan(s converge.Scope, wholeCluster bool) step.Plan {
	if known, has := all[s.Cluster.Network.Plugin]; has {
		return known.Plan(s, wholeCluster)
	}
	return nil
}

// PlanRemoval goes by the network that runs, since a removal does not read the inventory's.
func PlanRemoval(s converge.Scope, deleting bool) step.Plan {
	if plan := all[s.Site.Record.Fixed["kube_network_plugin"]].PlanRemoval; plan != nil {
		return plan(s, deleting)
	}
	return nil
}

// Traces are those of all networks together, since a host may have had another than the one that its inventory names today.
var Traces = sync.OnceValue(func() spec.NetworkTraces {
	sum := spec.NetworkTraces{Tunnels: map[string]int{}}
	for _, name := range Names() {
		each := all[name].Traces
		sum.Links, sum.Chains = sum.Links+" "+each.Links, sum.Chains+" "+each.Chains
		sum.Files, sum.Dirs = sum.Files+" "+each.Files, sum.Dirs+" "+each.Dirs
		maps.Copy(sum.Tunnels, each.Tunnels)
	}
	return sum
})
