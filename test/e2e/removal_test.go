//go:build lab

package e2e

import (
	"os"
	"strings"

	"github.com/kubejet/kubejet/test/lab"
)

const container = `terminationGracePeriodSeconds: 1, containers: [{name: main, image: "` + lab.BusyboxImage + `", command: [sleep, "9999"]}]`

// guarded is an application that prefers w3, under a budget that needs its one pod.
const guarded = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: guarded}
spec:
  selector: {matchLabels: {app: guarded}}
  template:
    metadata: {labels: {app: guarded}}
    spec: {nodeSelector: {guarded: here}, ` + container + `,
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: guarded}}}]}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guarded}
spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}`

const localData = `
apiVersion: v1
kind: Pod
metadata: {name: ownerless}
spec: {nodeName: w3, ` + container + `}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk-of-w3}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv/data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w3]}]}]}}`

// attachment is what a storage driver keeps until it has detached a volume. The test plays the driver.
const attachment = `
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: slow-disk}
spec: {attacher: test.example.org, nodeName: w3, source: {persistentVolumeName: slow-disk}}`

// strayTask prints the id of a container's process that is outside its cgroup, as one can be whose start a kubelet's restart cut short.
const strayTask = `ctr -n k8s.io run -d "$(ctr -n k8s.io images ls -q | grep /pause: | head -n 1)" stray >/dev/null
pid=$(ctr -n k8s.io tasks ls | awk '$1 == "stray" {print $2}')
for procs in /sys/fs/cgroup/{devices,init.scope}/cgroup.procs; do [ ! -e $procs ] || echo $pid >$procs; done
echo $pid`

func removal(w *world) {
	w.kubectl("label node w3 guarded=here")
	w.create(guarded)
	w.eventually(w.admin, "kubectl get pdb guarded -o jsonpath='{.status.currentHealthy}' | grep -x 1")
	w.exits(0, words("node remove w3 --dry-run"), "budget default/guarded holds pod guarded-")

	// With a second replica that has nowhere to run, the budget might yet allow the eviction, and never does.
	w.kubectl("scale deployment guarded --replicas 2")
	w.eventually(w.admin, "kubectl get pdb guarded -o jsonpath='{.status.expectedPods} {.status.currentHealthy}' | grep -x '2 1' || "+
		"kubectl get pods -l app=guarded | grep Pending")
	w.exits(1, words("node remove w3 --yes -e drain_timeout=4s -e drain_retries=0"), "is held by the disruption budget guarded")
	w.equal("pods that the budget guards", w.kubectl("get pods -l app=guarded --field-selector status.phase=Running -o jsonpath='{.items[*].spec.nodeName}'"), "w3")
	w.equal("cordon after a failed drain", w.kubectl("get node w3 -o jsonpath='{.spec.unschedulable}'"), "")
	w.kubectl("label node w1 guarded=here")
	w.eventually(w.admin, "kubectl get pdb guarded -o jsonpath='{.status.disruptionsAllowed}' | grep -x 1")

	w.create(localData)
	w.exits(3, words("node remove w2 w3 --yes"), "local volume disk-of-w3", "pod default/ownerless", "--accept-data-loss")

	w.create(attachment)
	w.on("w3", `mkdir -p /srv/data '/var/lib/kubelet/plugins/a volume'; echo precious >/srv/data/file
		mount --bind /srv/data '/var/lib/kubelet/plugins/a volume'`)
	stray := w.on("w2", strayTask)
	// w2 is gone from the inventory already.
	w.list(w.planes, []string{"w1", "w3"})
	cordoned, waited := 0, false
	result := w.watch(func(line string, _ *os.Process) {
		switch {
		case strings.Contains(line, "cordon: done"):
			cordoned++
		case strings.Contains(line, "drain: started") && cordoned != 2:
			w.Errorf("a drain started with %d of 2 nodes cordoned", cordoned)
		case strings.Contains(line, "w3 drain: waiting for its volumes to detach"):
			waited = true
			w.equal("the kubelet while a volume is attached", w.on("w3", "systemctl is-active kubelet"), "active")
			w.kubectl("delete volumeattachment slow-disk")
		}
	}, words("node remove w2 w3 --yes --accept-data-loss")...)
	w.expect(result, 0, "Take w3 out of the inventory")
	w.equal("waited for the volume", waited, true)
	w.equal("nodes", words(w.kubectl("get nodes -o name")), words("node/cp1 node/cp2 node/cp3 node/w1"))
	w.equal("the mounted data", w.on("w3", "cat /srv/data/file"), "precious")
	w.equal("the site's rules", w.on("w3", "iptables-save | grep -c site-rule"), 1)
	w.equal("the stray task", w.on("w2", "ps -o comm= -p "+stray+" || true"), "")
	w.expectBlank("w2")
	w.expectBlank("w3")
	w.equal("routes", w.on("w1", "ip route | grep -cE 'via 10.77.0.(1[1-3]|2[23])'"), 3)
	w.exits(0, words("node remove w3 --yes"), "Nothing to do.")
	w.kubectl("delete deployment/guarded pdb/guarded pv/disk-of-w3 --wait=false")
}

func deadRemoval(w *world) {
	w.powerOff("w3")
	w.exits(3, words("node remove w3 --yes"), "--dead")
	w.exits(0, words("node remove w3 --dead --yes"), "w3 was not cleaned")
	w.expectNone("get nodes,pods -A -o wide", `\bw3\b`)
	w.list(w.planes, []string{"w1", "w2"})
	w.expectNoDrift()
}
