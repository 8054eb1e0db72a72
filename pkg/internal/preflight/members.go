package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// memberRole checks that a host's etcd is what the inventory takes it for. It cannot be waived.
func memberRole(t converge.Target) *fail.Problem {
	data := t.EtcdDir + "/member"
	ours := t.Seen.InitialMembers != ""
	if t.Cluster.Etcd.OnHost {
		ours = slices.Contains(slices.Concat(t.Seen.Owned["etcd-install"], t.Seen.Owned[spec.Etcd]), spec.EtcdEnv)
	}
	if !t.Site.Manages(facts.HostSetup) && t.Cluster.Etcd.OnHost && t.Seen.Text(spec.EtcdEnv) != "" {
		ours = ours || facts.Fingerprint(t.Seen.Files[spec.EtcdCACert].Content) == facts.Fingerprint(t.Site.EtcdCA)
	}
	_, isListed := t.Site.Etcd.Of(t.Name, t.Address)
	switch {
	case !t.RunsEtcd() && t.Cluster.Etcd.OnHost && ours && isListed:
		return refusal("role-changed", t.Name, "it runs a member of etcd, and the inventory no longer lists it in that group",
			"Put it back. To do without the member, remove the host and add it again.")
	case !t.RunsEtcd():
	case !ours && t.Seen.Present[data]:
		return refusal("other-etcd", t.Name, "it holds the data of another etcd in "+data, "Move that folder away if it is no longer needed, or set etcd_data_dir to another.")
	case !ours && t.Cluster.Etcd.OnHost && t.Seen.Text(spec.EtcdEnv) != "":
		return refusal("other-etcd", t.Name, "it has the settings of another etcd in "+spec.EtcdEnv, "Uninstall that etcd if it is no longer needed.")
	case !t.EtcdFresh() && t.Site.Etcd != nil && !isListed:
		return refusal("member-removed", t.Name, "it was removed from the cluster while it was off, and still holds its old data",
			fmt.Sprintf("Run `kubejet node remove %s` to clean it. It can then be added again.", t.Name))
	case t.Cluster.Etcd.OnHost && t.Site.Founding && t.Site.EtcdCA == nil && t.Seen.Present[data]:
		return refusal("control-planes-lost", t.Name, "its etcd holds a cluster that none of the inventory's control planes belongs to",
			"Check the addresses in the group etcd. If that cluster has lost its control planes, bring it back with `kubejet etcd restore`.")
	}
	return nil
}

// Unvouched refuses to wipe a healthy etcd member that none of this cluster's control planes uses, since it may be another cluster's. It returns
// nil otherwise.
func Unvouched(site *facts.Site, name string) *fail.Problem {
	if seen := site.Hosts[name]; site.EtcdCA != nil || !seen.Health.Etcd || seen.Text(spec.EtcdEnv) == "" {
		return nil
	}
	return refusal("other-etcd", name, "its etcd works, and none of the inventory's control planes uses it, so it may be another cluster's",
		"Check its address. If its data may really be deleted, run `systemctl stop etcd` on it, and then the same command again.")
}

// restoring is the refusal for a host on which a restore has begun and not ended, or nil.
func restoring(site *facts.Site, name string) *fail.Problem {
	if mark := site.Hosts[name].Text(spec.RestoreMark); mark == "" || strings.HasSuffix(mark, " ended\n") {
		return nil
	}
	return refusal("restore-unfinished", name, "a restore of etcd was interrupted", "Run the same `kubejet etcd restore` again.")
}

// WrongDataID is the ID of the check that etcd holds the cluster's data. The user waives it after restoring etcd by hand.
const WrongDataID = "etcd-replaced"

// DataReplaced is the refusal for an etcd whose data is not the cluster's, for the reason that facts.Site.Misfit gives.
func DataReplaced(host, why string) *fail.Problem {
	return refusal(WrongDataID, host, "etcd runs, and its data "+why,
		"Check that etcd's disk is mounted, and reboot if it was not. If the data is gone, run `kubejet etcd restore FILE`. "+
			"If it was replaced on purpose, run `kubejet apply --ignore-check "+WrongDataID+"`.")
}

// WrongData is the refusal for the first of these members that serves other data than the cluster's, or nil.
func WrongData(site *facts.Site, names []string) *fail.Problem {
	othersSound := slices.ContainsFunc(names, func(name string) bool { return site.Hosts[name] != nil && site.Hosts[name].Health.Etcd })
	for _, name := range append(slices.Clone(names), "") {
		why := site.WrongData[name]
		if why == "" {
			continue
		}
		problem := DataReplaced(name, why)
		if othersSound {
			problem.Next = fmt.Sprintf("The other members are healthy, so restore nothing. Check that etcd's disk is mounted. If the data is gone, run `kubejet node remove %s`, and add it again.", name)
		}
		return problem
	}
	return nil
}

// EtcdTrouble is what etcd itself says is wrong with it, or nil.
func EtcdTrouble(site *facts.Site, names []string) *fail.Problem {
	if problem := WrongData(site, names); problem != nil {
		return problem
	}
	var leaderless []string
	for _, name := range names {
		switch seen := site.Hosts[name]; {
		case seen == nil:
		case strings.Contains(seen.Health.EtcdReason, "NOSPACE"):
			return refusal("etcd-full", "", "etcd's database has reached its quota, and takes no more writes", "Run `kubejet etcd defrag`.")
		case strings.Contains(seen.Health.EtcdReason, "CORRUPT"):
			return refusal("etcd-corrupt", name, "etcd has found its data damaged", "Bring the cluster back with `kubejet etcd restore`.")
		case strings.Contains(seen.Health.EtcdReason, "NO LEADER"):
			leaderless = append(leaderless, name)
		}
	}
	if len(leaderless) == 0 || site.API != nil && slices.ContainsFunc(names, func(name string) bool { return site.Hosts[name] != nil && site.Hosts[name].Health.Etcd }) {
		return nil
	}
	return refusal("quorum-lost", "", "etcd has lost its quorum: it runs on "+strings.Join(leaderless, " and ")+", and reaches too few of its other members",
		"Power those on. If they are gone for good, follow `kubejet explain lost-quorum`: `kubejet etcd backup`, then `kubejet etcd restore`.")
}

// Restore checks that the targets may be given a backup with this record, and that the inventory fits it.
func Restore(s converge.Scope, record facts.Record, encrypted bool) (findings Findings) {
	findings.Refuse(fail.Join(Fixed(record, s.Cluster.Fixed())))
	if encrypted && s.Site.Manages(facts.Encryption) && s.Cluster.ControlPlane.Encryption == nil && !namesKeyFile(s) {
		findings.Refuse(refusal("setting-fixed", "", "kube_encrypt_secret_data is off, and the backup's Secrets are encrypted", "Set it back to true."))
	}
	for _, t := range s.TargetHosts() {
		problem := cmp.Or(Untouchable(s.Site, t.Name), impostor(s.Site, t.Name), role(t))
		if other := memberRole(t); problem == nil && other != nil && other.ID == "other-etcd" {
			problem = other
		}
		if problem != nil {
			findings.Refuse(problem)
		}
	}
	return findings
}
