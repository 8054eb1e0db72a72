package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// The checks of this file guard against harm to a cluster, and cannot be waived.

// Untouchable is the refusal for a host that kubejet must not touch: one of another cluster, or one that a newer kubejet wrote to.
func Untouchable(site *facts.Site, name string) *fail.Problem {
	host := site.Hosts[name]
	if host.Format > facts.Format {
		return refusal("newer-format", name, "a newer kubejet manages this host", "Use that version.")
	}
	own, cluster := host.Cluster(), facts.Fingerprint(site.CA)
	if etcdCA := facts.Fingerprint(host.Files[spec.EtcdCACert].Content); own == "" && etcdCA != "" && site.EtcdCA != nil {
		own, cluster = etcdCA, facts.Fingerprint(site.EtcdCA)
	}
	// A host with a kubelet and no CA file counts as another cluster's, unless its stage shows that it is ours.
	if own == cluster && own != "" || own == "" && (host.Stage != facts.Untouched || host.Blank()) {
		return nil
	}
	cause := "it belongs to another cluster"
	if own != "" && cluster != "" {
		cause += fmt.Sprintf(": its CA is %s, and this cluster's is %s", own, cluster)
	}
	next := "Check its address in the inventory. If it is to move, remove it from that cluster first."
	if site.Founding && cluster == "" {
		next += " If that cluster has lost all its control planes, bring it back with `kubejet etcd restore`."
	}
	return refusal("other-cluster", name, cause, next)
}

// Ownership refuses control planes that are not those of one cluster.
func Ownership(site *facts.Site, controlPlanes []string) *fail.Problem {
	if problem := split(site, controlPlanes); problem != nil {
		return problem
	}
	member := ""
	for _, name := range controlPlanes {
		host := site.Hosts[name]
		if host == nil || host.Cluster() == "" && !host.Joined() {
			continue
		}
		if host.InitialMembers != "" || host.Stage == facts.Leaving {
			return nil
		}
		member = name
	}
	if member == "" {
		return nil
	}
	return refusal("other-cluster", member, "it belongs to another cluster: it is a worker there", "Check its address in the inventory.")
}

// split refuses control planes of which no majority agrees on the cluster, since any choice could be the wrong one.
func split(site *facts.Site, controlPlanes []string) *fail.Problem {
	var own, others []string
	for _, name := range controlPlanes {
		switch host := site.Hosts[name]; {
		case host == nil || host.Cluster() == "":
		case host.Cluster() == facts.Fingerprint(site.CA):
			own = append(own, name)
		default:
			others = append(others, name)
		}
	}
	if len(others) == 0 || len(own) > len(others) {
		return nil
	}
	return refusal("other-cluster", others[0], "it belongs to another cluster than "+own[0]+" does", "Check the addresses in kube_control_plane.")
}

// Membership checks that each target is what the inventory takes it for.
func Membership(s converge.Scope) (findings Findings) {
	for _, t := range s.TargetHosts() {
		if problem := cmp.Or(Untouchable(s.Site, t.Name), impostor(s.Site, t.Name), OtherRuntime(s.Site, t.Name), restoring(s.Site, t.Name), role(t), memberRole(t), identity(t)); problem != nil {
			findings.Refusals = append(findings.Refusals, problem)
		}
	}
	if !s.Site.Founding && slices.ContainsFunc(s.Targets, converge.Target.Fresh) {
		findings.Refuse(errors.Join(MidRotation(s.Site), s.ClusterCA().KeyMissing("have a new node's certificate signed")))
	}
	return findings
}

// impostor refuses a host that is a node under another name, as after a renamed host or a copied line in the inventory.
func impostor(site *facts.Site, name string) *fail.Problem {
	host := site.Hosts[name]
	file, _ := host.KubeletFiles()
	actual := cmp.Or(facts.Flags(facts.ParseFlagFile(host.Text(file)).Words())["hostname-override"], host.EtcdHostName(), name)
	if site.API != nil && site.Node(name) == nil && !host.Blank() {
		for _, node := range site.API.Nodes {
			if node.MachineID != "" && isHostOf(node, host) {
				actual = node.Name
			}
		}
	}
	if actual == name {
		return nil
	}
	return refusal("wrong-host", name, "the host at its address is the node "+actual,
		"Check its address in the inventory. To rename a node, remove it under its old name and add it under the new one.")
}

func role(t converge.Target) *fail.Problem {
	isControlPlane := t.Seen.InitialMembers != "" || t.Object() != nil && t.Object().ControlPlane
	switch {
	case t.Seen.Stage == facts.Leaving:
		return refusal("removal-unfinished", t.Name, "its removal was interrupted", "Finish that first: run `kubejet node remove "+t.Name+"` or `kubejet reset` again.")
	case t.ControlPlane && t.Seen.InitialMembers == "" && (!t.Fresh() || t.Seen.Stage == facts.Joining):
		return refusal("role-changed", t.Name, "it is a worker, and the inventory now lists it as a control plane",
			fmt.Sprintf("Run `kubejet node remove %s` with the inventory as it was, then add it as a control plane.", t.Name))
	case !t.ControlPlane && isControlPlane:
		return refusal("role-changed", t.Name, "it is a control plane, and the inventory no longer lists it as one", "Put it back into kube_control_plane. To make it a worker, remove it and add it again.")
	}
	return nil
}

func reinstalled(name, evidence string) *fail.Problem {
	return refusal("name-taken", name, evidence+", and this host is not it: it was reinstalled, or the address is another host's",
		fmt.Sprintf("If it was reinstalled, take it back with `kubejet node replace %s`.", name))
}

func identity(t converge.Target) *fail.Problem {
	if t.Object() != nil && t.Fresh() && !slices.Contains([]facts.Stage{facts.Founding, facts.Joining}, t.Seen.Stage) {
		return reinstalled(t.Name, "the cluster has a Node of this name")
	}
	if former, differs := t.Site.FormerAddress(t.Name, t.Address); differs {
		return AddressChanged(t, former)
	}
	return nil
}

// OtherRuntime is the refusal for a node whose runtime is not the one that kubejet has found in its files, or nil.
func OtherRuntime(site *facts.Site, name string) *fail.Problem {
	node, host := site.Node(name), site.Hosts[name]
	// The Node of a reinstalled host, or of one that is being restored, still names the runtime that it had.
	if node == nil || node.Runtime == "" || !host.Joined() || node.Reports(host.RuntimeName()) || host.BetweenRuntimes() {
		return nil
	}
	return refusal("cluster-unfit", name, "it runs its pods with "+node.Runtime+", which kubejet does not find in its kubelet's files",
		"Move it to containerd with the tool that set it up.")
}
