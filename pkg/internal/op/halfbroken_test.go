package op

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestWhatWouldMakeASuccessFalseIsNamed(t *testing.T) {
	const manifest = spec.ManifestDir + "/kube-apiserver.yaml"
	base := running(t, 1, 1, "")
	copyManifest := func(w *world) {
		pod := facts.File{Content: []byte("apiVersion: v1\nkind: Pod\nmetadata: {name: kube-apiserver, namespace: kube-system}\nspec: {containers: [{name: kube-apiserver}]}\n"), Mode: 0o600}
		for _, path := range []string{manifest, manifest + ".bak", spec.StateDir + "/rendered/kube-apiserver.yaml"} {
			w.hosts["cp1"].Files[path] = pod
		}
	}
	overrideFlag := func(w *world) {
		w.hosts["w1"].Processes = map[string][][]string{"kubelet": {{"kubelet", "--max-pods=20"}}}
	}
	for _, test := range []struct {
		variables, refusals, warnings string
		plant                         func(*world)
	}{
		{"event_ttl_duration: 2h", "cp1 stray-manifest", "", copyManifest},
		{"", "", "cp1 stray-manifest", copyManifest},
		{"kubelet_max_pods: 50", "w1 setting-overridden", "", overrideFlag},
		{"", "", "w1 setting-overridden", overrideFlag},
		{"", "", "cp1 timer-failed", func(w *world) { w.hosts["cp1"].FailedTimers = []string{spec.BackupTimer} }},
		{"", "", "w1 images-missing", func(w *world) { w.hosts["w1"].Images = set("another") }},
		{"kubelet_max_pods: 500", "cp1 limit-impossible, w1 limit-impossible", "", nil},
		{"system_reserved: true\nsystem_memory_reserved: 512Gi", "cp1 limit-impossible, w1 limit-impossible", "", nil},
		{"kubelet_max_podz: 50", "", "variable-misspelt", nil},
	} {
		t.Run(test.refusals+test.warnings, func(t *testing.T) {
			w := base.fork(t)
			if w.configure(test.variables); test.plant != nil {
				test.plant(w)
			}
			proposal := w.apply()
			same(t, "refusals", strings.Join(ids(proposal.Refusals), ", "), test.refusals)
			same(t, "warnings", strings.Join(ids(proposal.Warnings), ", "), test.warnings)
		})
	}
}

func TestAPodRangeThatIsNearlyUsedUpIsNamed(t *testing.T) {
	same(t, "warnings", ids(blank(t, 1, 2, "kube_pods_subnet: 10.233.64.0/22").apply().Warnings), []string{"pod-range-low"})
}

func TestAnotherEncryptionKeyIsNamed(t *testing.T) {
	w := running(t, 1, 0, "")
	w.hosts["cp1"].Files[spec.EncryptionConfig] = facts.File{Content: []byte("secret: b2xk")}
	w.configure("kube_encrypt_secret_data: true\nkube_encrypt_token: " + strings.Repeat("k", 32))
	same(t, "warned", slices.Contains(ids(w.apply().Warnings), "encryption-key-kept"), true)
}

func TestAHostThatIsLeftOutIsNoSuccess(t *testing.T) {
	w := running(t, 1, 2, "")
	delete(w.hosts, "w2")
	same(t, "the exit code", fail.ExitCode(w.apply().Incomplete), 4)
	w.limit = "!w2"
	same(t, "with --limit", fail.ExitCode(w.apply().Incomplete), 0)
}

func TestAWorkerThatMetASickAPIServerTakesItsTurn(t *testing.T) {
	w := running(t, 1, 3, "")
	w.write("group_vars/kube_node.yml", "kubelet_max_pods: 50")
	w.hosts["w2"].Health.API, w.hosts["w3"].Health.API = false, false
	same(t, "restarted", labels(rehearse(t, w.plan(), "w2 kubelet"), named("kubelet")), []string{"w2 kubelet"})
}

func TestTheLastCheckFollowsTheLastRestart(t *testing.T) {
	w := running(t, 1, 1, "")
	w.configure("kube_encrypt_secret_data: true\nkubernetes_audit: true")
	same(t, "the second restart after a failed check", labels(rehearse(t, w.plan(), "cp1 check"), named(spec.EncryptionPart)), nil)
	same(t, "the check after a failed restart", labels(rehearse(t, w.plan(), spec.EncryptionPart), named("check-again")), nil)
	same(t, "the check otherwise", labels(w.plan(), named("check-again")), []string{"check-again"})
}

func TestTheNetworkCheckCanBeWaived(t *testing.T) {
	w := running(t, 1, 0, "")
	w.hosts["cp1"].Pending[spec.CheckPending], w.waived = true, []string{"network-check"}
	same(t, "steps", labels(w.plan(), anyStep), []string{"cp1 check-skipped", "cp1 services"})
}

func TestWhatOthersAddToContainerdSurvives(t *testing.T) {
	w := running(t, 1, 1, "")
	const nvidia = "\n[plugins.\"io.containerd.cri.v1.runtime\".containerd.runtimes.nvidia]\nruntime_type = \"io.containerd.runc.v2\"\n"
	rewritten := "imports = [\"/etc/containerd/conf.d/*.toml\"]\n" + strings.ReplaceAll(w.hosts["w1"].Text(configTOML), "'", `"`) + nvidia
	w.hosts["w1"].Files[configTOML] = facts.File{Content: []byte(rewritten), Mode: 0o644}
	same(t, "steps", labels(w.plan(), anyStep), nil)

	w.configure("containerd_oom_score: -500")
	var before, after string
	for line := range strings.Lines(strings.ReplaceAll(shown(w.plan(), "w1 containerd"), `"`, "'")) {
		switch line[0] {
		case '-':
			before += line
		case '+':
			after += line
		}
	}
	contains(t, after, "-500")
	for _, word := range []string{"nvidia", "conf.d"} {
		same(t, word+" is dropped", strings.Count(before, word) > strings.Count(after, word), false)
	}
}

func TestANewKubeletFolderIsDrainedFor(t *testing.T) {
	w := running(t, 1, 1, "")
	w.write("host_vars/w1.yml", "kubelet_custom_flags: [--root-dir=/srv/kubelet]")
	proposal := w.apply()
	same(t, "steps before the drain", labels(w.accepted(proposal), restarting), nil)
	contains(t, fmt.Sprint(proposal.Outlook()), "drain", "w1")
}

func TestWhichDataIsTheClusters(t *testing.T) {
	w := running(t, 1, 0, "")
	w.hosts["cp1"].EtcdRecord = facts.ParseEtcdRecord("500:ours")
	site := w.survey().Site
	for data, want := range map[facts.EtcdData]string{
		{Cluster: "ours", Revision: 500, Installed: true}:   "",
		{Revision: 900, Installed: true}:                    "",
		{Cluster: "ours", Revision: 499, Installed: true}:   "is older than it was: its revision is 499, and was 500",
		{Cluster: "theirs", Revision: 900, Installed: true}: "is that of another cluster",
		{Cluster: "fresh", Revision: 900}:                   "is empty",
		{Revision: 1}:                                       "is empty",
	} {
		same(t, fmt.Sprint(data), site.Misfit(data), want)
	}
	w.hosts["cp1"].EtcdRecord = facts.EtcdData{}
	same(t, "with nothing on record", site.Misfit(facts.EtcdData{Cluster: "fresh", Revision: 900}), "is empty")
}

func TestAPatchThatBringsNewRulesAppliesThem(t *testing.T) {
	w := running(t, 1, 0, "kube_version: 1.34.3")
	scope := w.apply().Scope
	for patch, want := range map[uint][]string{7: nil, 8: {"bootstrap"}} {
		scope.Cluster.Version.Patch = patch
		same(t, fmt.Sprint("at 1.34.", patch), labels(kubeadm.PlanCluster(scope), named("bootstrap")), want)
	}
}

func TestTheClustersOwnPodsAreTriedBeforeTheyAreNeeded(t *testing.T) {
	w := running(t, 1, 1, "")
	api := fake.NewAPI(`- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kube-proxy, namespace: kube-system}, spec: {template: {metadata: {labels: {k8s-app: kube-proxy}}}}}`)
	api.Admit = func(*kube.Object) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "kube-proxy-1", errors.New("failed quota: must specify requests.cpu"))
	}
	refused := func() bool {
		proposal := w.apply()
		proposal.Seen.Access = api.Access()
		return fail.Is(engine.TryNewPods(t.Context(), w.command(), proposal), "pods-not-remade")
	}
	w.configure("kubelet_max_pods: 50\ndns_etchosts: 192.0.2.9 mirror")
	same(t, "a change of other things", refused(), false)
	w.configure("kube_proxy_masquerade_all: true")
	same(t, "a change of kube-proxy", refused(), true)
	w.configure("")
	w.add("w2")
	same(t, "a new node", refused(), true)
}

func TestARestoreThatKubespraysFlagsWouldBreakIsRefused(t *testing.T) {
	site := &facts.Site{Builder: facts.Kubespray, Version: v("1.26.1")}
	for version, want := range map[string][]string{"1.24.17": {"downgrade"}, "1.25.3": nil} {
		same(t, "a backup of "+version, ids(fail.List(adopt.Downgrade(site, v(version)))), want)
	}
}

func TestARestartWaitsForTheWorkloadsOfTheLast(t *testing.T) {
	w := running(t, 1, 2, "")
	w.write("group_vars/kube_node.yml", "kubelet_max_pods: 50")
	same(t, "restarted", labels(rehearse(t, w.plan(), "w1 end"), named("kubelet")), []string{"w1 kubelet"})

	w.edit("w1", kubeletYAML, "maxPods: 110", "maxPods: 50")
	w.api.Nodes["w1"].Annotations = map[string]string{spec.EvictedNote: "[]"}
	same(t, "restarted by the next run", labels(rehearse(t, w.plan(), "w1 end"), named("kubelet")), nil)
}

func TestAManifestOutranksTheRecordedVersion(t *testing.T) {
	w := running(t, 1, 0, "")
	same(t, "on record", w.survey().Version.String(), "1.34.11")
	w.hosts["cp1"].Files[spec.ManifestDir+"/kube-apiserver.yaml"] = staticPod(spec.APIServer, "v1.35.2")
	same(t, "after an upgrade with plain kubeadm", w.survey().Version.String(), "1.35.2")
}

func TestLookingForDonorsLeavesTheSnapshotAlone(t *testing.T) {
	w := running(t, 1, 1, "")
	w.add("w2")
	seen, c := w.survey(), w.command()
	delete(seen.Hosts, "w1") // `node add` does not read the other workers
	var dialled []string
	c.Connect = func(_ context.Context, target remote.Target) (remote.Runner, error) {
		dialled = append(dialled, target.Name)
		return nil, errors.New("it is off")
	}
	donors := lists.Map(c.Donors(t.Context(), seen, "w2"), func(donor preflight.Donor) string { return donor.Name })
	same(t, "who was dialled, and the donors", [][]string{dialled, donors}, [][]string{{"w1"}, {"cp1"}})
	same(t, "the unreachable", len(seen.Unreachable), 0)
}
