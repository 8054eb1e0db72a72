package facts

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// EtcdMember is an entry of etcd's member list.
type EtcdMember struct {
	ID uint64
	// Name is that of its host, whatever kubespray called it, and empty until it has first started.
	Name    string
	PeerURL string
	Address netip.Addr
	Learner bool
}

func (m EtcdMember) String() string { return cmp.Or(m.Name, "the one at "+m.Address.String()) }

// EtcdMembers is etcd's member list.
type EtcdMembers []EtcdMember

// Of finds a node's member, which goes by its address until it has a name.
func (list EtcdMembers) Of(name string, address netip.Addr) (EtcdMember, bool) {
	i := slices.IndexFunc(list, func(m EtcdMember) bool {
		return m.Name == name || m.Name == "" && address.IsValid() && m.Address == address
	})
	if i < 0 {
		return EtcdMember{}, false
	}
	return list[i], true
}

// At finds the member at an address, whatever its name.
func (list EtcdMembers) At(address netip.Addr) (EtcdMember, bool) {
	i := slices.IndexFunc(list, func(m EtcdMember) bool { return m.Address == address })
	if i < 0 {
		return EtcdMember{}, false
	}
	return list[i], true
}

// Voters are the members that count for the quorum.
func (list EtcdMembers) Voters() EtcdMembers {
	return slices.DeleteFunc(slices.Clone(list), func(m EtcdMember) bool { return m.Learner })
}

// PlaneMembers is the member list where it also says who is a control plane, and nil where it does not.
func (s *Site) PlaneMembers() EtcdMembers {
	if s.HostEtcd {
		return nil
	}
	return s.Etcd
}

var podImage = regexp.MustCompile(`(?m)^[\s-]*image: \S+:([^\s/]+)$`)

// PodTag is the image tag in a static pod's manifest or, if that is gone, in the one that kubeadm last wrote.
func (h *Host) PodTag(pod string) string {
	if match := podImage.FindStringSubmatch(h.Text(spec.ManifestDir+"/"+pod+".yaml") + h.Text(spec.StateDir+"/rendered/"+pod+".yaml")); match != nil {
		return match[1]
	}
	return ""
}

// PodVersion is PodTag as a version, or the zero value.
func (h *Host) PodVersion(pod string) spec.Version {
	version, _ := spec.ParseVersion(h.PodTag(pod))
	return version
}

// EtcdVersion is that of the host's member, or the zero value.
func (h *Host) EtcdVersion() spec.Version {
	if h.Text(spec.EtcdEnv) == "" {
		return h.PodVersion(spec.Etcd)
	}
	version, _ := spec.ParseVersion(h.Programs[spec.Etcd].Version)
	return version
}

// EtcdHealthy reports whether the member's host was reached and its etcd answers with a quorum.
func (s *Site) EtcdHealthy(member EtcdMember) bool {
	host := s.Hosts[member.Name]
	return host != nil && host.Health.Etcd
}
