package adopt

import (
	"cmp"
	"maps"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Identify tells from the cluster's control planes whether another tool built it, and marks the site accordingly.
func Identify(site *facts.Site, controlPlanes []*facts.Host) {
	setBuilder(site, builderOf(controlPlanes))
	for _, host := range controlPlanes {
		if site.Adopted() {
			markAsMember(host)
		}
	}
}

// Recall takes from a backup's record what blank hosts cannot tell: that their cluster was an adopted one, and its settings.
func Recall(site *facts.Site, record *facts.Record) {
	if site.Founding && record != nil && record.Builder != "" {
		setBuilder(site, record.Builder)
		site.Record = *record
	}
}

// builderOf is "" if any control plane is one that kubejet set up, whatever was joined by hand beside it.
func builderOf(controlPlanes []*facts.Host) (found facts.Builder) {
	for _, host := range controlPlanes {
		switch {
		case host.Builder != "":
			found = host.Builder
		case host.InitialMembers != "":
			return ""
		case !isControlPlane(host):
		case host.Kubesprayed():
			found = facts.Kubespray
		default:
			found = cmp.Or(found, facts.Kubeadm)
		}
	}
	return found
}

func isControlPlane(host *facts.Host) bool {
	hasKeys := host.Present[spec.AdminConf] && host.Present[spec.PKIDir+"/sa.key"]
	return host.Cluster() != "" && (host.Manifest(spec.APIServer) != "" || hasKeys)
}

// markAsMember gives a node that another tool joined the stage that one of ours would have.
func markAsMember(host *facts.Host) {
	if host.Stage.BeforeKubeadm() && (host.Present[spec.KubeletConf] || host.Present[spec.KubeletClientPEM]) {
		host.Stage = facts.Member
	}
}

// addInstallation adds the second look to a host's facts, and corrects the machine's folders by what is really there.
func addInstallation(host *facts.Host, machine *spec.Machine, found probe.Installed) {
	maps.Copy(host.Files, found.Files)
	maps.Copy(host.Present, found.Present)
	host.Runtime = &found.Runtime
	host.Health.API, host.Health.APIReady = found.Health.API, found.Health.APIReady
	markAsMember(host)
	if host.InitialMembers == "" && isControlPlane(host) {
		host.InitialMembers = machine.Name + "="
	}
	// A host that has yet to join keeps its receipts, as in any cluster.
	switch {
	case host.Joined() || host.HasTheirEtcd() && host.Text(spec.EtcdStart) == "":
		// On a member a receipt proves nothing, since the other tool may have run again.
		host.Programs = found.Programs
		machine.BinDir = cmp.Or(host.Programs["kubelet"].Dir, host.Programs[spec.Etcd].Dir, machine.BinDir)
	case host.Stage == facts.Founding:
		// A restore starts a control plane anew with the programs that it has.
		for name, program := range found.Programs {
			if receipt := host.Programs[name]; receipt.Checksum == "" || program.Version != "" && receipt.Version != program.Version {
				host.Programs[name] = program
			}
		}
		machine.BinDir = cmp.Or(found.Programs["kubelet"].Dir, machine.BinDir)
	}
	// The containerd and runc of Docker's packages say nothing of the versions that the node would get.
	maps.DeleteFunc(host.Programs, func(name string, program facts.Program) bool {
		elsewhere := (name == "runc" || name == "crictl") && program.Dir != machine.BinDir
		return !host.OnContainerd() && (name == spec.Containerd || elsewhere)
	})
	machine.EtcdDir = cmp.Or(host.EtcdFlags()["data-dir"], machine.EtcdDir)
}
