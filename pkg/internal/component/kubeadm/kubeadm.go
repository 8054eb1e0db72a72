// Package kubeadm drives kubeadm: it founds the control planes, joins workers and keeps what kubeadm renders in line.
package kubeadm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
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
	return slices.Concat(plan, record(t).Plan(t), certificates(s, t).Plan(t), PlanPods(t, spec.ControlPlanePods...), restartPods(t).Plan(t))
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
	content := render.JSON(facts.Record{Format: facts.Format, Versions: t.Cluster.Versions, Fixed: t.Cluster.Fixed(), Images: t.Cluster.ImageNames()})
	return converge.Part{
		Name: "cluster-record", Title: "record the cluster's versions", Unchecked: true, Gives: t.Marks(step.KubeadmReady),
		Files: []converge.File{{Path: spec.ClusterRecord, Content: content}},
	}
}

// adminBound orders the first two phases: each gives admin.conf its rights, and older releases fail when they race.
var adminBound = step.Mark{State: "admin bound"}

// PlanCluster is the steps that put into the cluster what kubeadm itself needs there to join and upgrade nodes.
func PlanCluster(s converge.Scope) step.Plan { return slices.Concat(clusterObjects(s)...) }

// PlanConfig is the one of those steps that uploads kubeadm's configuration.
func PlanConfig(s converge.Scope) step.Plan { return clusterObjects(s)[0] }

func clusterObjects(s converge.Scope) []step.Plan {
	if s.Site.Foreign() {
		return []step.Plan{PlanStoredConfig(s, nil)}
	}
	leader := s.Leader()
	phase := func(watched []*kube.Object, args ...string) converge.Installer {
		return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
			config := bytes.NewReader(configfile.SharedInit(s.Cluster, leader.Node))
			if err := job.On(leader.Name).DoScript(ctx, "kubeadm", config, append([]string{leader.BinDir, "init", "phase"}, args...)...); err != nil {
				return nil, err
			}
			return watched, nil
		}
	}
	binding := func(name string) *kube.Object {
		return kube.Reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", name)
	}
	kubeletConfig := "kubelet-config"
	if !s.Cluster.Version.AtLeast(1, 24) {
		kubeletConfig += "-" + s.Cluster.Version.Line()
	}
	config := converge.Objects{
		Name: "kubeadm-config", Title: "upload kubeadm's configuration", Needs: leader.Marks(step.KubeadmReady), Gives: []step.Mark{step.Joinable, adminBound},
		Inputs: []any{render.Sparse(configfile.Shared(s.Cluster)), configfile.Kubelet(s.Cluster, s.Cluster.Kubelet)},
		Install: phase([]*kube.Object{
			kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, "kubeadm-config"),
			kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, kubeletConfig),
		}, "upload-config", "all"),
	}
	// A changed setting is shared only once every control plane has come up with it.
	if s.Site.API != nil && s.Site.API.Parts[config.Name].Inputs != "" {
		config.Gives, config.Needs = nil, append(config.Needs, step.EtcdUp, step.Joinable)
		for _, t := range s.ControlPlanes() {
			config.Needs = append(config.Needs, step.APIAtHand.On(t.Name))
		}
	}
	bootstrap := converge.Objects{
		Name: "bootstrap", Title: "let nodes join", Needs: append(leader.Marks(step.KubeadmReady), adminBound), Gives: []step.Mark{step.Joinable, step.Temporary},
		Install: phase([]*kube.Object{
			kube.Reference("v1", "ConfigMap", metav1.NamespacePublic, "cluster-info"), binding("kubeadm:kubelet-bootstrap"),
			binding("kubeadm:node-autoapprove-bootstrap"), binding("kubeadm:node-autoapprove-certificate-rotation"),
		}, "bootstrap-token", "--skip-token-print"),
	}
	// A new release may bring rules of its own.
	inputs := []string{"kubeadm " + s.Cluster.Version.Line()}
	if s.Cluster.ControlPlane.HideClusterInfo {
		inputs, bootstrap.Install = append(inputs, "no anonymous access to cluster-info"), hideClusterInfo(bootstrap.Install)
	}
	bootstrap.Inputs = inputs
	return []step.Plan{config.Plan(s), bootstrap.Plan(s)}
}

var anonymous = kube.Reference("rbac.authorization.k8s.io/v1", "RoleBinding", metav1.NamespacePublic, "kubeadm:bootstrap-signer-clusterinfo")

func hideClusterInfo(install converge.Installer) converge.Installer {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		watched, err := install(ctx, job)
		if err != nil {
			return nil, err
		}
		return watched, job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.Delete(ctx, anonymous) })
	}
}
