package spec

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The kinds of local API proxy.
const (
	Nginx   = "nginx"
	HAProxy = "haproxy"
)

// API says how nodes reach the API servers.
type API struct {
	Port int
	// Servers are the control planes as other hosts dial them, sorted.
	Servers []netip.AddrPort
	// Proxy is nil when nodes go through the Balancer.
	Proxy *Proxy
	// Balancer is nil when the site has none. Beside a Proxy it serves only clients outside the cluster.
	Balancer *Balancer
	// VIP is nil unless kube-vip runs on the control planes.
	VIP       *VIP
	ExtraSANs []string
}

// Proxy is the static pod on each worker's loopback.
type Proxy struct {
	Kind     string
	Image    Image
	Requests corev1.ResourceList
	// HealthPort is where it answers health checks, or 0.
	HealthPort  int
	IdleTimeout time.Duration
}

// Pod names the static pod and its container.
func (p *Proxy) Pod() string {
	return map[string]string{Nginx: "nginx-proxy", HAProxy: "haproxy"}[p.Kind]
}

// Manifest is the path of the static pod.
func (p *Proxy) Manifest() string { return ManifestDir + "/" + p.Pod() + ".yml" }

// ConfigName returns the name of the proxy's config file in the host's ProxyDir.
func (p *Proxy) ConfigName() string {
	return map[string]string{Nginx: "nginx.conf", HAProxy: "haproxy.cfg"}[p.Kind]
}

// IsProxyConfig tells the config of an API proxy, kubespray's or ours, from that of a site's own nginx or HAProxy.
func IsProxyConfig(text string) bool {
	return strings.Contains(text, "kube_api") || strings.Contains(text, "listen kube-apiserver")
}

// Balancer is a load balancer in front of the API servers.
type Balancer struct {
	// Name is what nodes dial. If it differs from a valid Address, /etc/hosts maps the one to the other.
	Name    string
	Address netip.Addr
	Port    int
}

// VIP configures kube-vip.
type VIP struct {
	Image Image
	// APIAddress is the address that it holds for the API, if it holds one.
	APIAddress string
	Privileged bool
	// Settings are its environment, and Explicit the part of that which the inventory sets.
	Settings, Explicit map[string]string
}

// Endpoint is a host, by name or address, and a port.
type Endpoint struct {
	Host string
	Port int
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// Endpoint is where every node finds the API. On loopback that is the proxy on a worker, and the API server on a control plane.
func (a API) Endpoint() Endpoint {
	if a.Proxy == nil && a.Balancer != nil {
		return Endpoint{a.Balancer.Name, a.Balancer.Port}
	}
	return a.Loopback()
}

// Loopback is the API port of the host itself.
func (a API) Loopback() Endpoint { return Endpoint{"127.0.0.1", a.Port} }

// At is the API port of an address.
func (a API) At(address netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(address, uint16(a.Port))
}

// Direct is the balancer by its address where that is known, for a host that cannot resolve its name yet.
func (b *Balancer) Direct() Endpoint {
	if b.Address.IsValid() {
		return Endpoint{b.Address.String(), b.Port}
	}
	return Endpoint{b.Name, b.Port}
}
