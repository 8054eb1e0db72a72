// Package bridge is kubejet's own pod network for hosts on one segment: the reference plugins and plain routes.
package bridge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/vars"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	scriptFile = "/etc/kubejet/bridge.sh"
	configFile = spec.CNIConfDir + "/10-kubejet-bridge.conflist"
	routesFile = "/etc/kubejet/bridge-routes"
)

// rangeGiven is the state of a node that the controller manager has given a pod range.
var rangeGiven = step.Condition{State: "pod range given"}

func awaitsRange(t converge.Target) bool { return t.Object() == nil || !t.Object().PodCIDR.IsValid() }

// Network has no variables, and no objects in the API.
var Network = converge.Network{
	Read: func(_ *vars.Reader, network *spec.Network) {
		network.NetworkTraits = spec.NetworkTraits{NoPolicies: true, HostRoutes: true, RangeFile: configFile, RangeLink: "cni0"}
	},
	Plan: plan, PlanRemoval: planRemoval,
	Traces: spec.NetworkTraces{Links: "cni0", Chains: "KUBEJET-", Tunnels: map[string]int{"cni0": 0}},
}

// plan is the steps for the targets, and for the other hosts' routes when a target is new.
func plan(s converge.Scope, _ bool) step.Plan {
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
	if slices.ContainsFunc(s.Targets, converge.Target.Unchecked) {
		plan = append(plan, mendOthers(s)...)
	}
	return plan
}

// planRemoval is the steps that take the routes to deleted nodes off the hosts that stay.
func planRemoval(s converge.Scope, deleting bool) step.Plan {
	if !deleting {
		return mendOthers(s)
	}
	return lateOthers(s, &nodeList{}, step.Deleted, "routes to the removed nodes' pods")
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
		Requires: t.Conditions(step.KernelReady), Provides: t.Conditions(step.PodNetworkSet, step.RoutingUp),
		Files: []converge.File{
			{Path: scriptFile, Content: render.Template("bridge.sh", script)},
			{Path: spec.UnitDir + "/kubejet-bridge.service", Content: render.Template("bridge.service", nil)},
		},
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `sh "$1"; systemctl -q enable --now kubejet-bridge`, scriptFile)
		},
	}
}

// config is the CNI's config, which makes the node Ready. It needs the node's pod range.
func config(t converge.Target) step.Plan {
	part := func(node *facts.Node) converge.Part {
		link, _ := t.Seen.LinkOf(t.Address)
		content := render.Template("bridge.conflist", struct {
			*facts.Node
			MTU int
		}{node, link.MTU})
		return converge.Part{
			Name: "cni-config", Title: "give pods their addresses", Provides: t.Conditions(step.PodNetworkSet, step.CNIConfigured),
			Files: []converge.File{{Path: configFile, Content: content, Stale: awaitsRange(t)}},
		}
	}
	if !t.Fresh() && !awaitsRange(t) {
		return part(t.Object()).Plan(t)
	}
	late, needs := part(&facts.Node{}), t.Conditions(step.Registered)
	if t.Fresh() {
		needs = append(needs, step.CNIInstalled.On(t.Name))
	}
	return step.Plan{{
		Name: late.Name, Host: t.Name, Title: late.Title,
		Changes:  []step.Change{{Action: step.Create, What: late.Files[0].Path + ", known once the node has its pod range"}},
		Requires: needs, Provides: t.Conditions(step.PodNetworkSet, step.CNIConfigured, rangeGiven, step.Changed),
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
