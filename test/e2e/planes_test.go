//go:build lab

package e2e

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
)

// expectPlanes checks etcd's members, the Nodes and every worker's proxy against the control planes that the world lists.
func (w *world) expectPlanes() {
	w.Helper()
	var members, servers []string
	for _, plane := range slices.Sorted(slices.Values(w.planes)) {
		members, servers = append(members, cmp.Or(w.memberNames[plane], plane)+" voter"), append(servers, site.Host(plane).Address)
	}
	if len(w.members) > 0 {
		members = strings.SplitAfter(strings.Join(slices.Sorted(slices.Values(w.members)), " voter")+" voter", "voter")[:len(w.members)]
	}
	w.equal("etcd's members", w.etcdctl(`member list | awk -F', ' '{ print $3, ($6 == "true" ? "learner" : "voter") }' | sort`), strings.Join(members, "\n"))
	w.equal("Nodes", w.kubectl("get nodes -l node-role.kubernetes.io/control-plane -o name | wc -l"), len(w.planes))
	slices.Sort(servers)
	for _, worker := range w.workers {
		w.equal("the proxy of "+worker, strings.Fields(w.on(worker, "grep -oE '10.77.0.[0-9]+' /etc/nginx/nginx.conf")), servers)
	}
	w.expectTidy()
	w.expectNoDrift()
}

const (
	hostEtcd  = "etcd_deployment_type: host\n"
	encrypted = "kube_encrypt_secret_data: true\n"
)

func TestControlPlanes(t *testing.T) { replacePlanes(t, "") }

func TestControlPlanesWithHostEtcd(t *testing.T) { replacePlanes(t, hostEtcd) }

// replacePlanes grows one control plane to three, and then replaces all three.
func replacePlanes(t *testing.T, vars string) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, bridge+encrypted+vars)
	w.kubejet("apply", "--yes")
	w.kubectl("create secret generic kept --from-literal key=value")
	w.boot("cp2", "cp3", "cp4", "cp5", "cp6", "w2")

	w.phase("one grows to three", func(w *world) {
		w.exits(3, words("node remove cp1 --yes"), "[last-control-plane]")
		w.list(threePlanes, w.workers)
		w.exits(0, words("node add cp2 cp3 --yes"), "The network check passed on 2 nodes.")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
	})
	w.phase("the first is replaced, by runs that are killed", func(w *world) {
		w.admin = "cp3"
		for _, event := range []string{"api-proxy: done", "retire: started", "etcd-leave: done"} {
			w.interrupt(os.Kill, event, "node", "remove", "cp1")
		}
		w.kubejet("node", "remove", "cp1", "--yes")
		w.expectBlank("cp1")
		w.list([]string{"cp4", "cp2", "cp3"}, w.workers)
		events := []string{"etcd-learner: done", "init: done", "etcd-voter: done", "cp4 node: done"}
		if vars == hostEtcd {
			// A service starts without the kubelet, and so votes before kubeadm runs.
			events[1], events[2] = events[2], events[1]
		}
		for _, event := range events {
			w.interrupt(os.Kill, event, "node", "add", "cp4")
		}
		w.kubejet("node", "add", "cp4", "--yes")
		w.expectPlanes()
	})
	w.phase("a dead one is replaced", func(w *world) {
		w.losePlane("cp2", "w1")
		w.list([]string{"cp2", "cp3", "cp4", "cp5"}, w.workers)
		w.exits(3, words("node add cp5 --yes"), "[etcd-unhealthy]: cp2:")
		w.exits(3, words("node remove cp3 --yes"), "[etcd-quorum]: cp3:")
		w.exits(0, words("node remove cp2 --dead --yes"), "CA keys")
		w.boot("cp2")
		w.exits(3, words("apply --yes"), "[member-removed]: cp2:")
		w.kubejet("node", "remove", "cp2", "--yes")
		w.expectBlank("cp2")
		w.list([]string{"cp3", "cp4", "cp5"}, w.workers)
		w.kubejet("apply", "--yes")
		w.equal("all Nodes", words(w.kubectl("get nodes -o jsonpath='{..metadata.name}'")), w.nodes())
		w.expectPlanes()
	})
	w.phase("the last is replaced after it has left the inventory", func(w *world) {
		w.admin = "cp5"
		w.list([]string{"cp3", "cp4", "cp5", "cp6"}, w.workers)
		w.kubejet("node", "add", "cp6", "--yes")
		w.list([]string{"cp4", "cp5", "cp6"}, w.workers)
		w.kubejet("node", "remove", "cp3", "--yes")
		w.expectBlank("cp3")
		w.expectPlanes()
	})
	w.phase("a worker joins, and nothing leads to an old address", func(w *world) {
		w.list(w.planes, []string{"w1", "w2"})
		w.kubejet("node", "add", "w2", "--yes")
		w.expectWorking(w.nodes()...)
		w.expectPlanes()
		w.equal("the Secret", w.on("cp6", "kubectl get secret kept -o jsonpath='{.data.key}'"), encoded("value"))
		// etcd reads its first member list only while it has no data.
		const old = `grep -E '10\.77\.0\.1[1-3]\b' | grep -v -e --initial-cluster= || true`
		w.eventually(w.admin, `[ -z "$(kubectl get nodes,pods,configmaps,endpointslices,daemonsets,deployments -A -o yaml | `+old+`)" ]`)
		for _, host := range w.nodes() {
			w.equal("old addresses on "+host, w.on(host, "{ grep -rs . /etc/{kubernetes,nginx,kubejet,etcd.env} || true; } | "+old), "")
		}
		w.on("cp4", "kubeadm token create --print-join-command --ttl 1m | grep 'kubeadm join'")
	})
}
