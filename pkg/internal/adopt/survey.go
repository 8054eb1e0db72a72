package adopt

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Survey is a look at a cluster while it is still being made. Its methods add what only an adopted cluster needs,
// and do nothing for one that kubejet built.
type Survey struct {
	*facts.Site
	Inventory *resolve.Inventory
	Machines  map[string]*spec.Machine
	Runners   map[string]remote.Runner
	// Leaving are the hosts that the command removes.
	Leaving []string
}

// CorrectPorts goes by the API servers' own flags, since the inventory that built the cluster may have been lost.
func (s Survey) CorrectPorts() {
	for _, name := range s.Inventory.ControlPlanes() {
		seen, machine := s.Hosts[name], s.Machines[name]
		if seen == nil || !s.Adopted() {
			continue
		}
		if port, err := strconv.Atoi(facts.PodFlags(seen.Manifest(spec.APIServer))["secure-port"]); err == nil {
			// The probe has asked at the wrong port, so its silence means nothing.
			seen.Health.API = seen.Health.API || port != machine.APIPort
			machine.APIPort = port
		}
	}
}

// FurtherHosts are those to read beside the named ones: etcd's hosts, and reference nodes for each host that may need one.
func (s Survey) FurtherHosts(names []string) (further []string) {
	if !s.Adopted() {
		return nil
	}
	if s.HostEtcd {
		further = s.Inventory.Core()
	}
	for _, name := range names {
		seen, machine := s.Hosts[name], s.Machines[name]
		if seen == nil || machine.Dedicated() || machine.ControlPlane && !s.Founding {
			continue
		}
		if !seen.Joined() || !seen.Health.API || len(names) == 1 {
			further = append(further, LikelyReferences(s.Site, s.Inventory, name)...)
		}
	}
	return lists.Unique(further)
}

// ReadInstallations takes the second look at each host that has not had it, and then describes the cluster.
func (s Survey) ReadInstallations(ctx context.Context, forks int) {
	if !s.Adopted() {
		return
	}
	endpoint, known := facts.ParseEndpoint(endpointOf(s.Site, s.Inventory.ControlPlanes()))
	unread := lists.Filter(slices.Collect(maps.Keys(s.Hosts)), func(name string) bool { return s.Hosts[name].Runtime == nil })
	errs := lists.InParallel(forks, unread, func(name string) error {
		machine := s.Machines[name]
		if machine.ControlPlane {
			machine.APIEndpoint = spec.API{Port: machine.APIPort}.Loopback()
		} else if known {
			machine.APIEndpoint = endpoint
		}
		found, err := probe.Installation(ctx, s.Runners[name], machine)
		if err != nil {
			return err
		}
		addInstallation(s.Hosts[name], machine, found)
		return readFeatureFiles(ctx, s.Runners[name], s.Hosts[name])
	})
	for i, name := range unread {
		if errs[i] != nil {
			delete(s.Hosts, name)
			s.Unreachable[name] = errs[i]
		}
	}
	s.Describe()
}

// Describe works out the cluster's versions and settings, and each host's reference node, from the files that were read.
func (s Survey) Describe() {
	s.Record = recordOf(s.Site, s.Inventory.ControlPlanes())
	s.References = s.chooseReferences()
	if s.LeftAlone = leftAlone; !s.hasTheirKey() {
		s.LeftAlone = lists.Except(leftAlone, []facts.Subject{facts.Encryption})
	}
	for name, seen := range s.Hosts {
		machine := s.Machines[name]
		// A host that only runs this cluster's etcd has nothing of a node, and would otherwise look blank.
		etcdCA := facts.Fingerprint(seen.Files[spec.EtcdCACert].Content)
		if seen.Blank() && machine.Dedicated() && etcdCA != "" && etcdCA == facts.Fingerprint(s.EtcdCA) {
			seen.Stage = facts.Prepared
		}
		if s.Record.Settings["loadbalancer_apiserver_type"] == spec.HAProxy && machine.ProxyDir == "/etc/nginx" {
			machine.ProxyDir = "/etc/haproxy"
		}
		if reference := s.Hosts[s.References[name]]; reference != nil && (!seen.Joined() || seen.Owned["sysctls"] != nil) {
			s.copySysctls(reference, machine)
		}
	}
}

// hasTheirKey reports whether the cluster encrypts with a key that kubejet did not make.
func (s Survey) hasTheirKey() bool {
	ours := slices.ContainsFunc(slices.Collect(maps.Values(s.Hosts)), func(seen *facts.Host) bool { return seen.Owned[spec.EncryptionKeyPart] != nil })
	return s.Record.SiteKeys != "" || s.Record.Settings["kube_encrypt_secret_data"] != "false" && !ours
}

// copySysctls gives a machine those of kubespray's sysctls that its reference node has. The inventory's own value wins.
func (s Survey) copySysctls(reference *facts.Host, machine *spec.Machine) {
	for _, setting := range reference.BootSysctls {
		key := strings.ReplaceAll(setting.Key, "/", ".")
		if slices.Contains(probe.ReferenceSysctls, key) && !hostprep.GivenAnyway(setting) {
			machine.Sysctls[key] = cmp.Or(s.Inventory.Sysctl(machine.Name, key), setting.Value)
		}
	}
}

// FindDeadServers tries, from a control plane, each address in cluster-info and in kubeadm's config that is no node's.
func (s Survey) FindDeadServers(ctx context.Context, from remote.Runner) {
	if !s.Adopted() || s.API == nil {
		return
	}
	nodes := slices.Collect(maps.Values(s.API.Nodes))
	for _, server := range slices.Compact([]string{s.API.ClusterInfo, "https://" + s.API.SharedConfig().ControlPlaneEndpoint}) {
		address, err := netip.ParseAddr(spec.HostIn(server))
		if err == nil && !slices.ContainsFunc(nodes, func(node *facts.Node) bool { return node.Address == address }) {
			s.API.Adopted.Dead[address.String()] = probe.ConnectsToURL(ctx, from, server) != nil
		}
	}
}

// NameMembers gives etcd's members the names of their hosts. Kubespray numbers them instead.
func (s Survey) NameMembers() {
	if !s.Adopted() {
		return
	}
	names := map[netip.Addr]string{}
	if s.API != nil {
		for name, node := range s.API.Nodes {
			names[node.Address] = name
		}
	}
	resolver := s.Inventory.Resolver(s.Site, true)
	for _, name := range s.Inventory.EtcdHosts(s.HostEtcd) {
		listed := resolver.MinimalNode(&spec.Machine{Name: name})
		for _, address := range []netip.Addr{listed.Address, listed.AccessAddress} {
			names[address] = cmp.Or(names[address], name)
		}
	}
	for i, member := range s.Etcd {
		if member.Name != "" && member.Address.IsValid() {
			s.Etcd[i].Name = cmp.Or(names[member.Address], member.Name)
		}
	}
}
