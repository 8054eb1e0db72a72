//go:build lab

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// interrupt sends kubejet a signal as soon as it reports the event.
func (w *world) interrupt(signal os.Signal, event string, args ...string) {
	w.Helper()
	sent := false
	result := w.watch(func(line string, process *os.Process) {
		if !sent && strings.Contains(line, event) {
			sent = true
			w.check(process.Signal(signal))
		}
	}, append(args, "--yes")...)
	if !sent {
		w.Fatalf("the event %q never came: %s", event, result)
	}
	if signal != os.Kill {
		w.expect(result, 1, "Run the same command again")
	}
	for _, host := range w.nodes() {
		w.eventually(host, "flock -n /run/kubejet.lock true")
	}
}

// TestInterrupted cuts off each operation again and again, each time a little further on.
func TestInterrupted(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1"}, bridge)
	w.phase("install", func(w *world) {
		for _, event := range []string{"sysctls: done", "ca: started", "init: started", "api-server: done", "join: started", "check: started"} {
			w.interrupt(os.Kill, event, "apply")
		}
		w.kubejet("apply", "--yes")
		w.expectWorking(w.nodes()...)
		w.expectTidy()
		w.expectNoDrift()
	})
	w.boot("w2")
	w.list(w.planes, []string{"w1", "w2"})
	w.phase("add", func(w *world) {
		w.interrupt(syscall.SIGINT, "containerd: started", "node", "add", "w2")
		for _, event := range []string{"join: done", "w2 kubelet: done", "routes: started", "check: started"} {
			w.interrupt(os.Kill, event, "node", "add", "w2")
		}
		w.exits(4, words("plan --detailed-exitcode"))
		w.expect(w.watch(func(line string, _ *os.Process) {
			if strings.Contains(line, "check: started") {
				w.exits(5, words("apply --yes"), "another run holds the lock: `kubejet node add` by root")
			}
		}, words("node add w2 --yes")...), 0)
		w.expectWorking("w2")
		w.expectTidy()
		w.expectNoDrift()
	})
	w.phase("remove", func(w *world) {
		for _, event := range []string{"cordon: done", "clean: started", "delete: done"} {
			w.interrupt(os.Kill, event, "node", "remove", "w2")
		}
		w.kubejet("node", "remove", "w2", "--yes")
		w.expectBlank("w2")
		w.list(w.planes, []string{"w1"})
		w.expectTidy()
		w.expectNoDrift()
	})
}

// TestRollback gives a running cluster settings that break it, and takes away what it cannot run without.
func TestRollback(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1", "w2"}, bridge)
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)

	w.phase("a bad kubelet flag stops at the first worker", func(w *world) {
		before := w.state("w2")
		w.write("group_vars/kube_node.yml", "kubelet_custom_flags: [--no-such-flag]\n")
		w.exits(1, words("apply --yes"), "[rolled-back]: w1:", "no-such-flag")
		w.expectUnchanged(before)
		w.write("group_vars/kube_node.yml", "")
	})
	w.phase("a bad API server flag is undone", func(w *world) {
		w.exits(1, []string{"apply", "--yes", "-e", `{"kube_kubeadm_apiserver_extra_args": {"no-such-flag": "1"}}`}, "[rolled-back]: cp1:", "no-such-flag")
		w.expectNone("-n kube-system get cm kubeadm-config -o yaml", "no-such-flag")
		w.kubejet("apply", "--yes")
		w.expectNoDrift()
	})
	w.phase("a run pauses between nodes", func(w *world) {
		w.write("group_vars/kube_node.yml", "kubelet_max_pods: 60\ncontainerd_base_runtime_spec_rlimit_nofile: 8192\nloadbalancer_apiserver_healthcheck_port: 8081\n")
		w.write("group_vars/kube_control_plane.yml", "loadbalancer_apiserver_healthcheck_port: 8081\nsupplementary_addresses_in_ssl_keys: [api.example.org]\n")
		w.exits(6, words("apply --yes --stop-after 1ms"), "--stop-after")
		w.kubejet("apply", "--yes")
		w.on("w2", "curl -fs 127.0.0.1:8081/healthz")
		w.eventually("cp1", "curl -fs --cacert /etc/kubernetes/pki/ca.crt --resolve api.example.org:6443:127.0.0.1 https://api.example.org:6443/readyz")
		w.expectNoDrift()
	})
	w.phase("a cluster whose API is down is repaired", func(w *world) {
		w.on("w1", "systemctl stop kubelet containerd; rm /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/nginx-proxy.yml")
		w.kubectl("delete node w2")
		w.on("cp1", "rm /etc/kubernetes/manifests/{etcd,kube-apiserver}.yaml /etc/kubernetes/{admin.conf,pki/apiserver.key}")
		w.eventually("cp1", "! pgrep -x 'etcd|kube-apiserver'")
		w.exits(4, words("apply --yes"), "only the control planes were repaired")
		w.kubejet("apply", "--yes")
		w.kubectl("delete pods -l app=witness --force")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
	})
	w.phase("plain kubeadm upgrades it", func(w *world) {
		w.on("cp1", `kubeadm upgrade apply "$(kubeadm version -o short)" --yes --patches /etc/kubernetes/patches --ignore-preflight-errors SystemVerification`)
		w.on("w1", "kubeadm upgrade node --patches /etc/kubernetes/patches --ignore-preflight-errors SystemVerification; systemctl restart kubelet")
		w.expectWorking(w.nodes()...)
		w.equal("kube-proxy's server", w.kubectl("-n kube-system get cm kube-proxy -o jsonpath='{.data}' | grep -oE 'https://[0-9.:]+'"), "https://127.0.0.1:6443")
		w.on("w1", "grep -x 'maxPods: 60' /var/lib/kubelet/config.yaml")
		w.kubejet("apply", "--yes")
		w.expectNoDrift()
	})
}
