package kubeadm

import (
	"context"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// renewalPart is pending from the moment that certificates change until the pods have started with them.
const renewalPart = "renewal"

// PlanRenewal is the steps that give a control plane new certificates, and start its pods with them. They need no API.
// withEtcd is for a CA that has changed.
func PlanRenewal(t converge.Target, layout Layout, withEtcd bool) step.Plan {
	restart := restartPods(t, layout)
	if withEtcd {
		restart = alsoEtcd(restart, t, layout)
	}
	restart.Faults = []step.Change{converge.Fault("they read their certificates only when they start")}
	return append(step.Plan{{
		Name: "renew", Host: t.Name, Title: "renew the control plane's certificates", Provides: t.Conditions(step.Renewed),
		Changes: []step.Change{{Action: step.Update, What: "those in " + spec.PKIDir + " and in the kubeconfigs, except the CAs"}},
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "renew", memberConfig(t), t.BinDir)
		},
	}}, restart.Plan(t)...)
}

// restartPods leaves a running etcd alone, which reads its certificates at each connection.
func restartPods(t converge.Target, layout Layout) converge.Part {
	return converge.Part{
		Name: renewalPart, Title: "restart the control plane", Restarts: strings.Join(spec.KubePods, ", "), Disrupts: step.APIServer,
		Effect:   step.Effect{Programs: spec.KubePods},
		Requires: append(t.Conditions(step.KubeletSettled, step.PodUp(spec.APIServer), step.PodUp(spec.ControllerManager), step.PodUp(spec.Scheduler)), step.Renewed, step.EtcdInstalled),
		Provides: t.Conditions(step.APIReachable),
		Activate: func(ctx context.Context, job *step.Job) error {
			return startAgain(ctx, job, controlPlanePods(t, layout), spec.Etcd)
		},
	}
}

// startAgain restarts the pods in their order, and the last two together. For the one that is spared it only waits.
func startAgain(ctx context.Context, job *step.Job, pods []controlPlanePod, spared string) error {
	servers, controllers := pods[:len(pods)-2], pods[len(pods)-2:]
	for _, pod := range servers {
		start := pod.Restart
		if pod.Name == spared {
			start = pod.Revive
		}
		if err := start(ctx, job); err != nil {
			return err
		}
	}
	return converge.RestartTogether(ctx, job, controllers[0].StaticPod, controllers[1].StaticPod)
}

// alsoEtcd begins a restart of the pods with that of etcd, which reads its CA only when it starts.
func alsoEtcd(restart converge.Part, t converge.Target, layout Layout) converge.Part {
	if t.Cluster.Etcd.OnHost {
		restart.Requires = append(restart.Requires, step.EtcdUp)
		return restart
	}
	restart.Restarts, restart.Disrupts = strings.Join(spec.ControlPlanePods, ", "), step.EtcdMember
	restart.Effect.Programs = spec.ControlPlanePods
	restart.Activate = func(ctx context.Context, job *step.Job) error {
		if err := t.APIServer().Suspend(ctx, job); err != nil {
			return err
		}
		if err := startAgain(ctx, job, controlPlanePods(t, layout), spec.APIServer); err != nil {
			return err
		}
		return converge.Commit(ctx, job, spec.APIServer)
	}
	return restart
}

// PlanRestart is the step that has a control plane's pods read files which were rewritten. With no reason, it is planned only if the host owes it.
func PlanRestart(t converge.Target, layout Layout, reason string, withEtcd bool) step.Plan {
	if !t.ControlPlane {
		return nil
	}
	restart := restartPods(t, layout)
	restart.Name, restart.Faults, restart.Requires = spec.ControlPlaneRestart, converge.Why(reason), t.Conditions(step.Renewed, step.KubeletSettled)
	if withEtcd {
		restart = alsoEtcd(restart, t, layout)
	}
	return restart.Plan(t)
}

// PlanUpgrade is the steps that take a control plane's pods to the cluster's version. With renew it also gets new certificates, as from
// `kubeadm upgrade`. The old kubeadm issues them: that of 1.29 would take away admin.conf's rights before their new binding exists.
func PlanUpgrade(t converge.Target, layout Layout, renew bool) (plan step.Plan) {
	tools := PlanTools(t)
	if installed, err := spec.ParseVersion(t.Seen.Programs["kubeadm"].Version); renew && err == nil && installed.Compare(t.Cluster.Version) < 0 && installed == t.Seen.PodVersion(spec.APIServer) {
		plan = step.Plan{{
			Name: "renew", Host: t.Name, Title: "renew the control plane's certificates", Provides: t.Conditions(step.Renewed),
			Run: func(ctx context.Context, job *step.Job) error {
				return job.DoScript(ctx, "renew-for-upgrade", nil, t.BinDir)
			},
		}}
		tools.Require(step.Renewed.On(t.Name))
	}
	return append(append(plan, tools...), PlanPods(t, layout, spec.KubePods...)...)
}
