package facts

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Site is all that was seen of the hosts and the cluster.
type Site struct {
	Hosts map[string]*Host
	// Unreachable says why a host that was asked is not in Hosts.
	Unreachable map[string]error
	// Founding is set while no control plane has finished installing.
	Founding bool
	// Builder is set for an adopted cluster, and References then names for each host the member whose files it takes.
	Builder    Builder
	References map[string]string
	// LeftAlone is empty for a cluster that kubejet built.
	LeftAlone []Subject
	// CA is the cluster's root certificate as the control planes hold it.
	CA []byte
	// HostEtcd is set where etcd is a service of its hosts, and EtcdCA is then its root certificate.
	HostEtcd bool
	EtcdCA   []byte
	Record   Record
	Version  spec.Version
	// API is nil while founding, and when no API server answers; APIError then says why.
	API      *API
	APIError error
	// Etcd is read only when a member is to join or leave, or one is down, or etcd is a service of hosts that were reached.
	Etcd      EtcdMembers
	EtcdError error
	// WrongData says, by host, what is wrong with the data that its member serves. Such a member does not count as healthy.
	WrongData map[string]string
}

// Format is the version of the records that this build writes, on hosts and in the cluster.
const Format = 1

// Record is what each control plane remembers of the cluster. It is readable with the API down.
type Record struct {
	Format   int               `json:"format"`
	Versions map[string]string `json:"versions"`
	Fixed    map[string]string `json:"fixed"`
	// Images are the names that its pods have for their images, by role.
	Images map[string]string `json:"images,omitempty"`
	// Defaults is the revision of kubejet's defaults that the cluster was installed with. The first is 0.
	Defaults int `json:"defaults,omitempty"`
	// Checksums are the rows of the site's catalogue for the cluster's versions.
	Checksums []string `json:"checksums,omitempty"`
	// The rest is for an adopted cluster. Settings are what was seen of it, by variable.
	Builder  Builder           `json:"builder,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	SiteKeys string            `json:"site_keys,omitempty"`
}

// Defaults is the revision of kubejet's defaults that the cluster has, or will have once it is installed.
func (s *Site) Defaults() int {
	if s.Founding && s.Record.Format == 0 && s.Manages(UnsetSettings) {
		return spec.LatestDefaults
	}
	return s.Record.Defaults
}

// API is what the API server reports.
type API struct {
	Nodes map[string]*Node
	// Parts are the groups of objects that kubejet has applied.
	Parts map[string]AppliedPart
	// Data is what its etcd holds.
	Data EtcdData
	// Leftovers are the temporary objects of an interrupted run.
	Leftovers []string
	// ClusterInfo is the server that the cluster-info ConfigMap gives to nodes that join by token.
	ClusterInfo string
	// AwaitApproval are the nodes whose kubelet has asked for a serving certificate.
	AwaitApproval map[string]bool
	// Adopted is nil in a cluster that kubejet built.
	Adopted *AdoptedObjects
}

// Node is the part of a Node object that matters here.
type Node struct {
	Name          string
	Created       time.Time
	ControlPlane  bool
	Ready         bool
	ReadyMessage  string
	DiskPressure  bool
	Unschedulable bool
	Version       string
	// Runtime is as the kubelet reports it, such as containerd://2.2.1.
	Runtime string
	Address netip.Addr
	PodCIDR netip.Prefix
	// Address6 and PodCIDR6 are valid in a dual-stack cluster.
	Address6    netip.Addr
	PodCIDR6    netip.Prefix
	MachineID   string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
}

// AppliedPart is a group of objects as it was applied and as it is now.
type AppliedPart struct {
	Inputs  string
	Objects []AppliedObject
}

// AppliedObject holds the fields that kubejet set, as YAML. Live is empty when the object is gone.
type AppliedObject struct {
	Name          string
	Applied, Live string
}

// Node is the Node of that name, or nil if there is none or the API was not read.
func (s *Site) Node(name string) *Node {
	if s.API == nil {
		return nil
	}
	return s.API.Nodes[name]
}

// Workloads is what emptying nodes would do to the pods on them.
type Workloads struct {
	// AtRisk is data that is lost with its node, and Ownerless are the pods that nothing starts again.
	AtRisk, Ownerless []NodeNote
	// Blocked are pods that a disruption budget does not let go just now.
	Blocked []NodeNote
	// Refused are workloads whose pods could not be made again.
	Refused []NodeNote
	// Stopping are workloads that cannot stay up during the drain. Movable names those that can, and must keep a ready replica.
	Stopping []NodeNote
	Movable  map[string]bool
	// Evictions counts the pods that a drain moves off each node.
	Evictions map[string]int
	// Alive are the nodes whose kubelet works.
	Alive map[string]bool
}

// NodeNote is a statement about a node.
type NodeNote struct{ Node, Text string }

// Unverified reports whether the node still waits for its first network check.
func (n *Node) Unverified() bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == spec.UnverifiedTaint })
}

// IsAddressOf reports whether the address is that of one of these Nodes.
func (s *Site) IsAddressOf(address netip.Addr, nodes []string) bool {
	return slices.ContainsFunc(nodes, func(name string) bool { return s.Node(name) != nil && s.Node(name).Address == address })
}
