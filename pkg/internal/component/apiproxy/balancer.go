package apiproxy

import (
	"context"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// planBalancer lets a node resolve the balancer's name, and sees that it answers before anything depends on it.
func planBalancer(t converge.Target) step.Plan {
	entry := hostsEntry(t).Plan(t)
	if !t.Fresh() && t.Seen.Health.API {
		return entry
	}
	check := step.Step{
		Name: "balancer-check", Host: t.Name, Title: "reach the API through the balancer",
		Requires: append(t.Conditions(step.ProxyWritten), step.APIUp, step.BalancerUp), Provides: t.Conditions(step.BalancerReached),
		Run: func(ctx context.Context, job *step.Job) error {
			// A balancer notices only at its next health check that a new server is up.
			err := job.Wait(ctx, "the balancer", 2*time.Minute, func(ctx context.Context) error {
				return job.Answers(ctx, configfile.ReadyURL(t.Cluster.API.Endpoint()))
			})
			if step.TimedOut(err) {
				return t.CutOff(err)
			}
			return err
		},
	}
	if !t.ControlPlane {
		check.Provides = append(check.Provides, step.APIReachable.On(t.Name))
	}
	if !t.Fresh() && !t.ControlPlane {
		check.Changes = []step.Change{converge.Fault("the API does not answer through the balancer")}
	}
	return append(entry, check)
}

func hostsEntry(t converge.Target) converge.Part {
	balancer, line := t.Cluster.API.Balancer, ""
	if direct := balancer.Direct().Host; direct != balancer.Name {
		line = direct + " " + balancer.Name
	}
	part := converge.Part{
		Name: "hosts-entry", Title: "name the balancer in /etc/hosts", Provides: t.Conditions(step.ProxyWritten), Gradual: t.Working(),
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "hosts-entry", nil, line)
		},
	}
	// Test the new address before writing it. Open connections would otherwise hide a wrong address until the next restart.
	if !t.Fresh() && line != "" {
		part.Before = func(ctx context.Context, job *step.Job) error {
			if err := job.Healthy(ctx, configfile.ReadyURL(balancer.Direct())); err != nil && t.Seen.HostsEntry != "" {
				return t.CutOff(err)
			}
			return nil
		}
	}
	// A member of an adopted cluster already resolves the name without kubejet.
	// It gets the entry only if it has one of ours, or is a worker that cannot reach the API.
	if t.Seen.HostsEntry != line && (!t.Keeps(facts.APIEndpoint) || t.Seen.HostsEntry != "" || !t.ControlPlane && !t.Seen.Health.API) {
		part.Faults = []step.Change{{Action: step.Update, What: "/etc/hosts", Diff: converge.Diff(t.Seen.HostsEntry+"\n", line+"\n")}}
	}
	return part
}
