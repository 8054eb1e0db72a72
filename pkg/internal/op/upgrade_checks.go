package op

import (
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// checkReach makes sure that the run gets to every host that it cannot do without.
func (p *preparation) checkReach() {
	seen, core := p.seen, coreHosts(p.seen)
	needed := func(name string) bool {
		return seen.IsMember(name) && (p.changesCore && slices.Contains(core, name) || p.needsAll)
	}
	p.Add(seen.RequireReached(func(name string) bool { return needed(name) || p.Limit != "" && slices.Contains(p.names, name) }))
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(seen.API.Nodes)), core) {
		inScope := slices.Contains(p.names, name) && (seen.Hosts[name] == nil || len(seen.Joined([]string{name})) == 1)
		switch isCore := slices.Contains(core, name) || seen.IsControlPlane(name); {
		case inScope || !seen.IsMember(name):
		case p.changesCore && isCore:
			p.Refuse(&fail.Problem{
				ID: "upgrade-needs-host", Host: name, Cause: "all control planes and etcd members are upgraded first and together, and this one is left out or is not itself",
				Next: "Have it in the inventory and in --limit, as with --limit kube_control_plane:etcd. If it was lost, replace or remove it first.",
			})
		case p.needsAll:
			p.Refuse(&fail.Problem{
				ID: "skew", Host: name, Cause: "it is left out, and its kubelet would fall further behind the API servers than Kubernetes allows",
				Next: "Include it, remove it, or stop at an earlier version with --to.",
			})
		}
	}
}

// checkWell refuses to begin beside a node that is down for no reason of ours, since its check could not pass.
func (p *preparation) checkWell() {
	for _, t := range p.Scope.Targets {
		ours := t.Note(spec.UpkeepNote) != "" || slices.ContainsFunc(spec.ControlPlanePods, func(pod string) bool { return t.Seen.Pending[pod] })
		if !t.Working() && !ours {
			p.Refuse(&fail.Problem{
				ID: "node-unwell", Host: t.Name, Cause: "it is not Ready, or its kubelet or its way to the API is down",
				Next: "Mend it with `kubejet apply -e kube_version=" + p.seen.Version.String() + "`, or leave it out with --limit '!" + t.Name + "'.",
			})
		}
	}
	p.Add(preflight.Membership(p.Scope))
}

// checkEdits looks at the nodes that the upgrade has yet to touch, at the version that they run. What differs there is no work of the upgrade's.
func (p *preparation) checkEdits() {
	if betweenVersions(p.seen) {
		return
	}
	// The inventory need not know the running version's files any more, and the settings are resolved without them.
	scope, _ := resolveAt(p.Command, p.seen, route.Step{Version: p.seen.Version}, "", p.names)
	layouts := adopt.For(scope.Site)
	for _, t := range scope.Targets {
		if scope.Cluster.Run.KeepEdits && !t.RunsOldKubelet() && t.Note(spec.UpkeepNote) == "" {
			p.Refuse(converge.Unexplained(t, slices.Concat(kubelet.Plan(t, layouts.Kubelet), kubeadm.Plan(scope, t, layouts.ControlPlane), hostprep.Plan(t))))
		}
	}
}
