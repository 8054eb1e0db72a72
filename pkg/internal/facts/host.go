// Package facts holds the seen state as plain types.
package facts

import (
	"io/fs"
	"net/netip"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Stage is how far kubejet has brought a host. It is kept on the host.
type Stage string

// Founding and Joining bracket kubeadm's init and join: a host found in one was interrupted.
const (
	Untouched Stage = ""
	Prepared  Stage = "prepared"
	Founding  Stage = "founding"
	Joining   Stage = "joining"
	Member    Stage = "member"
	Leaving   Stage = "leaving"
)

// BeforeKubeadm reports whether kubejet has yet to begin an init or a join on the host.
func (s Stage) BeforeKubeadm() bool { return s == Untouched || s == Prepared }

// Family groups distributions by their package manager.
type Family string

// The families that kubejet knows package names for.
const (
	Debian Family = "debian"
	RHEL   Family = "rhel"
	SUSE   Family = "suse"
)

// Module is the state of a kernel module.
type Module string

// A module that is built into the kernel counts as loaded.
const (
	Loaded   Module = "loaded"
	Loadable Module = "loadable"
	Missing  Module = "missing"
)

// Host is what one probe saw.
type Host struct {
	System
	Network

	Stage Stage
	// Format is the version of kubejet's records on the host, or 0 where there are none.
	Format int
	// InitialMembers are the etcd members that this control plane started with, as kubeadm was told.
	InitialMembers string
	// Pending names the parts whose restart or check has yet to succeed.
	Pending map[string]bool
	// Owned lists the paths that each part has written.
	Owned map[string][]string
	// Files holds those of the managed paths that exist. Present also has the ones whose content is not read.
	Files    map[string]File
	Present  map[string]bool
	Programs map[string]Program
	Images   map[string]bool
	Units    map[string]Unit
	Health   Health
	// Certificates are all that the host's part of the cluster has, by path.
	Certificates []Certificate
	// Staged are the checksums, without their prefix, of the files that wait on the host for an upgrade.
	Staged map[string]bool
	// ImagesUnknown is set where containerd did not list its Images.
	ImagesUnknown bool
	// EtcdRecord is etcd's data as a run or a backup last saw it from this control plane.
	EtcdRecord EtcdData
	// Processes are the command lines of the kubelet and the control plane's programs, by program.
	Processes map[string][][]string
	// FailedTimers are those of the cluster's timers whose last run failed.
	FailedTimers []string
	// LockHolder describes the run that holds the lock, if one does.
	LockHolder string
	// LockUsed changes whenever a run takes the lock or gives it up.
	LockUsed string
	// Builder is set on a host of an adopted cluster that kubejet has worked on.
	Builder Builder
	// Runtime is read on the hosts of an adopted cluster, and nil on others.
	Runtime *Runtime
}

// System is the operating system and the hardware.
type System struct {
	Hostname string
	// TimeZone is "" where /etc/localtime is no link.
	TimeZone    string
	OSVersion   string
	Family      Family
	Machine     string // as uname -m prints it
	Kernel      string
	Glibc       spec.Version
	MachineID   string
	ProductUUID string
	CPUs        int
	MemoryMB    int
	// FullestDir is the one with the least room among those that a node fills.
	FullestDir string
	DiskFreeMB int
	CgroupV2   bool
	Systemd    bool
	SELinux    string
	// SELinuxContainers is set where the loaded policy has the types that containers run as.
	SELinuxContainers bool
	// SELinuxRuntime is the type that the policy gives containerd's program in bin_dir.
	SELinuxRuntime string
	// AppArmor is set where the kernel has it on.
	AppArmor bool
	// Astra holds the mandatory controls of Astra Linux.
	Astra Astra
	// FapolicydRules are the rules that fapolicyd enforces, if it does.
	FapolicydRules []string
	// SELinuxAtBoot is the mode in /etc/selinux/config.
	SELinuxAtBoot string
	// ClockOffset is the host's clock less the operator's.
	ClockOffset time.Duration
	Tools       map[string]bool
	Sysctls     map[string]string
	// BootSysctls are the settings in the sysctl files, in the order in which they take effect.
	BootSysctls []BootSysctl
	Modules     map[string]Module
	SwapOn      bool
	SwapAtBoot  bool
}

// Astra holds the mandatory controls of Astra Linux. It is the zero value on any other system.
type Astra struct {
	SignedOnly bool
	// Integrity is the level of our login, and MaxIntegrity the one that system files have.
	Integrity, MaxIntegrity int
}

// Controls names the mandatory access controls that are on, any of which may deny what root does.
func (h *Host) Controls() (names []string) {
	if h.SELinux == "enforcing" {
		names = append(names, "SELinux")
	}
	if len(h.FapolicydRules) > 0 {
		names = append(names, "fapolicyd")
	}
	if h.Astra.SignedOnly || h.Astra.MaxIntegrity > 0 {
		names = append(names, "Astra's mandatory controls")
	}
	return names
}

// TimeServices are the units that keep a clock right, in the order in which one is chosen.
var TimeServices = []string{"chronyd.service", "chrony.service", "ntpd.service", "ntpsec.service", "ntp.service", "systemd-timesyncd.service"}

// TimeService is the one that runs, or else the first that is installed, or "".
func (h *Host) TimeService() string {
	for _, has := range []func(string) bool{
		func(unit string) bool { return h.Units[unit].Active },
		func(unit string) bool { return h.Units[unit].Installed && !h.Units[unit].Masked },
	} {
		if i := slices.IndexFunc(TimeServices, has); i >= 0 {
			return TimeServices[i]
		}
	}
	return ""
}

// BootSysctl is one line of a sysctl file.
type BootSysctl struct{ File, Key, Value string }

// Arch is the architecture in Go's and the release files' spelling.
func (s System) Arch() string {
	switch s.Machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return s.Machine
}

// Network is the host's own network.
type Network struct {
	Addresses []Address
	Routes    []Route
	// DefaultAddress is the source address of the default route, if there is one.
	DefaultAddress, DefaultAddress6 netip.Addr
	// AdvertisedLink is the link whose IPv6 default route came from router advertisements. The kernel drops that route once forwarding is on.
	AdvertisedLink string
	// HostsEntry is kubejet's line in /etc/hosts, without its mark.
	HostsEntry string
	Firewall   Firewall
	// Listening maps TCP ports to the program that listens.
	Listening map[int]string
	// ResolvConf is the file for pods to use: not systemd-resolved's stub, whose loopback address means the pod itself.
	ResolvConf string
	// Resolvers are the name servers in it.
	Resolvers []netip.Addr
	// SearchDomains are those in it.
	SearchDomains []string
}

// Address is an address of a link.
type Address struct {
	Link   string
	Prefix netip.Prefix
	MTU    int
	MAC    string
}

// Route is an entry of the main routing table.
type Route struct {
	To       netip.Prefix
	Via      netip.Addr
	Link     string
	Protocol string
}

// LinkOf finds the link that has the address.
func (n Network) LinkOf(address netip.Addr) (Address, bool) {
	return lists.Find(n.Addresses, func(a Address) bool { return a.Prefix.Addr() == address })
}

// File is a small file, read whole.
type File struct {
	Content []byte
	Mode    fs.FileMode
}

// Program is the receipt of an installed artifact.
type Program struct {
	Checksum string
	Version  string
	// Damaged lists its files that are missing or no longer as installed.
	Damaged []string
	// Dir is set for a program that was found on a host of an adopted cluster. It has no Checksum, and may have no Version.
	Dir string
}

// Unit is the state of a systemd unit.
type Unit struct{ Installed, Active, Enabled, Masked bool }

// Health is what answers on the host's loopback.
type Health struct {
	// API is set if the API server answers on a control plane, or if a worker reaches one through the proxy or the balancer, whatever the
	// answer. APIReady is set if the answer was that the server is ready.
	API, APIReady bool
	Etcd          bool
	Kubelet       bool
	// EtcdReason is etcd's own word for why it is not healthy, such as "ALARM NOSPACE".
	EtcdReason string
	// Masquerade is the bridge network's NAT rule, which a firewall reload may drop.
	Masquerade bool
}

// Text is the content of a file, or "" if it is absent.
func (h *Host) Text(path string) string { return string(h.Files[path].Content) }

// Joined reports whether the host has ever been a working node.
func (h *Host) Joined() bool {
	return h.Stage == Member || h.Present[spec.KubeletClientPEM] && h.Stage != Founding && h.Stage != Joining && h.Stage != Leaving
}

// JoinedByHand reports whether the host became a node without kubejet, and has yet to be brought into line.
func (h *Host) JoinedByHand() bool { return h.Joined() && h.Stage != Member }

// Blank reports whether the host has nothing of a cluster and nothing of kubejet.
func (h *Host) Blank() bool {
	return h.Stage == Untouched && !h.Present[spec.CACert] && !h.Present[spec.KubeletConf] && !h.Present[spec.KubeletClientPEM]
}
