//go:build lab

package e2e

import (
	"strings"
	"testing"
)

// hostile is a world with tenants, under traffic.
type hostile struct {
	*world
	view   *clusterView
	report func() (calls int, failures []string)
	// edits are scripts that fail if a hand edit is gone, by the host that they run on.
	edits map[string]string
}

func (w *world) hostile() *hostile {
	w.makeHostile()
	h := &hostile{world: w, view: w.view(), edits: map[string]string{w.workers[0]: "crictl info | grep -q '\"extra\"'; grep -qx precious /srv/db/file\n"}}
	w.operateStorage(h.view)
	for _, node := range w.nodes() {
		w.eventually(w.admin, "curl -fsm 2 http://"+site.Host(node).Address+":30081")
	}
	h.report = h.view.callShop()
	return h
}

// passes runs a command on full workers. It has to succeed with no waiver, and at no cost to the tenants.
func (h *hostile) passes(command string, texts ...string) {
	h.phase(command, func(w *world) {
		w.fill()
		w.exits(0, words(command+" --yes"), texts...)
		w.awaitTenants()
		calls, failures := h.report()
		if w.Logf("%d of %d calls failed", len(failures), calls); len(failures) > 0 || calls == 0 {
			w.Errorf("calls failed:\n%s", strings.Join(failures, "\n"))
		}
		for host, script := range h.edits {
			w.on(host, script)
		}
		w.expectTidy()
	})
}

// editByHand changes things that kubejet owns: a flag of the API server, a setting of a kubelet, and the Corefile.
func (h *hostile) editByHand(kubeletConfig string) {
	h.on(h.workers[0], "echo 'podPidsLimit: 4321' >>"+kubeletConfig+"; sed -i '/^podPidsLimit: -1/d' "+kubeletConfig+"; systemctl restart kubelet")
	h.kubectl(`-n kube-system get configmap coredns -o yaml | sed '0,/^ *errors/s//        # edited by hand\n&/' | kubectl replace -f -`)
	h.on(h.admin, `sed 's/^    - kube-apiserver$/&\n    - --min-request-timeout=1234/' /etc/kubernetes/manifests/kube-apiserver.yaml >/root/edited
		cat /root/edited >/etc/kubernetes/manifests/kube-apiserver.yaml`)
	h.edits[h.admin] = `pgrep -f 'kube-apiserver .*--min-request-timeout=123[4]'
		kubectl -n kube-system get configmap coredns -o jsonpath='{.data.Corefile}' | grep 'edited by hand'
		kubectl get --raw /api/v1/nodes/` + h.workers[0] + `/proxy/configz | grep '"podPidsLimit":4321'`
	h.eventually(h.admin, h.edits[h.admin])
}

// liveThrough is all that a site does to a cluster in a year. It begins with two workers, and has the name of a third.
func (h *hostile) liveThrough(spare, kubeletConfig string, usePath func(...string)) {
	h.write("group_vars/k8s_cluster/settings.yml", "kubelet_event_record_qps: 7\nevent_ttl_duration: 2h\n")
	h.passes("apply", "The network check passed")
	h.on(h.admin, "pgrep -f 'event-ttl=2h '; kubectl get --raw /api/v1/nodes/"+h.workers[1]+`/proxy/configz | grep '"eventRecordQPS":7'`)
	h.editByHand(kubeletConfig)

	stays, leaves := h.workers[0], h.workers[1]
	h.boot(spare)
	h.check(h.List(h.planes, []string{stays, leaves, spare}))
	h.passes("node add " + spare)
	h.passes("node remove " + leaves)
	h.list(h.planes, []string{stays, spare})
	h.check(site.Host(leaves).Remove(running))

	before := h.bootIDs(h.nodes()...)
	h.passes("node reboot --all", "[budget-blocks]", "StatefulSet shop/db: it has one replica")
	h.equal("rebooted", h.rebooted(before, h.nodes()...), h.nodes())
	h.passes("certs renew")
	usePath("1.33", "1.34")
	h.passes("upgrade")
	h.expectVersion("1.34.3", "3.5.36")
}

// TestHostile has Calico, which enforces the policies.
func TestHostile(t *testing.T) {
	w := newWorld(t, []string{"cp9"}, []string{"w11", "w12"}, fewPods)
	w.usePath("1.33")
	w.useCalico()
	w.kubejet("apply", "--yes")
	h := w.hostile()
	w.on(w.admin, `! curl -sm 3 "http://$(kubectl -n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{range .items[*]}{.spec.nodeName} {.status.podIP}{"\n"}{end}' |
		awk '$1 != "`+w.admin+`" { print $2; exit }'):8080/health"`)
	h.liveThrough("w13", "/var/lib/kubelet/config.yaml", w.usePath)
}

// TestHostileKubespray is the same in kubespray's layout.
func TestHostileKubespray(t *testing.T) {
	w := foreignWorld{world: newWorld(t, []string{"cp10"}, []string{"w14", "w15"}, fewPods+"etcd_version: 3.5.36\n")}
	w.build("kubespray", "1.33")
	w.kubejet("apply", "--yes")
	w.hostile().liveThrough("w16", "/etc/kubernetes/kubelet-config.yaml", w.usePath)
}

// briefHostility is the short form, for a cluster that is up already.
func briefHostility(w *world) {
	w.write("group_vars/kube_node.yml", fewPods)
	w.write("host_vars/w2.yml", "")
	w.kubejet("apply", "--yes")
	h := w.hostile()
	w.write("group_vars/kube_node.yml", "kubelet_max_pods: 9\nkubelet_event_record_qps: 7\n")
	h.passes("apply", "The network check passed on 2 nodes.")
	h.passes("node reboot "+w.workers[0], "[budget-blocks]", "StatefulSet shop/db: it has one replica")
	h.view.stop()
	w.endHostility()
}
