package ops

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/bridge"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/calico"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/cilium"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/custom"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/flannel"
	"github.com/kubejet/kubejet/pkg/internal/component/cni/placed"
	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/dns"
	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeproxy"
	"github.com/kubejet/kubejet/pkg/internal/component/kubevip"
	"github.com/kubejet/kubejet/pkg/internal/component/netcheck"
	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/component/timers"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// planNodes is the one comparison of wanted with seen that apply, plan, status and node add share. It does no I/O.
// With wholeCluster it covers the objects in the API too.
func planNodes(s converge.Scope, wholeCluster bool) step.Plan {
	return planChosen(s, wholeCluster, nil)
}

// planChosen keeps the changes that only accepts, or with nil all, and checks what they touch.
func planChosen(s converge.Scope, wholeCluster bool, only func(step.Step) bool) step.Plan {
	choose := func(plan step.Plan) step.Plan {
		return slices.DeleteFunc(plan, func(each step.Step) bool { return only != nil && !only(each) })
	}
	plan := upkeep.AroundRestarts(s, withChecks(s, choose(planParts(s, wholeCluster)), wholeCluster))
	rollOut(s, plan)
	return finish(s, etcd.WithRestoreOver(s, slices.Concat(plan, checkAfterEncryption(s, plan), choose(planEtcd(s)))))
}

// checkAfterEncryption keeps the checks away from the second restart of the API servers, which needs the first to have passed them.
// So that restart waits for all checks, and one more follows it.
func checkAfterEncryption(s converge.Scope, plan step.Plan) step.Plan {
	i := slices.IndexFunc(plan, func(each step.Step) bool { return each.Name == spec.EncryptionPart && each.Restarts != "" })
	if i < 0 {
		return nil
	}
	encrypted := step.Mark{State: "encrypted"}
	plan[i].Needs, plan[i].Gives = append(slices.Clone(plan[i].Needs), step.Verified), append(slices.Clone(plan[i].Gives), encrypted)
	return netcheck.Again(s, s.Leader(), encrypted)
}

// planEtcd keeps an order of its own, and comes before all that needs etcd.
func planEtcd(s converge.Scope) (plan step.Plan) {
	for _, t := range s.Dedicated {
		plan = append(plan, hostprep.PlanDedicated(t)...)
	}
	return append(plan, etcd.PlanService(s)...)
}

func planParts(s converge.Scope, wholeCluster bool) step.Plan {
	var plan step.Plan
	joined := s.JoinedPlanes()
	for _, t := range s.Targets {
		plan = append(plan, planNode(s, t, joined)...)
	}
	plan = slices.Concat(plan, etcd.PlanJoins(s), encryption.Plan(s, wholeCluster))
	if s.Cluster.Etcd.OnHost && len(s.EtcdTargets()) > 0 {
		plan = append(plan, kubeadm.PlanEtcdServers(s)...)
	}
	if wholeCluster {
		plan = slices.Concat(plan, kubeadm.PlanCluster(s), kubeadm.PlanClusterInfo(s, nil), kubeproxy.Plan(s), dns.Plan(s))
	} else if etcdServersStale(s) && len(s.EtcdTargets()) > 0 || s.Site.Foreign() && planesChange(s) {
		plan = append(plan, kubeadm.PlanConfig(s)...)
	}
	plan = append(plan, placed.Plan(s, len(s.EtcdTargets()) > 0)...)
	if planesChange(s) {
		plan = append(plan, apiproxy.PlanServers(s, joined, false)...)
	}
	if s.Cluster.Network.Plugin == spec.Bridge {
		plan = append(plan, bridge.Plan(s)...)
	} else if plugin := plugins[s.Cluster.Network.Plugin]; plugin != nil {
		plan = append(plan, plugin(s.Cluster).Plan(s, wholeCluster)...)
	}
	return plan
}

// plugins are the networks that come from a manifest or a chart.
var plugins = map[string]func(*spec.Cluster) converge.Plugin{
	spec.Flannel: flannel.Plugin, spec.Calico: calico.Plugin, spec.Cilium: cilium.Plugin, spec.CustomCNI: custom.Plugin,
}

// etcdServersStale reports whether kubeadm's shared config names other members of etcd than there will be.
func etcdServersStale(s converge.Scope) bool {
	if !s.Cluster.Etcd.OnHost || s.Site.API == nil {
		return false
	}
	named := regexp.MustCompile(`https://\S+:2379`).FindAllString(s.Site.API.Parts["kubeadm-config"].Inputs, -1)
	return !configfile.Same(strings.Join(named, ","), strings.Join(s.Cluster.Etcd.Endpoints(), ","))
}

// withChecks adds the network check of every node that the plan changes, and the clean-up after it.
func withChecks(s converge.Scope, plan step.Plan, wholeCluster bool) step.Plan {
	plan = append(plan, netcheck.Plan(s, toCheck(s, plan))...)
	return append(plan, tidy(s, plan, wholeCluster)...)
}

// finish adds what holds for every step on a host.
func finish(s converge.Scope, plan step.Plan) step.Plan {
	for i, each := range plan {
		if needed := step.BaseToolsPresent.On(each.Host); each.Host != "" && !slices.Contains(each.Gives, needed) {
			plan[i].Needs = append(slices.Clone(each.Needs), needed)
		}
	}
	explainDenials(s, plan)
	return plan
}

// planesChange reports whether a control plane joins, or one did whose run was cut off before its check.
func planesChange(s converge.Scope) bool {
	return !s.Site.Founding && slices.ContainsFunc(s.Targets, func(t converge.Target) bool {
		return t.JoinsAsPlane() || t.ControlPlane && t.Seen.Owed[spec.CheckOwed]
	})
}

func planNode(s converge.Scope, t converge.Target, joined []step.Mark) step.Plan {
	prepare := slices.Concat(hostprep.Plan(t), hostprep.PlanInotify(t), hostprep.PlanNFTHint(t), containerd.Plan(t), etcd.PlanNetworkClient(s, t))
	start := slices.Concat(apiproxy.Plan(t, joined), kubelet.Plan(t), kubeadm.Plan(s, t), kubeadm.PlanJoin(s, t), kubeadm.PlanAdoption(t),
		kubevip.Plan(t), nodes.Plan(t), timers.Plan(t), addons.PlanHelm(t))
	// Where the kubelet can pull, a missing image alone is no drift: only a pod that is about to start needs its own.
	if t.Fresh() || t.Cluster.Delivery != spec.Pulled || t.Seen.Owed[containerd.ImagesOwed] ||
		slices.ContainsFunc(start, func(each step.Step) bool { return each.Restarts != "" && each.Name != "kubelet" }) || pauseChanges(t) {
		prepare = append(prepare, containerd.PlanImages(t)...)
	}
	return slices.Concat(hostprep.PlanPackages(t), prepare, containerd.PlanTrial(t), start)
}

func pauseChanges(t converge.Target) bool {
	pause := containerd.Found(t.Seen).Pause
	return pause != "" && !t.Site.Foreign() && pause != t.Cluster.Images.Pause.String()
}

// toCheck are the targets that this run changes, or that an earlier one left unchecked.
func toCheck(s converge.Scope, plan step.Plan) []converge.Target {
	changed, everywhere := map[step.Mark]bool{}, false
	for _, each := range plan {
		everywhere = everywhere || each.Host == "" && each.Restarts != ""
		for _, mark := range each.Gives {
			changed[mark] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Targets), func(t converge.Target) bool {
		return !everywhere && !changed[step.Changed.On(t.Name)] && !netcheck.Owed(s, t)
	})
}

// tidy deletes the tokens and the check's pods of this run, and of any that was killed.
func tidy(s converge.Scope, plan step.Plan, wholeCluster bool) step.Plan {
	last := step.Step{
		Name: "tidy", Title: "delete temporary tokens and pods", Cleanup: true, Needs: []step.Mark{step.APIUp},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteTemporaries(ctx) })
		},
	}
	if s.Site.API != nil && (wholeCluster || len(plan) == 0) && len(s.Targets) > 0 {
		for _, leftover := range s.Site.API.Leftovers {
			last.Changes = append(last.Changes, step.Change{Action: step.Delete, What: leftover})
		}
	}
	if len(last.Changes) == 0 && !slices.ContainsFunc(plan, func(each step.Step) bool { return slices.Contains(each.Gives, step.Temporary) }) {
		return nil
	}
	return step.Plan{last}
}
