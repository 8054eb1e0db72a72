//go:build lab

package e2e

import (
	"os"
	"strings"
)

// quietRestart changes a flag of the API servers, and looks for any sign that their own hosts' clients were left without them.
func quietRestart(w *world) {
	const clients = "pgrep -x 'kubelet|kube-proxy|kube-controller|kube-scheduler' | xargs"
	since, before := w.on("cp1", "date +%s"), map[string]string{}
	for _, plane := range w.planes {
		before[plane] = w.on(plane, clients)
	}

	w.write("group_vars/k8s_cluster/events.yml", "event_ttl_duration: 3h\n")
	w.kubejet("apply", "--yes")

	for _, plane := range w.planes {
		w.on(plane, "pgrep -f -- '[-]-event-ttl=3h'")
		w.equal("the clients' processes on "+plane, w.on(plane, clients), before[plane])
		w.equal("calls of the kubelet that were refused on "+plane,
			w.on(plane, "journalctl -u kubelet --since @"+since+" | grep '127.0.0.1:6443.*connection refused' || true"), "")
		w.equal("what is left of the stand-in on "+plane, w.on(plane, "iptables -t nat -S | grep 10247 || true; ss -Hltn 'sport = :10247'"), "")
	}
}

// killedRestart kills a run while another server stands in. The host's own has to get its port back with no help.
func killedRestart(w *world) {
	w.write("group_vars/k8s_cluster/events.yml", "event_ttl_duration: 4h\n")
	w.watch(func(line string, process *os.Process) {
		if strings.Contains(line, "cp1 kube-apiserver: started") {
			w.on("cp1", "timeout 60 sh -c 'until iptables -w -t nat -S OUTPUT | grep -q 10247; do sleep 0.05; done; sleep 0.5'")
			w.check(process.Kill())
		}
	}, "apply", "--yes")
	w.eventually("cp1", "! iptables -w -t nat -S OUTPUT | grep 10247 && curl -fsk https://10.77.0.11:6443/readyz")
	w.kubejet("apply", "--yes")
	w.expectNoDrift()
	w.expectTidy()
}

// refusal keeps an API server that starts from giving a Service its missing address, as the race between two new servers does.
const refusal = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-address},
  spec: {matchConstraints: {resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [ipaddresses]}]},
    validations: [{expression: "false"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-address}, spec: {policyName: no-address, validationActions: [Deny]}}`

// stuckServer has the first restarted API server give up its repair of the Services' addresses, after which it would stay unready for a minute.
func stuckServer(w *world) {
	w.kubectl("create service clusterip orphan --tcp 80")
	w.create(refusal)
	address := w.kubectl("get service orphan -o jsonpath='{.spec.clusterIP}'")
	w.eventually("cp1", "kubectl delete ipaddress --ignore-not-found "+address+"; sleep 2; ! kubectl get ipaddress "+address)

	w.write("group_vars/k8s_cluster/events.yml", "event_ttl_duration: 5h\n")
	w.expect(w.watch(func(line string, _ *os.Process) {
		if strings.Contains(line, "cp1 kube-apiserver: waiting for kube-apiserver") {
			w.on("cp1", `timeout 50 sh -c 'until grep -qs "Shutting down ipallocator-repair" /var/log/pods/kube-system_kube-apiserver*/*/*.log &&
				! curl -fsk https://10.77.0.11:6443/readyz && pgrep -x kube-apiserver; do sleep 0.2; done; sleep 2'`)
			w.on("cp2", "kubectl delete --ignore-not-found validatingadmissionpolicybinding no-address")
		}
	}, "apply", "--yes"), 0, "gave up its first check of the Services' addresses")
	w.kubectl("delete service/orphan validatingadmissionpolicy/no-address")
}
