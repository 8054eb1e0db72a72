//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	// oldEtcd is a tag that has to take a patch release before 3.6.
	oldEtcd = "etcd_version: 3.5.21\n"
	newEtcd = "etcd_version: 3.6.17\n"
)

// expectVersion looks at the kubelets, the pods of Kubernetes and etcd itself.
func (w *world) expectVersion(kube, etcd string) {
	w.Helper()
	w.equal("kubelets", w.kubectl(`get nodes -o jsonpath='{range .items[*]}{.status.nodeInfo.kubeletVersion}{"\n"}{end}' | sort -u`), "v"+kube)
	w.eventually(w.admin, `[ "$(kubectl -n kube-system get pods -o yaml | grep -oE 'image: .*/kube-(apiserver|controller-manager|scheduler|proxy):.*' | sed 's/.*://' | sort -u)" = v`+kube+` ]`)
	w.equal("etcd", w.etcdctl(`endpoint status --cluster -w json | grep -oE '"version":"[^"]*"' | sort -u`), `"version":"`+etcd+`"`)
}

// expectKeysOnlyOnPlanes looks for the backup from before an upgrade, which a restore has to accept.
func (w *world) expectKeysOnlyOnPlanes(version string) {
	w.Helper()
	var kept string
	for _, plane := range w.planes {
		kept = plane + ":" + w.on(plane, "ls /var/backups/kubejet-before-upgrade/"+version+"-*.tar.gz")
	}
	w.exits(0, words("etcd restore --dry-run --accept-data-loss "+kept), "Kubernetes "+version[1:])
	found, err := exec.Command("find", filepath.Join(w.Dir, "home"), "-name", "*.tar.gz*").Output()
	w.check(err)
	w.equal("backups on the workstation", string(found), "")
}

// TestUpgrade takes three control planes and two workers through three minors in one command, under load.
func TestUpgrade(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, bridge+oldEtcd)
	w.usePath("1.31")
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	w.create(web)
	w.kubectl("rollout status deployment web")
	w.usePath("1.31", "1.32", "1.33", "1.34")
	w.write("group_vars/k8s_cluster/cluster.yml", bridge+newEtcd)

	w.phase("what would stop it is named first", func(w *world) {
		before := w.state(w.nodes()...)
		w.exits(3, words("apply --yes"), "[version-changed]", "kubejet upgrade")
		w.exits(3, words("upgrade --yes -e kube_version=1.30.3"), "[downgrade]")
		w.exits(3, words("upgrade --yes --limit w1"), "[upgrade-needs-host]: cp1, cp2, cp3:")
		w.exits(3, words("upgrade --yes -e kubejet_upgrade_versions=1.32.11"), "1.32.11")
		w.kubectl("create poddisruptionbudget strict --selector app=web --min-available 2")
		w.eventually(w.admin, `[ "$(kubectl get pdb strict -o jsonpath='{.status.currentHealthy}')" = 2 ]`)
		w.exits(0, words("upgrade --dry-run"), "[budget-blocks]", "default/strict holds pod web-")
		w.kubectl("delete pdb strict")
		w.expectUnchanged(before)

		// Both were still there in 1.31.
		dropped := `{"kubelet_custom_flags": ["--register-schedulable=true"], "kube_apiserver_feature_gates": ["ValidatingAdmissionPolicy=true"]}`
		w.exits(3, []string{"upgrade", "--yes", "-e", dropped}, "[setting-dropped]", "kubelet 1.34.3", "register-schedulable", "kube-apiserver 1.32.3", "ValidatingAdmissionPolicy")
		w.exits(0, words("upgrade --prepare --yes"), "All is in place for 1.34.3")
		w.expectUnchanged(before, "/staged/", "/turns/")
		w.expectNone("get nodes", "SchedulingDisabled")
	})
	w.phase("1.31 to 1.34", func(w *world) {
		log := filepath.Join(w.Dir, "hooks")
		w.write("group_vars/all/hooks.yml", "kubejet_hooks:\n  before: {run: 'echo before $KUBEJET_NODE >>"+log+"', local: true}\n"+
			"  after: ['kubelet --version >/root/after', {run: 'echo after $KUBEJET_NODE >>"+log+"', local: true}]\n")
		asked, err := site.Requests()
		w.check(err)
		stopCalls, stopWrites := w.callWeb("w1"), w.writeThrough("w2")
		w.exits(0, words("upgrade --yes"), "Now: etcd to v3.5.33", "Now: etcd to v3.6.17", "The network check passed on 5 nodes.")
		stopCalls()
		stopWrites()
		w.expectVersion("1.34.3", "3.6.17")
		for _, plane := range w.planes {
			w.equal("back-offs under the new kubelet of "+plane, w.on(plane, `journalctl _SYSTEMD_INVOCATION_ID="$(systemctl show -p InvocationID --value kubelet)" >/root/kubelet.log
				grep -q 'Started kubelet' /root/kubelet.log; grep -E 'back-off .* container=(etcd|kube-apiserver)' /root/kubelet.log || true`), "")
		}
		hooks, err := os.ReadFile(log)
		w.check(err)
		w.equal("turns", strings.Fields(string(hooks)), "[before cp1 after cp1 before cp2 after cp2 before cp3 after cp3 before w1 after w1 before w2 after w2]")
		w.equal("the node's hook", w.on("w2", "cat /root/after"), "Kubernetes v1.34.3")
		all, err := site.Requests()
		w.check(err)
		w.equal("downloads after --prepare", all[len(asked):], "[]")
		w.expectKeysOnlyOnPlanes("v1.31.4")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
		w.exits(0, words("upgrade --yes"), "Nothing to do.")
	})
	w.phase("the first control plane can still be lost", func(w *world) {
		w.admin = "cp2"
		w.losePlane("cp1", "w1", "w2")
	})
}

// upgradeSmall takes one control plane and a worker along a path, and ends with a plain kubeadm that still knows the cluster.
func upgradeSmall(t *testing.T, from, to string, flags []string, minors ...string) *world {
	w, _, _ := smallWorld(t, bridge+from)
	w.usePath(minors[0])
	w.kubejet(append(words("apply --yes"), flags...)...)
	w.expectWorking(w.nodes()...)
	w.usePath(minors...)
	w.write("group_vars/k8s_cluster/cluster.yml", bridge+to)
	w.kubejet(append(words("upgrade --yes"), flags...)...)
	w.expectWorking(w.nodes()...)
	w.expectPlanes()
	w.on(w.admin, "kubeadm certs check-expiration; kubeadm upgrade diff $(kubeadm version -o short)")
	return w
}

// TestUpgradeOldest goes from containerd 1.6 to 2, with a landing on the way.
func TestUpgradeOldest(t *testing.T) {
	// The lab has no etcd as old as 1.22 needs. With HTTP on a port of its own, a new one is as lenient.
	const lenient = "etcd_extra_vars: {ETCD_LISTEN_CLIENT_HTTP_URLS: 'https://127.0.0.1:2383'}\n"
	upgradeSmall(t, lenient, lenient, words("--ignore-check version-too-old --ignore-check containerd-step"), "1.22", "1.23", "1.24", "1.25").expectVersion("1.25.3", "3.5.36")
}

// TestUpgradeMiddle takes six minors in one command.
func TestUpgradeMiddle(t *testing.T) {
	upgradeSmall(t, "", "", words("--ignore-check version-too-old"), "1.25", "1.26", "1.27", "1.28", "1.29", "1.30", "1.31").expectVersion("1.31.4", "3.5.36")
}

func TestUpgradeNewest(t *testing.T) {
	const cgroups = "kubelet_fail_cgroup_v1: false\n"
	w := upgradeSmall(t, cgroups, cgroups+newEtcd, nil, "1.34", "1.35", "1.36")
	w.expectVersion("1.36.3", "3.6.17")
	w.expectNothingLeftForKubeadm()
}

// expectNothingLeftForKubeadm has kubeadm upgrade the cluster to the version that it runs, which must bring no object that it lacked.
func (w *world) expectNothingLeftForKubeadm() {
	const objects = "get clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,configmaps -A -o name"
	before := words(w.kubectl(objects))
	w.on(w.admin, `kubeadm upgrade apply "$(kubeadm version -o short)" --yes --certificate-renewal=false --patches /etc/kubernetes/patches --ignore-preflight-errors SystemVerification`)
	w.equal("what only kubeadm makes", slices.DeleteFunc(words(w.kubectl(objects)), func(name string) bool { return slices.Contains(before, name) }), "[]")
}

// TestUpgradeRollback has a kubelet that passes every trial, and then does not stay up on the only control plane.
func TestUpgradeRollback(t *testing.T) {
	const dropIn = "/etc/systemd/system/kubelet.service.d/fault.conf"
	w, _, _ := smallWorld(t, bridge)
	w.usePath("1.33")
	w.kubejet("apply", "--yes")
	w.on(w.admin, `mkdir -p "$(dirname `+dropIn+`)"; cat >`+dropIn+` <<'UNIT'
[Service]
ExecStartPost=/bin/sh -c 'if /usr/local/bin/kubelet --version | grep -q v1.34; then (sleep 1; kill -9 $MAINPID) & fi'
UNIT
systemctl daemon-reload`)
	w.usePath("1.33", "1.34")
	w.write("group_vars/k8s_cluster/etcd.yml", newEtcd)
	w.exits(1, words("upgrade --yes"), "[rolled-back]: "+w.admin, "the kubelet does not stay up")
	w.equal("the kubelet", w.on(w.admin, "kubelet --version"), "Kubernetes v1.33.4")
	w.expectWorking(w.nodes()...)

	w.on(w.admin, "rm "+dropIn+"; systemctl daemon-reload")
	w.kubejet("upgrade", "--yes")
	w.expectVersion("1.34.3", "3.6.17")
	w.expectPlanes()
}
