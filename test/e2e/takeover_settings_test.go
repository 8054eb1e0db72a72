//go:build lab

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// sampleSwitches are those that kubespray's sample spells out, with its values.
const sampleSwitches = `{kubernetes_audit: false, kube_webhook_token_auth: false, kube_api_anonymous_auth: true, remove_anonymous_access: false, kubeadm_patches: [],
  enable_coredns_k8s_external: false, enable_coredns_k8s_endpoint_pod_names: false, calico_cni_name: k8s-pod-network, calico_pool_blocksize: 26}`

// change applies more variables, which win over the earlier ones, and expects that nothing is left to do.
func (w foreignWorld) change(file, variables string) {
	w.Helper()
	w.write("group_vars/k8s_cluster/"+file+".yml", variables)
	w.once("apply --yes")
	w.expectNoDrift()
}

func TestTakeoverSettings(t *testing.T) {
	small, plane, worker := earlyWorld(t, "")
	w := foreignWorld{small, plane, worker}
	calico, err := site.Calico(running)
	w.check(err)
	w.build("calico", "1.33")
	node := w.workers[0]
	w.phase("the sample's switches change nothing", func(*world) {
		w.write("group_vars/k8s_cluster/0-sample.yml", sampleSwitches)
		w.expectUntouched("kubespray")
	})
	w.phase("a name resolves", func(*world) {
		w.change("1-dns", `{dns_etchosts: 192.0.2.9 git.example, old_dns_domains: [old.local], dns_memory_limit: 222Mi,
  coredns_external_zones: [{zones: [corp.example], nameservers: [192.0.2.53]}]}`)
		for name, address := range map[string]string{"git.example": "192.0.2.9", "kubernetes.default.svc.old.local": "10.233.0.1"} {
			w.eventually(w.admin, "kubectl exec daemonset/witness -- nslookup -type=a "+name+". | grep -F 'Address: "+address+"'")
		}
	})
	w.phase("a token logs in, that is audited, and a privileged pod is refused", func(*world) {
		issuer, token := w.serveIssuer()
		w.change("2-api", issuer+`kubernetes_audit: true
kube_apiserver_admission_control_config_file: true
kube_apiserver_enable_admission_plugins: [PodSecurity]
kube_pod_security_use_default: true
kube_pod_security_exemptions_namespaces: [kube-system, default]
kubeadm_patches: [{target: kube-scheduler, type: json, patch: [{op: add, path: /spec/containers/0/command/-, value: --v=3}]}]
kubejet_remove_settings: {kube-apiserver: [event-ttl]}
`)
		w.eventually(w.admin, "kubectl --kubeconfig /dev/null -s https://127.0.0.1:6443 --insecure-skip-tls-verify --token "+token+" auth whoami | grep site:tester")
		w.eventually(w.admin, `grep -q '"username":"site:tester"' /var/log/kubernetes/audit/*.log`)
		w.on(w.admin, "kubectl -n kube-public run root --image none --privileged --dry-run=server 2>&1 | grep 'violates PodSecurity'")
		w.on(w.admin, "pgrep -af 'kube-scheduler .*--v=3'; ! pgrep -a kube-apiserver | grep event-ttl")
		w.expectScalable()
	})
	w.phase("containerd, the proxy and Calico take their settings", func(*world) {
		w.change("3-hosts", `{containerd_base_runtime_spec_rlimit_nofile: 2048, containerd_limit_open_file_num: 4000, http_proxy: "http://192.0.2.1:3128",
  loadbalancer_apiserver_healthcheck_port: 8081, calico_mtu: 1400, calico_felix_prometheusmetricsenabled: true, nat_outgoing: false}`)
		w.on(node, `curl -fs 127.0.0.1:8081/healthz; curl -fs 127.0.0.1:9091/metrics | grep -c ^felix_; ip link show vxlan.calico | grep 'mtu 1400'
			pid=$(systemctl show -P MainPID containerd); grep -E 'open files +4000' /proc/$pid/limits; grep -a HTTP_PROXY=http://192.0.2.1:3128 /proc/$pid/environ`)
		w.kubectl("rollout restart daemonset witness; kubectl rollout status daemonset witness")
		w.eventually(w.admin, "kubectl exec daemonset/witness -- sh -c 'ulimit -n; cat /sys/class/net/eth0/mtu' | xargs | grep -x '2048 1400'")
		w.equal("the pool's NAT", w.kubectl("get ippools default-pool -o jsonpath={.spec.natOutgoing}"), "false")
	})
	w.phase("Calico goes up with Kubernetes, and keeps its addresses", func(*world) {
		const blocks = "get ipamblocks -o jsonpath='{range .items[*]}{.metadata.uid} {end}'"
		before := strings.Fields(w.kubectl(blocks))[0]
		w.write("group_vars/k8s_cluster/4-calico.yml", regexp.MustCompile(`calico_version.*\n`).ReplaceAllString(calico, ""))
		stopCalls := w.callWeb(node)
		w.boot(w.spareWorker)
		w.list(w.planes, []string{node, w.spareWorker})
		w.write("host_vars/"+w.spareWorker+".yml", "{peer_with_router: true, peers: [{router_id: 192.0.2.1, as: 64501}], local_as: 64602, local_volume_provisioner_enabled: true}")
		w.once("node add --yes "+w.spareWorker, "The network check passed")
		w.equal("the new node's router", w.kubectl("get bgppeers -o jsonpath='{..spec.node} {..spec.asNumber}'"), w.spareWorker+" 64501")
		w.equal("the mode of its folder for volumes", w.on(w.spareWorker, "stat -c %a /mnt/disks"), "700")
		w.kubectl("rollout restart deployment web; kubectl rollout status deployment web")
		w.upgrade("1.34.3", "3.6.17", "1.33", "1.34")
		stopCalls()
		w.expectNone("-n kube-system get pods -o jsonpath='{.items[*].spec..image}'", `calico/[\w-]+:v3.30`)
		w.kubectl(blocks + " | grep " + before)
		w.kubectl("-n kube-system get daemonset calico-node -o yaml | grep -A1 FELIX_VXLANMTU | grep 1400")
	})
}
