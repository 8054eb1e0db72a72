//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/test/lab"
)

// The tests judge a cluster by their own means, and take nothing on kubejet's word.

const witness = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: witness}
spec:
  selector: {matchLabels: {app: witness}}
  template:
    metadata: {labels: {app: witness}}
    spec:
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: witness
          image: ` + lab.BusyboxImage + `
          command: [sh, -c, 'mkdir -p /tmp/www && echo "$NODE" >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
---
apiVersion: v1
kind: Service
metadata: {name: witness}
spec: {selector: {app: witness}, ports: [{port: 80, targetPort: 8080}]}
`

// expectWorking has a pod on each node reach a Service by its DNS name, and the pod on the next node by its address.
func (w *world) expectWorking(nodes ...string) {
	w.Helper()
	w.eventually(w.admin, "kubectl --request-timeout 10s apply -f - <<'MANIFEST'\n"+witness+"MANIFEST")
	all := w.nodes()
	for _, node := range nodes {
		peer := all[0]
		for i, name := range all[:len(all)-1] {
			if name == node {
				peer = all[i+1]
			}
		}
		w.expectReaches(node, peer)
	}
}

func (w *world) expectReaches(node, peer string) {
	w.Helper()
	w.eventually(w.admin, fmt.Sprintf(`
		pods=$(kubectl get pods -l app=witness -o jsonpath='{range .items[*]}{.spec.nodeName} {.metadata.name} {.status.podIP}{"\n"}{end}')
		read -r _ pod _ < <(grep '^%[1]s ' <<<"$pods")
		read -r _ _ address < <(grep '^%[2]s ' <<<"$pods")
		kubectl exec "$pod" -- sh -c "timeout 5 wget -qO- http://witness.default.svc.cluster.local. | grep -q . &&
			timeout 5 wget -qO- http://$address:8080 | grep -qx %[2]s"`, node, peer))
}

// state is a host's files, units and containers, down to the time of their last change or start.
type state map[string][]string

// stateScript leaves the history out, which grows on every control plane with each run that changes another host.
const stateScript = `
find /etc /usr/local /opt /root /var/lib/kubejet /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
  -type f ! -path /var/lib/kubejet/history -printf 'file %p %s %C@\n' 2>/dev/null | sort || true
for unit in containerd kubelet kubejet-bridge; do echo "unit $unit $(systemctl show -p InvocationID --value $unit)"; done
# A controller that loses its lease on the lab's starved cores restarts by itself, so those two count by their pod.
if [ -S /run/containerd/containerd.sock ] && [ -x /usr/local/bin/crictl ]; then
  crictl ps | awk 'NR > 1 && !/kubejet-check/ { print "container", $(NF-1), (/kube-scheduler|kube-controller/ ? $(NF-2) : $1) }' | sort
fi`

func (w *world) state(hosts ...string) state {
	w.Helper()
	seen := state{}
	for _, host := range hosts {
		seen[host] = strings.Split(w.on(host, stateScript), "\n")
	}
	return seen
}

// expectUnchanged compares with an earlier state, but for the lines that hold one of the exceptions.
func (w *world) expectUnchanged(before state, except ...string) {
	w.Helper()
	keep := func(lines []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
			return slices.ContainsFunc(except, func(text string) bool { return strings.Contains(line, text) })
		})
	}
	for host, lines := range before {
		if diff := cmp.Diff(keep(lines), keep(w.state(host)[host])); diff != "" {
			w.Fatalf("%s has changed:\n%s", host, diff)
		}
	}
}

// expectTidy looks for what a run must not leave behind.
func (w *world) expectTidy() {
	w.Helper()
	w.equal("bootstrap tokens", w.kubectl("-n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token -o name"), "")
	w.expectNone("-n kube-system get pods,services,configmaps,networkpolicies -o name", "kubejet-check")
	w.expectNone("get nodes -o jsonpath='{.items[*].spec.taints[*].key}'", "kubejet.io/|unschedulable")
	w.expectNone("get nodes -o yaml", "kubejet.io/(cordoned|drained|upkeep|evicted|serviced|reboot)")
	for _, host := range slices.Concat(w.nodes(), w.members) {
		w.equal("temporary files on "+host, w.on(host, `find /var/lib/kubejet/{incoming,owed,staged,restore,reboot,inherited.json,etcd-start.env} /run/kubejet-* /var/lib/kubejet-relay \
			/var/lib/etcd/kubejet-* /usr/local/bin/.*.kubejet /etc/kubernetes/bootstrap-kubelet.conf -type f 2>/dev/null || true`), "")
	}
}
