//go:build lab

package e2e

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/kubejet/kubejet/test/lab"
)

// Each secret of the scenario holds this word, so that one search finds any of them.
const planted = "pl4nted"

const (
	sudoPassword  = planted + " sudo's $word"
	encryptionKey = planted + "-encryption-key-012345678"
)

// harden is what a security team does to a host. Only root, whom the test logs in as, may come from anywhere but the bastion.
const harden = `
useradd -m -s /bin/bash -G sudo deploy; cp -r /root/.ssh ~deploy/; chown -R deploy: ~deploy
echo 'Defaults requiretty, umask=0077, timestamp_timeout=0' >/etc/sudoers.d/site
echo 'umask 077; echo "Authorised use only"' >~deploy/.bashrc
mount -t tmpfs -o noexec tmpfs /tmp
sed -i '/^Subsystem/d' /etc/ssh/sshd_config
printf 'AllowTcpForwarding no\nAllowUsers root deploy@10.77.0.51\n' >/etc/ssh/sshd_config.d/site.conf
systemctl restart ssh
chpasswd <<'PASSWORD'
deploy:` + sudoPassword + `
PASSWORD`

// The mirror has a name that only the web proxy knows.
const hardenedVars = `
ansible_user: deploy
http_proxy: http://agent:` + planted + `-proxy@10.77.0.1:3128
kube_image_repo: mirror.example:5000
docker_image_repo: mirror.example:5000
quay_image_repo: mirror.example:5000
containerd_registries_mirrors: [{prefix: "mirror.example:5000", server: "http://mirror.example:5000", mirrors: []}, {prefix: "10.77.0.1:5000", server: "http://10.77.0.1:5000"}]
containerd_registry_auth: [{registry: "mirror.example:5000", username: puller, password: ` + planted + `-registry}]
runc_download_url: http://reader:` + planted + `-files@mirror.example:8080/runc

kube_encrypt_secret_data: true
kube_encrypt_token: ` + encryptionKey + `
kubernetes_audit: true
kube_api_anonymous_auth: false
remove_anonymous_access: true
tls_min_version: VersionTLS13
kube_apiserver_enable_admission_plugins: [EventRateLimit, PodSecurity]
kube_apiserver_admission_control_config_file: true
kube_apiserver_admission_event_rate_limits: {all: {type: Server, qps: 500, burst: 1000}}
kube_pod_security_use_default: true
kube_pod_security_default_enforce: restricted
kubelet_rotate_server_certificates: true
kubelet_protect_kernel_defaults: true
`

// TestHardened installs a hardened cluster with Calico on hardened hosts: as a user with sudo, through a bastion, behind firewalld and a web proxy.
func TestHardened(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, hardenedVars)
	w.useCalico()
	w.boot("n1")
	w.on("n1", "useradd -m jump; cp -r /root/.ssh ~jump/; chown -R jump: ~jump")
	hosts, err := os.ReadFile(w.Inventory())
	w.check(err)
	w.write("hosts.ini", string(hosts)+"\n[bastion]\nbastion ansible_host=10.77.0.51 ansible_user=jump\n")
	for _, host := range w.nodes() {
		w.check(site.Host(host).InstallFirewalld(running))
		w.on(host, harden)
	}
	w.serveWebProxy()
	var printed strings.Builder
	kubejet := func(code int, line string, texts ...string) {
		w.Helper()
		w.typeAhead(sudoPassword + "\n")
		result := w.exits(code, words(line+" -K -vvv"), texts...)
		printed.WriteString(result.Stdout + result.Stderr)
	}

	w.phase("every closed port is named before anything changes", func(w *world) {
		blank := w.state(w.nodes()...)
		kubejet(3, "apply --yes", "[firewalld]: cp1:", "[firewalld]: w1:", "kubejet_manage_firewalld",
			"[port-blocked]: cp1: w1 cannot reach its TCP port 6443", "[port-blocked]: w1: cp1 cannot reach its TCP port 10250")
		w.write("group_vars/all/firewall.yml", "kubejet_manage_firewalld: true\n")
		w.on("w1", "firewall-cmd --add-port 8443/tcp")
		kubejet(3, "preflight", "[firewalld-unsaved]: w1:", "8443/tcp")
		w.expectUnchanged(blank)
		w.on("w1", "firewall-cmd --runtime-to-permanent")
	})
	w.phase("install", func(w *world) {
		programs := w.tracePrograms()
		kubejet(0, "apply --yes", "The network check passed on 2 nodes.")
		printed.WriteString(programs())
		w.kubectl("label namespace default pod-security.kubernetes.io/enforce=privileged")
		w.expectWorking(w.nodes()...)
		w.expectPolicyEnforced("cp1", "w1")
		w.expectTidy()
		kubejet(0, "plan --detailed-exitcode")
		kubejet(0, "status -o json")
		w.on("w1", "firewall-cmd --reload; firewall-cmd --query-port 8443/tcp")
		w.expectWorking(w.nodes()...)
	})
	w.phase("the settings hold", func(w *world) {
		w.kubectl("create secret generic probe --from-literal key=plain-value")
		w.equal("the Secret in etcd", w.storedAs("/registry/secrets/default/probe"), "k8s:enc:secretbox:v1:key")
		w.eventually("cp1", `cd /var/log/kubernetes/audit; grep '"name":"probe"' *.log | grep '"level":"Metadata"' && ! grep -q "$(printf plain-value | base64)" *.log`)
		w.equal("anonymous requests", w.on("w1", `for path in version readyz; do curl -sko /dev/null -w '%{http_code} ' https://127.0.0.1:6443/$path; done`), "401 200")
		w.on("w1", `for url in https://127.0.0.1:6443/readyz https://10.77.0.21:10250/; do curl -sk $url; if curl -sk --tls-max 1.2 $url; then exit 1; fi; done`)
		w.on("cp1", `{ kubectl -n kube-public run root --image none 2>&1 || true; } | grep 'violates PodSecurity "restricted'`)
		w.on("cp1", "curl -s --cacert /etc/kubernetes/pki/ca.crt https://10.77.0.21:10250/ >/dev/null")
	})
	w.phase("no secret shows", func(w *world) {
		// Taking the login out makes the plan show a file that holds it.
		kubejet(4, "plan --detailed-exitcode -e containerd_registry_auth=[]", "/etc/containerd/config.toml")
		kubejet(0, "inventory show")
		for _, host := range w.nodes() {
			printed.WriteString(w.on(host, "journalctl -q -o cat; find /var/lib/kubejet -maxdepth 1 -name 'kubeadm.*' -exec cat {} +"))
		}
		logs := 0
		w.check(filepath.WalkDir(filepath.Join(w.Dir, "home"), func(path string, _ fs.DirEntry, err error) error {
			if content, _ := os.ReadFile(path); strings.HasSuffix(path, ".log") {
				logs++
				printed.Write(content)
			}
			return err
		}))
		w.equal("logs were read", logs > 0, true)
		for _, secret := range []string{planted, encoded(encryptionKey), encoded("puller:" + planted + "-registry"), "PRIVATE KEY"} {
			if at := strings.Index(printed.String(), secret); at >= 0 {
				w.Errorf("a secret shows: %s", printed.String()[max(0, at-300):min(printed.Len(), at+100)])
			}
		}
	})
	w.phase("removal closes the ports again", func(w *world) {
		kubejet(0, "node remove w1 --yes")
		w.expectBlank("w1")
		w.on("w1", "! firewall-cmd --get-policies | grep kubejet && firewall-cmd --query-port 8443/tcp")
	})
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// storedAs is how the value of a key in etcd begins, if it is encrypted.
func (w *world) storedAs(key string) string {
	w.Helper()
	return w.etcdctl("get --print-value-only " + key + ` | grep -aoE '^k8s:enc:[a-z]+:v1:key' || [ "${PIPESTATUS[0]}" = 0 ]`)
}

// typeAhead gives the next run a terminal on which the text has been typed.
func (w *world) typeAhead(text string) {
	keyboard, terminal, err := pty.Open()
	w.check(err)
	w.Cleanup(func() { keyboard.Close(); terminal.Close() })
	_, err = keyboard.WriteString(text)
	w.check(err)
	w.Stdin = terminal
}

// serveWebProxy is the only way to mirror.example, and wants a login for itself, the registry and the files.
func (w *world) serveWebProxy() {
	listener, err := site.Listen(running, "3128")
	w.check(err)
	forward := &httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: site.Dial},
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Host = lab.Operator + ":" + r.In.URL.Port() },
	}
	logins := map[string]string{"mirror.example:5000": "puller:" + planted + "-registry", "mirror.example:8080": "reader:" + planted + "-files"}
	server := &http.Server{Handler: http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		switch login, known := logins[request.URL.Host]; {
		case request.Header.Get("Proxy-Authorization") != "Basic "+encoded("agent:"+planted+"-proxy"):
			answer.WriteHeader(http.StatusProxyAuthRequired)
		case known && request.Header.Get("Authorization") != "Basic "+encoded(login):
			answer.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			answer.WriteHeader(http.StatusUnauthorized)
		default:
			forward.ServeHTTP(answer, request)
		}
	})}
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	w.Cleanup(func() { server.Close() })
}

// tracePrograms records the arguments of every program that is started over SSH on the nodes, until the result is called.
func (w *world) tracePrograms() (stop func() string) {
	w.check(site.Script(running, "apt-install", "strace").Run())
	file := filepath.Join(w.Dir, "programs")
	args := []string{"-f", "-qq", "-s", "100000", "-e", "trace=execve", "-e", "signal=none", "-o", file}
	for _, host := range w.nodes() {
		// The machine sees a host's processes under other numbers, and finds them by their namespace.
		out, err := exec.Command("pgrep", "-f", "^sshd: .*listener").Output()
		w.check(err)
		namespace := w.on(host, "readlink /proc/self/ns/pid")
		for pid := range strings.FieldsSeq(string(out)) {
			if link, _ := os.Readlink("/proc/" + pid + "/ns/pid"); link == namespace {
				args = append(args, "-p", pid)
			}
		}
	}
	strace := exec.Command("strace", args...)
	w.check(strace.Start())
	w.Cleanup(func() { _ = strace.Process.Kill() })
	return func() string {
		w.check(strace.Process.Signal(syscall.SIGINT))
		_ = strace.Wait() // it ends by the signal
		trace, err := os.ReadFile(file)
		w.check(err)
		w.equal("the trace saw kubeadm start", strings.Contains(string(trace), `"join", "phase", "preflight"`), true)
		return string(trace)
	}
}
