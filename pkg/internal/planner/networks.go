package planner

import (
	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/calico"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/cilium"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/custom"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/flannel"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// networks are the pod networks that kubejet installs, by their value of kube_network_plugin.
var networks = map[string]converge.Network{
	spec.Bridge:    bridge.Network{},
	spec.Calico:    converge.PluginNetwork(calico.Plugin),
	spec.Cilium:    converge.PluginNetwork(cilium.Plugin),
	spec.CustomCNI: converge.PluginNetwork(custom.Plugin),
	spec.Flannel:   converge.PluginNetwork(flannel.Plugin),
}

// Network is the pod network's steps on the targets and, with wholeCluster, those for its objects.
func Network(s converge.Scope, wholeCluster bool) step.Plan {
	if network := networks[s.Cluster.Network.Plugin]; network != nil {
		return network.Plan(s, wholeCluster)
	}
	return nil
}

// NetworkAfterRemoval goes by the network that runs, since a removal does not read the inventory's.
func NetworkAfterRemoval(s converge.Scope, deleting bool) step.Plan {
	if network := networks[s.Site.Record.Fixed["kube_network_plugin"]]; network != nil {
		return network.PlanRemoval(s, deleting)
	}
	return nil
}
