package cilium

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// passedValues gives the types of the values in passed.yaml that are no text.
type passedValues struct {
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

// options are kubespray's cilium_* variables.
type options struct {
	// values are those that the inventory asks for, and extra are laid over all others.
	values, extra json.RawMessage
	// objects is a manifest of Cilium's own kinds.
	objects string
	// tunnel is vxlan, geneve or disabled.
	tunnel      string
	pool, pool6 netip.Prefix
	mask, mask6 int
	explicit    explicit
}

func read(r *vars.Reader, network *spec.Network) {
	network.Manifest = r.Manifest("cilium-chart", "cilium_version")
	o := options{
		values: vars.Fields[passedValues](r, "cilium"), extra: r.Object("cilium_extra_values"), tunnel: r.Choice("cilium_tunnel_mode", "vxlan", "geneve", "disabled"),
		pool: r.Within("cilium_pool_cidr", network.Pods), mask: cmp.Or(r.Number("cilium_pool_mask_size", 8, 30), network.NodePrefix),
	}
	o.explicit = readExplicit(r.Quiet())
	if network.DualStack() {
		o.pool6, o.mask6 = r.Within("cilium_pool_cidr_ipv6", network.Pods6), cmp.Or(r.Number("cilium_pool_mask_size_ipv6", 32, 126), network.NodePrefix6)
	}
	if r.Text("cilium_enable_ipv6") != "" && r.Flag("cilium_enable_ipv6") != network.DualStack() {
		r.Invalid("cilium_enable_ipv6", "differs from ipv6_stack", "Remove it, and set ipv6_stack.")
	}
	network.NetworkTraits = spec.NetworkTraits{
		App: spec.Cilium, Ports: ports(r, o.tunnel), SingleSteps: "cilium_version", Amendable: slices.Collect(maps.Keys(configKeys)),
		ReplacesProxy: slices.Contains([]string{"true", "yes", "strict"}, strings.ToLower(r.Text("cilium_kube_proxy_replacement"))),
		// Cilium cannot change these once its pool has handed out addresses.
		Fixed: map[string]string{"cilium_pool_cidr": o.pool.String(), "cilium_pool_mask_size": strconv.Itoa(o.mask)},
	}
	network.Agents, network.Controllers = []spec.Image{r.Image("cilium")}, []spec.Image{r.Image("cilium_operator")}
	o.values, o.objects = render.Overlay(o.values, readHubble(r, network), readPortmap(r)), readObjects(r)
	network.Options = o
}

// ports are those of the tunnel, of WireGuard and of the agents' health checks.
func ports(r *vars.Reader, tunnel string) []spec.Port {
	ports := map[string][]spec.Port{"vxlan": {spec.UDP(8472)}, "geneve": {spec.UDP(6081)}}[tunnel]
	if r.Flag("cilium_encryption_enabled") {
		r.Choice("cilium_encryption_type", "wireguard")
		ports = append(ports, spec.UDP(51871))
	}
	return append(ports, spec.TCP(4240))
}
