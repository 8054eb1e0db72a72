package observe

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/lock"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Snapshot is what one survey saw, with the connections through which it saw it. Nothing writes to it once it is made.
type Snapshot struct {
	*facts.Site
	Request   Request
	Inventory *resolve.Inventory
	// Machines are the hosts that the survey tried to read, with the folders and ports that they really use.
	Machines map[string]*spec.Machine
	Runners  map[string]remote.Runner
	Access   *kube.Access
}

// Assuming returns a copy of the snapshot with edit applied to its site, for planning a stage that will start from different facts.
// The copy shares the site's maps, so edit must replace a map rather than write into it.
func (s *Snapshot) Assuming(edit func(*facts.Site)) *Snapshot {
	copied, site := *s, *s.Site
	edit(&site)
	copied.Site = &site
	return &copied
}

// Adoption is the snapshot in the form that package adopt works on.
func (s *Snapshot) Adoption() adopt.Survey {
	return adopt.Survey{Site: s.Site, Inventory: s.Inventory, Machines: s.Machines, Runners: s.Runners, Leaving: s.Request.Leaving}
}

// Reached reports whether the host was read.
func (s *Snapshot) Reached(name string) bool { return s.Hosts[name] != nil }

// EtcdHosts are the inventory's hosts that should run an etcd member, given whether the cluster runs etcd as a host service or as static pods.
func (s *Snapshot) EtcdHosts() []string { return s.Inventory.EtcdHosts(s.HostEtcd) }

// Unlisted are the Nodes that the inventory lacks.
func (s *Snapshot) Unlisted() []string {
	if s.API == nil {
		return nil
	}
	return lists.Reject(slices.Sorted(maps.Keys(s.API.Nodes)), s.Inventory.Has)
}

// IsControlPlane reports whether the host is a control plane, according to the inventory or to its Node.
func (s *Snapshot) IsControlPlane(name string) bool {
	return slices.Contains(s.Inventory.ControlPlanes(), name) || s.Node(name) != nil && s.Node(name).ControlPlane
}

// IsCore reports whether the host is a control plane or runs etcd, by the inventory or by the cluster.
func (s *Snapshot) IsCore(name string) bool {
	_, inEtcd := s.Etcd.Of(name, netip.Addr{})
	return inEtcd || s.IsControlPlane(name) || s.HostEtcd && slices.Contains(s.Inventory.Core(), name)
}

// ControlPlanes returns the control planes that were reached and belong to no other cluster.
// Those that are not leaving and whose API server answers come first.
func (s *Snapshot) ControlPlanes() []string {
	leaving := s.Request.Leaving
	unlisted := lists.Filter(lists.Reject(leaving, s.Inventory.Has), s.IsControlPlane)
	own := lists.Filter(append(s.Inventory.ControlPlanes(), unlisted...), func(name string) bool {
		seen := s.Hosts[name]
		return seen != nil && (seen.Cluster() == "" || seen.Cluster() == facts.Fingerprint(s.CA))
	})
	preferred := func(name string) bool { return s.Hosts[name].Health.API && !slices.Contains(leaving, name) }
	return append(lists.Filter(own, preferred), lists.Reject(own, preferred)...)
}

// Joined are those of the hosts that were reached and have become part of this cluster.
func (s *Snapshot) Joined(names []string) []string {
	return lists.Filter(names, func(name string) bool {
		seen, machine := s.Hosts[name], s.Machines[name]
		switch {
		case seen == nil || preflight.Untouchable(s.Site, name) != nil:
			return false
		case machine.Dedicated():
			return seen.EtcdStarted(machine.EtcdDir)
		}
		return seen.Joined()
	})
}

// InService are those of the hosts that are not in maintenance.
func (s *Snapshot) InService(names []string) []string { return lists.Reject(names, s.InMaintenance) }

// LockHolders describe the runs that hold a lock, by host.
func (s *Snapshot) LockHolders() map[string]string {
	holders := map[string]string{}
	for name, seen := range s.Hosts {
		if seen.LockHolder != "" {
			holders[name] = seen.LockHolder
		}
	}
	return holders
}

// Locked returns the "locked" problem if a run holds the lock on any host, and otherwise nil.
func (s *Snapshot) Locked() *fail.Problem {
	holders := s.LockHolders()
	if len(holders) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(holders)))
	return lock.Taken(name, holders[name])
}

// CoreRestarting reports whether a run has changed a control plane or a host of etcd, and has not yet seen it work.
func (s *Snapshot) CoreRestarting() bool {
	return slices.ContainsFunc(s.Joined(s.Inventory.Core()), func(name string) bool { return len(s.Hosts[name].Pending) > 0 })
}

// EtcdVersions are the lowest and the highest version that etcd's members run. Written is the highest, spelled as in its image tag or release.
type EtcdVersions struct {
	Low, High spec.Version
	Written   string
}

// EtcdVersions returns the versions that the members run. If no member's host was read, it uses the version in the cluster's record.
func (s *Snapshot) EtcdVersions() (versions EtcdVersions) {
	for i, name := range s.Joined(s.EtcdHosts()) {
		version := s.Hosts[name].EtcdVersion()
		if i == 0 || version.Compare(versions.Low) < 0 {
			versions.Low = version
		}
		if i == 0 || version.Compare(versions.High) > 0 {
			versions.High, versions.Written = version, s.Hosts[name].PodTag(spec.Etcd)
		}
		if s.HostEtcd {
			versions.Written = versions.High.String()
		}
	}
	if versions.Written == "" {
		recorded, _ := spec.ParseVersion(s.Record.Versions["etcd_version"]) // the zero value stands for an unknown one
		return EtcdVersions{Low: recorded, High: recorded}
	}
	return versions
}
