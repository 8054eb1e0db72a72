// Package bridge is kubejet's own pod network for hosts on one segment: the reference plugins and plain routes.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	scriptFile = "/etc/kubejet/bridge.sh"
	routesFile = "/etc/kubejet/bridge-routes"
)

// rangeGiven is the state of a node that the controller manager has given a pod range.
var rangeGiven = step.Mark{State: "pod range given"}

func awaitsRange(t converge.Target) bool { return t.Object() == nil || !t.Object().PodCIDR.IsValid() }

// Plan is the steps for the targets, and for the other hosts' routes when a target is new.
func Plan(s converge.Scope) step.Plan {
	if !s.Site.Founding && s.Site.API == nil {
		return nil
	}
	var plan step.Plan
	growing := slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.Fresh() || awaitsRange(t) })
	list := &nodeList{}
	for _, t := range s.Targets {
		plan = slices.Concat(plan, service(t).Plan(t), config(t))
		if growing {
			plan = append(plan, lateRoutes(t, list, "routes to the other nodes' pods, known once all have joined"))
		} else {
			plan = append(plan, routes(t, s.Site.API.Nodes).Plan(t)...)
		}
	}
	if growing {
		return append(plan, lateOthers(s, list, rangeGiven, "routes to the new nodes' pods")...)
	}
	// The run that joined a target may have been cut off before it got to the other hosts.
	if slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.Seen.Owed[converge.CheckOwed] }) {
		plan = append(plan, mendOthers(s)...)
	}
	return plan
}

// PlanRemoval is the steps that take the routes to deleted nodes off the hosts that stay.
// Deleting is false when an earlier run has deleted the Nodes already.
func PlanRemoval(s converge.Scope, deleting bool) step.Plan {
	if !deleting {
		return mendOthers(s)
	}
	return lateOthers(s, &nodeList{}, step.Deleted, "routes to the removed nodes' pods")
}

func lateOthers(s converge.Scope, list *nodeList, after step.Mark, what string) step.Plan {
	return planOthers(s, func(t converge.Target) step.Plan {
		update := lateRoutes(t, list, what)
		update.Changes[0].Action, update.After = step.Update, []step.Mark{after}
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

// planOthers touches hosts that the operation does not need, so a failure there is only a warning.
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

func service(t converge.Target) converge.Part {
	script := struct {
		spec.Network
		Protocol string
	}{t.Cluster.Network, spec.RouteProtocol}
	faults := converge.ServiceFaults(t, "kubejet-bridge")
	if !t.Fresh() && !t.Seen.Health.Masquerade {
		faults = append(faults, converge.Fault("the NAT rule for pods is missing"))
	}
	return converge.Part{
		Name: "bridge", Title: "set up the bridge network", Faults: faults,
		Needs: t.Marks(step.KernelReady), Gives: t.Marks(step.PodNetworkSet, serviceSet),
		Files: []converge.File{
			{Path: scriptFile, Content: render.Template("bridge.sh", script)},
			{Path: spec.UnitDir + "/kubejet-bridge.service", Content: render.Template("bridge.service", nil)},
		},
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `sh "$1"; systemctl -q enable --now kubejet-bridge`, scriptFile)
		},
	}
}

var serviceSet = step.Mark{State: "bridge service set"}

// config is the CNI's config, which makes the node Ready. It needs the node's pod range.
func config(t converge.Target) step.Plan {
	part := func(node *facts.Node) converge.Part {
		link, _ := t.Seen.LinkOf(t.Address)
		content := render.Template("bridge.conflist", struct {
			*facts.Node
			MTU int
		}{node, link.MTU})
		return converge.Part{
			Name: "cni-config", Title: "give pods their addresses", Gives: t.Marks(step.PodNetworkSet),
			Files: []converge.File{{Path: spec.CNIConfDir + "/10-kubejet-bridge.conflist", Content: content}},
		}
	}
	if !t.Fresh() && !awaitsRange(t) {
		return part(t.Object()).Plan(t)
	}
	late := part(&facts.Node{})
	return step.Plan{{
		Name: late.Name, Host: t.Name, Title: late.Title,
		Changes: []step.Change{{Action: step.Create, What: late.Files[0].Path + ", known once the node has its pod range"}},
		Needs:   t.Marks(step.Registered), Gives: t.Marks(step.PodNetworkSet, rangeGiven, step.Changed),
		Run: func(ctx context.Context, job *step.Job) error {
			node, err := awaitRange(ctx, job, t)
			if err != nil {
				return err
			}
			return part(node).Apply(ctx, job, t)
		},
	}}
}

func awaitRange(ctx context.Context, job *step.Job, t converge.Target) (node *facts.Node, err error) {
	err = job.WaitKube(ctx, "the node's pod range", 3*time.Minute, func(ctx context.Context, client *kube.Client) error {
		object, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if node = probe.Node(object); !node.PodCIDR.IsValid() {
			return errors.New("the controller manager has not given it one")
		}
		return nil
	})
	return node, err
}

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
		Name: "routes", Title: "write the routes", Needs: t.Marks(serviceSet), Gives: t.Marks(step.RoutesSet),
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

// lateRoutes writes routes that are known only when the set of nodes has changed.
func lateRoutes(t converge.Target, list *nodeList, what string) step.Step {
	shape := routes(t, nil)
	late := step.Step{
		Name: shape.Name, Host: t.Name, Title: shape.Title, Changes: []step.Change{{Action: step.Create, What: what}},
		Needs: append(shape.Needs, step.APIUp), After: []step.Mark{rangeGiven}, Gives: shape.Gives,
	}
	if t.Fresh() {
		late.Gives = append(late.Gives, step.Changed.On(t.Name))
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
