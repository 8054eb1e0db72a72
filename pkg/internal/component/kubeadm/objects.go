package kubeadm

import (
	"bytes"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// adminBound orders the first two phases: each gives admin.conf its rights, and older releases fail when they race.
var adminBound = step.Condition{State: "admin bound"}

// PlanCluster is the steps that put into the cluster what kubeadm itself needs there to join and upgrade nodes.
func PlanCluster(s converge.Scope) step.Plan {
	return slices.Concat(sharedConfig(s).Plan(s), bootstrapRules(s).Plan(s))
}

// PlanEtcdEndpoints is the step that uploads kubeadm's configuration if that names other members of etcd than there will be.
func PlanEtcdEndpoints(s converge.Scope) step.Plan {
	if !EtcdEndpointsStale(s) {
		return nil
	}
	return sharedConfig(s).Plan(s)
}

// EtcdEndpointsStale reports whether it does.
func EtcdEndpointsStale(s converge.Scope) bool {
	if !s.Cluster.Etcd.OnHost || s.Site.API == nil {
		return false
	}
	return !slices.Equal(lists.Unique(s.Site.API.SharedConfig().Etcd.External.Endpoints), lists.Unique(s.Cluster.Etcd.Endpoints()))
}

// phase runs one of `kubeadm init` on the leader. Watched are the objects that it makes.
func phase(s converge.Scope, watched []*kube.Object, args ...string) converge.Installer {
	leader := s.Leader()
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		config := bytes.NewReader(configfile.SharedInit(s.Cluster, leader.Node))
		if err := job.On(leader.Name).DoScript(ctx, "kubeadm", config, append([]string{leader.BinDir, "init", "phase"}, args...)...); err != nil {
			return nil, err
		}
		return watched, nil
	}
}

func sharedConfig(s converge.Scope) converge.Objects {
	kubeletConfig := "kubelet-config"
	if !s.Cluster.Version.AtLeast(1, 24) {
		kubeletConfig += "-" + s.Cluster.Version.Line()
	}
	config := converge.Objects{
		Name: facts.KubeadmConfigPart, Title: "upload kubeadm's configuration", Requires: s.Leader().Conditions(step.KubeadmReady), Provides: []step.Condition{step.Joinable, adminBound},
		Inputs: []any{render.Sparse(configfile.Shared(s.Cluster)), configfile.Kubelet(s.Cluster, s.Cluster.Kubelet)},
		Install: phase(s, []*kube.Object{
			kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, "kubeadm-config"),
			kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, kubeletConfig),
		}, "upload-config", "all"),
	}
	// A changed setting is shared only once every control plane has come up with it.
	if s.Site.API != nil && s.Site.API.Parts[config.Name].Inputs != "" {
		config.Provides, config.Requires = nil, append(config.Requires, step.EtcdUp, step.Joinable)
		for _, t := range s.ControlPlanes() {
			config.Requires = append(config.Requires, step.APIReachable.On(t.Name))
		}
	}
	return config
}

func bootstrapRules(s converge.Scope) converge.Objects {
	binding := func(name string) *kube.Object {
		return kube.Reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", name)
	}
	rules := converge.Objects{
		Name: facts.BootstrapPart, Title: "let nodes join", Requires: append(s.Leader().Conditions(step.KubeadmReady), adminBound), Provides: []step.Condition{step.Joinable, step.Temporary},
		Install: phase(s, []*kube.Object{
			kube.Reference("v1", "ConfigMap", metav1.NamespacePublic, "cluster-info"), binding("kubeadm:kubelet-bootstrap"),
			binding("kubeadm:node-autoapprove-bootstrap"), binding("kubeadm:node-autoapprove-certificate-rotation"),
		}, "bootstrap-token", "--skip-token-print"),
	}
	// Any release may bring rules of its own, as 1.34.8 did. The minor alone is on record where the rules are known to be those of its first release.
	inputs := []string{"kubeadm " + s.Cluster.Version.Line()}
	if bindsKubeletClient(s.Cluster.Version) {
		inputs = []string{"kubeadm " + s.Cluster.Version.String()}
	}
	if s.Cluster.ControlPlane.HideClusterInfo {
		inputs, rules.Install = append(inputs, "no anonymous access to cluster-info"), hideClusterInfo(rules.Install)
	}
	rules.Inputs = inputs
	return rules
}

// bindsKubeletClient reports whether this kubeadm makes the binding kubeadm:apiserver-kubelet-client. The certificates that it issues rely on that.
func bindsKubeletClient(version spec.Version) bool {
	firstPatch, backported := map[string]uint{"1.34": 8, "1.35": 5, "1.36": 1}[version.Line()]
	return version.AtLeast(1, 37) || backported && version.Patch >= firstPatch
}

// AnonymousBinding lets anyone read cluster-info. Each kubeadm that sets up joining makes it anew.
var AnonymousBinding = kube.Reference("rbac.authorization.k8s.io/v1", "RoleBinding", metav1.NamespacePublic, "kubeadm:bootstrap-signer-clusterinfo")

// DenyAnonymous deletes that binding.
func DenyAnonymous(ctx context.Context, job *step.Job) error {
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.Delete(ctx, AnonymousBinding) })
}

func hideClusterInfo(install converge.Installer) converge.Installer {
	return func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
		watched, err := install(ctx, job)
		if err != nil {
			return nil, err
		}
		return watched, DenyAnonymous(ctx, job)
	}
}
