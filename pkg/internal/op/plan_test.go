package op

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	withFlannel = "kube_network_plugin: flannel\n"
	withOwnCNI  = "kube_network_plugin: cni\n"
)

func TestBlankSiteIsInstalledWithNoBarrier(t *testing.T) {
	plan := blank(t, 3, 2, "").plan()
	for name, want := range map[string][]string{
		"init":      {"cp1 init", "cp2 init", "cp3 init"},
		"join":      {"w1 join", "w2 join"},
		"api-proxy": {"w1 api-proxy", "w2 api-proxy"},
		"check":     {"cp1 check", "cp2 check", "cp3 check", "w1 check", "w2 check"},
		"coredns":   {"coredns"},
	} {
		same(t, name, labels(plan, named(name)), want)
	}
	same(t, "restarts on hosts", labels(plan, func(each step.Step) bool { return restarting(each) && each.Host != "" }), nil)
	same(t, "who creates the CA", labels(plan, func(each step.Step) bool { return slices.Contains(each.Provides, step.CACreated) }), []string{"cp1 ca"})

	for _, test := range []struct {
		failing, name string
		started       []string
	}{
		{"cp1 init", "init", []string{"cp1 init", "cp2 init", "cp3 init"}},
		{"cp1 ca", "init", nil},
		{"cp2 init", "join", nil},
		{"cp1 sysctls", "containerd", []string{"cp2 containerd", "cp3 containerd", "w1 containerd", "w2 containerd"}},
		{"w1 api-proxy", "join", []string{"w2 join"}},
		{"w1 containerd", "check", []string{"cp1 check", "cp2 check", "cp3 check", "w2 check"}},
		{"coredns", "check", nil},
		{"w1 join", "tidy", []string{"tidy"}},
	} {
		same(t, test.name+" after a failed "+test.failing, labels(rehearse(t, plan, test.failing), named(test.name)), test.started)
	}
}

func TestInterruptedInstallKeepsItsCA(t *testing.T) {
	holder := running(t, 3, 0, "").hosts["cp2"]
	holder.Stage = facts.Founding
	w := blank(t, 3, 0, "")
	w.hosts["cp2"] = holder
	same(t, "the CA's source", labels(w.plan(), func(each step.Step) bool { return slices.Contains(each.Provides, step.CACreated) }), []string{"cp2 ca"})
}

func TestEachHostGetsTheFilesOfItsPlatform(t *testing.T) {
	w := blank(t, 1, 2, "")
	w.hosts["w1"].Machine, w.hosts["w2"].Glibc.Minor = "aarch64", 28
	archives := map[string]string{}
	for _, each := range w.plan() {
		if each.Name == "containerd" {
			archives[each.Host] = each.Downloads[0].URL[strings.LastIndex(each.Downloads[0].URL, "/")+1:]
		}
	}
	same(t, "archives", archives, map[string]string{
		"cp1": "containerd-2.2.7-linux-amd64.tar.gz", "w1": "containerd-2.2.7-linux-arm64.tar.gz", "w2": "containerd-static-2.2.7-linux-amd64.tar.gz",
	})
}

func TestEveryInstallableMinorPlansOnEveryPlatform(t *testing.T) {
	for _, version := range []string{"1.29.15", "1.30.14", "1.31.14", "1.32.11", "1.33.11", "v1.34.11", "1.35.8", "1.36.4"} {
		w := blank(t, 1, 2, withFlannel+"kube_version: "+version)
		w.hosts["w1"].Machine, w.hosts["w1"].Glibc.Minor, w.hosts["w2"].Glibc.Minor = "aarch64", 28, 28
		contains(t, shown(w.plan(), "w1 kubelet-install"), "kubelet "+strings.TrimPrefix(version, "v"))
	}
}

func TestConvergedSiteGivesAnEmptyPlan(t *testing.T) {
	for _, variables := range []string{"", withFlannel, withOwnCNI, "kube_proxy_mode: ipvs", "kube_version: 1.29.15"} {
		proposal := running(t, 3, 2, variables).apply()
		same(t, "steps with "+variables, labels(proposal.Steps(), anyStep), nil)
		same(t, "problems with "+variables, ids(slices.Concat(proposal.Refusals, proposal.Warnings)), nil)
	}
}

func TestUnsetVersionStaysAsItRuns(t *testing.T) {
	w := running(t, 1, 1, "kube_version: 1.31.14")
	w.configure("")
	w.write("group_vars/all.yml", strings.Replace(commonVariables, "kube_version: 1.34.11\n", "", 1))
	same(t, "steps", labels(w.plan(), anyStep), nil)
}

func TestDriftGivesJustItsStep(t *testing.T) {
	base := running(t, 1, 2, "")
	for _, test := range []struct {
		name, step, shows string
		unchecked         bool
		drift             func(*world, *facts.Host)
	}{
		{"an edited file", "w1 kubelet", "-maxPods: 7\n+maxPods: 110\n", false, func(w *world, _ *facts.Host) { w.edit("w1", kubeletYAML, "maxPods: 110", "maxPods: 7") }},
		{"a deleted file", "w1 api-proxy", "+    server 192.0.2.11:6443;", false, func(_ *world, h *facts.Host) { delete(h.Files, "/etc/nginx/nginx.conf") }},
		{"a wrong mode", "w1 containerd", "has the mode 0666, not 0644", false, func(_ *world, h *facts.Host) {
			h.Files[configTOML] = facts.File{Content: h.Files[configTOML].Content, Mode: 0o666}
		}},
		{"a damaged program", "w1 cni-plugins", "/opt/cni/bin/bridge is missing or damaged", false, func(_ *world, h *facts.Host) {
			h.Programs["cni-plugins"] = facts.Program{Checksum: h.Programs["cni-plugins"].Checksum, Damaged: []string{"/opt/cni/bin/bridge"}}
		}},
		{"a missing kubeadm", "w1 kubeadm", "create kubeadm 1.34.11", true, func(_ *world, h *facts.Host) { delete(h.Programs, "kubeadm") }},
		{"a disabled service", "w1 kubelet", "would not start after a reboot", false, func(_ *world, h *facts.Host) { h.Units["kubelet.service"] = facts.Unit{Active: true} }},
		{"a sysctl", "w1 sysctls", "net.ipv4.ip_forward is 0, not 1", false, func(_ *world, h *facts.Host) { h.Sysctls["net/ipv4/ip_forward"] = "0" }},
		{"swap", "w1 swap", "swap is on", false, func(_ *world, h *facts.Host) { h.SwapOn = true }},
		{"a lost route", "w1 routes", "no route to the pods of w2 (10.233.86.0/24)", false, func(_ *world, h *facts.Host) { h.Routes = h.Routes[:2] }},
		{"a flushed firewall", "w1 bridge", "NAT rule", false, func(_ *world, h *facts.Host) { h.Health.Masquerade = false }},
		{"a silent proxy", "w1 api-proxy", "does not answer through the proxy", false, func(_ *world, h *facts.Host) { h.Health.API = false }},
		{"an owed restart", "w1 containerd", "an earlier run changed it", false, func(_ *world, h *facts.Host) { h.Pending["containerd"] = true }},
		{"a mirror no longer wanted", "w1 registries", "delete /etc/containerd/certs.d/old/hosts.toml", false, func(_ *world, h *facts.Host) {
			h.Owned["registries"] = []string{"/etc/containerd/certs.d/old/hosts.toml"}
		}},
		{"an edited static pod", "cp1 kube-scheduler", "-kind: Job\n+kind: Pod\n", false, func(w *world, _ *facts.Host) {
			w.edit("cp1", spec.ManifestDir+"/kube-scheduler.yaml", "Pod", "Job")
		}},
		{"a lost key", "cp1 certificates", "etcd/peer.crt or its key is missing", false, func(w *world, _ *facts.Host) {
			delete(w.hosts["cp1"].Present, spec.PKIDir+"/etcd/peer.key")
		}},
		{"a new label", "w1 node", "create label zone=a", true, func(w *world, _ *facts.Host) { w.write("host_vars/w1.yml", "node_labels: {zone: a}") }},
		{"a deleted config", "w1 containerd", "+root = '/var/lib/containerd'", false, func(_ *world, h *facts.Host) { delete(h.Files, configTOML) }},
		{"a killed run's token", "tidy", "delete Secret kube-system/token", true, func(w *world, _ *facts.Host) { w.api.Leftovers = []string{"Secret kube-system/token"} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := base.fork(t)
			test.drift(w, w.hosts["w1"])
			plan := w.plan()
			same(t, "changes", labels(plan, changing), []string{test.step})
			contains(t, shown(plan, test.step), test.shows)
			var checked []string
			if !test.unchecked {
				checked = []string{strings.Fields(test.step)[0] + " check"}
			}
			same(t, "checks", labels(plan, named("check")), checked)
		})
	}
}

func TestUncheckedNodeIsCheckedAgain(t *testing.T) {
	w := running(t, 1, 3, withFlannel)
	w.hosts["w1"].Pending[spec.CheckPending] = true
	w.api.Nodes["w3"].Taints = []corev1.Taint{{Key: spec.UnverifiedTaint, Effect: corev1.TaintEffectNoSchedule}}
	plan := w.plan()
	same(t, "checks", labels(plan, named("check")), []string{"w1 check", "w3 check"})
	same(t, "changes", labels(plan, changing), nil)
	same(t, "drift in status", new(Status).noteDrift(plan.On("w1")), []string{"check"})
}

func TestOnlyOurLabelsAndTaintsAreTakenOff(t *testing.T) {
	w := running(t, 1, 1, "")
	node := w.api.Nodes["w1"]
	node.Labels = map[string]string{"ours": "1", "theirs": "1"}
	node.Taints = []corev1.Taint{{Key: "ours", Effect: corev1.TaintEffectNoSchedule}, {Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
	node.Annotations = map[string]string{"kubejet.io/managed": `{"labels":["ours"],"taints":["ours:NoSchedule"]}`}
	same(t, "changes", shown(w.plan(), "w1 node"), "delete label ours\ndelete taint ours:NoSchedule\n")
}

func TestChangedObjectIsMendedAndEveryNodeChecked(t *testing.T) {
	w := running(t, 1, 1, "")
	w.api.Parts["coredns"] = facts.AppliedPart{Inputs: w.api.Parts["coredns"].Inputs, Objects: []facts.AppliedObject{
		{Name: "Service gone", Applied: "a: 1\n"}, {Name: "ConfigMap edited", Applied: "a: 1\n", Live: "a: 2\n"}, {Name: "Role kept", Applied: "a: 1\n", Live: "a: 1\n"},
	}}
	plan := w.plan()
	same(t, "changes", shown(plan, "coredns"), "create Service gone\nupdate ConfigMap edited\n@@ -1 +1 @@\n-a: 2\n+a: 1\n")
	same(t, "checks", labels(plan, named("check")), []string{"cp1 check", "w1 check"})
}

func TestOwnNetworkThatIsNotThereYetIsNotChecked(t *testing.T) {
	proposal := blank(t, 1, 1, withOwnCNI).apply()
	same(t, "checks", labels(proposal.Steps(), named("check")), nil)
	same(t, "warnings", ids(proposal.Warnings), []string{"check-skipped"})
}

func TestNodeAddLeavesTheRestAlone(t *testing.T) {
	for variables, want := range map[string][]string{
		"":          {"check-setup", "cp1 routes", "tidy", "w1 routes"},
		withFlannel: {"check-setup", "tidy"},
	} {
		w := running(t, 1, 1, variables)
		w.add("w2")
		w.edit("w1", kubeletYAML, "maxPods: 110", "maxPods: 7")
		w.configure(variables + "kube_version: 1.35.8\nkube_proxy_masquerade_all: true\n")
		plan := w.accepted(w.join("w2"))
		same(t, "steps elsewhere", labels(plan, func(each step.Step) bool { return each.Host != "w2" }), want)
		same(t, "steps that may fail", labels(plan, func(each step.Step) bool { return each.Optional }),
			labels(plan, func(each step.Step) bool { return each.Host != "w2" && each.Host != "" }))
		contains(t, shown(plan, "w2 kubelet-install"), "kubelet 1.34.11")
		same(t, "check after a failed join", labels(rehearse(t, plan, "w2 join"), named("check")), nil)
	}
}

func TestNodeAddGoesOnWithoutTheFirstControlPlane(t *testing.T) {
	w := running(t, 3, 1, "")
	w.add("w2")
	delete(w.hosts, "cp1")
	proposal := w.join("w2")
	plan := w.accepted(proposal)
	same(t, "warnings", ids(proposal.Warnings), []string{"cp1 routes-stale"})
	same(t, "leader", proposal.Scope.Leader().Name, "cp2")
	same(t, "servers behind the proxy", fmt.Sprint(proposal.Scope.Cluster.API.Servers), "[192.0.2.11:6443 192.0.2.12:6443 192.0.2.13:6443]")
	same(t, "check after failed routes elsewhere", labels(rehearse(t, plan, "w1 routes"), named("check")), []string{"w2 check"})
}

func TestInterruptedNodeAddStillWritesTheOthersRoutes(t *testing.T) {
	w := running(t, 1, 1, "")
	w.add("w2").Pending[spec.CheckPending] = true
	w.enrol("w2", "")
	same(t, "routes", labels(w.accepted(w.join("w2")), named("routes")), []string{"cp1 routes", "w1 routes", "w2 routes"})
}

func TestRestartsGoInWaves(t *testing.T) {
	w := running(t, 3, 5, "")
	w.configure("kubelet_custom_flags: [--v=2]\nserial: 2\n")
	plan := w.plan()
	for failing, want := range map[string]string{
		"cp1 check":   "cp1",
		"cp2 kubelet": "cp1 cp2",
		"cp3 check":   "cp1 cp2 cp3",
		"w1 check":    "cp1 cp2 cp3 w1",
		"w2 check":    "cp1 cp2 cp3 w1 w2 w3",
		"w4 check":    "cp1 cp2 cp3 w1 w2 w3 w4 w5",
	} {
		restarted := strings.Join(labels(rehearse(t, plan, failing), restarting), " ")
		same(t, "restarted up to a failed "+failing, strings.ReplaceAll(restarted, " kubelet", ""), want)
	}

	w.hosts["w5"].Health.Kubelet = false
	same(t, "restarted while a broken node stays broken", labels(rehearse(t, w.plan(), "w5 kubelet"), restarting), []string{"w5 kubelet"})
}

func TestHealthyEtcdsNeverRestartTogether(t *testing.T) {
	base := running(t, 3, 0, "")
	for name, spoil := range map[string]func(*world){
		"the API cannot be read": func(w *world) { w.api = nil },
		"no Node is Ready": func(w *world) {
			for _, node := range w.api.Nodes {
				node.Ready = false
			}
		},
	} {
		w := base.fork(t)
		for _, host := range w.names() {
			w.edit(host, spec.ManifestDir+"/etcd.yaml", "Pod", "Job")
		}
		spoil(w)
		same(t, "restarts while "+name, labels(rehearse(t, w.plan(), "cp1 etcd"), restarting), []string{"cp1 etcd"})
	}
}

func TestNewProgramStopsAtTheFirstNodeThatFails(t *testing.T) {
	w := running(t, 1, 2, "")
	w.configure("runc_version: 1.4.3")
	same(t, "changed", labels(rehearse(t, w.plan(), "cp1 check"), named("runtime-tools")), []string{"cp1 runtime-tools"})
}

func TestWithTheAPIDownOnlyControlPlanesAreRepaired(t *testing.T) {
	w := running(t, 1, 1, "")
	w.api, w.hosts["cp1"].Health.API, w.hosts["w1"].Health.API = nil, false, false
	delete(w.hosts["cp1"].Files, spec.ManifestDir+"/kube-apiserver.yaml")
	proposal := w.apply()
	same(t, "changes", labels(w.accepted(proposal), changing), []string{"cp1 kube-apiserver"})
	contains(t, fmt.Sprint(proposal.Incomplete), "only the control planes were repaired")
}

func TestHashIsStableAndCoversWhatThePlanHides(t *testing.T) {
	const variables = "node_labels: {a: b, c: d, e: f}\nkube_feature_gates: [A=true, B=false, C=true]\neviction_hard: {memory.available: 1Gi, nodefs.available: 5%}\n"
	hash := func(more string) string { return blank(t, 3, 2, variables+more).plan().Hash() }
	first := hash("")
	for range 3 {
		same(t, "hash", hash(""), first)
	}
	if hash("kubelet_max_pods: 50") == first {
		t.Error("a setting in a new file does not count")
	}
	if hash("https_proxy: http://u:first@192.0.2.9") == hash("https_proxy: http://u:second@192.0.2.9") {
		t.Error("a secret file does not count")
	}
}

func TestPlanShowsNoSecret(t *testing.T) {
	w := running(t, 1, 1, "")
	w.edit("w1", spec.KubeletConf, "kind: Config", "kind: Config\nclient-key-data: hush-key")
	w.configure(`
https_proxy: http://user:hush-proxy@192.0.2.9:3128
containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://192.0.2.9", header: {X-Key: hush-header}}]}]
`)
	plan := w.plan()
	text := shown(plan, "w1 kubelet") + shown(plan, "w1 containerd") + shown(plan, "w1 registries")
	contains(t, text, "-client-key-data: ********", "update /etc/containerd/proxy.env", "create /etc/containerd/certs.d/docker.io/hosts.toml")
	if strings.Contains(text, "hush") {
		t.Errorf("a secret shows:\n%s", text)
	}
}

func TestSecretArgumentStaysOutOfThePlan(t *testing.T) {
	w := running(t, 1, 0, "")
	w.configure("kube_kubeadm_apiserver_extra_args: {some-secret: hush}")
	plan := w.plan()
	text := shown(plan, "cp1 kube-apiserver") + shown(plan, "kubeadm-config")
	if contains(t, text, "some-secret"); strings.Contains(text, "hush") {
		t.Errorf("a secret shows:\n%s", text)
	}
}

// mishaps are what may have become of one host of a running cluster.
var mishaps = []func(w *world, name string){
	func(w *world, name string) { delete(w.hosts[name].Files, configTOML) },
	func(w *world, name string) { delete(w.hosts[name].Files, kubeletYAML) },
	func(w *world, name string) { delete(w.hosts[name].Files, spec.ManifestDir+"/etcd.yaml") },
	func(w *world, name string) { delete(w.hosts[name].Present, spec.PKIDir+"/sa.key") },
	func(w *world, name string) { clear(w.hosts[name].Programs) },
	func(w *world, name string) { clear(w.hosts[name].Units) },
	func(w *world, name string) { clear(w.hosts[name].Images) },
	func(w *world, name string) {
		w.hosts[name].Pending = set("check kubelet api-proxy kube-apiserver routes modules sysctls")
	},
	func(w *world, name string) { w.hosts[name].Health.API = false },
	func(w *world, name string) { w.hosts[name].Health = facts.Health{} },
	func(w *world, name string) { w.api.Nodes[name].Ready = false },
	func(w *world, name string) { w.api.Nodes[name].PodCIDR = netip.Prefix{} },
	func(w *world, name string) {
		if w.hosts[name].Stage = facts.Joining; strings.HasPrefix(name, "cp") {
			w.hosts[name].Stage = facts.Founding
		}
	},
	// These end a host's mishaps.
	func(w *world, name string) { delete(w.api.Nodes, name) },
	func(w *world, name string) { delete(w.hosts, name) },
	func(w *world, name string) {
		if delete(w.api.Nodes, name); strings.HasPrefix(name, "w") {
			w.hosts[name] = blankHost(name)
		}
	},
}

func TestNoMixOfStatesWaitsInACircle(t *testing.T) {
	seeds := map[bool]int{false: 40, true: 12}[testing.Short()]
	for stream, variables := range []string{"", withFlannel, withOwnCNI, withVIP} {
		base, planned := running(t, 3, 3, variables), 0
		if variables == withFlannel {
			expectFlannelFiles(base)
		}
		for seed := range uint64(seeds) {
			random, w := rand.New(rand.NewPCG(seed, uint64(stream))), base.fork(t)
			for _, name := range w.names() {
				for _, mishap := range mishaps {
					if random.IntN(10) == 0 && w.hosts[name] != nil && w.api.Nodes[name] != nil {
						mishap(w, name)
					}
				}
			}
			if random.IntN(3) == 0 {
				w.api.Parts["coredns"], w.api.Parts["kube-proxy"] = facts.AppliedPart{}, facts.AppliedPart{}
				delete(w.api.Parts, "bootstrap")
			}
			if random.IntN(3) == 0 {
				w.add("cp4")
			}
			if random.IntN(2) == 0 {
				w.configure(variables + hardening + "kube_vip_leaseduration: 9")
				w.api.Parts["nodelocaldns"] = facts.AppliedPart{}
			}
			var proposal *engine.Proposal
			switch random.IntN(5) {
			case 0:
				if !w.survey().Founding {
					proposal = w.join(w.names()[max(0, len(w.names())-4):]...)
					break
				}
				fallthrough
			case 1:
				w.api = nil
				fallthrough
			default:
				proposal = w.apply()
			}
			if proposal.Err() != nil {
				continue
			}
			planned++
			if _, err := run.Order(proposal.Steps()); err != nil {
				t.Errorf("seed %d with %q: %v", seed, variables, err)
			}
			if all := labels(proposal.Steps(), anyStep); len(slices.Compact(slices.Clone(all))) != len(all) {
				t.Errorf("seed %d with %q: a step is there twice: %v", seed, variables, all)
			}
		}
		if planned < seeds/3 {
			t.Errorf("only %d of %d sites with %q got a plan", planned, seeds, variables)
		}
	}
}

// expectFlannelFiles records flannel's config as applied, which makes its absence on a host drift.
func expectFlannelFiles(w *world) {
	const config = "data: {cni-conf.json: wanted}"
	w.api.Parts["flannel"] = facts.AppliedPart{
		Inputs: w.api.Parts["flannel"].Inputs, Objects: []facts.AppliedObject{{Name: "ConfigMap kube-flannel/kube-flannel-cfg", Applied: config, Live: config}},
	}
	for _, name := range w.names()[1:] {
		w.hosts[name].Files[spec.CNIConfDir+"/10-flannel.conflist"] = facts.File{Content: []byte("wanted")}
		w.hosts[name].Present[spec.CNIBinDir+"/flannel"] = true
	}
}

func TestLostFlannelFilesRestartItsPodThere(t *testing.T) {
	w := running(t, 1, 1, withFlannel)
	expectFlannelFiles(w)
	delete(w.hosts["cp1"].Present, spec.CNIBinDir+"/flannel")
	plan := w.plan()
	same(t, "changes", labels(plan, changing), []string{"cp1 flannel-files"})
	contains(t, shown(plan, "cp1 flannel-files"), "+wanted", "create /opt/cni/bin/flannel")
}

func TestBadSysctlStopsAtTheFirstNode(t *testing.T) {
	w := running(t, 1, 2, "")
	w.configure("additional_sysctl: [{name: net.ipv4.conf.all.rp_filter, value: 1}]")
	same(t, "changed", labels(rehearse(t, w.plan(), "cp1 check"), changing), []string{"cp1 sysctls"})
}
