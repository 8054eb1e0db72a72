//go:build lab

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/test/lab"
)

func (w *world) useExtras() {
	vars, err := site.Extras(running)
	w.check(err)
	w.write("group_vars/k8s_cluster/extras.yml", vars)
}

// lookup has the witness on w1 resolve a name.
func (w *world) lookup(name, address string) {
	w.Helper()
	w.eventually(w.admin, fmt.Sprintf(`kubectl exec "$(kubectl get pods -l app=witness --field-selector spec.nodeName=w1 -o name)" -- \
		nslookup -type=a %s. | grep -F 'Address: %s'`, name, address))
}

// TestSettings changes a running cluster's settings, one kind after the other.
func TestSettings(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1"}, bridge)
	w.useExtras()
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	set := func(file, vars string) {
		w.Helper()
		w.write("group_vars/k8s_cluster/"+file+".yml", vars)
		w.kubejet("apply", "--yes")
		w.expectNoDrift()
	}

	w.phase("a run is killed while another API server stands in", killedRestart)
	w.phase("an API server gives up at its start", stuckServer)
	w.phase("DNS", func(w *world) {
		set("dns", "enable_dns_autoscaler: true\ndns_min_replicas: 3\ndns_etchosts: 192.0.2.9 mirror.example\nold_dns_domains: [old.local]\n")
		w.lookup("mirror.example", "192.0.2.9")
		w.lookup("kubernetes.default.svc.old.local", "10.233.0.1")
		w.eventually("cp1", `[ "$(kubectl -n kube-system get deployment coredns -o jsonpath='{.status.readyReplicas}')" = 3 ]`)
		w.expectNoDrift()
		w.exits(1, words("apply --yes -e coredns_additional_configs=no_such_plugin"), "[rolled-back]: coredns", "no_such_plugin")
		w.lookup("mirror.example", "192.0.2.9")
		set("dns", "coredns_replicas: 1\n")
		w.equal("deployments", w.kubectl(`-n kube-system get deployments -o jsonpath='{range .items[*]}{.metadata.name}={.spec.replicas} {end}'`), "coredns=1")
	})
	w.phase("HAProxy takes over from nginx", func(w *world) {
		set("proxy", "loadbalancer_apiserver_type: haproxy\n")
		w.equal("static pods", w.on("w1", "ls /etc/kubernetes/manifests"), "haproxy.yml")
		w.eventually("w1", "pgrep -x haproxy && ! pgrep -x nginx")
		set("proxy", "loadbalancer_apiserver_type: haproxy\nloadbalancer_apiserver_healthcheck_port: 8081\n")
		w.on("w1", "curl -fs 127.0.0.1:8081/healthz")
	})
	w.phase("encryption and OIDC reach every API server", func(w *world) {
		w.kubectl("create secret generic old --from-literal key=value")
		w.equal("the Secret before", w.storedAs("/registry/secrets/default/old"), "")
		vars, token := w.serveIssuer()
		set("api", vars+"kube_encrypt_secret_data: true\nkubernetes_audit: true\n")
		w.equal("the Secret afterwards", w.storedAs("/registry/secrets/default/old"), "k8s:enc:secretbox:v1:key")
		for _, plane := range w.planes {
			w.equal("the Secret on "+plane, w.on(plane, "kubectl get secret old -o jsonpath='{.data.key}'"), encoded("value"))
			w.eventually(plane, "kubectl --kubeconfig /dev/null -s https://127.0.0.1:6443 --insecure-skip-tls-verify --token "+token+" auth whoami | grep site:tester")
		}
		w.exits(3, words("apply --yes -e kube_encrypt_secret_data=false"), "[setting-fixed]")
	})
	w.phase("a lost key is copied, and an edited policy is loaded anew", func(w *world) {
		key, server := w.on("cp1", "cat /etc/kubernetes/pki/secrets_encryption.yaml"), w.on("cp2", "pgrep -x kube-apiserver")
		w.on("cp1", "rm /etc/kubernetes/pki/secrets_encryption.yaml")
		w.on("cp2", "echo '# edited' >>/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml")
		w.forget()
		w.equal("steps", w.json(0, "apply", "--yes").changes(), []string{"cp1 encryption-key", "cp2 kube-apiserver"})
		w.equal("the key is the same", w.on("cp1", "cat /etc/kubernetes/pki/secrets_encryption.yaml") == key, true)
		w.equal("the server is new", w.on("cp2", "pgrep -x kube-apiserver") != server, true)
	})
	w.phase("etcd and the scheduler get a flag of each host's own", func(w *world) {
		set("etcd", "etcd_listen_metrics_urls: \"http://{{ ansible_host }}:2382\"\nkube_scheduler_bind_address: \"{{ ansible_host }}\"\n")
		w.eventually("cp1", `[ "$(kubectl -n kube-system get pods -l component=kube-scheduler | grep -c 1/1)" = 3 ]`)
		for _, plane := range w.planes {
			w.on("w1", "curl -fs http://"+site.Host(plane).Address+":2382/health")
		}
	})
	w.phase("HAProxy does without a control plane", func(w *world) { w.losePlane("cp3", "w1") })
}

// serveIssuer runs an OIDC issuer. It returns the variables that trust it, and a token for the user "tester".
func (w *world) serveIssuer() (vars, token string) {
	const issuer = "https://" + lab.Operator + ":8443"
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.check(err)
	chain, chainKey, err := cert.GenerateSelfSignedCertKey(lab.Operator, nil, nil)
	w.check(err)
	pair, err := tls.X509KeyPair(chain, chainKey)
	w.check(err)
	listener, err := site.Listen(running, "8443")
	w.check(err)
	encode := base64.RawURLEncoding.EncodeToString
	server := &http.Server{Handler: http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		// One document serves as both the discovery and the key set.
		fmt.Fprintf(answer, `{"issuer": %q, "jwks_uri": "%[1]s/keys", "keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, issuer, encode(key.N.Bytes()))
	})}
	go server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})) //nolint:errcheck // It ends when it is closed.
	w.Cleanup(func() { server.Close() })

	token = encode([]byte(`{"alg": "RS256"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iss": %q, "aud": "kubernetes", "sub": "tester", "exp": %d}`, issuer, time.Now().Add(time.Hour).Unix()))
	digest := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(rand.Reader, key, crypto.SHA256, digest[:])
	w.check(err)
	return "kube_oidc_auth: true\nkube_oidc_url: " + issuer + "\nkube_oidc_client_id: kubernetes\nkube_oidc_username_prefix: 'site:'\nkube_oidc_ca_cert: " +
		encoded(string(chain)) + "\n", token + "." + encode(signature)
}

func (w *world) addIPv6() {
	for _, host := range w.nodes() {
		_, err := site.Host(host).AddIPv6(running)
		w.check(err)
	}
}

// expectIPv6 has the witness on a node reach that on a peer, by its own IPv6 address and through an IPv6 Service.
func (w *world) expectIPv6(node, peer string) {
	w.Helper()
	w.create("{apiVersion: v1, kind: Service, metadata: {name: six}, spec: {ipFamilies: [IPv6], selector: {app: witness}, ports: [{port: 80, targetPort: 8080}]}}")
	w.eventually(w.admin, fmt.Sprintf(`on() { kubectl get pods -l app=witness --field-selector "spec.nodeName=$1" -o "jsonpath={.items[0]$2}"; }
		kubectl exec "$(on %s .metadata.name)" -- sh -c "timeout 5 wget -qO- http://[$(on %s '.status.podIPs[1].ip')]:8080 | grep -qx %[2]s &&
			timeout 5 wget -qO- http://six.default.svc.cluster.local."`, node, peer))
}

// TestDualStack has IPv6 on the bridge network.
func TestDualStack(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, bridge+"ipv6_stack: true\n")
	w.exits(3, words("apply --yes"), "[ipv6]: cp1, w1:")
	w.addIPv6()
	w.on("w1", "ip6tables -A FORWARD -j DROP; ip6tables -A INPUT -i eth0 -j DROP")
	w.exits(1, words("apply --yes"), "[ipv6-cut-off]:")
	w.on("w1", "ip6tables -D FORWARD -j DROP; ip6tables -D INPUT -i eth0 -j DROP")
	w.exits(0, words("apply --yes"), "The network check passed on 2 nodes.")
	w.expectWorking(w.nodes()...)
	w.expectIPv6("w1", "cp1")
	w.expectNoDrift()
	w.check(site.Host("w1").Reboot(running))
	w.expectIPv6("cp1", "w1")
	w.settles()
	w.kubejet("node", "remove", "w1", "--yes")
	w.expectBlank("w1")
	w.equal("IPv6 routes", w.on("w1", "ip -6 route | grep fd85 || true")+w.on("cp1", "ip -6 route show proto 107"), "")
}

// TestBalancer has workers that reach the API through the site's balancer, and flannel with IPv6.
func TestBalancer(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, `kube_network_plugin: flannel
ipv6_stack: true
loadbalancer_apiserver: {address: 10.77.0.51, port: 8443}
apiserver_loadbalancer_domain_name: api.example
`)
	manifest, err := site.FlannelManifest(running)
	w.check(err)
	w.write("group_vars/all/flannel.yml", manifestVars(manifest))
	w.boot("n1", "w2")
	w.list(w.planes, []string{"w1", "w2"})
	w.addIPv6()
	w.list(w.planes, []string{"w1"})
	const balance = "systemd-run --unit balancer --collect socat TCP-LISTEN:8443,fork,reuseaddr TCP:10.77.0.11:6443"
	w.on("n1", balance)
	w.exits(0, words("apply --yes"), "The network check passed on 2 nodes.")
	w.expectWorking(w.nodes()...)
	w.expectIPv6("w1", "cp1")
	w.expectNoDrift()
	w.equal("the worker's server and pods", w.on("w1", "grep -o 'https://.*' /etc/kubernetes/kubelet.conf; ls /etc/kubernetes/manifests"), "https://api.example:8443")
	w.equal("the balancer's clients", w.on("w1", `ss -Htnp dst 10.77.0.51:8443 | grep -oE '"[a-z-]+"' | sort -u | xargs`), "flanneld kube-proxy kubelet")
	w.exits(0, words("kubeconfig"), "server: https://10.77.0.51:8443")

	w.list(w.planes, []string{"w1", "w2"})
	w.on("n1", "systemctl stop balancer")
	w.exits(3, words("node add w2 --yes"), "[api-unreachable]: w2:", "api.example:8443")
	w.on("n1", balance)
	w.kubejet("node", "add", "w2", "--yes")
	w.expectWorking("w2")
	w.kubejet("node", "remove", "w2", "--yes")
	w.expectBlank("w2")
	w.equal("/etc/hosts", w.on("w2", "cat /etc/hosts"), w.on("n1", "cat /etc/hosts | sed s/n1/w2/"))
}

// TestVIP needs two programs that the lab cannot build: node-cache and kube-vip, static, in the folder KUBEJET_LAB_PROGRAMS.
func TestVIP(t *testing.T) {
	programs := os.Getenv("KUBEJET_LAB_PROGRAMS")
	if programs == "" {
		t.Skip("KUBEJET_LAB_PROGRAMS names no folder with node-cache and kube-vip")
	}
	const vip = "10.77.0.200"
	w := newWorld(t, threePlanes, []string{"w1"}, bridge+strings.ReplaceAll(`
loadbalancer_apiserver: {address: VIP}
kube_vip_enabled: true
kube_vip_arp_enabled: true
kube_vip_controlplane_enabled: true
kube_vip_address: VIP
kube_vip_interface: eth0
enable_nodelocaldns: true
dns_etchosts: 192.0.2.9 mirror.example
`, "VIP", vip))
	w.check(site.Image(running, "dns/k8s-dns-node-cache:1.25.0", filepath.Join(programs, "node-cache")))
	w.check(site.Image(running, "kube-vip/kube-vip:v1.0.3", filepath.Join(programs, "kube-vip")))
	// The machine's kernel may lack the dummy link that the cache would make. It takes any link of that name.
	for _, host := range w.nodes() {
		w.on(host, "ip link add nodelocaldns type bridge")
	}
	kubejet := func(line string) []string { return words(line + " --ignore-check kernel-modules") }
	w.exits(0, kubejet("apply --yes"), "The network check passed on 4 nodes.")
	w.expectWorking(w.nodes()...)
	w.exits(0, kubejet("plan --detailed-exitcode"))
	w.equal("the pods' name server", w.kubectl("exec daemonset/witness -- grep nameserver /etc/resolv.conf"), "nameserver 169.254.25.10")
	w.lookup("mirror.example", "192.0.2.9")

	holder := w.kubectl("-n kube-system get lease plndr-cp-lock -o jsonpath='{.spec.holderIdentity}'")
	w.admin = map[bool]string{true: "cp2", false: "cp1"}[holder == "cp1"]
	w.losePlane(holder, "w1")
	w.boot(holder)
	w.kubejet("reset", "--confirm", w.json(0, "status").Cluster.Identity)
	for _, host := range w.nodes() {
		w.expectBlank(host)
		w.equal("what kube-vip and the cache left on "+host, w.on(host, "{ ip address; iptables-save; } | grep -E '"+vip+"|169.254.25.10' || true"), "")
	}
}
