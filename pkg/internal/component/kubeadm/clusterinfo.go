package kubeadm

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrap "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanClusterInfo points cluster-info at a control plane that stays. kubejet does not read it, but a `kubeadm join` by hand does.
func PlanClusterInfo(s converge.Scope, leaving []string) step.Plan {
	if s.Site.API == nil || len(s.ControlPlanes()) == 0 {
		return nil
	}
	old, host := s.Site.API.ClusterInfo, spec.HostIn(s.Site.API.ClusterInfo)
	// A name, or an address that the site has put into the certificates, is its own choice.
	address, err := netip.ParseAddr(host)
	if err != nil || address.IsLoopback() || slices.Contains(s.Cluster.API.ExtraSANs, host) && !s.Site.IsAddressOf(address, leaving) {
		return nil
	}
	// An adopted cluster may have a balancer that the inventory does not name.
	if !s.Site.Manages(facts.APIEndpoint) && !s.Site.IsAddressOf(address, leaving) && !s.Site.API.Adopted.Dead[host] {
		return nil
	}
	for name, node := range s.Site.API.Nodes {
		if node.ControlPlane && node.Address == address && !slices.Contains(leaving, name) {
			return nil
		}
	}
	if slices.ContainsFunc(s.ControlPlanes(), func(t converge.Target) bool { return t.Address == address }) {
		return nil
	}
	wanted := configfile.URL(s.Cluster.API.At(s.Leader().Address))
	return step.Plan{{
		Name: "cluster-info", Title: "point cluster-info at a control plane that stays", Requires: []step.Condition{step.APIUp}, Provides: []step.Condition{step.ClusterInfoSet, step.Rerouted},
		Changes: []step.Change{{Action: step.Update, What: "its server to " + wanted + ", now " + old}},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
				configMaps := client.CoreV1().ConfigMaps(metav1.NamespacePublic)
				info, err := configMaps.Get(ctx, bootstrap.ConfigMapClusterInfo, metav1.GetOptions{})
				if err == nil {
					info.Data[bootstrap.KubeConfigKey] = strings.ReplaceAll(info.Data[bootstrap.KubeConfigKey], old, wanted)
					_, err = configMaps.Update(ctx, info, metav1.UpdateOptions{})
				}
				return err
			})
		},
	}}
}
