package ops

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds the control planes and members of etcd that the inventory lacks.

var serverAddress = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+):\d+`)

// mentioned are the addresses at which the listed hosts expect an API server or a member of etcd. They are known with the API down too.
func (s *Session) mentioned(site *facts.Site) (addresses []string) {
	for name, seen := range site.Hosts {
		proxy := s.machines[name].ProxyDir
		texts := []string{
			seen.Founders, facts.PodFlags(seen.Manifest(spec.APIServer))["etcd-servers"], seen.EtcdFlags()["initial-cluster"],
			seen.Text(proxy + "/nginx.conf"), seen.Text(proxy + "/haproxy.cfg"),
		}
		for _, match := range serverAddress.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
			addresses = append(addresses, match[1])
		}
	}
	for _, member := range site.Etcd {
		addresses = append(addresses, member.Address.String())
	}
	return unique(addresses)
}

// unlistedCore refuses each control plane or member of etcd that still works and that the inventory does not list.
// It would serve on, with the cluster's data and keys.
func (s *Session) unlistedCore(ctx context.Context, site *facts.Site) (errs error) {
	refuse := func(name string) {
		errs = errors.Join(errs, &fail.Problem{
			ID: "plane-unlisted", Host: name, Cause: "it is a working control plane or member of etcd that the inventory does not list, and would go on with the cluster's data and keys",
			Next: "List it in the inventory, then run the same command again.",
		})
	}
	for _, name := range s.unlistedNames(site) {
		if node := site.Node(name); node.ControlPlane && node.Ready {
			refuse(name)
		}
	}
	if errs != nil || len(site.Hosts) == 0 {
		return errs
	}
	from := slices.Min(slices.Collect(maps.Keys(site.Hosts)))
	candidates := slices.DeleteFunc(s.mentioned(site), func(address string) bool { return s.isListed(site, address) })
	serving := make([]bool, len(candidates))
	forEach(s.Forks, candidates, func(i int, written string) {
		address, _ := netip.ParseAddr(written) // nothing answers at what is no address
		// The certificate tells, since the address of a former control plane may have gone to another cluster.
		for port, ca := range map[int][]byte{s.machines[from].APIPort: site.CA, spec.EtcdClientPort: site.EtcdCA} {
			shown, err := probe.Served(ctx, s.hosts[from], netip.AddrPortFrom(address, uint16(port)))
			serving[i] = serving[i] || err == nil && shown.IssuedBy(ca)
		}
	})
	for i, address := range candidates {
		if serving[i] {
			refuse(address)
		}
	}
	return errs
}

// isListed reports whether an address is loopback, or one of a host in the inventory.
func (s *Session) isListed(site *facts.Site, written string) bool {
	address, _ := netip.ParseAddr(written) // what is no address is no host's
	resolver := s.Inventory.Resolver(site, true)
	for _, name := range s.core() {
		if seen := site.Hosts[name]; seen != nil {
			if _, has := seen.LinkOf(address); has {
				return true
			}
		}
		if own, access := s.addresses(site, resolver, name); address == own || address == access {
			return true
		}
	}
	return address.IsLoopback() || address.IsUnspecified()
}
