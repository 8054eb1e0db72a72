package ops

import (
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// checkReach makes sure that the run gets to every host that it cannot do without.
func (p *preparation) checkReach() {
	site := p.site
	core := p.Inventory.ControlPlanes()
	if site.HostEtcd {
		core = p.core()
	}
	needed := func(name string) bool {
		return isMember(site, name) && (p.changesCore && slices.Contains(core, name) || p.needsAll)
	}
	p.proposal.Add(unreachable(site, func(name string) bool { return needed(name) || p.Limit != "" && slices.Contains(p.names, name) }))
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(site.API.Nodes)), core) {
		inScope := slices.Contains(p.names, name) && (site.Hosts[name] == nil || len(p.joined(site, []string{name})) == 1)
		switch isCore := slices.Contains(core, name) || site.Node(name) != nil && site.Node(name).ControlPlane; {
		case inScope || !isMember(site, name):
		case p.changesCore && isCore:
			p.proposal.Refuse(&fail.Problem{
				ID: "upgrade-needs-host", Host: name, Cause: "all control planes and etcd members are upgraded first and together, and this one is left out or is not itself",
				Next: "Have it in the inventory and in --limit, as with --limit kube_control_plane:etcd. If it was lost, replace or remove it first.",
			})
		case p.needsAll:
			p.proposal.Refuse(&fail.Problem{
				ID: "skew", Host: name, Cause: "it is left out, and its kubelet would fall further behind the API servers than Kubernetes allows",
				Next: "Include it, remove it, or stop at an earlier version with --to.",
			})
		}
	}
}

// checkWell refuses to begin beside a node that is down for no reason of ours, since its check could not pass.
func (p *preparation) checkWell(scope converge.Scope) {
	for _, t := range scope.Targets {
		ours := t.Note(spec.UpkeepNote) != "" || slices.ContainsFunc(spec.ControlPlanePods, func(pod string) bool { return t.Seen.Owed[pod] })
		if !t.Working() && !ours {
			p.proposal.Refuse(&fail.Problem{
				ID: "node-unwell", Host: t.Name, Cause: "it is not Ready, or its kubelet or its way to the API is down", Next: "Mend it with `kubejet apply -e kube_version=" + p.site.Version.String() + "`, or leave it out with --limit '!" + t.Name + "'.",
			})
		}
	}
	p.proposal.Add(preflight.Membership(scope))
}

// checkEdits looks at the nodes that the upgrade has yet to touch, at the version that they run. What differs there is no work of the upgrade's.
func (p *preparation) checkEdits() {
	if p.interrupted(p.site) {
		return
	}
	// The inventory need not know the running version's files any more, and the settings are resolved without them.
	scope, _, _ := p.at(p.site, leg{version: p.site.Version}, "", p.names)
	for _, t := range scope.Targets {
		if scope.Cluster.Run.KeepEdits && !t.RunsOldKubelet() && t.Note(spec.UpkeepNote) == "" {
			p.proposal.Refuse(converge.Unexplained(t, slices.Concat(kubelet.Plan(t), kubeadm.Plan(scope, t), hostprep.Plan(t))))
		}
	}
}
