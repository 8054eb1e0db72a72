package kubelet

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanRenewal is the step that gives a kubelet new certificates. It needs no API: one whose certificate has lapsed cannot ask for another.
func PlanRenewal(t converge.Target, authority converge.CAReader) step.Plan {
	return converge.Part{
		Name: "kubelet", Title: "renew the kubelet's certificates", Restarts: "the kubelet", Disrupts: step.Kubelet,
		Requires: t.Conditions(step.Renewed), Provides: t.Conditions(step.KubeletSettled),
		Faults: []step.Change{{Action: step.Update, What: "those in " + spec.KubeletDir + "/pki"}},
		Activate: func(ctx context.Context, job *step.Job) error {
			ca, err := authority(ctx, job)
			if err != nil {
				return err
			}
			request := pki.NodeRequest(t.Name, t.Now(), cmp.Or(t.Cluster.ControlPlane.CertificateLife, 365*24*time.Hour))
			err = install(ctx, job, ca, "client", request)
			if err == nil && t.Seen.Present[spec.KubeletServerPEM] {
				request.Client, request.Server, request.Names = false, true, []string{t.Name, t.Address.String()}
				if t.Address6.IsValid() {
					request.Names = append(request.Names, t.Address6.String())
				}
				err = install(ctx, job, ca, "server", request)
			}
			if err != nil {
				return err
			}
			// A control plane's kubelet goes on to start three pods anew, which shows that it lasts.
			if t.ControlPlane {
				return restart(ctx, job, t, 0)
			}
			return restart(ctx, job, t, steady)
		},
	}.Plan(t)
}

func install(ctx context.Context, job *step.Job, ca *pki.Authority, use string, request pki.Request) error {
	pair, err := ca.Issue(request)
	if err == nil {
		err = job.DoScript(ctx, "kubelet-certificate", bytes.NewReader(slices.Concat(pair.Certificate, pair.Key)), use)
	}
	return err
}

// PlanRestart is the step that has a kubelet read files which were rewritten. With no reason, it is planned only if the host owes it.
func PlanRestart(t converge.Target, reason string) step.Plan {
	if t.Dedicated() {
		return nil
	}
	return converge.Part{
		Name: spec.KubeletRestart, Title: "restart the kubelet", Restarts: "the kubelet", Disrupts: step.Kubelet, Faults: converge.Why(reason),
		Requires: t.Conditions(step.Renewed), Provides: t.Conditions(step.KubeletSettled),
		Activate: func(ctx context.Context, job *step.Job) error { return Restart(ctx, job, t) },
	}.Plan(t)
}
