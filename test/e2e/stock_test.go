//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

// These tests run kubespray's stock settings, which are Calico, IPVS and etcd as a service, on hosts with kernels of their own.

const sample = "../../../shared/upstream/kubespray-sample-v2.30.0"

// stockWorld boots one VM, and gives it kubespray's sample with only what `site stock` prints added.
func stockWorld(t *testing.T, minor string) *world {
	w := emptyWorld(t, []string{"vm1"}, []string{"vm1"})
	err := os.CopyFS(filepath.Join(w.Dir, "inventory", "group_vars"), os.DirFS(sample+"/group_vars"))
	if errors.Is(err, fs.ErrNotExist) {
		// Of the sample's stack, only this is not a default too.
		w.Log("kubespray's sample is not here, so the inventory is a small one of our own")
		w.write("group_vars/all/etcd.yml", hostEtcd)
	} else {
		w.check(err)
	}
	w.useStock(minor)
	w.boot("vm1")
	return w
}

// useStock puts these minors on the mirror, with kube_version at the last. The file sorts after the sample's, and so wins.
func (w *world) useStock(minors ...string) {
	vars, err := site.Stock(running, minors...)
	w.check(err)
	w.write("group_vars/k8s_cluster/site.yml", vars)
}

// expectStockStack makes sure that nothing has quietly given the cluster an easier stack.
func (w *world) expectStockStack() {
	w.Helper()
	for _, node := range w.nodes() {
		// 0AE90001:01BB is 10.233.0.1:443, the API's Service.
		w.eventually(node, "grep -q '^TCP  0AE90001:01BB rr' /proc/net/ip_vs && ip link show vxlan.calico")
		w.equal("cgroups of "+node, w.on(node, "stat -fc %T /sys/fs/cgroup"), "cgroup2fs")
	}
	w.equal("etcd", w.on(w.admin, "systemctl is-active etcd"), "active")
	if os.Getenv("KUBEJET_LAB_PROGRAMS") != "" {
		w.equal("a pod's name server", w.kubectl("exec daemonset/witness -- grep nameserver /etc/resolv.conf"), "nameserver 169.254.25.10")
	}
}

// expectHealthy has the second apply find nothing to do, and the doctor nothing to say.
func (w *world) expectHealthy() {
	w.Helper()
	w.equal("steps of a second apply", w.json(0, "apply", "--yes").Steps, "[]")
	// On emulated cores a controller may lose its lease and restart, which the doctor rightly reports until it is back.
	w.diagnosed("")
}

const guardedServer = `
apiVersion: v1
kind: Pod
metadata: {name: policed, labels: {app: policed}}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 1
  containers: [{name: main, image: "` + lab.BusyboxImage + `", command: [sh, -c, 'echo ok >/tmp/index.html; httpd -p 8081 -h /tmp; exec httpd -f -p 8080 -h /tmp']}]`

const onePortOnly = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: policed}
spec: {podSelector: {matchLabels: {app: policed}}, ingress: [{ports: [{port: 8080}]}]}`

// expectPolicyEnforced has a pod on one node call two ports of a pod on another, before and after a policy closes one of them.
func (w *world) expectPolicyEnforced(from, to string) {
	w.Helper()
	w.create(fmt.Sprintf(guardedServer, to))
	call := func(port int) string {
		return fmt.Sprintf(`kubectl exec "$(kubectl get pods -l app=witness --field-selector spec.nodeName=%s -o name)" -- `+
			`sh -c "timeout 5 wget -qO- http://$(kubectl get pod policed -o jsonpath='{.status.podIP}'):%d || echo closed"`, from, port)
	}
	w.eventually(w.admin, call(8081)+" | grep -x ok")
	w.create(onePortOnly)
	w.eventually(w.admin, call(8081)+" | grep -x closed && "+call(8080)+" | grep -x ok")
	w.kubectl("delete networkpolicy/policed pod/policed --wait=false")
}

// installedStock is the sample on one VM, once all of its pods have come up.
func installedStock(t *testing.T, minor string) *world {
	w := stockWorld(t, minor)
	w.exits(0, words("apply --yes"), "The network check passed on 1 node.")
	w.eventually(w.admin, "kubectl -n kube-system wait --for condition=Ready pods --all --timeout 60s")
	return w
}

// TestStock takes a worker through its life. TestStockUpgrade has the rest of a cluster's, since emulated hosts are too slow for all in one part.
func TestStock(t *testing.T) {
	w := installedStock(t, "1.34")
	w.phase("node add", func(w *world) {
		w.boot("vm2")
		w.list(w.planes, []string{"vm1", "vm2"})
		w.kubejet("node", "add", "vm2", "--yes")
		w.expectWorking(w.nodes()...)
		w.expectStockStack()
		w.expectPolicyEnforced("vm1", "vm2")
		w.equal("a container's AppArmor profile", w.kubectl("exec daemonset/witness -- cat /proc/self/attr/current"), "cri-containerd.apparmor.d (enforce)")
		w.expectHealthy()
	})
	w.phase("node reboot", func(w *world) {
		w.kubejet("node", "reboot", "vm2", "--yes")
		w.expectWorking("vm2")
		w.equal("what the boot has set", w.on("vm2", "tail -n +2 /proc/swaps; sysctl -n fs.inotify.max_user_instances"), "8192")
	})
	w.phase("node remove", func(w *world) {
		w.kubejet("node", "remove", "vm2", "--yes")
		w.expectBlank("vm2")
		w.equal("IPVS services and swap lines", w.on("vm2", "grep -cE '^(TCP|UDP)' /proc/net/ip_vs || true; grep -c '^/swapfile' /etc/fstab"), "0\n1")
	})
}

func TestStockUpgrade(t *testing.T) {
	w := installedStock(t, "1.33")
	w.phase("upgrade", func(w *world) {
		w.useStock("1.33", "1.34")
		w.kubejet("upgrade", "--yes")
		w.expectVersion("1.34.3", "3.5.36")
	})
	w.phase("backup and restore", func(w *world) {
		w.keepSecret("before")
		file := w.backUp()
		w.keepSecret("after")
		w.kubejet("etcd", "restore", file, "--yes", "--accept-data-loss")
		w.expectSecrets("before")
		w.expectWorking("vm1")
		w.expectStockStack()
		w.expectHealthy()
		w.expectTidy()
	})
}
