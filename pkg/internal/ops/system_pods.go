package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file asks admission about the cluster's own pods. A DaemonSet ends each old pod before it learns that the new one is refused.

// appOf is the label of the pods that a step of this name replaces.
var appOf = map[string]string{
	"kube-proxy": "kube-proxy", "coredns": "kube-dns", "nodelocaldns": spec.DNSCacheApp, spec.Calico: "calico-node", spec.Cilium: "cilium", spec.Flannel: "flannel",
}

// newPods are the applications of which the proposal has pods made: those that it replaces, and those that a new node runs.
func (p *Proposal) newPods() (apps []string) {
	if p.replacesKubeProxy {
		apps = []string{appOf["kube-proxy"]}
	}
	for _, each := range p.Plan {
		if app := appOf[each.Name]; app != "" && each.Host == "" && each.Restarts != "" {
			apps = append(apps, app)
		} else if each.Name == "join" || each.Name == "init" {
			apps = append(apps, appOf["kube-proxy"], appOf["nodelocaldns"], appOf[p.Scope.Cluster.Network.Plugin])
		}
	}
	return slices.DeleteFunc(apps, func(app string) bool { return app == "" })
}

func (s *Session) tryNewPods(ctx context.Context, proposal *Proposal) error {
	apps := proposal.newPods()
	// A restore has to go on whatever its data forbids.
	if len(apps) == 0 || proposal.Scope.Site.API == nil || s.restoring != nil || slices.Contains(s.Waived, preflight.RemakeID) {
		return nil
	}
	client, err := s.api.Client(ctx)
	if err != nil {
		return err
	}
	refusals, err := probe.RefusedApps(ctx, client, apps)
	if len(refusals) == 0 {
		return err
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: preflight.RemakeID, Cause: "the cluster would refuse the new pods of these:", Detail: strings.Join(refusals, "\n"),
		Next: "Correct what the lines above name. A quota on requests needs a LimitRange beside it, since some of these pods state none.",
	}
}
