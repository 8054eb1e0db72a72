package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// apiPath is the part of spec.API that says where nodes dial.
func (r *reader) apiPath() spec.API {
	api := spec.API{Port: r.Port("kube_apiserver_port"), Balancer: r.balancer()}
	// With neither, kubespray's workers dial the first control plane, which could then never be replaced. checkAPIPath warns of the difference.
	if r.Flag(localProxy) || api.Balancer == nil {
		api.Proxy = &spec.Proxy{}
	}
	return api
}

func (r *reader) api() spec.API {
	api := r.apiPath()
	for _, name := range r.List("supplementary_addresses_in_ssl_keys") {
		domain := strings.TrimPrefix(name, "*.")
		api.ExtraSANs = append(api.ExtraSANs, name[:len(name)-len(domain)]+r.hostName("supplementary_addresses_in_ssl_keys", domain))
	}
	if api.Proxy != nil {
		api.Proxy = r.proxy(api.Port)
	}
	if api.Balancer != nil {
		api.ExtraSANs = append(api.ExtraSANs, api.Balancer.Name, api.Balancer.Direct().Host)
	} else if r.Defined(balancerName) {
		api.ExtraSANs = append(api.ExtraSANs, r.hostName(balancerName, r.Text(balancerName)))
	}
	return api
}

const balancerName, localProxy = "apiserver_loadbalancer_domain_name", "loadbalancer_apiserver_localhost"

func (r *reader) balancer() *spec.Balancer {
	const name = "loadbalancer_apiserver"
	var written *struct{ Address, Port vars.Text }
	if r.Decode(name, "a map of address and port", &written); written == nil {
		return nil
	}
	address := strings.TrimSpace(string(written.Address))
	port, err := strconv.ParseUint(cmp.Or(string(written.Port), r.Text("kube_apiserver_port")), 10, 16)
	if err != nil || port == 0 {
		r.Invalid(name, fmt.Sprintf("has the port %q", written.Port), "Write a whole number from 1 to 65535.")
	}
	balancer := &spec.Balancer{Name: r.Text(balancerName), Port: int(port)}
	if balancer.Name == "" || balancer.Name == "localhost" {
		balancer.Name = r.hostName(name, address)
	} else {
		balancer.Name = r.hostName(balancerName, balancer.Name)
	}
	balancer.Address, _ = netip.ParseAddr(address)
	if own, err := netip.ParseAddr(balancer.Name); err == nil {
		balancer.Address = own
	}
	return balancer
}

// hostName checks a value that has to be a DNS name or an address.
func (r *reader) hostName(name, value string) string {
	value = strings.ToLower(value)
	if net.ParseIP(value) == nil && len(validation.IsDNS1123Subdomain(value)) > 0 {
		r.Invalid(name, fmt.Sprintf("names the host %q", value), "Write an address or a DNS name, with no port and no https:// before it.")
	}
	return value
}

func (r *reader) proxy(apiPort int) *spec.Proxy {
	proxy := &spec.Proxy{
		Kind: r.Choice("loadbalancer_apiserver_type", spec.Nginx, spec.HAProxy), HealthPort: r.Port("loadbalancer_apiserver_healthcheck_port"),
		Requests: r.Resources("loadbalancer_apiserver_cpu_requests", "loadbalancer_apiserver_memory_requests"), Image: r.Image(spec.Nginx),
	}
	if proxy.Kind == spec.HAProxy {
		proxy.Image, proxy.IdleTimeout = r.Image(spec.HAProxy), r.Duration("loadbalancer_apiserver_keepalive_timeout")
	}
	if port := r.Port("loadbalancer_apiserver_port"); port != 0 && port != apiPort {
		r.Invalid("loadbalancer_apiserver_port", "differs from kube_apiserver_port",
			"Make them equal: every node finds the API on the same loopback port, be it a worker's proxy or a control plane's server.")
	}
	return proxy
}

// vip is nil unless kube-vip is on.
func (r *reader) vip() *spec.VIP {
	if !r.Flag("kube_vip_enabled") {
		return nil
	}
	vip := &spec.VIP{Image: r.Image("kube_vip"), Settings: r.Flags("kube-vip"), Privileged: r.Text("kube_vip_lb_fwdmethod") == "masquerade"}
	vip.Explicit = r.ExplicitFlags("kube-vip")
	if r.Flag("kube_vip_bgp_enabled") {
		r.Secret("kube_vip_bgp_peerpass")
		for _, peer := range r.List("kube_vip_bgppeers") {
			// A peer is address:AS:password:multihop.
			if parts := strings.Split(peer, ":"); len(parts) == 4 {
				r.Hide(parts[2])
			}
		}
		maps.Copy(vip.Settings, r.Flags("kube-vip-bgp"))
		maps.Copy(vip.Explicit, r.ExplicitFlags("kube-vip-bgp"))
	} else if !r.Flag("kube_vip_arp_enabled") {
		r.Invalid("kube_vip_enabled", "is true, and nothing would announce its address", "Set kube_vip_arp_enabled or kube_vip_bgp_enabled.")
	}
	maps.Copy(vip.Settings, vipEnvironment(r.Version("kube_vip_version"), r.Text("kube_vip_cidr"), r.Text("kube_apiserver_port")))
	if r.Flag("kube_vip_metrics_enabled") {
		vip.Settings["prometheus_server"] = ":" + strconv.Itoa(r.Port("kube_vip_metrics_port"))
		vip.Explicit["prometheus_server"] = vip.Settings["prometheus_server"]
	}
	if r.Flag("kube_vip_controlplane_enabled") {
		vip.APIAddress = r.hostName("kube_vip_address", r.Text("kube_vip_address"))
	}
	if r.Flag("kube_vip_arp_enabled") && r.Text("kube_proxy_mode") == spec.IPVS && !r.Flag("kube_proxy_strict_arp") {
		r.Invalid("kube_vip_arp_enabled", "is true, and with IPVS every node would answer for a Service's address", "Set kube_proxy_strict_arp: true.")
	}
	return vip
}

func vipEnvironment(version spec.Version, bits, port string) map[string]string {
	subnet := "vip_subnet"
	if !version.AtLeast(0, 9) {
		subnet = "vip_cidr"
	}
	return map[string]string{subnet: bits, "port": port, "cp_namespace": "kube-system"}
}

func distinct(values []string) (kept []string) {
	for _, value := range values {
		if value != "" && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}
