package op

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds the control planes and members of etcd that the inventory lacks.

var serverAddress = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+):\d+`)

// mentioned are the addresses at which the listed hosts expect an API server or a member of etcd. They are known with the API down too.
func mentioned(seen *observe.Snapshot) (addresses []string) {
	for name, host := range seen.Hosts {
		proxy := seen.Machines[name].ProxyDir
		texts := []string{
			host.InitialMembers, facts.PodFlags(host.Manifest(spec.APIServer))["etcd-servers"], host.EtcdFlags()["initial-cluster"],
			host.Text(proxy + "/nginx.conf"), host.Text(proxy + "/haproxy.cfg"),
		}
		for _, match := range serverAddress.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
			addresses = append(addresses, match[1])
		}
	}
	for _, member := range seen.Etcd {
		addresses = append(addresses, member.Address.String())
	}
	return lists.Unique(addresses)
}

// unlistedCore refuses each control plane or member of etcd that still works and that the inventory does not list.
// It would serve on, with the cluster's data and keys.
func unlistedCore(ctx context.Context, c engine.Command, seen *observe.Snapshot) (errs error) {
	refuse := func(name string) {
		errs = errors.Join(errs, &fail.Problem{
			ID: "plane-unlisted", Host: name, Cause: "it is a working control plane or member of etcd that the inventory does not list, and would go on with the cluster's data and keys",
			Next: "List it in the inventory, then run the same command again.",
		})
	}
	for _, name := range seen.Unlisted() {
		if node := seen.Node(name); node.ControlPlane && node.Ready {
			refuse(name)
		}
	}
	if errs != nil || len(seen.Hosts) == 0 {
		return errs
	}
	from := slices.Min(slices.Collect(maps.Keys(seen.Hosts)))
	candidates := slices.DeleteFunc(mentioned(seen), func(address string) bool { return isListed(seen, address) })
	serving := lists.InParallel(c.Forks, candidates, func(written string) bool {
		address, _ := netip.ParseAddr(written) // nothing answers at what is no address
		// The certificate tells, since the address of a former control plane may have gone to another cluster.
		shows := func(port int, ca []byte) bool {
			shown, err := probe.Served(ctx, seen.Runners[from], netip.AddrPortFrom(address, uint16(port)))
			return err == nil && shown.IssuedBy(ca)
		}
		return shows(seen.Machines[from].APIPort, seen.CA) || shows(spec.EtcdClientPort, seen.EtcdCA)
	})
	for i, address := range candidates {
		if serving[i] {
			refuse(address)
		}
	}
	return errs
}

// isListed reports whether an address is loopback, or one of a host in the inventory.
func isListed(seen *observe.Snapshot, written string) bool {
	address, _ := netip.ParseAddr(written) // what is no address is no host's
	resolver := seen.Inventory.Resolver(seen.Site, true)
	for _, name := range seen.Inventory.Core() {
		if host := seen.Hosts[name]; host != nil {
			if _, has := host.LinkOf(address); has {
				return true
			}
		}
		if own, access := addressesOf(seen, resolver, name); address == own || address == access {
			return true
		}
	}
	return address.IsLoopback() || address.IsUnspecified()
}
