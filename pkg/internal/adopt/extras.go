package adopt

import (
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file gives a node its BGP peers, as kubespray would.

// planPeers is the step without which a node gets no routes, where the nodes talk to routers and not to each other.
func planPeers(s converge.Scope, t converge.Target) step.Plan {
	joins := t.Fresh() || t.Added() && t.Unchecked()
	// With etcd as Calico's datastore, its objects are not in the API.
	if s.Site.API == nil || s.Site.API.Adopted.CalicoPool == nil || !joins && !s.Cluster.Run.AllSettings {
		return nil
	}
	fields := []converge.Fields{nodeFields(t, joins)}
	for _, router := range t.Extras.Routers {
		if !router.Global || t.Name == s.Leader().Name && s.Cluster.Run.AllSettings {
			fields = append(fields, peerFields(s.Site.API.Adopted.Calico, t.Name, router))
		}
	}
	plan := converge.PlanFields("bgp-peers", "set the node's BGP peers", fields...)
	for i := range plan {
		// A wrong number cuts a member off, so one goes first and is checked.
		plan[i].Host, plan[i].Provides, plan[i].Opens = t.Name, t.Conditions(step.Changed), !joins
		plan[i].Requires = append(plan[i].Requires, step.Registered.On(t.Name))
	}
	return plan
}

// nodeFields are where Calico keeps a node's AS number and its group.
func nodeFields(t converge.Target, joins bool) converge.Fields {
	type texts = map[string]string
	wanted, live := map[string]texts{}, map[string]texts{}
	if t.Extras.LocalAS != 0 {
		wanted["annotations"] = texts{"projectcalico.org/ASNumber": strconv.Itoa(t.Extras.LocalAS)}
	}
	// A member may have this label in an annotation, where calicoctl puts it.
	if t.Extras.ReflectorGroup != "" && joins {
		wanted["labels"] = texts{"calico-group-id": t.Extras.ReflectorGroup}
	}
	if node := t.Object(); node != nil {
		live = map[string]texts{"annotations": node.Annotations, "labels": node.Labels}
	}
	return converge.Fields{
		Object: kube.Reference("v1", "Node", "", t.Name), Explicit: vars.Nested("metadata", wanted), Live: &kube.Object{Object: map[string]any{"metadata": live}},
	}
}

// peerFields is the BGPPeer for a router. One that the site has made under another name, or for many nodes, counts as that.
func peerFields(objects []kube.Object, node string, router spec.Router) converge.Fields {
	name, initial := node+"-"+router.Name, render.Overlay(render.JSON(router.Options), vars.Nested("node", node))
	if router.Global {
		name, node, initial = "global-"+router.Name, "", []byte("{}")
	}
	fields := converge.Fields{Explicit: vars.Nested("spec", map[string]any{"peerIP": router.Address, "asNumber": router.AS}), Initial: vars.Nested("spec", initial)}
	for i, object := range objects {
		owner := kube.Text(object.Object, "spec", "node")
		sameRouter := kube.Text(object.Object, "spec", "peerIP") == router.Address.String()
		switch {
		case object.GetKind() != "BGPPeer":
		case object.GetName() == name || sameRouter && owner == node:
			name, fields.Live = object.GetName(), &objects[i]
		case sameRouter && owner == "":
			return converge.Fields{}
		}
	}
	fields.Object = kube.Reference("crd.projectcalico.org/v1", "BGPPeer", "", name)
	return fields
}
