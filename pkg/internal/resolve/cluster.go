package resolve

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	kubeproxyv1 "k8s.io/kube-proxy/config/v1alpha1"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var portRange = regexp.MustCompile(`^\d+-\d+$`)

// Cluster is the settings of the whole cluster, which are read from the first control plane's variables.
func (s *Resolver) Cluster() (*spec.Cluster, error) {
	r := s.common()
	cluster := &spec.Cluster{Version: r.Version("kube_version"), Versions: map[string]string{}}
	release := catalogue.Release(cluster.Version.Line())
	if release == nil {
		next := "Set a version in that range, or get a newer kubejet."
		if catalogue.TooOld(cluster.Version) {
			next = fmt.Sprintf("That is too old. For a new cluster, set %s or later. If a cluster runs it, first upgrade that to %s with the tool that built it.",
				catalogue.OldestInstall.Line(), catalogue.Minors()[0])
		}
		r.Invalid("kube_version", fmt.Sprintf("is %s, and this kubejet knows Kubernetes %s", cluster.Version, catalogue.Range()), next)
		return cluster, errors.Join(r.Err(), s.otherProblems())
	}
	for name := range release {
		cluster.Versions[name] = strings.TrimPrefix(r.Text(name), "v")
	}
	cluster.Defaults, cluster.Checksums = r.revision(), r.checksumsInUse()
	cluster.Name = r.Matching("cluster_name", vars.Word, "cluster.local")
	cluster.Network = r.network()
	cluster.DNS, cluster.API, cluster.KubeProxy = r.podDNS(), r.api(), r.proxyMode(cluster)
	cluster.API.Servers = s.apiServers(cluster.API)
	cluster.Images, cluster.ExtraFiles = r.images(cluster.Version), r.extraFiles()
	if r.Flag("download_run_once") || r.Flag("download_localhost") {
		cluster.Delivery = spec.Sent
	}
	cluster.Relay = r.Flag("kubejet_relay")
	cluster.IgnoredKubeadmChecks = r.List("kubeadm_ignore_preflight_errors")
	cluster.Exposed = r.exposed(cluster.Network)
	cluster.Serial = r.serial()
	cluster.Drain = r.drain()
	cluster.Sets, cluster.Removed = r.Defined, r.removedSettings()

	// When only workers join, errors in the remaining settings go to a separate reader and are ignored.
	rest := r
	if s.forWorkers {
		rest = s.inv.reader(r.Host)
	}
	cluster.ControlPlane, cluster.Kubelet = s.controlPlane(rest, cluster.Version), rest.kubelet()
	cluster.Etcd = s.etcd(rest, cluster)
	rest.tuneKubeProxy(&cluster.KubeProxy)
	rest.ifApplied(facts.ClusterDNS).dnsServers(&cluster.DNS)
	if cluster.API.VIP = rest.vip(); cluster.API.VIP != nil {
		cluster.API.ExtraSANs = append(cluster.API.ExtraSANs, cluster.API.VIP.APIAddress)
	}
	cluster.API.ExtraSANs = distinct(cluster.API.ExtraSANs)
	return cluster, r.Err()
}

// otherProblems are what is wrong beside a kube_version that kubejet does not know. Most defaults depend on that, so a known one stands in.
func (s *Resolver) otherProblems() error {
	// A running cluster's own version would outrank the stand-in.
	if !s.site.Founding {
		return nil
	}
	_, _, err := s.inv.check(s.inv.ResolverAt(s.site, nil, map[string]string{"kube_version": catalogue.DefaultVersion()}))
	// A checksum may be missing only for the stand-in.
	return fail.Join(lists.Filter(fail.List(err), func(p *fail.Problem) bool { return p.Where != "" }))
}

func (r *reader) network() spec.Network {
	network := spec.Network{
		Plugin: r.Text("kube_network_plugin"), Pods: r.Prefix("kube_pods_subnet"), Services: r.Prefix("kube_service_addresses"),
		NodePrefix: r.Number("kube_network_node_prefix", 8, 28), NodePorts: r.Matching("kube_apiserver_node_port_range", portRange, "30000-32767"),
	}
	if network.Pods.Overlaps(network.Services) && r.Manages(facts.PodNetwork) {
		r.Invalid(r.First("kube_pods_subnet", "kube_service_addresses"),
			fmt.Sprintf("overlaps: kube_pods_subnet is %s and kube_service_addresses is %s", network.Pods, network.Services),
			"Give pods and Services ranges of their own.")
	}
	if bits := network.Pods.Bits(); bits >= 0 && network.NodePrefix > 0 && (network.NodePrefix < bits || network.NodePrefix > bits+16) {
		r.Invalid("kube_network_node_prefix", fmt.Sprintf("is %d, which does not fit kube_pods_subnet %s", network.NodePrefix, network.Pods),
			fmt.Sprintf("Use a number from %d to %d.", bits, min(bits+16, 28)))
	}
	if bits := network.Services.Bits(); bits >= 0 && (bits < 12 || bits > 28) {
		r.Invalid("kube_service_addresses", "is "+network.Services.String(), "Use a range from /12 to /28.")
	}
	if r.Flag("ipv6_stack") {
		r.addIPv6(&network)
	}
	if !r.Manages(facts.PodNetwork) {
		r.adoptedNetwork(&network)
	} else {
		networks.Read(r.Reader, &network)
	}
	if network.Indexed != nil {
		network.Indexed = &r.withChartMirror([]spec.Addon{*network.Indexed})[0]
	}
	return network
}

func (r *reader) addIPv6(network *spec.Network) {
	const pods, services, prefix = "kube_pods_subnet_ipv6", "kube_service_addresses_ipv6", "kube_network_node_prefix_ipv6"
	network.Pods6, network.Services6, network.NodePrefix6 = r.Prefix6(pods), r.Prefix6(services), r.Number(prefix, 32, 124)
	if network.Pods6.Overlaps(network.Services6) {
		r.Invalid(r.First(pods, services), fmt.Sprintf("overlaps: pods have %s and Services %s", network.Pods6, network.Services6), "Give each a range of its own.")
	}
	if bits := network.Pods6.Bits(); bits >= 0 && network.NodePrefix6 > 0 && (network.NodePrefix6 < bits || network.NodePrefix6 > bits+16) {
		r.Invalid(prefix, fmt.Sprintf("is %d, which does not fit %s %s", network.NodePrefix6, pods, network.Pods6),
			fmt.Sprintf("Use a number from %d to %d.", bits, min(bits+16, 124)))
	}
	if bits := network.Services6.Bits(); bits >= 0 && (bits < 108 || bits > 124) {
		r.Invalid(services, "is "+network.Services6.String(), "Use a range from /108 to /124.")
	}
}

// proxyMode is the part of spec.KubeProxy that a node has to know.
func (r *reader) proxyMode(cluster *spec.Cluster) spec.KubeProxy {
	if replaced := cluster.Network.ReplacesProxy; r.Flag("kube_proxy_remove") || replaced {
		if cluster.Network.Managed() && !replaced && !cluster.Network.SitesOwn && r.Manages(facts.PodNetwork) {
			r.Invalid("kube_proxy_remove", "is true, and "+cluster.Network.Plugin+" does not serve Services by itself", "Remove it, or choose a kube_network_plugin that does.")
		}
		return spec.KubeProxy{Removed: true}
	}
	proxy := spec.KubeProxy{
		Mode:      r.Choice("kube_proxy_mode", spec.IPTables, spec.IPVS, spec.NFTables),
		Scheduler: r.Choice("kube_proxy_scheduler", "rr", "wrr", "sh", "lc", "wlc"),
	}
	if proxy.Mode == spec.NFTables && !cluster.Version.AtLeast(1, 31) {
		r.Invalid("kube_proxy_mode", "is nftables, which needs Kubernetes 1.31 or later", "Use iptables or ipvs.")
	}
	return proxy
}

func (r *reader) tuneKubeProxy(proxy *spec.KubeProxy) {
	masquerading := spec.IPTables
	if proxy.Mode == spec.NFTables {
		masquerading = spec.NFTables
	}
	proxy.Settings = spec.Settings{
		r.SwitchSetting("kube_proxy_masquerade_all", masquerading+".masqueradeAll", false),
		vars.Field(r.Reader, "kube_proxy_conntrack_max_per_core", "conntrack.maxPerCore", r.Between(0, 1<<30)),
		vars.Field(r.Reader, "kube_proxy_conntrack_min", "conntrack.min", r.Between(0, 1<<30)),
		vars.Field(r.Reader, "kube_proxy_metrics_bind_address", "metricsBindAddress", r.Text),
		// This always counts as explicit: its default comes from another variable, and is empty if that one is unset.
		vars.Explicit(vars.Field(r.Reader, "kube_proxy_nodeport_addresses", "nodePortAddresses", r.List).Fields),
		r.GateSetting("kube_proxy_feature_gates"),
		vars.Explicit(vars.Fields[kubeproxyv1.KubeProxyConfiguration](r.Reader, "kube-proxy")),
	}
	if proxy.Mode == spec.IPVS {
		proxy.Settings = append(proxy.Settings,
			vars.Field(r.Reader, "kube_proxy_scheduler", "ipvs.scheduler", r.Text), r.SwitchSetting("kube_proxy_strict_arp", "ipvs.strictARP", false))
	}
	// A change to the section of another mode would restart a running kube-proxy for nothing.
	for _, mode := range []string{spec.IPVS, spec.NFTables} {
		if proxy.Mode != mode && !r.Manages(facts.UnsetSettings) {
			proxy.Settings = append(proxy.Settings, vars.Explicit(vars.Nested(mode, nil)))
		}
	}
}

func (r *reader) serial() spec.Serial {
	written := r.Text("serial")
	digits, percent := strings.CutSuffix(written, "%")
	size, err := strconv.Atoi(digits)
	if err != nil || size < 1 {
		r.Invalid("serial", fmt.Sprintf("is %q", written), "Write a number of workers, or a share such as 20%.")
	}
	if percent {
		return spec.Serial{Percent: size}
	}
	return spec.Serial{Count: size}
}
