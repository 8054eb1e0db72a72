// Package kubeadm drives kubeadm: it founds the control planes, joins workers and keeps what kubeadm renders in line.
package kubeadm

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Plan is the steps for one node, but for a worker's join.
func Plan(s converge.Scope, t converge.Target) step.Plan {
	plan := PlanTools(t)
	switch {
	case !t.ControlPlane:
		return plan
	case t.JoinsAsPlane():
		return slices.Concat(plan, record(t).Plan(t), joinPlane(s, t))
	case t.Fresh():
		return slices.Concat(plan, record(t).Plan(t), found(s, t))
	}
	plan = slices.Concat(plan, record(t).Plan(t), certificates(s, t).Plan(t), PlanPods(t, spec.ControlPlanePods...), restartPods(t).Plan(t))
	if wait := awaitAPI(t); len(t.RemadePods()) > 0 && !slices.ContainsFunc(plan, func(each step.Step) bool { return each.Name == wait.Name }) {
		wait.Needs = t.Marks(step.KubeletSettled, podUp(spec.Etcd), podUp(spec.APIServer))
		plan = append(plan, wait)
	}
	return plan
}

// PlanTools is the steps that give a node its kubeadm, and what that reads.
func PlanTools(t converge.Target) step.Plan {
	if t.Kept() {
		return programs(t).Plan(t)
	}
	return slices.Concat(programs(t).Plan(t), patches(t).Plan(t))
}

// memberConfig is kubeadm's config for a control plane that has started before.
func memberConfig(t converge.Target) io.Reader {
	return bytes.NewReader(configfile.LocalInit(t.Cluster, t.Node, configfile.EtcdStart{}))
}

func programs(t converge.Target) converge.Part {
	part := converge.Part{
		Name: "kubeadm", Title: "install kubeadm", Unchecked: true, Gives: t.Marks(step.KubeadmReady),
		Programs: []converge.Program{{Artifact: t.Programs.Kubeadm, Shape: converge.Binary, Target: t.Bin("kubeadm")}},
	}
	if t.ControlPlane && (!t.Kept() || t.Seen.Programs["kubectl"].Dir != "") {
		part.Title = "install kubeadm and kubectl"
		part.Programs = append(part.Programs, converge.Program{Artifact: t.Programs.Kubectl, Shape: converge.Binary, Target: t.Bin("kubectl")})
	}
	return part
}

// patches stay on the node, so that `kubeadm upgrade --patches` keeps what is particular to it.
func patches(t converge.Target) converge.Part {
	own := render.MergePatch(configfile.Kubelet(t.Cluster, t.Cluster.Kubelet), configfile.Kubelet(t.Cluster, t.Kubelet))
	part := converge.Part{
		Name: "kubeadm-patches", Title: "write kubeadm's patches", Prune: true, Unchecked: true, Gives: t.Marks(step.KubeadmReady),
		Files: []converge.File{{Path: spec.PatchDir + "/kubeletconfiguration-kubejet+merge.yaml", Content: render.YAML(own)}},
	}
	for _, pod := range spec.ControlPlanePods {
		for i, patch := range t.Pods[pod].Patches {
			path := fmt.Sprintf("%s/%s-kubejet%03d+%s.yaml", spec.PatchDir, pod, i, patch.Type)
			part.Files = append(part.Files, converge.File{Path: path, Content: []byte(patch.YAML)})
		}
	}
	return part
}

// record is empty for a foreign cluster, whose record is read from what runs.
func record(t converge.Target) converge.Part {
	if t.Site.Foreign() {
		return converge.Part{}
	}
	content := render.JSON(facts.Record{
		Format: facts.Format, Versions: t.Cluster.Versions, Fixed: t.Cluster.Fixed(), Images: t.Cluster.ImageNames(),
		Defaults: t.Cluster.Defaults, Checksums: t.Cluster.Checksums,
	})
	return converge.Part{
		Name: "cluster-record", Title: "record the cluster's versions", Unchecked: true, Gives: t.Marks(step.KubeadmReady),
		Files: []converge.File{{Path: spec.ClusterRecord, Content: content}},
	}
}
