package spec

import (
	"net/netip"
	"slices"
	"strings"
)

// EtcdHealthURL is where a member says, on its own host, whether it has a quorum.
const EtcdHealthURL = "http://127.0.0.1:2381/health"

// EtcdAliveURL answers at once, also while the member has no quorum.
const EtcdAliveURL = EtcdHealthURL + "?serializable=true"

// EtcdCluster says how etcd runs.
type EtcdCluster struct {
	// OnHost is set if etcd is a systemd service on the hosts of the group etcd. Otherwise it is kubeadm's static pod on each control plane.
	OnHost bool
	// Version is the zero value for an image whose tag names none.
	Version Version
	// Servers are the members that the API servers dial with OnHost, sorted.
	Servers []netip.Addr
	// Backups is nil unless they are scheduled.
	Backups *BackupSchedule
	// LeavingV2 is set for the restart that rids kubespray's members of their v2 requests, on which 3.6 would stop.
	LeavingV2 bool
	// LeavingDocker is set for the stage of an upgrade that makes plain services of the members in Docker.
	LeavingDocker bool
}

// BackupSchedule has each control plane keep backups.
type BackupSchedule struct {
	// Calendar is in systemd's notation.
	Calendar, Dir string
	Keep          int
}

// Kind is the value of etcd_deployment_type.
func (e EtcdCluster) Kind() string {
	if e.OnHost {
		return "host"
	}
	return "kubeadm"
}

// Endpoints are the URLs of the Servers.
func (e EtcdCluster) Endpoints() (urls []string) {
	for _, address := range e.Servers {
		urls = append(urls, "https://"+netip.AddrPortFrom(address, EtcdClientPort).String())
	}
	return urls
}

// RunsEtcd reports whether the host should have a member.
func (c *Cluster) RunsEtcd(machine *Machine) bool {
	if c.Etcd.OnHost {
		return machine.Etcd
	}
	return machine.ControlPlane
}

// ServesEtcdHealth reports whether a member with these URLs for metrics answers at EtcdHealthURL.
func ServesEtcdHealth(urls string) bool {
	return slices.ContainsFunc([]string{"127.0.0.1", "0.0.0.0", "[::]"}, func(host string) bool { return strings.Contains(urls, "http://"+host+":2381") })
}
