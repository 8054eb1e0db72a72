package resolve

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// ciliumValues gives the types of the values in passed.yaml that are no text.
type ciliumValues struct {
	MTU, HealthPort                                                                   int
	AutoDirectNodeRoutes, EnableIPv4Masquerade, EnableIPv6Masquerade, PolicyAuditMode bool
	Debug, L2announcements, BGPControlPlane, HostFirewall, GatewayAPI                 struct{ Enabled bool }
	BandwidthManager                                                                  struct{ Enabled, BBR bool }
	Encryption                                                                        struct{ Enabled, NodeEncryption bool }
	CNI                                                                               struct{ Exclusive bool }
	Cgroup                                                                            struct{ AutoMount struct{ Enabled bool } }
	DNSProxy                                                                          struct{ EnableTransparentMode bool }
	Cluster                                                                           struct{ ID int }
	ExtraArgs                                                                         []string
	Prometheus                                                                        struct {
		Enabled bool
		Port    int
	}
	BPF struct {
		Masquerade, HostLegacyRouting, PreallocateMaps bool
		MapDynamicSizeRatio                            float64
	}
	Operator struct {
		Replicas  int
		ExtraArgs []string
	}
}

func (r *reader) cilium(network spec.Network) spec.CiliumOptions {
	options := spec.CiliumOptions{
		Values: fields[ciliumValues](r, "cilium"), Extra: r.object("cilium_extra_values"), Tunnel: r.choice("cilium_tunnel_mode", "vxlan", "geneve", "disabled"),
		ReplaceProxy: slices.Contains([]string{"true", "yes", "strict"}, strings.ToLower(r.text("cilium_kube_proxy_replacement"))),
		Pool:         r.within("cilium_pool_cidr", network.Pods), Mask: cmp.Or(r.number("cilium_pool_mask_size", 8, 30), network.NodePrefix),
	}
	if network.DualStack() {
		options.Pool6, options.Mask6 = r.within("cilium_pool_cidr_ipv6", network.Pods6), cmp.Or(r.number("cilium_pool_mask_size_ipv6", 32, 126), network.NodePrefix6)
	}
	if r.text("cilium_enable_ipv6") != "" && r.flag("cilium_enable_ipv6") != network.DualStack() {
		r.invalid("cilium_enable_ipv6", "differs from ipv6_stack", "Remove it, and set ipv6_stack.")
	}
	if options.WireGuard = r.flag("cilium_encryption_enabled"); options.WireGuard {
		r.choice("cilium_encryption_type", "wireguard")
	}
	return options
}
