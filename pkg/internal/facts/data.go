package facts

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file tells whether the data that etcd serves is the cluster's. etcd's own cluster id cannot say,
// since a member that starts on an empty disk works out the same one.

// The keys in etcd from which EtcdData is read.
const (
	SystemNamespaceKey = "/registry/namespaces/kube-system"
	KubeadmConfigKey   = "/registry/configmaps/kube-system/kubeadm-config"
	ClusterInfoKey     = "/registry/configmaps/kube-public/cluster-info"
)

// EtcdData says whose data an etcd or a snapshot holds, and how far it has come.
type EtcdData struct {
	// Cluster is the UID of the namespace kube-system. It is "" if there is none, or if namespaces are encrypted.
	Cluster  string
	Revision int64
	// Installed is set if it has one of the ConfigMaps that kubeadm gives every cluster.
	Installed bool
}

var uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// UIDIn finds the UID in an object as etcd stores it, where only the name comes before it.
func UIDIn(stored []byte) string { return string(uid.Find(stored)) }

// ParseEtcdRecord reads what a host has on record: the revision, a colon and the UID. It is the zero value for none.
func ParseEtcdRecord(record string) EtcdData {
	revision, cluster, _ := strings.Cut(record, ":")
	number, _ := strconv.ParseInt(revision, 10, 64) // a damaged record is none
	return EtcdData{Cluster: cluster, Revision: number, Installed: number > 0}
}

// Record is the form that ParseEtcdRecord reads.
func (d EtcdData) Record() string { return fmt.Sprintf("%d:%s", d.Revision, d.Cluster) }

// Behind says how the data falls short of what was seen earlier, in words that follow "its data". It is "" if it does not.
func (d EtcdData) Behind(earlier EtcdData) string {
	other := d.Cluster != "" && earlier.Cluster != "" && d.Cluster != earlier.Cluster
	switch {
	case !other && d.Revision >= earlier.Revision:
		return ""
	case !d.Installed:
		return "is empty"
	case other:
		return "is that of another cluster"
	}
	return fmt.Sprintf("is older than it was: its revision is %d, and was %d", d.Revision, earlier.Revision)
}

// RecordedData returns the record of etcd's data with the highest revision among the cluster's hosts.
func (s *Site) RecordedData() (furthest EtcdData) {
	for _, host := range s.Hosts {
		if host.Cluster() == Fingerprint(s.CA) && host.EtcdRecord.Revision > furthest.Revision {
			furthest = host.EtcdRecord
		}
	}
	return furthest
}

// Misfit compares etcd's data with the hosts' records, and says what is wrong as Behind does. With no record, it reports empty data unless an
// install is still unfinished.
func (s *Site) Misfit(data EtcdData) string {
	if recorded := s.RecordedData(); recorded.Revision > 0 || data.Installed {
		return data.Behind(recorded)
	}
	for _, host := range s.Hosts {
		if host.InitialMembers != "" && host.Pending[spec.CheckPending] {
			return ""
		}
	}
	return "is empty"
}
