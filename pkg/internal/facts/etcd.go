package facts

import (
	"cmp"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// EtcdMember is an entry of etcd's member list.
type EtcdMember struct {
	ID uint64
	// Name is the name of the member's host, even if kubespray named the member differently. It is empty until the member has first started.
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
	return lists.Find(list, func(m EtcdMember) bool {
		return m.Name == name || m.Name == "" && address.IsValid() && m.Address == address
	})
}

// At finds the member at an address, whatever its name.
func (list EtcdMembers) At(address netip.Addr) (EtcdMember, bool) {
	return lists.Find(list, func(m EtcdMember) bool { return m.Address == address })
}

// Voters are the members that count for the quorum.
func (list EtcdMembers) Voters() EtcdMembers {
	return lists.Reject(list, func(m EtcdMember) bool { return m.Learner })
}

// ControlPlaneMembers returns the member list if etcd runs as static pods, where the members are the control planes. It returns nil for etcd as
// a host service.
func (s *Site) ControlPlaneMembers() EtcdMembers {
	if s.HostEtcd {
		return nil
	}
	return s.Etcd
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

// EtcdFlags returns the flags of the host's member, from its static pod or etcd.env, without an upgrade's temporary overrides.
func (h *Host) EtcdFlags() map[string]string {
	flags := PodFlags(h.Manifest(spec.Etcd))
	lasting, _, _ := strings.Cut(h.Text(spec.EtcdEnv), spec.EtcdOverrides)
	for line := range strings.Lines(lasting) {
		if setting, isFlag := strings.CutPrefix(strings.TrimSpace(line), "ETCD_"); isFlag {
			name, value, _ := strings.Cut(setting, "=")
			flags[strings.ReplaceAll(strings.ToLower(name), "_", "-")] = strings.Trim(value, `"'`)
		}
	}
	return flags
}

// HasMember reports whether the host has a member of etcd that is past its first start.
func (h *Host) HasMember() bool {
	return h.Text(spec.EtcdEnv) != "" && h.Text(spec.EtcdStart) == "" || h.Manifest(spec.Etcd) != "" && h.Joined()
}

// EtcdLacksHealthPage reports whether the host has a member that does not serve spec.EtcdHealthURL. Kubespray's members do not.
func (h *Host) EtcdLacksHealthPage() bool {
	flags := h.EtcdFlags()
	return len(flags) > 0 && !spec.ServesEtcdHealth(flags["listen-metrics-urls"])
}

// IsMember reports whether the cluster knows the name, as a Node or as a member of etcd.
func (s *Site) IsMember(name string) bool {
	_, inEtcd := s.Etcd.Of(name, netip.Addr{})
	return s.Node(name) != nil || inEtcd
}

// EtcdStarted reports whether the member that keeps its data in this folder is past its first start.
func (h *Host) EtcdStarted(dir string) bool {
	return h.Present[dir+"/member"] && h.Text(spec.EtcdStart) == ""
}

// EtcdHostName is the name in the inventory that the certificate of the host's member was issued for, or "".
func (h *Host) EtcdHostName() string {
	name, isMembers := strings.CutPrefix(path.Base(h.EtcdFlags()["cert-file"]), "member-")
	if !isMembers {
		return ""
	}
	return strings.TrimSuffix(name, ".pem")
}

// HasTheirEtcd reports whether the host has a member as a service that kubejet did not install.
func (h *Host) HasTheirEtcd() bool {
	return h.Text(spec.EtcdEnv) != "" && h.Owned["etcd-install"] == nil
}

// EtcdDatabase is what a member says of itself. Its JSON is a contract with scripts.
type EtcdDatabase struct {
	ID      uint64 `json:"-"`
	Leader  bool   `json:"leader"`
	Version string `json:"version"`
	// Bytes is the size of its file, which is what counts against the quota. InUse is what would be left after a defragmentation.
	Bytes int64 `json:"bytes"`
	InUse int64 `json:"bytes_in_use"`
	Quota int64 `json:"quota_bytes"`
	// Alarms are those of all members, such as NOSPACE.
	Alarms []string `json:"alarms"`
	// Troubles are its other complaints, such as that it has no leader.
	Troubles []string `json:"troubles,omitempty"`
}

// Filling reports whether the database has reached 80% of its quota.
func (d EtcdDatabase) Filling() bool { return d.Bytes*5 >= d.Quota*4 }

// EtcdQuota is the size at which the host's member stops taking writes.
func (h *Host) EtcdQuota() int64 {
	const usual = 2 << 30
	if quota, err := strconv.ParseInt(h.EtcdFlags()["quota-backend-bytes"], 10, 64); err == nil && quota > 0 {
		return quota
	}
	return usual
}
