package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func podImages(t converge.Target) (images []spec.Image) {
	for _, pod := range spec.KubePods {
		images = append(images, t.Cluster.KubeImage(pod))
	}
	return images
}

func etcdImages(t converge.Target) []spec.Image {
	if t.Cluster.Etcd.OnHost || !t.ControlPlane {
		return nil
	}
	return []spec.Image{t.Cluster.Images.Etcd}
}

// onCore is a stage that needs all the control planes and etcd's hosts, and no others.
func (u upgrade) onCore(title string, to func(*facts.Site) (leg, string), plan func(converge.Scope) step.Plan) link {
	return func(next Operation) Operation {
		return func(ctx context.Context) (*Proposal, error) {
			site, err := u.survey(ctx, u.core())
			if err != nil {
				return nil, err
			}
			if site.API == nil && !u.interrupted(site) {
				return nil, u.apiDown(site)
			}
			version, etcd := to(site)
			scope, _, err := u.at(site, version, etcd, u.core())
			if err != nil {
				return nil, err
			}
			proposal := &Proposal{Identity: site.Identity(), Scope: scope, Title: title, Next: next}
			proposal.Add(unreachable(site, func(name string) bool { return site.API == nil || isMember(site, name) }))
			proposal.Add(preflight.Membership(scope))
			if site.API == nil {
				proposal.Add(preflight.Cluster(scope, u.Waived))
			} else if oldest := oldestNode(site); version.version.Minor > max(site.Version.Minor, oldest.Minor+skew(oldest)) {
				proposal.Refuse(&fail.Problem{
					ID: "skew", Cause: fmt.Sprintf("a node is still at %s, too far behind for the control planes to go on to %s", oldest, version.version),
					Next: "`kubejet status` shows it. Bring it back or remove it, then run the same command again.",
				})
			}
			proposal.Plan = finish(scope, plan(scope))
			proposal.Add(preflight.Quorum(scope, proposal.Plan))
			return proposal, nil
		}
	}
}

// hop takes the control planes' pods to a version. Their kubelets stay, so nothing is drained.
func (u upgrade) hop(to leg) link {
	return u.onCore("the control planes to "+to.version.String(), func(*facts.Site) (leg, string) { return to, "" }, func(scope converge.Scope) (plan step.Plan) {
		for _, t := range scope.Targets {
			if scope.Site.API == nil && t.ControlPlane {
				plan = append(plan, kubeadm.PlanPods(t, spec.Etcd)...)
			}
			if t.ControlPlane {
				plan = slices.Concat(plan, containerd.PlanPulls(t, podImages(t)), kubeadm.PlanHop(t, to.landing))
			}
		}
		shared := kubeadm.PlanCluster(scope)
		shared.Require(step.APIAtHand)
		plan = append(plan, shared...)
		plan = append(plan, tidy(scope, plan, false)...)
		if rollOut(scope, plan); scope.Site.API == nil {
			plan = append(plan, etcd.PlanService(scope)...)
		}
		return plan
	})
}

func (u upgrade) moveEtcd(to string) link {
	return u.onCore("etcd to "+to, func(site *facts.Site) (leg, string) { return leg{version: site.Version}, to }, func(scope converge.Scope) (plan step.Plan) {
		for _, t := range scope.Targets {
			if t.ControlPlane {
				plan = slices.Concat(plan, containerd.PlanPulls(t, etcdImages(t)), kubeadm.PlanPods(t, spec.Etcd))
			}
		}
		rollOut(scope, plan)
		return append(plan, etcd.PlanService(scope)...)
	})
}

func (u upgrade) leaveV2() link {
	return u.onCore("etcd's v2 API off", func(site *facts.Site) (leg, string) { return leg{version: site.Version}, "" }, func(scope converge.Scope) step.Plan {
		scope.Cluster.Etcd.LeavingV2 = true
		return etcd.PlanService(scope)
	})
}

// needsTurn reports whether a node has new programs to get, or an earlier run has left it midway.
func needsTurn(t converge.Target) bool {
	return t.Note(spec.UpkeepNote) == upgradeCommand || needsNewPrograms(t)
}

// needsNewPrograms reports whether a node has to be drained for a kubelet or a containerd.
// A kubelet that lies on the disk and was never started does not count as installed.
func needsNewPrograms(t converge.Target) bool {
	return t.Outdated(t.Programs.Kubelet) || t.Outdated(t.Programs.Containerd) || t.RunsOldKubelet()
}

func outdated(scope converge.Scope) []converge.Target { return scope.Only(needsTurn).Targets }

func (u upgrade) round(to leg, etcd string) round {
	return round{
		Session: u.Session, command: upgradeCommand,
		awaits: func(t converge.Target) bool {
			return needsNewPrograms(t) || needsTurn(t) && !upkeep.Serviced(t, upgradeCommand)
		},
		resolve: func(site *facts.Site, names []string) (converge.Scope, *resolve.Resolver, error) {
			return u.at(site, to, etcd, names)
		},
		work: func(scope converge.Scope, proposal *Proposal) step.Plan {
			proposal.Title += " to " + to.version.String()
			return applyToTargets(scope, proposal)
		},
	}
}

// drainAll finds the nodes that are behind, and goes through them in turns.
func (u upgrade) drainAll(to leg) link {
	return func(next Operation) Operation {
		return func(ctx context.Context) (*Proposal, error) {
			site, err := u.surveyCluster(ctx, u.withCore(u.names))
			if err != nil {
				return nil, err
			}
			r := u.round(to, "")
			scope, err := r.scope(site, u.names)
			if err != nil {
				return nil, err
			}
			return &Proposal{
				Identity: site.Identity(), Scope: scope, Title: "kube-proxy to " + to.version.String(), Plan: earlyKubeProxy(scope),
				Next: r.from(turns(scope, outdated(scope)), next),
			}, nil
		}
	}
}

// earlyKubeProxy replaces kube-proxy before the drains. An old one whose API server has restarted may not watch for two minutes,
// and would send traffic to evicted pods. It is left to the landing if a host's kernel has yet to be set up for it.
func earlyKubeProxy(scope converge.Scope) step.Plan {
	if !targetsPlane(scope) || scope.Cluster.KubeProxy.Removed || slices.ContainsFunc(scope.Targets, func(t converge.Target) bool { return len(hostprep.Plan(t)) > 0 }) {
		return nil
	}
	return kubeproxy.Plan(scope)
}

// land is `apply` at the leg's version, for the hosts that have got there.
func (u upgrade) land(to leg, last bool) link {
	return func(next Operation) Operation {
		return func(ctx context.Context) (*Proposal, error) {
			site, err := u.surveyCluster(ctx, u.withCore(u.names))
			if err != nil {
				return nil, err
			}
			scope, _, err := u.at(site, to, "", u.names)
			if err != nil {
				return nil, err
			}
			// One that was away for its turn is not to get its kubelet undrained.
			scope = scope.Only(func(t converge.Target) bool { return !needsTurn(t) })
			proposal := &Proposal{Identity: site.Identity(), Scope: scope, Title: "the rest to " + to.version.String(), Next: next}
			proposal.Plan = planNodes(scope, targetsPlane(scope))
			proposal.Add(preflight.Quorum(scope, proposal.Plan))
			if proposal.Warnings = append(proposal.Warnings, unserved(scope)...); !last {
				return proposal, nil
			}
			for _, t := range scope.TargetHosts() {
				if proposal.Plan = append(proposal.Plan, upkeep.Unstage(t)...); len(t.Seen.Staged) > 0 && !t.Dedicated() {
					proposal.Plan = append(proposal.Plan, containerd.PlanUnpin(t)...)
				}
			}
			behind := slices.DeleteFunc(slices.Sorted(maps.Keys(site.API.Nodes)), func(name string) bool {
				version, _ := spec.ParseVersion(site.Node(name).Version) // one that is unknown is behind
				return version == to.version || slices.ContainsFunc(scope.Targets, func(t converge.Target) bool { return t.Name == name })
			})
			if note := fmt.Sprintf("%s did not get to %s", strings.Join(behind, ", "), to.version); len(behind) > 0 && u.Limit != "" && !slices.ContainsFunc(behind, func(name string) bool { return slices.Contains(u.names, name) }) {
				proposal.Afterword = []string{note + ", as --limit asked. Run `kubejet upgrade` for them too."}
			} else if len(behind) > 0 {
				proposal.Incomplete = &fail.Problem{
					Kind: fail.Pending, ID: "nodes-behind", Cause: note, Next: "Run the same command again once they can be reached and are in the inventory.",
				}
			}
			return proposal, nil
		}
	}
}
