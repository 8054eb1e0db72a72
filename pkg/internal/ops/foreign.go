package ops

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file is what a survey and a run do more on a foreign cluster: one that kubespray or plain kubeadm built.

// learnPort goes by the API servers' own word, since the inventory of a foreign cluster may have been lost.
func (s *Session) learnPort(site *facts.Site) {
	for _, name := range s.Inventory.ControlPlanes() {
		if seen := site.Hosts[name]; seen != nil && site.Foreign() {
			if port, err := strconv.Atoi(facts.PodFlags(seen.Manifest(spec.APIServer))["secure-port"]); err == nil {
				seen.Health.API = seen.Health.API || port != s.machines[name].APIPort
				s.machines[name].APIPort = port
			}
		}
	}
}

// surveyForeign reads the rest of what the hosts have, with a peer for each and etcd's hosts, and makes the cluster's record from it.
func (s *Session) surveyForeign(ctx context.Context, site *facts.Site, names []string) {
	var more []string
	if site.HostEtcd {
		more = s.core()
	}
	for _, name := range names {
		if seen := site.Hosts[name]; seen != nil && !s.machines[name].Dedicated() && (!s.machines[name].ControlPlane || site.Founding) && (!seen.Joined() || !seen.Health.API || len(names) == 1) {
			more = append(more, s.likelyPeers(site, name)...)
		}
	}
	// One that cannot be reached was not asked for, and so is not missed.
	extra := &facts.Site{Hosts: site.Hosts, Unreachable: map[string]error{}}
	s.visitAll(ctx, extra, slices.DeleteFunc(unique(more), func(name string) bool { return site.Hosts[name] != nil || site.Unreachable[name] != nil }))
	s.readForeign(ctx, site)
	if site.API != nil {
		s.findDeadServers(ctx, site)
	}
}

func (s *Session) readForeign(ctx context.Context, site *facts.Site) {
	planes := s.Inventory.ControlPlanes()
	endpoint, known := facts.ParseEndpoint(probe.Endpoint(site, planes))
	var group errgroup.Group
	group.SetLimit(s.Forks)
	for name, seen := range maps.Clone(site.Hosts) {
		if seen.Runtime != nil {
			continue
		}
		machine := s.machines[name]
		if machine.ControlPlane {
			machine.APIEndpoint = spec.API{Port: machine.APIPort}.Loopback()
		} else if known {
			machine.APIEndpoint = endpoint
		}
		group.Go(func() error {
			if err := probe.ForeignHost(ctx, s.hosts[name], machine, seen); err != nil {
				s.mutex.Lock()
				defer s.mutex.Unlock()
				delete(site.Hosts, name)
				site.Unreachable[name] = err
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the site
	s.understand(site)
}

// understand does no I/O.
func (s *Session) understand(site *facts.Site) {
	probe.ForeignRecord(site, s.Inventory.ControlPlanes())
	s.choosePeers(site)
	for name, seen := range site.Hosts {
		machine := s.machines[name]
		// A host that only runs this cluster's etcd has nothing of a node, and is not blank for that.
		if ca := facts.Fingerprint(seen.Files[spec.EtcdCACert].Content); seen.Blank() && machine.Dedicated() && ca != "" && ca == facts.Fingerprint(site.EtcdCA) {
			seen.Stage = facts.Prepared
		}
		if site.Record.Settings["loadbalancer_apiserver_type"] == spec.HAProxy && machine.ProxyDir == "/etc/nginx" {
			machine.ProxyDir = "/etc/haproxy"
		}
		if peer := site.Hosts[site.Peers[name]]; peer != nil && (!seen.Joined() || seen.Owned["sysctls"] != nil) {
			for _, setting := range peer.BootSysctls {
				if key := strings.ReplaceAll(setting.Key, "/", "."); slices.Contains(probe.PeerSysctls, key) && !hostprep.GivenAnyway(setting) {
					machine.Sysctls[key] = cmp.Or(s.Inventory.Sysctl(name, key), setting.Value)
				}
			}
		}
	}
}

// findDeadServers tries the addresses in cluster-info and in kubeadm's config that are no control plane's.
func (s *Session) findDeadServers(ctx context.Context, site *facts.Site) {
	for _, server := range slices.Compact([]string{site.API.ClusterInfo, "https://" + site.API.Foreign.SharedValue("controlPlaneEndpoint")}) {
		address, err := netip.ParseAddr(spec.HostIn(server))
		isNode := slices.ContainsFunc(slices.Collect(maps.Values(site.API.Nodes)), func(node *facts.Node) bool { return node.Address == address })
		if err == nil && !isNode && len(s.ownControlPlanes(site)) > 0 {
			site.API.Foreign.Dead[address.String()] = s.dialFromPlane(ctx, site, server) != nil
		}
	}
}

// nameMembers gives etcd's members the names of their hosts. Kubespray numbers them.
func (s *Session) nameMembers(site *facts.Site) {
	names := map[netip.Addr]string{}
	if site.API != nil {
		for name, node := range site.API.Nodes {
			names[node.Address] = name
		}
	}
	resolver := s.Inventory.Resolver(site, true)
	for _, name := range s.etcdHosts(site) {
		listed := resolver.Bystander(&spec.Machine{Name: name})
		for _, address := range []netip.Addr{listed.Address, listed.AccessAddress} {
			names[address] = cmp.Or(names[address], name)
		}
	}
	for i, member := range site.Etcd {
		if member.Name != "" && member.Address.IsValid() {
			site.Etcd[i].Name = cmp.Or(names[member.Address], member.Name)
		}
	}
}

// takeOver begins or refreshes kubejet's records on those of the hosts that belong to a foreign cluster, or are to. The scripts rely on them.
func (s *Session) takeOver(ctx context.Context, scope converge.Scope, names []string) error {
	site := scope.Site
	if !site.Foreign() {
		return nil
	}
	var certificate, key string
	if site.API != nil && site.HostEtcd {
		certificate, key = site.API.Foreign.SharedValue("certFile"), site.API.Foreign.SharedValue("keyFile")
	}
	var group errgroup.Group
	group.SetLimit(s.Forks)
	for _, name := range unique(append(s.joined(site, s.ownControlPlanes(site)), names...)) {
		machine, seen := s.machines[name], site.Hosts[name]
		wanted := slices.ContainsFunc(scope.TargetHosts(), func(t converge.Target) bool { return t.Name == name })
		if seen == nil || preflight.Stranger(site, name) != nil || seen.Blank() && !wanted {
			continue
		}
		var roles []string
		for role, has := range map[string]bool{"node": !machine.Dedicated(), "plane": machine.ControlPlane, "etcd": site.HostEtcd && (machine.Etcd || machine.ControlPlane)} {
			if has {
				roles = append(roles, role)
			}
		}
		group.Go(func() error {
			_, err := s.hosts[name].Run(ctx, remote.Command{
				Name: "take-over", Script: render.Script("take-over"), Stdin: bytes.NewReader(render.JSON(site.Record)),
				Args: []string{string(site.Builder), name, strings.Join(roles, " "), certificate, key},
			})
			return err
		})
	}
	return group.Wait()
}

// leftAlone names what an upgrade of a foreign cluster does not move.
func leftAlone(scope converge.Scope) []*fail.Problem {
	if !scope.Site.Foreign() {
		return nil
	}
	var kept []string
	for _, image := range slices.Concat(scope.Cluster.Network.Agents, []spec.Image{scope.Cluster.Images.CoreDNS}) {
		kept = append(kept, path.Base(image.String()))
	}
	warnings := []*fail.Problem{{
		ID: "left-alone", Cause: fmt.Sprintf("%s built this cluster, so its pod network, its add-ons and the workers' proxy keep their versions; containerd and CoreDNS move only to one that the inventory names", scope.Site.Builder),
		Detail: "it runs " + strings.Join(kept, ", "), Next: "Check that they support Kubernetes " + scope.Cluster.Version.Line() + ".",
	}}
	if slices.ContainsFunc(scope.Targets, func(t converge.Target) bool { return t.Seen.Programs["kubelet"].Dir == "/usr/bin" }) {
		warnings = append(warnings, &fail.Problem{
			ID: "packages-replaced", Cause: "kubelet, kubeadm and kubectl are replaced in /usr/bin, where a package put them",
			Next: "Keep those packages on hold, or an update of the system brings the old programs back.",
		})
	}
	return warnings
}
