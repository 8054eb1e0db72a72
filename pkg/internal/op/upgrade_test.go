package op

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// coreStages are the stages of an upgrade that restart etcd or the API servers, in their order.
func coreStages(t *testing.T, from, to string) (stages []string) {
	t.Helper()
	w := blank(t, 1, 0, "kube_version: "+from+"\n")
	w.waived = []string{"version-too-old"}
	w.start().configure("kube_version: " + to + "\n")
	w.hosts["cp1"].Files[spec.ManifestDir+"/etcd.yaml"] = staticPod(spec.Etcd, "v3.5.6")
	for _, each := range must(upgradeStages(w.survey(), route.Plan(route.Step{Version: v(from)}, v(from), v(to), nil), w.names())) {
		switch stage := each.(type) {
		case etcdUpgrade:
			stages = append(stages, "etcd to "+stage.to)
		case controlPlaneUpgrade:
			stages = append(stages, "the control planes to "+stage.to.Version.String())
		}
	}
	return stages
}

func TestEtcdMovesFirstUnlessTheAPIServersCannotTalkToIt(t *testing.T) {
	same(t, "from 1.24", coreStages(t, "1.24.17", "1.25.16"), []string{"etcd to v3.5.33", "the control planes to 1.25.16"})
	same(t, "from 1.23", coreStages(t, "1.23.16", "1.24.17"), []string{"the control planes to 1.24.17", "etcd to v3.5.33"})
	same(t, "to 1.23", coreStages(t, "1.22.15", "1.23.16"), []string{"the control planes to 1.23.16"})
}

func TestKubeProxyGoesBeforeTheDrainsUnlessAKernelIsNotReady(t *testing.T) {
	w := running(t, 1, 1, "")
	w.api.Parts["kube-proxy"] = facts.AppliedPart{Inputs: "an older image"}
	same(t, "with all hosts ready", labels(earlyKubeProxy(w.apply().Scope), anyStep), []string{"kube-proxy"})
	w.hosts["w1"].Modules["br_netfilter"] = facts.Loadable
	same(t, "with a module to load", len(earlyKubeProxy(w.apply().Scope)), 0)
}

func TestAKubeletOfAnotherMinorHasItsControlPlaneAwaited(t *testing.T) {
	for installed, want := range map[string][]string{"1.33.4": {"cp1 api-server"}, "1.34.1": nil} {
		w := running(t, 1, 1, "kube_version: 1.34.3\n")
		scope := w.apply().Scope
		var plan step.Plan
		for _, each := range scope.Targets {
			kubelet := each.Seen.Programs["kubelet"]
			kubelet.Version, kubelet.Checksum = installed, "another"
			each.Seen.Programs["kubelet"] = kubelet
			plan = append(plan, planner.Nodes(scope, []converge.Target{each})...)
		}
		same(t, "from "+installed, labels(plan, named("api-server")), want)
		same(t, "with a kubelet that fails", labels(rehearse(t, plan, "cp1 kubelet"), named("api-server")), nil)
	}
}

func TestEachOfSeveralControlPlanesRenamesItsTaintInItsOwnWave(t *testing.T) {
	for from, to := range map[string]string{"1.23.16": "1.24.17", "1.24.17": "1.25.16"} {
		w := blank(t, 3, 1, "kube_version: "+from+"\n")
		w.waived = []string{"version-too-old"}
		w.start().configure("kube_version: " + to + "\n")
		names := []string{"cp1", "cp2", "cp3"}
		for _, name := range names {
			w.api.Nodes[name].Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/master", Effect: corev1.TaintEffectNoSchedule}}
		}
		stage := controlPlaneUpgrade{to: route.Step{Version: v(to), ControlPlanes: true}}
		scope := must(resolveAt(w.command(), w.survey(), stage.to, "", names))
		plan, _ := planner.Build(scope, planner.Work{Steps: stage.steps(scope), Unchecked: true})
		ordered := lists.Map(must(run.Order(plan)), func(i int) step.Step { return plan[i] })
		same(t, "the order on the way to "+to, labels(ordered, named("master-taint")), []string{"cp1 master-taint", "cp2 master-taint", "cp3 master-taint"})
	}
}
