package op

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file names what a run leaves undone.

func unserved(s converge.Scope) []*fail.Problem {
	if len(s.Unserved()) == 0 {
		return nil
	}
	return []*fail.Problem{{
		ID: "images-held-back", Cause: "kube-proxy, DNS and the network get no new image in this run, since it leaves out " + strings.Join(s.Unserved(), ", "),
		Next: "Run the command once for all hosts.",
	}}
}

func keptNames(cluster *spec.Cluster) []*fail.Problem {
	i := slices.IndexFunc(cluster.AllImages(), func(image spec.Image) bool { return image.MovedTo != "" })
	if i < 0 {
		return nil
	}
	example := cluster.AllImages()[i]
	return []*fail.Problem{{
		ID: "image-names-kept", Cause: fmt.Sprintf("images such as %s now come from %s, and keep their old names, so that no pod restarts", example, example.MovedTo),
		Next: "Each gets its new name with its next version. To rename them now, which restarts the pods, set kubejet_rename_images: true.",
	}}
}

// warnOfMissedRoutes names each node that will lack the routes to one that joins.
func warnOfMissedRoutes(scope converge.Scope, proposal *engine.Proposal) {
	if !scope.Cluster.Network.HostRoutes || scope.Site.API == nil || !slices.ContainsFunc(scope.Targets, converge.Target.Fresh) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(scope.Site.API.Nodes)) {
		if scope.Site.Hosts[name] == nil {
			// This says all that the warning of an unreachable host did.
			proposal.Warnings = slices.DeleteFunc(proposal.Warnings, func(p *fail.Problem) bool { return p.Host == name })
			why := cmp.Or(scope.Site.Unreachable[name], errors.New("it is not in the inventory"))
			proposal.Warnings = append(proposal.Warnings, bridge.StaleRoutes(name, why))
		}
	}
}

// warnOfMissedProxies names each worker that will not hear of a change to the control planes.
func warnOfMissedProxies(scope converge.Scope, proposal *engine.Proposal, except []string) {
	site := scope.Site
	if scope.Cluster.API.Proxy == nil || site.API == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(site.API.Nodes)) {
		if site.Hosts[name] == nil && !site.Node(name).ControlPlane && !slices.Contains(except, name) {
			proposal.Warnings = slices.DeleteFunc(proposal.Warnings, func(p *fail.Problem) bool { return p.Host == name && p.ID != "routes-stale" })
			proposal.Warnings = append(proposal.Warnings, apiproxy.StaleProxy(name, cmp.Or(site.Unreachable[name], errors.New("it was not looked at"))))
		}
	}
}

func unlistedNodes(seen *observe.Snapshot) []*fail.Problem {
	return lists.Map(seen.Unlisted(), func(name string) *fail.Problem {
		return &fail.Problem{
			ID: "node-unlisted", Host: name, Cause: "it is in the cluster and not in the inventory, and apply never removes a node",
			Next: "Run `kubejet node remove " + name + "`, or list it again.",
		}
	})
}

// unfinishedMaintenance warns of each node that an upgrade or a reboot has left midway.
func unfinishedMaintenance(site *facts.Site) (warnings []*fail.Problem) {
	if site.API == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(site.API.Nodes)) {
		if command := site.Node(name).Annotations[spec.UpkeepNote]; command != "" {
			warnings = append(warnings, &fail.Problem{
				ID: "upkeep-unfinished", Host: name, Cause: "`kubejet " + command + "` stopped midway on it", Next: "Run that command again.",
			})
		}
	}
	return warnings
}

// passedOver names those of the hosts that a command leaves alone because they are in maintenance.
func passedOver(seen *observe.Snapshot, names []string) []*fail.Problem {
	return lists.Map(lists.Filter(names, seen.InMaintenance), func(name string) *fail.Problem {
		return &fail.Problem{
			ID: "in-maintenance", Host: name, Cause: "it is skipped, since it is in maintenance: " + seen.Maintenance(name).Reason,
			Next: "`kubejet node return " + name + "` gives it the changes that it has missed.",
		}
	})
}
