package adopt

import (
	"bytes"
	"cmp"
	"context"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// planStoredConfig is the step that keeps kubeadm's config of an adopted cluster true, for the day that kubespray or kubeadm runs again.
func planStoredConfig(s converge.Scope, leaving []string) step.Plan {
	if s.Site.API == nil || s.Site.API.Adopted.SharedConfig() == "" {
		return nil
	}
	objects, leader := s.Site.API.Adopted, s.Leader()
	endpoint := ""
	old, _ := facts.ParseEndpoint(s.Site.API.SharedConfig().ControlPlaneEndpoint)
	if address, err := netip.ParseAddr(old.Host); err == nil && s.Cluster.API.Proxy != nil && (s.Site.IsAddressOf(address, leaving) || objects.Dead[old.Host]) {
		endpoint = s.Cluster.API.At(leader.Address).String()
	}
	var names []string
	for _, t := range s.Targets {
		// Kubespray lists every control plane, and a later kubeadm would issue a certificate without the new one's access address.
		if isKubesprayControlPlane(t) && isAdded(t) {
			names = append(names, slices.Compact([]string{t.Name, t.Address.String(), t.AccessAddress.String()})...)
		}
	}
	gone := slices.Clone(leaving)
	for _, name := range leaving {
		if node := s.Site.Node(name); node != nil {
			gone = append(gone, node.Address.String())
		}
	}
	stored := objects.SharedConfig()
	var edit featureEdit
	if reference := podReference(leader, spec.APIServer); reference != nil && leader.Pods != nil {
		edit, _ = editFeatures(leader, reference) // the pod's own step reports it
	}
	wanted := configfile.AmendShared(stored, s.Cluster, edit.Features, endpoint, names, gone)
	if wanted == stored {
		return nil
	}
	planned := step.Step{
		Name: "kubeadm-config", Title: "update kubeadm's configuration", Changes: []step.Change{{Action: step.Update, What: "ConfigMap kubeadm-config", Diff: converge.Diff(stored, wanted)}},
		Requires: []step.Condition{step.APIUp, step.EtcdUp, step.KubeadmReady.On(leader.Name)}, Provides: []step.Condition{step.Rerouted},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				_, err := client.Patch(ctx, kube.Reference("v1", "ConfigMap", metav1.NamespaceSystem, "kubeadm-config"),
					map[string]map[string]string{"data": {"ClusterConfiguration": wanted}})
				return err
			})
		},
	}
	for _, t := range s.ControlPlanes() {
		planned.Requires = append(planned.Requires, step.APIReachable.On(t.Name))
	}
	version, err := spec.ParseVersion(s.Site.API.SharedConfig().KubernetesVersion)
	newMinor := err == nil && version.Line() != s.Cluster.Version.Line()
	// A patch release may bring rules of its own too.
	if err == nil && version != s.Cluster.Version {
		planned.Provides = append(planned.Provides, step.Temporary)
		planned.Run = func(ctx context.Context, job *step.Job) error { return storeAnew(ctx, job, s, wanted) }
	}
	for _, t := range s.Targets {
		if isKubesprayControlPlane(t) && (isAdded(t) || newMinor) {
			withHostCopy(&planned, t, wanted)
		}
	}
	return step.Plan{planned}
}

func isKubesprayControlPlane(t converge.Target) bool {
	return t.ControlPlane && t.Site.Builder == facts.Kubespray
}

func isAdded(t converge.Target) bool {
	return t.JoinsAsControlPlane() || t.Added()
}

// withHostCopy writes the file first, since the stored config is what tells a later run that the step is done.
func withHostCopy(planned *step.Step, t converge.Target, shared string) {
	const path = "/etc/kubernetes/kubeadm-config.yaml"
	planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: path + " on " + t.Name})
	then := planned.Run
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if err := job.On(t.Name).DoScript(ctx, "kubespray-config", bytes.NewReader(configfile.StoredInit(t.Cluster, t.Node, shared, "")), path); err != nil {
			return err
		}
		return then(ctx, job)
	}
}

// storeAnew has the kubeadm of a new release store the config in its own form, and add the rules that it relies on.
func storeAnew(ctx context.Context, job *step.Job, s converge.Scope, shared string) error {
	objects, leader := s.Site.API.Adopted, s.Leader()
	kubelet := cmp.Or(objects.Data("kubelet-config", "kubelet"), objects.Data("kubelet-config-1.23", "kubelet"), objects.Data("kubelet-config-1.22", "kubelet"))
	server := s.Site.API.ClusterInfo
	if server == "" || objects.Dead[spec.HostIn(server)] {
		server = configfile.URL(s.Cluster.API.At(leader.Address))
	}
	hidden := s.Cluster.ControlPlane.HideClusterInfo
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		_, err := client.Get(ctx, kubeadm.AnonymousBinding)
		hidden = hidden || apierrors.IsNotFound(err)
		return kube.IgnoreNotFound(err)
	})
	if err == nil {
		err = job.On(leader.Name).DoScript(ctx, "upload-config", bytes.NewReader(configfile.StoredInit(s.Cluster, leader.Node, shared, kubelet)), leader.BinDir, server)
	}
	if err != nil || !hidden {
		return err
	}
	return kubeadm.DenyAnonymous(ctx, job)
}

// hideClusterInfo is the step for remove_anonymous_access.
func hideClusterInfo(s converge.Scope) step.Plan {
	if s.Site.API == nil || !s.Site.API.Adopted.OpenClusterInfo || !s.Cluster.ControlPlane.HideClusterInfo || !s.Cluster.Run.AllSettings {
		return nil
	}
	return step.Plan{{
		Name: "anonymous-access", Title: "keep cluster-info from anonymous clients", Requires: []step.Condition{step.APIUp}, Run: kubeadm.DenyAnonymous,
		Changes: []step.Change{{Action: step.Delete, What: kube.Describe(kubeadm.AnonymousBinding)}},
	}}
}
