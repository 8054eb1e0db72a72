package adopt

import (
	"context"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var linked = step.Condition{State: "kubespray's links made"}

// WithLinks puts a step before all others of each new node of kubespray's layout. It makes the links that kubeadm relies on there.
func WithLinks(s converge.Scope, plan step.Plan) step.Plan {
	if s.Site.Builder != facts.Kubespray {
		return plan
	}
	for _, t := range s.Targets {
		first := slices.IndexFunc(plan, func(each step.Step) bool { return each.Host == t.Name })
		if !t.Fresh() || first < 0 {
			continue
		}
		for i, each := range plan {
			if each.Host == t.Name && !each.Achieves(step.BaseToolsPresent) {
				plan[i].Requires = append(slices.Clone(each.Requires), linked.On(t.Name))
			}
		}
		plan = slices.Insert(plan, first, linksStep(t))
	}
	return plan
}

func linksStep(t converge.Target) step.Step {
	// Kubespray's configs name the folder ssl, and kubeadm writes to pki.
	const certificates = spec.KubeDir + "/ssl"
	links := [][2]string{{spec.PKIDir, certificates}}
	// kubeadm's stored config names one control plane's client certificate for etcd, and a later kubeadm expects it on all.
	if own := "/etc/ssl/etcd/ssl/node-" + t.Name; t.ControlPlane && t.Site.HostEtcd && t.Site.API != nil {
		if shared := t.Site.API.SharedConfig().Etcd.External; shared.CertFile != "" && shared.CertFile != own+".pem" {
			links = append(links, [2]string{shared.KeyFile, own + "-key.pem"}, [2]string{shared.CertFile, own + ".pem"})
		}
	}
	planned := step.Step{Name: "links", Host: t.Name, Title: "make the links of kubespray's layout", Provides: t.Conditions(linked)}
	args := []string{certificates}
	for _, link := range links {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: link[0] + ", a link to " + link[1]})
		args = append(args, link[0], link[1])
	}
	planned.Run = func(ctx context.Context, job *step.Job) error { return job.DoScript(ctx, "links", nil, args...) }
	return planned
}
