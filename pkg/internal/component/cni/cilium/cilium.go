// Package cilium installs Cilium from its own chart.
package cilium

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Network is Cilium.
var Network = converge.PluginNetwork(read, Plugin, spec.NetworkTraces{
	Links: "cilium_* lxc_health", Chains: "CILIUM_", Dirs: "/run/cilium",
	Files: strings.Join(files, " ") + " /etc/sysctl.d/99-zzz-override_cilium.conf",
})

var files = []string{spec.CNIConfDir + "/05-cilium.conflist", spec.CNIBinDir + "/cilium-cni"}

// Plugin is Cilium as the cluster wants it.
func Plugin(cluster *spec.Cluster) converge.Plugin {
	known, o := values(cluster), cluster.Network.Options.(options)
	release := spec.Release{Name: spec.Cilium, Namespace: metav1.NamespaceSystem, Values: render.Overlay(known, o.extra)}
	// The extra values may hold keys.
	inputs := []any{known, "cilium_extra_values " + step.Digest(o.extra)}
	if o.objects != "" {
		inputs = append(inputs, o.objects)
	}
	return converge.Plugin{
		Name: spec.Cilium, Agent: spec.Cilium, Namespace: release.Namespace,
		Settings: inputs, Files: files, Amend: amend,
		Build: func(archive []byte) ([]*kube.Object, error) {
			manifest, err := chart.Render(archive, release, cluster.Version)
			if err != nil {
				return nil, err
			}
			return kube.Decode(fmt.Appendf(manifest, "\n---\n%s", o.objects))
		},
	}
}

type enabled struct {
	Enabled bool `json:"enabled"`
}

type image struct {
	Override string `json:"override"`
}

type operator struct {
	Image       image               `json:"image"`
	Replicas    int                 `json:"replicas"`
	Tolerations []corev1.Toleration `json:"tolerations"`
}

// tolerations let the operator onto nodes that wait for it, and let it leave one that is drained or dead.
func tolerations() (all []corev1.Toleration) {
	for _, key := range []string{spec.ControlPlaneRole, spec.UnverifiedTaint, corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable, "node.cilium.io/agent-not-ready"} {
		all = append(all, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return all
}

type pools struct {
	Ranges  []netip.Prefix `json:"clusterPoolIPv4PodCIDRList"`
	Mask    int            `json:"clusterPoolIPv4MaskSize"`
	Ranges6 []netip.Prefix `json:"clusterPoolIPv6PodCIDRList,omitempty"`
	Mask6   int            `json:"clusterPoolIPv6MaskSize,omitempty"`
}

type settings struct {
	Image        image    `json:"image"`
	Operator     operator `json:"operator"`
	APIHost      string   `json:"k8sServiceHost"`
	APIPort      string   `json:"k8sServicePort"`
	ReplaceProxy bool     `json:"kubeProxyReplacement"`
	RoutingMode  string   `json:"routingMode"`
	Tunnel       string   `json:"tunnelProtocol,omitempty"`
	NativeRange  string   `json:"ipv4NativeRoutingCIDR,omitempty"`
	NativeRange6 string   `json:"ipv6NativeRoutingCIDR,omitempty"`
	IPv6         enabled  `json:"ipv6"`
	IPAM         struct {
		Operator pools `json:"operator"`
	} `json:"ipam"`
	// Both would need more images, so they are off unless asked for. Envoy then runs inside the agent.
	Envoy  enabled `json:"envoy"`
	Hubble enabled `json:"hubble"`
	// Update has the agents restart one node at a time.
	Update json.RawMessage `json:"updateStrategy"`
}

func values(cluster *spec.Cluster) json.RawMessage {
	network, endpoint := cluster.Network, cluster.API.Endpoint()
	o := network.Options.(options)
	own := settings{
		Image: image{network.Image("cilium").String()}, APIHost: endpoint.Host, APIPort: strconv.Itoa(endpoint.Port), ReplaceProxy: network.ReplacesProxy,
		// One pod fits any size of cluster.
		Operator:    operator{image{network.Image("cilium_operator").String()}, 1, tolerations()},
		RoutingMode: "tunnel", Tunnel: o.tunnel, IPv6: enabled{network.DualStack()},
		Update: json.RawMessage(`{"rollingUpdate": {"maxUnavailable": 1}}`),
	}
	own.IPAM.Operator = pools{Ranges: []netip.Prefix{o.pool}, Mask: o.mask}
	if network.DualStack() {
		own.IPAM.Operator.Ranges6, own.IPAM.Operator.Mask6 = []netip.Prefix{o.pool6}, o.mask6
	}
	if o.tunnel == "disabled" {
		if own.RoutingMode, own.Tunnel, own.NativeRange = "native", "", network.Pods.String(); network.DualStack() {
			own.NativeRange6 = network.Pods6.String()
		}
	}
	return render.Overlay(render.JSON(own), o.values)
}
