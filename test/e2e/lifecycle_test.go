//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

const bridge = "kube_network_plugin: bridge\n"

var threePlanes = []string{"cp1", "cp2", "cp3"}

// TestLifecycle takes one cluster from blank hosts back to blank hosts.
func TestLifecycle(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, bridge)
	w.write("host_vars/w1.yml", "node_labels: {example.org/rack: 7}\nnode_taints: ['dedicated=test:PreferNoSchedule']\n")
	w.write("host_vars/cp3.yml", "additional_sysctl: [{name: net.core.somaxconn, value: 8192}, {name: net.ipv4.ip_local_port_range, value: 33000 60000}]\n")
	w.phase("install", install)
	w.phase("a second apply changes nothing", secondApply)
	w.phase("drift is shown and mended", mendDrift)
	w.phase("no client notices a restart of the API servers", quietRestart)
	w.phase("refusals change nothing", refusals)
	w.phase("a worker joins with the first control plane off", addWithoutFirstPlane)
	w.phase("removal protects workloads and data", removal)
	w.phase("a broken node is not reported as working", blockedProxy)
	w.phase("a dead node is removed", deadRemoval)
	w.phase("tenants come to no harm", briefHostility)
	w.phase("every host comes back from a power cut", powerCut)
	w.phase("reset", reset)
}

func install(w *world) {
	blank := w.state(w.nodes()...)
	w.exits(3, words("apply"), "--yes")
	w.exits(3, words("apply --yes --expect-plan 0000"), "not the expected 0000")
	hash := w.json(0, "apply", "--dry-run").Hash
	w.expectUnchanged(blank)

	w.exits(0, words("apply --yes --expect-plan "+hash), "The network check passed on 5 nodes.")
	w.expectWorking(w.nodes()...)
	w.expectTidy()
	w.equal("label", w.kubectl(`get node w1 -o jsonpath='{.metadata.labels.example\.org/rack}'`), "7")
	w.equal("taint", w.kubectl(`get node w1 -o jsonpath='{.spec.taints[*].key}'`), "dedicated")
	w.equal("the worker's server", w.on("w1", "grep -o 'https://.*' /etc/kubernetes/kubelet.conf"), "https://127.0.0.1:6443")
	w.expectNone("-n kube-system get cm kubeadm-config kube-proxy -o yaml", "10.77.0.1[1-3]")

	status := w.json(0, "status", "--detailed-exitcode").Cluster
	w.equal("status", []any{status.Healthy, len(status.Nodes), status.Nodes[0].Etcd}, []any{true, 5, "healthy"})

	// The kubeconfig is for the operator's machine, so it is tried there, with a control plane's kubectl.
	kubeconfig, kubectl := filepath.Join(w.Dir, "admin.conf"), filepath.Join(w.Dir, "kubectl")
	w.check(os.WriteFile(kubeconfig, []byte(w.kubejet("kubeconfig").Stdout), 0o600))
	w.check(site.Command(running, "curl", "-fsSo", kubectl, lab.FileServer+"/kubectl").Run())
	w.check(os.Chmod(kubectl, 0o755))
	out, err := site.Command(running, kubectl, "--kubeconfig", kubeconfig, "--cache-dir", w.Dir, "get", "nodes", "-o", "name").Output()
	w.check(err)
	w.equal("nodes through the kubeconfig", len(strings.Fields(string(out))), 5)

	w.on("cp2", `kubeadm certs check-expiration; token=$(kubeadm token create); kubeadm token delete "$token"`)
}

func secondApply(w *world) {
	before := w.state(w.nodes()...)
	if doc := w.json(0, "apply", "--yes"); doc.Changed || len(doc.Steps) > 0 {
		w.Fatalf("the second apply ran %v", doc.Steps)
	}
	w.expectNoDrift()
	w.expectUnchanged(before)
}

func mendDrift(w *world) {
	w.on("w1", `sed -i '/10.77.0.12/d' /etc/nginx/nginx.conf; rm /opt/cni/bin/portmap`)
	w.on("cp2", `rm /etc/kubernetes/manifests/kube-scheduler.yaml`)
	w.write("host_vars/w2.yml", "kubelet_max_pods: 42\n")
	w.write("host_vars/w1.yml", "node_labels: {example.org/row: b}\n")
	w.exits(4, words("plan --detailed-exitcode"), "+    server 10.77.0.12:6443;", "-maxPods: 110", "+maxPods: 42", "/opt/cni/bin/portmap is missing")
	w.exits(0, words("status"), "cp2: no manifest for kube-scheduler", "w2: set up the kubelet", "`kubejet doctor` finds the cause")
	w.exits(0, words("status -e kube_pods_subnet=10.200.0.0/16"), "[setting-fixed]")

	before, nginx := w.state(w.nodes()...), w.on("w1", "pgrep -nx nginx")
	w.equal("steps", w.json(0, "apply", "--yes").changes(),
		[]string{"cp2 kube-scheduler", "w1 api-proxy", "w1 cni-plugins", "w1 node", "w2 kubeadm-patches", "w2 kubelet"})
	w.expectNoDrift()
	w.equal("nginx has a new worker, and so the mended config", w.on("w1", "pgrep -nx nginx") != nginx, true)
	w.expectUnchanged(state{"cp1": before["cp1"], "cp3": before["cp3"]})
	w.expectUnchanged(state{"cp2": before["cp2"]}, "kube-scheduler")
	w.expectUnchanged(state{"w1": before["w1"]}, "/etc/nginx/nginx.conf", "portmap", "programs/cni-plugins")
	w.expectUnchanged(state{"w2": before["w2"]}, "config.yaml", "kubeletconfiguration", "unit kubelet")
	w.eventually(w.admin, `[ "$(kubectl get node w2 -o jsonpath='{.status.capacity.pods}')" = 42 ]`)
	w.equal("labels and taints", w.kubectl(`get node w1 -o jsonpath='{.metadata.labels.example\.org/rack}|{.metadata.labels.example\.org/row}|{.spec.taints}'`), "|b|")
}

func addWithoutFirstPlane(w *world) {
	w.boot("w3")
	w.list(w.planes, []string{"w1", "w2", "w3"})
	// The site's own rule must outlive the node. It also cuts the host off from the file server, so kubejet has to send the files.
	w.on("w3", "iptables -A OUTPUT -p tcp --dport 8080 -d "+lab.Operator+" -m comment --comment site-rule -j REJECT")
	w.admin = "cp2"
	w.losePlane("cp1", "w1", "w2")

	w.forget()
	before := w.state("cp2", "cp3", "w1", "w2")
	doc := w.json(0, "node", "add", "w3", "--yes")
	if len(doc.Warnings) != 1 || doc.Warnings[0].Host != "cp1" || doc.Warnings[0].ID != "routes-stale" {
		w.Fatalf("want one warning, of cp1's routes, got %+v", doc.Warnings)
	}
	w.expectUnchanged(before, "/etc/kubejet/bridge-routes")
	w.expectReaches("w3", "w1")
	w.expectStayedReady("w1", "w2")

	w.boot("cp1")
	w.eventually("cp1", "kubectl get --raw /readyz && curl -fs 127.0.0.1:10248/healthz")
	w.equal("steps", w.json(0, "apply", "--yes").changes(), []string{"cp1 routes"})
	w.expectReaches("cp1", "w3")
	w.expectNoDrift()
	w.admin = "cp1"
}

// losePlane cuts a control plane's power, and expects each worker to learn of a Service that is made afterwards.
func (w *world) losePlane(plane string, workers ...string) {
	w.readySince = w.readyTimes(workers)
	w.powerOff(plane)
	w.eventually(w.admin, "kubectl --request-timeout 5s get service after-"+plane+
		" || kubectl --request-timeout 5s expose service witness --name after-"+plane+" --port 80 --target-port 8080")
	address := w.kubectl("get service after-" + plane + " -o jsonpath='{.spec.clusterIP}'")
	for _, worker := range workers {
		w.eventually(worker, "curl -fsm 2 http://"+address)
	}
	// Once the cluster has given up on the control plane, it has also had the time to give up on a worker.
	w.eventually(w.admin, "kubectl get node "+plane+" | grep NotReady")
	w.expectStayedReady(workers...)
}

func (w *world) readyTimes(nodes []string) string {
	return w.kubectl("get nodes " + strings.Join(slices.Concat(nodes, nodes[:1]), " ") +
		` -o jsonpath='{range .items[*].status.conditions[?(@.type=="Ready")]}{.status} since {.lastTransitionTime}; {end}'`)
}

func (w *world) expectStayedReady(workers ...string) {
	w.Helper()
	if now := w.readyTimes(workers); now != w.readySince || strings.Count(now, "True") <= len(workers) {
		w.Fatalf("the workers were %s and are %s", w.readySince, now)
	}
}

func blockedProxy(w *world) {
	const rule = "INPUT -i lo -p tcp --dport 6443 -j DROP"
	w.list(w.planes, []string{"w1", "w2", "w3"})
	w.on("w3", "iptables -I "+rule)
	w.exits(1, words("node add w3 --yes"), "[proxy-blocked]: w3:", "127.0.0.1:6443 are blocked", "--dport 6443 -j DROP")
	w.equal("the taint that keeps workloads away", w.kubectl("get node w3 -o yaml | grep -c 'key: kubejet.io/unverified'"), 1)

	w.on("w3", "iptables -D "+rule)
	w.exits(0, words("node add w2 w3 --yes"), "The network check passed on 2 nodes.")
	w.expectWorking("w2", "w3")
	w.expectTidy()
	w.expectNoDrift()
}

func powerCut(w *world) {
	w.powerOff(w.nodes()...)
	w.boot(w.nodes()...)
	w.expectWorking(w.nodes()...)
	w.settles()
}

func reset(w *world) {
	identity := w.json(0, "status").Cluster.Identity
	w.exits(3, words("reset --yes"), "not confirmed")
	w.exits(3, words("reset --confirm cluster.local"), "not confirmed")
	w.kubejet("reset", "--confirm", identity)
	for _, host := range w.nodes() {
		w.expectBlank(host)
	}
	w.exits(0, words("reset --confirm "+identity), "Nothing to do.")
	w.exits(0, words("status"), "No cluster is installed yet.")
}

func (w *world) expectBlank(host string) {
	w.Helper()
	w.equal("what is left on "+host, w.on(host, `
		ls -d /etc/{kubernetes,containerd,cni,kubejet,nginx/nginx.conf,etcd.env,ssl/etcd} /opt/cni /usr/local/bin/* /var/lib/{kubelet,containerd,etcd,kubejet}/* 2>/dev/null || true
		ls /sys/class/net | grep -E 'cni|flannel|kube|veth|cali|nodelocal|cilium|lxc' || true
		{ ! command -v iptables-save >/dev/null || iptables-save; nft list ruleset 2>/dev/null; } | grep -iE 'kube|cni|flannel|cali|cilium' || true
		ip route | grep 10.233 || true
		pgrep -l 'kube|containerd|etcd|nginx|coredns|pause|calico' || true`), "")
}
