package bridge

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// route leads to a node's pods.
type route struct {
	To   netip.Prefix
	Via  netip.Addr
	Node string
}

func routes(t converge.Target, nodes map[string]*facts.Node) converge.Part {
	var peers []route
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[name]
		for _, peer := range []route{{node.PodCIDR, node.Address, name}, {node.PodCIDR6, node.Address6, name}} {
			if name != t.Name && peer.To.IsValid() && peer.Via.IsValid() {
				peers = append(peers, peer)
			}
		}
	}
	part := converge.Part{
		Name: "routes", Title: "write the routes", Requires: t.Conditions(step.RoutingUp), Provides: t.Conditions(step.RoutesSet),
		Files:    []converge.File{{Path: routesFile, Content: render.Template("bridge-routes", peers)}},
		Activate: func(ctx context.Context, job *step.Job) error { return job.Do(ctx, `sh "$1"`, scriptFile) },
	}
	live := map[netip.Prefix]netip.Addr{}
	for _, route := range t.Seen.Routes {
		live[route.To] = route.Via
	}
	for _, peer := range peers {
		if live[peer.To] != peer.Via {
			part.Faults = append(part.Faults, converge.Fault(fmt.Sprintf("there is no route to the pods of %s (%s)", peer.Node, peer.To)))
		}
	}
	return part
}

// nodeList reads the Nodes once for all hosts' routes.
type nodeList struct {
	mutex sync.Mutex
	nodes map[string]*facts.Node
}

func (l *nodeList) get(ctx context.Context, job *step.Job) (map[string]*facts.Node, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.nodes != nil {
		return l.nodes, nil
	}
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		l.nodes, err = probe.Nodes(ctx, client)
		return err
	})
	return l.nodes, err
}

// lateRoutes returns a step that reads the Nodes and writes the routes when it runs, since they are known only after nodes have joined or left.
func lateRoutes(t converge.Target, list *nodeList, what string) step.Step {
	shape := routes(t, nil)
	late := step.Step{
		Name: shape.Name, Host: t.Name, Title: shape.Title, Changes: []step.Change{{Action: step.Create, What: what}},
		Requires: append(shape.Requires, step.APIUp), After: []step.Condition{rangeGiven}, Provides: shape.Provides,
	}
	if t.Fresh() {
		late.Provides = append(late.Provides, step.Changed.On(t.Name))
	}
	late.Run = func(ctx context.Context, job *step.Job) error {
		nodes, err := list.get(ctx, job)
		if err != nil {
			return err
		}
		// The check of each new node covers these routes.
		part := routes(t, nodes)
		part.Unchecked = true
		return part.Apply(ctx, job, t)
	}
	return late
}

func lateOthers(s converge.Scope, list *nodeList, after step.Condition, what string) step.Plan {
	return planOthers(s, func(t converge.Target) step.Plan {
		update := lateRoutes(t, list, what)
		update.Changes[0].Action, update.After = step.Update, []step.Condition{after}
		return step.Plan{update}
	})
}

func mendOthers(s converge.Scope) step.Plan {
	return planOthers(s, func(t converge.Target) step.Plan {
		part := routes(t, s.Site.API.Nodes)
		part.Unchecked = true
		return part.Plan(t)
	})
}

// planOthers plans for the members that are not targets. The operation does not need them, so a failure there is only a warning.
func planOthers(s converge.Scope, planHost func(converge.Target) step.Plan) (plan step.Plan) {
	for _, t := range s.Others {
		if !t.Fresh() {
			plan = append(plan, planHost(t)...)
		}
	}
	for i, update := range plan {
		plan[i].Optional = true
		plan[i].Run = func(ctx context.Context, job *step.Job) error {
			if err := update.Run(ctx, job); err != nil {
				return StaleRoutes(update.Host, err)
			}
			return nil
		}
	}
	return plan
}

// StaleRoutes is the warning for a host whose routes were not updated.
func StaleRoutes(host string, why error) *fail.Problem {
	return &fail.Problem{
		ID: "routes-stale", Host: host, Cause: "its routes could not be written, so its pods may not reach those of other nodes",
		Detail: fail.List(why)[0].Cause, Next: "Run `kubejet apply` once the host is back in order.",
	}
}
