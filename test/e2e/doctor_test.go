//go:build lab

package e2e

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

// findings gives each as "host id", with a question mark after a warning.
func (d document) findings() string {
	var all []string
	for _, each := range d.Findings {
		all = append(all, strings.TrimSpace(each.Host+" "+each.ID)+map[string]string{"warning": "?"}[each.Severity])
	}
	return strings.Join(all, ", ")
}

// diagnosed waits for a planted fault to show as exactly these findings, and expects the texts among what is said of them.
func (w *world) diagnosed(want string, texts ...string) {
	w.Helper()
	code := 4
	if want == "" || strings.Count(want, "?") > strings.Count(want, ",") {
		code = 0
	}
	for deadline := time.Now().Add(100 * time.Second); ; time.Sleep(2 * time.Second) {
		result := w.watch(nil, "doctor", "-o", "json")
		got := w.parse(result).findings()
		if got == want {
			w.expect(result, code, texts...)
			return
		} else if time.Now().After(deadline) {
			w.Fatalf("want the findings %q, got %q: %s", want, got, result)
		}
		w.Log("so far:", got)
	}
}

func (w *world) fixes(steps ...string) {
	w.Helper()
	doc := w.json(0, "doctor", "--fix", "--yes")
	w.equal("steps", doc.changes(), steps)
	w.equal("findings after the repair", doc.findings(), "")
}

// TestPlainJoin is the story of a node that is green and serves nothing.
func TestPlainJoin(t *testing.T) {
	w, _, _ := smallWorld(t, bridge)
	stray := w.workers[0]
	w.list(w.planes, nil)
	w.kubejet("apply", "--yes")
	w.exits(0, words("doctor"), "No faults.")

	w.kubectl("-n kube-system scale deployment coredns --replicas 0")
	w.diagnosed("dns-down", "scale deployment coredns --replicas 2")
	w.exits(4, words("status --detailed-exitcode"), "NOT WELL: no DNS pod is ready", "kubejet doctor")
	w.kubectl("-n kube-system scale deployment coredns --replicas 2")
	w.kubectl("-n kube-system rollout status deployment coredns")

	if out, err := site.Script(running, "join-by-hand", w.admin, stray).CombinedOutput(); err != nil {
		w.Fatalf("%v: %s", err, out)
	}
	w.kubectl("wait --for condition=Ready --timeout 2m node/" + stray)
	w.eventually(stray, "crictl ps | grep kube-proxy")
	w.on(stray, "! curl -skm 2 https://10.233.0.1/livez")
	w.exits(4, words("doctor"), "[node-unlisted]: "+stray)

	w.list(w.planes, []string{stray})
	before := w.state(w.nodes()...)
	found := w.json(4, "doctor").Findings
	w.equal("the first finding", found[0].Host+" "+found[0].ID, stray+" proxy-missing")
	w.Log(w.exits(3, words("doctor --fix"), "+ /etc/kubernetes/manifests/nginx-proxy.yml", "--yes"))
	w.expectUnchanged(before)

	w.exits(0, words("doctor --fix --yes"), "The network check passed", "No faults.")
	w.expectWorking(w.nodes()...)
	w.expectTidy()
	w.expectNoDrift()
}

// TestDoctor plants one fault after another.
func TestDoctor(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1"}, "kube_network_plugin: flannel\nsite_password: planted-in-the-inventory\n")
	manifest, err := site.SmallFlannelManifest(running)
	w.check(err)
	w.write("group_vars/all/flannel.yml", manifestVars(manifest))
	w.kubejet("apply", "--yes")
	w.phase("no false alarm, and no change", func(w *world) {
		w.eventually(w.admin, "kubectl -n kube-system rollout status deployment coredns")
		before := w.state(w.nodes()...)
		w.equal("findings", w.json(0, "doctor", "--fix").findings(), "")
		w.expectUnchanged(before)
	})
	for _, faults := range []func(*world){workerFaults, networkFaults, clusterFaults, etcdFaults} {
		faults(w)
	}
}

// planted plants a fault, expects its findings, and takes it away again. A failure does not end the scenario.
func (w *world) planted(host, plant, undo, want string, texts ...string) {
	outer := w.T
	defer func() { w.T = outer }()
	outer.Run(want, func(t *testing.T) {
		w.T = t
		w.on(host, plant)
		defer w.on(host, undo)
		w.diagnosed(want, texts...)
	})
}

// repaired plants a fault, and expects --fix to mend it by these steps.
func (w *world) repaired(host, plant, want string, steps ...string) {
	w.phase(want, func(w *world) {
		w.on(host, plant)
		w.diagnosed(want)
		w.fixes(steps...)
	})
}

func (w *world) filtered(host, rule, want string, texts ...string) {
	w.planted(host, "iptables -I "+rule, "iptables -D "+rule, want, texts...)
}

func workerFaults(w *world) {
	w.repaired("w1", "sed -i s/10.77.0.12/10.77.0.99/ /etc/nginx/nginx.conf; rm /opt/cni/bin/portmap; sysctl -w net.ipv4.ip_forward=0",
		"w1 forwarding-off, w1 proxy-stale, w1 cni-program-missing", "w1 api-proxy", "w1 cni-plugins", "w1 sysctls")
	w.repaired("w1", "rm /etc/cni/net.d/*", "w1 cni-config-missing", "w1 flannel-files")
	w.repaired("w1", "echo nonsense >>/etc/nginx/nginx.conf; crictl stop $(crictl ps -q --name nginx)", "w1 proxy-dead", "w1 api-proxy")
	// The lab's hosts share the machine's swap and clock, so each only shows a false one.
	w.planted("w1", "cp /proc/swaps /root/swaps; echo '/swapfile file 1024 0 -2' >>/proc/swaps", "cat /root/swaps >/proc/swaps", "w1 swap-on")
	w.planted("w1", `printf '#!/bin/sh\nexec /bin/date -d "10 minutes" "$@"\n' | install /dev/stdin /usr/local/bin/date`, "rm /usr/local/bin/date", "w1 clock-skew", "ahead of")
	w.planted("w1", "mkdir -p /var/lib/etcd; mount -t tmpfs -o size=1m none /var/lib/etcd; ! cat /dev/zero >/var/lib/etcd/full", "umount /var/lib/etcd", "w1 disk-full", "100% full")
}

func networkFaults(w *world) {
	w.filtered("w1", "INPUT -p udp --dport 8472 -j DROP", "w1 pods-cut-off", "UDP port 8472", "--dport 8472 -j DROP")
	w.filtered("w1", "INPUT -p udp -m length --length 1300:65535 -j DROP", "w1 large-packets-lost", "MTU")
	w.planted("w1", "ip link set eth0 mtu 1400", "ip link set eth0 mtu 1500; ip link set flannel.1 mtu 1450", "w1 mtu-wrong")
	// It hangs, and does not dial again once the proxy has closed its connection.
	w.planted("w1", `kill -STOP "$(pgrep -x kube-proxy)"; pkill -HUP -o nginx`, `kill -CONT "$(pgrep -x kube-proxy)"`, "w1 kube-proxy-cut-off")
	w.filtered("w1", "INPUT -i lo -p tcp --dport 6443 -j DROP", "w1 proxy-blocked", "--dport 6443 -j DROP")
}

func clusterFaults(w *world) {
	w.planted("cp1", "kubectl cordon w1", "kubectl uncordon w1", "w1 cordon-left?", "kubectl uncordon w1")
	w.phase("a report holds the logs, and no secret", func(w *world) {
		w.kubectl(`run typo --image ` + lab.Registry + `/typo:1 --env PASSWORD=planted-in-a-pod`)
		defer w.kubectl("delete pod typo")
		w.diagnosed("w1 image-pull-failed", "the registry does not have it", "default/typo")
		w.exits(4, []string{"doctor", "--report", w.file("report.tar.gz")}, "Wrote")
		content, err := exec.Command("tar", "-xzOf", w.file("report.tar.gz")).Output()
		w.check(err)
		for text, wanted := range map[string]bool{"image-pull-failed": true, "kubelet[": true, "planted-in": false, "PRIVATE KEY": false, "key-data": false} {
			w.equal("the report holds "+text, strings.Contains(string(content), text), wanted)
		}
		w.exits(3, []string{"doctor", "--report", w.file("report.tar.gz")}, "[file-exists]")
	})
	w.repaired("cp1", `kubectl -n kube-public get cm cluster-info -o yaml | sed -E 's|https://[0-9.]+|https://10.77.0.99|' | kubectl replace -f -
		kubectl -n kube-system get cm coredns -o yaml | sed 's|forward . /etc/resolv.conf|forward . 127.0.0.1|' | kubectl replace -f -
		kubectl -n kube-system delete pod -l k8s-app=kube-dns --now`, "dns-loop, cluster-info-dead", "cluster-info", "coredns")
}

func etcdFaults(w *world) {
	w.phase("a ghost member", func(w *world) {
		id := strings.Fields(w.etcdctl("member add ghost --peer-urls https://10.77.0.99:2380"))[1]
		defer w.etcdctl("member remove " + id)
		w.diagnosed("etcd-ghost-member", "etcdctl member remove "+id)
	})
	w.phase("no quorum", func(w *world) {
		for _, plane := range []string{"cp2", "cp3"} {
			w.on(plane, "rm /etc/kubernetes/manifests/etcd.yaml")
		}
		w.diagnosed("cp2 etcd-member-down, cp3 etcd-member-down, etcd-no-quorum", "etcd.yaml is missing")
		w.exits(0, words("doctor --fix --yes"), "No faults.")
	})
	w.phase("a full database", func(w *world) {
		// etcd raises the alarm itself when a write would pass its quota.
		w.on("cp1", `sed -i '/^    - etcd$/a\    - --quota-backend-bytes=1000000' /etc/kubernetes/manifests/etcd.yaml`)
		w.diagnosed("etcd-full", "NOSPACE")
	})
	w.phase("expired certificates", func(w *world) {
		w.age(time.Now().Add(-time.Hour))
		w.diagnosed("cp1 certificates-expired, cp2 certificates-expired, cp3 certificates-expired, w1 certificates-expired, etcd-full", "kubejet certs renew")
	})
}

// TestDeletedNode repairs at once, while the node's pods are still there with the addresses of its former pod range.
func TestDeletedNode(t *testing.T) {
	for _, network := range []string{"bridge", "flannel"} {
		t.Run(network, func(t *testing.T) {
			w, _, _ := smallWorld(t, bridge)
			if network == "flannel" {
				manifest, err := site.SmallFlannelManifest(running)
				w.check(err)
				w.write("group_vars/k8s_cluster/cluster.yml", "kube_network_plugin: flannel\n"+manifestVars(manifest))
			}
			w.kubejet("apply", "--yes")
			w.expectWorking(w.nodes()...)
			worker := w.workers[0]
			w.kubectl("delete node " + worker)
			w.exits(4, words("status --detailed-exitcode"), worker+": its Node has been deleted")
			w.exits(0, words("doctor --fix --yes"), "whose Node was deleted", "No faults")
			w.expectWorking(w.nodes()...)
			w.expectNoDrift()
		})
	}
}
