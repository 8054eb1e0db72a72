package apiproxy

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// PlanServers updates the list of control planes in the proxies of workers that the run otherwise leaves alone.
// If required is set, a failure on a worker that reaches the API now fails the run. Any other failure is only a warning.
func PlanServers(s converge.Scope, layout Layout, requires []step.Condition, required bool) (plan step.Plan) {
	if s.Cluster.API.Proxy == nil {
		return nil
	}
	for _, t := range s.Others {
		if t.ControlPlane || t.Fresh() {
			continue
		}
		for _, update := range servers(t, layout, requires).Plan(t) {
			if update.Optional = !required || !t.Seen.Health.API; update.Optional {
				update.Run, update.Provides = warnOnly(update), t.Conditions(step.ProxiesTold)
			} else {
				update.Provides = t.Conditions(step.Rerouted)
			}
			plan = append(plan, update)
		}
	}
	return plan
}

func servers(t converge.Target, layout Layout, requires []step.Condition) converge.Part {
	proxy := kinds[t.Cluster.API.Proxy.Kind]
	pod := proxy.on(t)
	return converge.Part{
		Name: partName, Title: "give its API proxy the list of control planes", Unchecked: true, Running: t.Seen.Health.API, Requires: requires,
		Files: layout.Relisted(t, proxy.configFile(t)),
		Before: func(context.Context, *step.Job) error {
			if t.Seen.Text(proxy.manifestPath) != "" {
				return nil
			}
			return &fail.Problem{ID: "proxy-differs", Cause: "it does not run the API proxy that the inventory names", Next: "Run `kubejet apply` first."}
		},
		Activate: func(ctx context.Context, job *step.Job) error { return reload(ctx, job, pod) },
	}
}

func warnOnly(update step.Step) func(context.Context, *step.Job) error {
	return func(ctx context.Context, job *step.Job) error {
		if err := update.Run(ctx, job); err != nil {
			return StaleProxy(update.Host, err)
		}
		return nil
	}
}

// StaleProxy is the warning for a worker whose proxy was not updated.
func StaleProxy(host string, why error) *fail.Problem {
	return &fail.Problem{
		ID: "proxy-stale", Host: host, Cause: "its API proxy keeps the old list of control planes", Detail: fail.List(why)[0].Cause,
		Next: "Run `kubejet apply` once the host is back in order.",
	}
}

// PlanReload is the step that has a worker's proxy read a config which was rewritten. With no reason, it is planned only if the host owes it.
func PlanReload(t converge.Target, reason string) step.Plan {
	if t.ControlPlane || t.Dedicated() || t.Cluster.API.Proxy == nil {
		return nil
	}
	return converge.Part{
		Name: spec.ProxyReload, Title: "give its API proxy the list of control planes", Faults: converge.Why(reason),
		Requires: append(t.Conditions(step.Renewed, step.KubeletSettled), step.APIReachable),
		Activate: func(ctx context.Context, job *step.Job) error {
			return reload(ctx, job, kinds[t.Cluster.API.Proxy.Kind].on(t))
		},
	}.Plan(t)
}
