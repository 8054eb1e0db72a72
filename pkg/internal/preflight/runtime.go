package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// The checks of this file are for clusters that run Docker or CRI-O, on some of their nodes or on all.

const (
	dockerInUseID = "docker-in-use"
	registriesID  = "registries-unnamed"
	oldCRIOID     = "crio-too-old"
	differsID     = "runtime-differs"
)

// Runtimes checks that the inventory names the runtime that each new host will get, and says what is left alone on the members.
func Runtimes(s converge.Scope, waived []string) (findings Findings) {
	var kept []string
	for _, t := range s.TargetHosts() {
		findings.Refuse(newEtcdKind(t))
		switch named := t.ContainerManager; {
		case t.Dedicated():
		case !t.Seen.OnContainerd():
			kept = append(kept, t.Name)
		case t.Fresh() && named != "" && named != spec.Containerd:
			findings.Refuse(refusal(differsID, t.Name, "a new node gets containerd, and its container_manager is "+named+", so kubespray's next run would take that away",
				"Set container_manager: containerd for this host, as in host_vars/"+t.Name+".yml."))
		case t.Fresh():
			findings.report(registriesID, t.Name, unnamedRegistries(t), waived)
		case named != "" && named != spec.Containerd && !t.ReturnsToRuntime():
			findings.warn(differsID, t.Name, &finding{
				"it runs containerd and its container_manager is " + named + ", so kubespray's next run would take its runtime away", "Set container_manager: containerd for it.",
			})
		}
	}
	if len(kept) > 0 {
		findings.warn("left-alone", "", &finding{
			"kubejet changes no setting or version of Docker or CRI-O, which run on " + strings.Join(kept, ", "),
			"To move a node to containerd, set container_manager: containerd for it and run `kubejet upgrade`.",
		})
	}
	return findings
}

func newEtcdKind(t converge.Target) error {
	if t.EtcdDeployment != spec.Docker || !t.Etcd || !t.Site.HostEtcd || !t.EtcdFresh() || t.Seen.EtcdInDocker() {
		return nil
	}
	return refusal(differsID, t.Name, "a new member of etcd is a plain service, and its etcd_deployment_type is docker",
		"Set etcd_deployment_type: host for this host, as in host_vars/"+t.Name+".yml.")
}

// Unmoved is what `apply` ends with while members have another runtime than the inventory asks for. It may be nil.
func Unmoved(s converge.Scope) error {
	names := converge.Names(lists.Filter(s.TargetHosts(), func(t converge.Target) bool { return t.ChangesRuntime() || t.EtcdLeavesDocker() }))
	if len(names) == 0 {
		return nil
	}
	return &fail.Problem{
		Kind: fail.Pending, ID: differsID, Next: "Run `kubejet upgrade`.",
		Cause: "container_manager or etcd_deployment_type differs from what runs on " + strings.Join(names, ", ") + ", and apply never changes that",
	}
}

// RuntimeMove checks that nothing is lost when the member's Docker or CRI-O is stopped for good.
func RuntimeMove(t converge.Target, waived []string) (findings Findings) {
	if !t.LeavesRuntime() {
		return findings
	}
	users := t.Seen.Runtime.Users
	if t.Seen.EtcdInDocker() {
		users = lists.Except(users, []string{"container " + t.Seen.EtcdFlags()["name"]})
	}
	if t.Seen.EtcdInDocker() && !t.EtcdLeavesDocker() {
		findings.Refuse(refusal("etcd-in-docker", t.Name, "its etcd runs in the Docker that would be stopped", "Set etcd_deployment_type: host, and etcd leaves Docker first."))
	}
	if len(users) > 0 {
		findings.report(dockerInUseID, t.Name, &finding{
			"its Docker would be stopped, and these need it: " + strings.Join(users, ", "), "Move those containers elsewhere, and change those pods so that they mount no docker.sock.",
		}, waived)
	}
	findings.report(registriesID, t.Name, unnamedRegistries(t), waived)
	return findings
}

// unnamedRegistries finds what the old runtime knows of registries and containerd would not. The first pod with a new image would fail there.
func unnamedRegistries(t converge.Target) *finding {
	var prefixes, entries []string
	for _, registry := range lists.Filter(t.Runtime.Registries, func(registry spec.Registry) bool { return registry.Found }) {
		mirrors := lists.Map(registry.Mirrors, func(mirror spec.Mirror) string {
			return fmt.Sprintf("{host: %q, skip_verify: %t}", mirror.Host, mirror.SkipVerify)
		})
		prefixes, entries = append(prefixes, registry.Prefix), append(entries, fmt.Sprintf("{prefix: %q, mirrors: [%s]}", registry.Prefix, strings.Join(mirrors, ", ")))
	}
	if len(prefixes) == 0 {
		return nil
	}
	return &finding{
		"the old runtime has settings for " + strings.Join(prefixes, ", ") + ", and the inventory gives containerd none",
		"Add to containerd_registries_mirrors: [" + strings.Join(entries, ", ") + "]. Give a private CA in kubejet_mirrors, and a login in containerd_registry_auth.",
	}
}

// runtimeFits checks that the runtime which a member will have by then can serve the cluster's next version.
func runtimeFits(t converge.Target, waived []string) (findings Findings) {
	const move = "Set container_manager: containerd, and the same command moves the node first."
	installed, _ := spec.ParseVersion(t.Seen.Programs["kubelet"].Version) // one that is unknown is behind
	flags, _ := t.Seen.KubeletFiles()
	builtIn := !installed.AtLeast(1, 24) && !slices.Contains(facts.ParseFlagFile(t.Seen.Text(flags)).Words(), "--container-runtime=remote")
	switch runtime := t.Seen.RuntimeName(); {
	case installed.Line() == t.Cluster.Version.Line() || t.LeavesRuntime():
	case t.ReturnsToRuntime():
		findings.Refuse(refusal(differsID, t.Name, "its container_manager is "+t.ContainerManager+", to which it can go back only at Kubernetes "+installed.Line(),
			"Set container_manager: containerd for it. Or go back first, with -e kube_version="+installed.String()+"."))
	case runtime == spec.Docker && builtIn && t.Cluster.Version.AtLeast(1, 24):
		findings.Refuse(refusal("runtime-too-old", t.Name, "its kubelet uses Docker directly, which is not possible from Kubernetes 1.24 on", move))
	case runtime == spec.CRIO:
		findings.report(oldCRIOID, t.Name, &finding{"each version of CRI-O works with only one minor version of Kubernetes, and kubejet does not upgrade CRI-O", move}, waived)
	}
	return findings
}

// EtcdStaysInDocker is the refusal to give another version to a member that stays in its container, or nil.
func EtcdStaysInDocker(t converge.Target) error {
	if !t.Seen.EtcdInDocker() || t.EtcdLeavesDocker() || t.Seen.EtcdVersion() == t.Cluster.Etcd.Version {
		return nil
	}
	return refusal("etcd-in-docker", t.Name, "its etcd runs in Docker, where kubejet cannot upgrade it",
		fmt.Sprintf("Set etcd_deployment_type: host, and etcd leaves Docker first. Or set etcd_version: %s to keep it.", t.Seen.EtcdVersion()))
}
