// Package adopt holds all that kubejet knows of the clusters that kubespray and plain kubeadm build.
//
// It finds out who built a cluster, reads that cluster's settings from what runs, and gives each component its layout there.
// A member keeps its own files, and gets only the settings that the inventory sets explicitly.
// A new host gets the files of its reference node, which is the member that is most like it.
// Only where there is neither does kubejet write files of its own.
package adopt

import (
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeproxy"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// leftAlone is what kubejet does not manage in an adopted cluster. docs/foreign-clusters.md says the same to users.
var leftAlone = []facts.Subject{
	facts.UnsetSettings, facts.PodNetwork, facts.ClusterDNS, facts.APIFeatures, facts.Encryption, facts.APIEndpoint,
	facts.Manifests, facts.ImageNames, facts.HostSetup, facts.NodeRoles, facts.KubesprayAddons,
}

// AssumedSite stands for a cluster that kubespray built and that has not been looked at.
func AssumedSite() *facts.Site {
	site := &facts.Site{}
	setBuilder(site, facts.Kubespray)
	return site
}

func setBuilder(site *facts.Site, builder facts.Builder) {
	if builder != "" {
		site.Builder, site.LeftAlone = builder, leftAlone
	}
}

// Layouts are all that differs between kinds of cluster in how their steps are made.
type Layouts struct {
	Runtime      converge.Runtime
	Kubelet      kubelet.Layout
	ControlPlane kubeadm.Layout
	Etcd         etcd.Layout
	Proxy        apiproxy.Layout

	// These plan the cluster's own objects.
	KubeadmObjects, KubeProxy, DNS func(converge.Scope) step.Plan
	// KubeProxyConfig is the config that kube-proxy is to have.
	KubeProxyConfig func(converge.Scope) []byte
	// AfterJoins keeps kubeadm's stored config true when hosts join, in a run that otherwise leaves the objects alone.
	AfterJoins func(converge.Scope) step.Plan
	// Rerouting has the members and the objects stop relying on the hosts that leave.
	Rerouting func(s converge.Scope, leaving []string, addresses []netip.Addr) step.Plan
	// NetworkFiles are those that the pod network expects on a host before its pod starts.
	NetworkFiles func(s converge.Scope, etcdChanges bool) step.Plan
	// LikeReference gives a new host what else its reference node has, or what else kubespray would give it.
	LikeReference func(converge.Scope, converge.Target) step.Plan
}

// For chooses the layouts of a cluster.
func For(site *facts.Site) Layouts {
	if site.Adopted() {
		return adopted
	}
	return own
}

var own = Layouts{
	Runtime: containerd.Runtime{Layout: containerd.Own}, Kubelet: kubelet.Own{}, ControlPlane: kubeadm.Own{}, Etcd: etcd.Own, Proxy: apiproxy.Own{},

	KubeadmObjects: kubeadm.PlanCluster, KubeProxy: kubeproxy.Plan, DNS: dns.Plan,
	KubeProxyConfig: func(s converge.Scope) []byte { return configfile.KubeProxy(s.Cluster) },
	AfterJoins: func(s converge.Scope) step.Plan {
		if len(s.EtcdTargets()) == 0 {
			return nil
		}
		return kubeadm.PlanEtcdEndpoints(s)
	},
	Rerouting:     func(s converge.Scope, _ []string, _ []netip.Addr) step.Plan { return kubeadm.PlanEtcdEndpoints(s) },
	NetworkFiles:  func(converge.Scope, bool) step.Plan { return nil },
	LikeReference: func(converge.Scope, converge.Target) step.Plan { return nil },
}

var adopted = Layouts{
	Runtime: containerd.Runtime{Layout: runtimeParts}, Kubelet: kubeletLayout{}, ControlPlane: podLayout{}, Etcd: memberFiles, Proxy: proxyLayout{},

	KubeadmObjects: func(s converge.Scope) step.Plan { return append(planStoredConfig(s, nil), hideClusterInfo(s)...) },
	KubeProxy:      amendKubeProxy,
	DNS:            planDNS,
	KubeProxyConfig: func(s converge.Scope) []byte {
		return []byte(amendedProxyConfig(s, s.Site.API.Adopted.Data(facts.KubeProxyPart, "config.conf")))
	},
	AfterJoins: func(s converge.Scope) step.Plan {
		if s.ControlPlanesChange() || len(s.EtcdTargets()) > 0 && kubeadm.EtcdEndpointsStale(s) {
			return planStoredConfig(s, nil)
		}
		return nil
	},
	Rerouting: func(s converge.Scope, leaving []string, addresses []netip.Addr) step.Plan {
		return slices.Concat(planStoredConfig(s, leaving), rerouteKubelets(s, addresses), planNetworkFiles(s, true))
	},
	NetworkFiles: planNetworkFiles,
	LikeReference: func(s converge.Scope, t converge.Target) step.Plan {
		return slices.Concat(planNetworkClient(s, t), planPeers(s, t), planOtherRuntimes(t), nameServers(t).Plan(t))
	},
}
