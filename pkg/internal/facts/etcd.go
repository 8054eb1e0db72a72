package facts

import (
	"cmp"
	"net/netip"
	"slices"
)

// EtcdMember is an entry of etcd's member list.
type EtcdMember struct {
	ID uint64
	// Name is that of its node, and empty until it has first started.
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
	i := slices.IndexFunc(list, func(m EtcdMember) bool { return m.Name == name || m.Name == "" && m.Address == address })
	if i < 0 {
		return EtcdMember{}, false
	}
	return list[i], true
}

// Voters are the members that count for the quorum.
func (list EtcdMembers) Voters() EtcdMembers {
	return slices.DeleteFunc(slices.Clone(list), func(m EtcdMember) bool { return m.Learner })
}

// EtcdHealthy reports whether the member's host was reached and its etcd answers with a quorum.
func (s *Site) EtcdHealthy(member EtcdMember) bool {
	host := s.Hosts[member.Name]
	return host != nil && host.Health.Etcd
}
