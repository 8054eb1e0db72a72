//go:build lab

package e2e

import (
	"fmt"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

const crowd = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: crowd}
spec:
  replicas: 0
  selector: {matchLabels: {app: crowd}}
  template:
    metadata: {labels: {app: crowd}}
    spec: {nodeName: vm4, automountServiceAccountToken: false, ` + container + `}`

const talker = `
apiVersion: v1
kind: Pod
metadata: {name: talker}
spec:
  nodeName: vm4
  containers: [{name: main, image: "` + lab.BusyboxImage + `", command: [sh, -c, 'until [ -e /tmp/speak ]; do echo waiting; sleep 2; done; echo spoken; sleep 9999']}]`

// TestCrowded has a worker run 70 pods. With the kernel's own limit of inotify instances, following a log fails from 50 to 60 on.
func TestCrowded(t *testing.T) {
	w := awaitingWorker(t, "vm4", "debian")
	w.equal("the blank host's limit", w.on("vm4", "sysctl -n fs.inotify.max_user_instances"), 128)
	w.addWorker("vm4")
	w.create(crowd)
	// An emulated host that starts all at once would outlast the kubelet's patience with its runtime.
	for replicas := 10; replicas <= 70; replicas += 10 {
		w.kubectl(fmt.Sprint("scale deployment crowd --replicas ", replicas))
		w.kubectl("rollout status deployment crowd --timeout 10m")
	}
	w.create(talker)
	w.kubectl("wait --for condition=Ready pod/talker --timeout 5m")
	w.on("vm4", `[ "$(find /proc/[0-9]*/fd -lname anon_inode:inotify 2>/dev/null | wc -l)" -gt 128 ]`)
	// The last line is written only once the log is being followed.
	w.on(w.admin, `timeout 300 kubectl logs -f talker >/root/followed 2>&1 &
		timeout 200 sh -c 'until grep -q waiting /root/followed; do sleep 1; done'
		kubectl exec talker -- touch /tmp/speak
		timeout 100 sh -c 'until grep -q spoken /root/followed; do sleep 1; done' || { cat /root/followed >&2; exit 1; }
		kill $!`)
}
