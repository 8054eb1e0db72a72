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

// Layout says where a control plane's static pods come from.
type Layout interface {
	// Manifest is the pod's as it should be, with those of its files that have to change. It is "" where kubeadm renders it.
	Manifest(t converge.Target, pod string) (manifest string, changed []converge.File, err error)
	// Supply adds to the part that starts a new control plane whatever else those manifests rely on.
	Supply(t converge.Target, start *converge.Part)
}

// Own is the layout of a cluster that kubejet built, where kubeadm renders every pod.
type Own struct{}

// Manifest leaves it to kubeadm.
func (Own) Manifest(converge.Target, string) (string, []converge.File, error) { return "", nil, nil }

// Supply has nothing to add.
func (Own) Supply(converge.Target, *converge.Part) {}

// Plan is the steps for one node, but for a worker's join.
func Plan(s converge.Scope, t converge.Target, layout Layout) step.Plan {
	plan := PlanTools(t)
	switch {
	case !t.ControlPlane:
		return plan
	case t.JoinsAsControlPlane():
		return slices.Concat(plan, record(t).Plan(t), joinControlPlane(s, t, layout))
	case t.Fresh():
		return slices.Concat(plan, record(t).Plan(t), found(s, t, layout))
	}
	plan = slices.Concat(plan, record(t).Plan(t), certificates(s, t).Plan(t), PlanPods(t, layout, spec.ControlPlanePods...), restartPods(t, layout).Plan(t))
	if len(t.RemadePods()) > 0 && !plan.Achieves(step.APIServerBack) {
		wait := awaitAPI(t, layout)
		wait.Requires = t.Conditions(step.KubeletSettled, step.PodUp(spec.Etcd), step.PodUp(spec.APIServer))
		plan = append(plan, wait)
	}
	return plan
}

// PlanTools is the steps that give a node its kubeadm, and what that reads.
func PlanTools(t converge.Target) step.Plan {
	if t.Keeps(facts.Manifests) {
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
		Name: "kubeadm", Title: "install kubeadm", Unchecked: true, Provides: t.Conditions(step.KubeadmReady),
		Programs: []converge.Program{{Artifact: t.Programs.Kubeadm, Shape: converge.Binary, Target: t.Bin("kubeadm")}},
	}
	if t.ControlPlane && (!t.Keeps(facts.HostSetup) || t.Seen.Programs["kubectl"].Dir != "") {
		part.Title = "install kubeadm and kubectl"
		part.Programs = append(part.Programs, converge.Program{Artifact: t.Programs.Kubectl, Shape: converge.Binary, Target: t.Bin("kubectl")})
	}
	return part
}

// patches stay on the node, so that `kubeadm upgrade --patches` keeps what is particular to it.
func patches(t converge.Target) converge.Part {
	own := render.MergePatch(configfile.Kubelet(t.Cluster, t.Cluster.Kubelet), configfile.Kubelet(t.Cluster, t.Kubelet))
	part := converge.Part{
		Name: spec.PatchesPart, Title: "write kubeadm's patches", Prune: true, Unchecked: true, Provides: t.Conditions(step.KubeadmReady),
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

// record is empty for an adopted cluster, whose record is read from what runs.
func record(t converge.Target) converge.Part {
	if !t.Site.Manages(facts.UnsetSettings) {
		return converge.Part{}
	}
	content := render.JSON(facts.Record{
		Format: facts.Format, Versions: t.Cluster.Versions, Fixed: t.Cluster.Fixed(), Images: t.Cluster.ImageNames(),
		Defaults: t.Cluster.Defaults, Checksums: t.Cluster.Checksums,
	})
	return converge.Part{
		Name: "cluster-record", Title: "record the cluster's versions", Unchecked: true, Provides: t.Conditions(step.KubeadmReady),
		Files: []converge.File{{Path: spec.ClusterRecord, Content: content}},
	}
}
