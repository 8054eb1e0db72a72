package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// Resolver gives the wanted state in the light of what was seen: a running cluster keeps the versions that the
// inventory does not set, and a host's facts fill its templates.
//
// Its methods return a value even with an error, as far as it could be resolved,
// so that a broken setting does not stop an operation that has no use for it.
type Resolver struct {
	inv   *Inventory
	site  *facts.Site
	views map[string]*inventory.Host
	// forWorkers is for an operation that leaves the cluster's version, control planes and add-ons as they are.
	forWorkers bool
	applies    bool
	// nodeAddresses is findNodeAddresses, worked out once.
	nodeAddresses func() (controlPlanes, nodes []string)
}

// Resolver returns a resolver for the site. With forWorkers, the running Kubernetes version overrides the inventory's kube_version.
func (inv *Inventory) Resolver(site *facts.Site, forWorkers bool) *Resolver {
	running, forced := map[string]string{}, map[string]string{}
	if !site.Founding {
		maps.Copy(running, site.Record.Versions)
		if site.Version != (spec.Version{}) {
			running["kube_version"] = site.Version.String()
		}
	}
	if version, runs := running["kube_version"]; runs && forWorkers {
		forced["kube_version"], forced[vars.JoiningFact] = version, "true"
	}
	resolver := inv.ResolverAt(site, running, forced)
	resolver.forWorkers = forWorkers
	return resolver
}

// ResolverAt returns a resolver with given versions. Those in defaults apply where the inventory sets none, and those in forced override the
// inventory.
func (inv *Inventory) ResolverAt(site *facts.Site, defaults, forced map[string]string) *Resolver {
	versions := map[string]any{
		"_kubejet_running": untyped(defaults), "_kubejet_images": untyped(site.Record.Images),
		"_kubejet_defaults": site.Defaults(), "_kubejet_checksums": strings.Join(site.Record.Checksums, "\n"),
	}
	for name, version := range forced {
		// The inventory's URLs may rely on the "v".
		if versions[name] = version; strings.HasSuffix(name, "_version") && strings.HasPrefix(inv.etcdReader(inv.source.Host, name).Text(name), "v") {
			versions[name] = "v" + version
		}
	}
	known := map[string]map[string]any{}
	for _, name := range inv.names {
		if _, seen := site.Hosts[name]; !seen && !inv.controlPlanes[name] && !inv.etcd[name] && len(site.Hosts) > 0 {
			continue
		}
		known[name] = assumedFacts()
		if seen := site.Hosts[name]; seen != nil {
			known[name] = ansibleFacts(seen)
			known[name]["_kubejet_static_from"] = staticFrom(site, seen)
		}
		maps.Copy(known[name], versions)
		if site.Adopted() {
			maps.Copy(known[name], inv.foundSettings(site, name, defaults))
		}
	}
	resolver := &Resolver{inv: inv, site: site, views: inv.source.WithFacts(known, slices.Collect(maps.Keys(forced))...)}
	resolver.nodeAddresses = sync.OnceValues(resolver.findNodeAddresses)
	return resolver
}

func (s *Resolver) view(name string) *inventory.Host { return s.views[name] }

func (s *Resolver) reader(name string) *reader {
	r := s.inv.reader(s.views[name])
	r.applies = s.applies
	return r
}

// Applying is the same resolver for a command that does, or does not, put every explicit setting into effect in an adopted cluster.
func (s *Resolver) Applying(applies bool) *Resolver {
	return &Resolver{s.inv, s.site, s.views, s.forWorkers, applies, s.nodeAddresses}
}

func (s *Resolver) common() *reader { return s.reader(s.inv.names[0]) }

// ForWorkers reports whether the settings of the control planes are left out.
func (s *Resolver) ForWorkers() bool { return s.forWorkers }

// WithControlPlanes returns a copy that resolves the control planes' settings too, as when a control plane joins at the cluster's version.
func (s *Resolver) WithControlPlanes() *Resolver {
	return &Resolver{s.inv, s.site, s.views, false, s.applies, s.nodeAddresses}
}

// addresses are a host's node address and the one that others dial. Unless the inventory says otherwise,
// a node keeps the address that it has. A new one, and one whose host has lost that address, takes that of its default route.
func (s *Resolver) addresses(r *reader) (own, access netip.Addr) {
	name := r.Host.Name()
	var registered, routed netip.Addr
	if node := s.site.Node(name); node != nil {
		registered = node.Address
	}
	if seen := s.site.Hosts[name]; seen != nil {
		routed = seen.DefaultAddress
		if seen.Joined() && seen.Lacks(registered) {
			registered = netip.Addr{}
		}
	}
	dialled, _ := netip.ParseAddr(r.Text(r.First("ansible_ssh_host", "ansible_host")))
	own = cmp.Or(r.Address("ip"), registered, routed, dialled)
	return own, cmp.Or(r.Address("access_ip"), own)
}

// address6 returns the node's IPv6 address: ip6 if set, else the Node's present address, else that of the default route.
func (s *Resolver) address6(r *reader) netip.Addr {
	const name = "ip6"
	if written := r.Text(name); written != "" {
		address, err := netip.ParseAddr(written)
		if err != nil || !address.Is6() || address.Zone() != "" {
			r.Invalid(name, fmt.Sprintf("is %q, which is not an IPv6 address", written), "Write it like 2001:db8::10.")
		}
		return address
	}
	if node := s.site.Node(r.Host.Name()); node != nil && node.Address6.IsValid() {
		return node.Address6
	}
	if seen := s.site.Hosts[r.Host.Name()]; seen != nil {
		return seen.DefaultAddress6
	}
	return netip.Addr{}
}

// apiServers are the control planes that the cluster has, which need not be those that the inventory lists.
func (s *Resolver) apiServers(api spec.API) []netip.AddrPort {
	addresses := map[string]netip.Addr{}
	if s.site.API != nil {
		for name, node := range s.site.API.Nodes {
			if node.ControlPlane {
				addresses[name] = node.Address
			}
		}
	}
	for _, name := range s.inv.ControlPlanes() {
		seen := s.site.Hosts[name]
		own, access := s.addresses(s.reader(name))
		_, isListed := s.site.ControlPlaneMembers().Of(name, own)
		if s.site.API == nil || addresses[name].IsValid() || seen != nil && seen.Cluster() != "" && (s.site.ControlPlaneMembers() == nil || isListed) {
			addresses[name] = access
		}
	}
	var servers []netip.AddrPort
	for _, address := range addresses {
		if address.IsValid() {
			servers = append(servers, api.At(address))
		}
	}
	slices.SortFunc(servers, netip.AddrPort.Compare)
	return servers
}
