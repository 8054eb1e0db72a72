package op

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the stages of an upgrade that bring the nodes and all else to the control planes' version.

// nodeUpgrade replaces kube-proxy. Then it drains the nodes that are behind, in batches, and gives them their new programs.
type nodeUpgrade struct {
	to route.Step
	// etcd is the version that etcd runs when this stage starts.
	etcd string
	// names are the hosts of --limit.
	names []string
}

// needsNewPrograms reports whether a node has to be drained for a kubelet or a containerd.
// A kubelet that lies on the disk and was never started does not count as installed.
func needsNewPrograms(t converge.Target) bool {
	return t.Outdated(t.Programs.Kubelet) || t.Seen.OnContainerd() && t.Outdated(t.Programs.Containerd) || t.RunsOldKubelet()
}

// isBehind reports whether a node has new programs to get, or an earlier run has left it midway.
func isBehind(t converge.Target) bool {
	return needsNewPrograms(t) || t.Note(spec.UpkeepNote) == upgradeCommand
}

func (u nodeUpgrade) maintenance(c engine.Command, etcd string) maintenance {
	return maintenance{
		command: upgradeCommand, goal: " to " + u.to.Version.String(), options: optionsOf(c), work: applyToTargets,
		resolver: func(seen *observe.Snapshot) *resolve.Resolver { return resolverAt(seen, u.to, etcd) },
		pending: func(t converge.Target) bool {
			return needsNewPrograms(t) || isBehind(t) && !upkeep.Serviced(t, upgradeCommand)
		},
	}
}

func (u nodeUpgrade) prepare(ctx context.Context, p *preparation) (string, error) {
	drains := u.maintenance(p.Command, u.etcd)
	scope, err := drains.scope(p.Command, p.seen, u.names)
	if err != nil {
		return "", err
	}
	p.Scope, p.needsAll = scope, p.needsAll || !u.to.Last
	p.Add(preflight.Cluster(scope, p.Waived))
	p.Add(preflight.Hosts(scope, p.Waived))
	p.Add(preflight.NodeUpgrade(scope, p.Waived))
	p.Add(preflight.Effect(scope, nil, p.Waived))
	p.Refuse(notApplied(scope))
	p.Refuse(applyToTargets(scope).Conflicts())
	p.Add(preflight.NetworkRange(scope, p.Waived))
	p.Later = slices.Concat(p.Later, networks.Plan(scope, true).On(""), earlyDNS(scope))

	behind, layouts := lists.Filter(scope.Targets, isBehind), adopt.For(scope.Site)
	if len(behind) == 0 {
		return "", nil
	}
	for _, t := range behind {
		files := t.Programs
		p.need(t, []spec.Artifact{files.Containerd, files.Runc, files.Crictl, files.CNI, files.Kubelet, files.Kubeadm, files.Kubectl}, t.Cluster.ImagesOf(t.Node))
		p.trials = append(p.trials, kubelet.Trial(t, layouts.Kubelet))
	}
	if !scope.Cluster.KubeProxy.Removed {
		p.trials = append(p.trials, kubelet.ProxyTrial(behind[0], layouts.KubeProxyConfig(scope))...)
	}
	p.Later = append(p.Later, layouts.KubeProxy(scope)...)
	if u.to.Last {
		p.Warn(append(adopt.UpgradeWarnings(scope), preflight.EndOfLife(scope.Cluster, time.Now())...)...)
	}
	batches := planner.Batches(scope, behind)
	// The drains of a later step would only repeat what the first finds.
	if !p.drainsForecast {
		p.drainsForecast = true
		_, err = drains.forecast(ctx, p.Command, p.Proposal, batches)
	}
	drains.work = func(batch converge.Scope) step.Plan { return p.unsketched(applyToTargets(batch)) }
	first, early := "kube-proxy", slices.Concat(earlyKubeProxy(scope), earlyDNS(scope))
	network, moves := scope.Cluster.Network, earlyNetwork(scope)
	if len(moves) > 0 && network.Manifest.Version != p.network {
		first = network.Plugin + " to " + network.Manifest.Version + " and then kube-proxy"
		early = append(moves, early...)
		p.network = network.Manifest.Version
	}
	p.sketch = append(sketch(scope, planner.Work{Steps: early, Unchecked: true}), drains.sketch(scope, batches)...)
	return fmt.Sprintf("update %s. Then drain each node, upgrade it to %s and check it: %s", first, u.to.Version, describeBatches(batches)), err
}

func (u nodeUpgrade) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.WithCore(u.names)})
	if err != nil {
		return nil, err
	}
	drains := u.maintenance(c, "")
	scope, err := drains.scope(c, seen, u.names)
	if err != nil {
		return nil, err
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "kube-proxy to " + u.to.Version.String()
	network, proxy := earlyNetwork(scope), earlyKubeProxy(scope)
	if len(network) > 0 {
		proposal.Title = "the pod network and " + proposal.Title
		proxy.Require(step.NetworkApplied)
	}
	proposal.Plan(scope, planner.Work{Steps: slices.Concat(network, proxy, earlyDNS(scope)), Unchecked: true})
	proposal.Then = drains.stages(scope, planner.Batches(scope, lists.Filter(scope.Targets, isBehind)), "")
	return proposal, nil
}

// earlyNetwork takes the pod network to its new version before kube-proxy goes to its own.
// Calico before 3.27 crashes on the ipsets of kube-proxy 1.29, and before 3.22.1 on those of 1.23.
func earlyNetwork(scope converge.Scope) step.Plan {
	network := scope.Cluster.Network
	if !scope.TargetsControlPlane() || !spec.IsNewer(network.Manifest.Version, scope.Site.Record.Versions[network.Plugin+"_version"]) {
		return nil
	}
	return networks.Plan(scope, true).On("")
}

// earlyDNS moves an adopted cluster's name servers. Their versions are read from what runs, and once the last node is done they count as those of the new release.
func earlyDNS(scope converge.Scope) step.Plan {
	if !scope.TargetsControlPlane() || scope.Site.Manages(facts.ClusterDNS) {
		return nil
	}
	return adopt.For(scope.Site).DNS(scope)
}

// earlyKubeProxy replaces kube-proxy before the drains. An old one whose API server has restarted may not watch for two minutes,
// and would send traffic to evicted pods. It is left to the last stage if a host's kernel has yet to be set up for it.
func earlyKubeProxy(scope converge.Scope) step.Plan {
	if !scope.TargetsControlPlane() || scope.Cluster.KubeProxy.Removed || len(converge.EachOf(scope.Targets, hostprep.Plan)) > 0 {
		return nil
	}
	return adopt.For(scope.Site).KubeProxy(scope)
}

// lookAtNodes reads a running cluster, and resolves the named hosts for a step.
func lookAtNodes(ctx context.Context, c engine.Command, to route.Step, names []string) (*observe.Snapshot, converge.Scope, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.WithCore(names)})
	if err != nil {
		return nil, converge.Scope{}, err
	}
	scope, err := resolveAt(c, seen, to, "", names)
	return seen, scope, err
}

// upgradeFinish is `apply` at the new version, for the hosts that have got there.
type upgradeFinish nodeUpgrade

// prepare has no check to add to those of the nodes, which have resolved the same cluster.
func (u upgradeFinish) prepare(_ context.Context, p *preparation) (string, error) {
	if scope := p.Scope; scope.Cluster != nil && scope.Cluster.Version == u.to.Version {
		drained := lists.In(converge.Names(lists.Filter(scope.Targets, isBehind)))
		rest := lists.Reject(planner.Everything(scope, scope.TargetsControlPlane()).Steps, func(each step.Step) bool { return drained(each.Host) })
		p.sketch = sketch(scope, planner.Work{Steps: p.unsketched(rest)})
	}
	return "update DNS, the pod network and the rest for " + u.to.Version.String(), nil
}

func (u upgradeFinish) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, scope, err := lookAtNodes(ctx, c, u.to, u.names)
	if err != nil {
		return nil, err
	}
	// A node that was away for its drain must not get its kubelet without one.
	scope = scope.Only(func(t converge.Target) bool { return !isBehind(t) })
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "the rest to " + u.to.Version.String()
	proposal.Warn(unserved(scope)...)
	work := planner.Everything(scope, scope.TargetsControlPlane())
	if u.to.Last {
		work.Steps = append(work.Steps, converge.EachOf(scope.TargetHosts(), dropOldFiles)...)
		work.Steps = append(work.Steps, converge.EachOf(targetControlPlanes(scope), kubeadm.PlanAdminGroup)...)
		u.reportNodesBehind(c, proposal)
	}
	proposal.Plan(scope, work)
	return proposal, nil
}

// dropOldFiles deletes what the upgrade has staged on a host, and lets its kubelet delete the old images.
func dropOldFiles(t converge.Target) step.Plan {
	if len(t.Seen.Staged) == 0 || t.Dedicated() {
		return upkeep.Unstage(t)
	}
	return append(upkeep.Unstage(t), t.CRI.PlanUnpin(t)...)
}

func (u upgradeFinish) reportNodesBehind(c engine.Command, proposal *engine.Proposal) {
	nodes := proposal.Seen.API.Nodes
	behind := lists.Reject(lists.Except(slices.Sorted(maps.Keys(nodes)), converge.Names(proposal.Scope.Targets)), func(name string) bool {
		version, _ := spec.ParseVersion(nodes[name].Version) // one that is unknown is behind
		return version == u.to.Version || proposal.Seen.InMaintenance(name)
	})
	note := fmt.Sprintf("%s did not get to %s", strings.Join(behind, ", "), u.to.Version)
	switch {
	case len(behind) == 0:
	case c.Limit != "" && !slices.ContainsFunc(behind, lists.In(u.names)):
		proposal.Afterword = []string{note + ", as --limit asked. Run `kubejet upgrade` for them too."}
	default:
		proposal.Incomplete = &fail.Problem{
			Kind: fail.Pending, ID: "nodes-behind", Cause: note, Next: "Run the same command again once they can be reached and are in the inventory.",
		}
	}
}
