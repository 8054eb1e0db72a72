package op

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// checkReach makes sure that the run gets to every host that it cannot do without.
func (p *preparation) checkReach() {
	seen, core := p.seen, coreHosts(p.seen)
	needed := func(name string) bool {
		return seen.IsMember(name) && (p.changesCore && slices.Contains(core, name) || p.needsAll)
	}
	p.Add(seen.RequireReached(func(name string) bool {
		return needed(name) || p.Limit != "" && slices.Contains(seen.InService(p.names), name)
	}))
	p.Warn(passedOver(seen, p.names)...)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(seen.API.Nodes)), core) {
		inScope := slices.Contains(p.names, name) && (seen.Hosts[name] == nil || len(seen.Joined([]string{name})) == 1)
		switch isCore := slices.Contains(core, name) || seen.IsControlPlane(name); {
		case seen.InMaintenance(name) && (p.changesCore && isCore || p.needsAll):
			p.Refuse(&fail.Problem{
				ID: "in-maintenance", Host: name, Cause: "this upgrade cannot leave it behind, and it is in maintenance: " + seen.Maintenance(name).Reason,
				Next: "Run `kubejet node return " + name + "` first.",
			})
		case inScope || !seen.IsMember(name):
		case p.changesCore && isCore:
			p.Refuse(&fail.Problem{
				ID: "upgrade-needs-host", Host: name, Cause: "all control planes and etcd members are upgraded first and together, and this one is not in the inventory or in --limit, or its host is no longer the one that joined",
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

// checkEdits refuses hand edits that the upgrade would overwrite. It compares each node at the version that it runs,
// so that a difference cannot be the upgrade's own change.
func (p *preparation) checkEdits() {
	if betweenVersions(p.seen) {
		return
	}
	// The inventory need not know the running version's files any more, and the settings are resolved without them.
	scope, _ := resolveAt(p.Command, p.seen, route.Step{Version: p.seen.Version}, "", p.names)
	// What the inventory asks to have removed is no hand edit, and may have to go before the new version starts.
	scope.Cluster.Removed = nil
	layouts := adopt.For(scope.Site)
	for _, t := range scope.Targets {
		if scope.Cluster.Run.KeepEdits && !t.RunsOldKubelet() && t.Note(spec.UpkeepNote) == "" {
			p.Refuse(converge.Unexplained(t, slices.Concat(kubelet.Plan(t, layouts.Kubelet, kubelet.Joining{}), kubeadm.Plan(scope, t, layouts.ControlPlane), hostprep.Plan(t))))
		}
	}
}

// checkAPIs asks each API server, since each counts only its own calls, and reads the Helm releases.
func (p *preparation) checkAPIs(ctx context.Context, goal spec.Version) {
	if goal.Minor <= p.seen.Version.Minor {
		return
	}
	var mutex sync.Mutex
	var uses []facts.APIUse
	serving := lists.Filter(p.seen.ControlPlanes(), func(name string) bool { return p.seen.Hosts[name].Health.API })
	errs := lists.InParallel(p.Forks, serving, func(name string) error {
		client, err := p.seen.AccessAt(name).Client(ctx)
		if err != nil {
			return err
		}
		found, err := probe.DeprecatedCalls(ctx, client, name)
		if err == nil && name == serving[0] && probe.RemovesAPIs(p.seen.Version, goal) {
			var held []facts.APIUse
			held, err = probe.DeprecatedInReleases(client, p.seen.Version)
			found = append(found, held...)
		}
		mutex.Lock()
		defer mutex.Unlock()
		uses = append(uses, found...)
		return err
	})
	// One refusal for each API is enough, whichever servers have been called.
	slices.SortFunc(uses, func(a, b facts.APIUse) int {
		return strings.Compare(a.API+a.Release+a.Server, b.API+b.Release+b.Server)
	})
	p.Add(preflight.RemovedAPIs(slices.CompactFunc(uses, func(a, b facts.APIUse) bool { return a.API == b.API && a.Release == b.Release }), goal, p.Waived))
	p.Add(preflight.APIsUnknown(errors.Join(errs...), p.Waived))
}
