//go:build lab

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejet/kubejet/test/lab"
)

const (
	privateRegistry = lab.Operator + ":5001"
	privateFiles    = lab.Operator + ":8443"
	served          = lab.Operator + ":5443"
	mirrorPassword  = "planted-mirror-password"
)

// background runs a server as the operator until stop is called, or the test ends.
func (w *world) background(address string, command *exec.Cmd) (stop func()) {
	var output bytes.Buffer
	command.Env, command.Stderr = []string{"HOME=" + w.file("server")}, &output
	w.check(command.Start())
	stop = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	w.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if connection, err := site.Dial(running, "tcp", address); err == nil {
			w.check(connection.Close())
			return stop
		} else if time.Now().After(deadline) {
			stop()
			w.Fatal(err, output.String())
		}
	}
}

// privateMirror is a real registry and a file server. Each has TLS from a private CA, and wants a client certificate and a login.
func (w *world) privateMirror() (vars string) {
	chain, key, err := cert.GenerateSelfSignedCertKey(lab.Operator, []net.IP{net.ParseIP(lab.Operator)}, nil)
	w.check(err)
	w.write("mirror.crt", string(chain))
	w.write("mirror.key", string(key))
	client := w.clientCertificate()
	hash, err := bcrypt.GenerateFromPassword([]byte(mirrorPassword), bcrypt.MinCost)
	w.check(err)
	w.write("htpasswd", "robot:"+string(hash)+"\n")
	w.write("registry.conf", fmt.Sprintf(`{version: 0.1, log: {level: error, accesslog: {disabled: true}}, storage: {filesystem: {rootdirectory: %[1]s/../registry}},
 auth: {htpasswd: {realm: lab, path: %[1]s/htpasswd}},
 http: {addr: "%[2]s", tls: {certificate: %[1]s/mirror.crt, key: %[1]s/mirror.key, clientcas: [%[1]s/client.pem]}}}`, w.file("inventory"), privateRegistry))
	program, err := site.RegistryProgram()
	w.check(err)
	w.background(privateRegistry, site.Command(running, program, "serve", w.file("inventory/registry.conf")))

	pair, err := tls.X509KeyPair(chain, key)
	w.check(err)
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(client)
	listener, err := site.Listen(running, "8443")
	w.check(err)
	files := http.StripPrefix("/repository/k8s", http.FileServer(http.Dir(w.file("tree"))))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "robot" || password != mirrorPassword {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(out, r)
	})}
	go server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients})) //nolint:errcheck // It ends with the test.
	w.Cleanup(func() { _ = server.Close() })

	vars = "kubejet_mirrors:\n"
	for _, host := range []string{privateRegistry, privateFiles} {
		vars += fmt.Sprintf("  - {host: %q, ca: %[2]s/mirror.crt, client_cert: %[2]s/client.pem, username: robot, password: %s}\n", host, w.file("inventory"), mirrorPassword)
	}
	return vars + sourcesAt(privateRegistry+"/k8s", "https://"+privateFiles+"/repository/k8s")
}

// clientCertificate writes client.pem, which holds its key too.
func (w *world) clientCertificate() []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.check(err)
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "robot"}, key)
	w.check(err)
	content, _ := cert.EncodeCertificates(certificate)
	secret, _ := keyutil.MarshalPrivateKeyToPEM(key)
	w.write("client.pem", string(content)+string(secret))
	return content
}

func sourcesAt(registry, files string) (vars string) {
	for _, name := range []string{"kube", "docker", "quay", "github"} {
		vars += name + "_image_repo: " + registry + "\n"
	}
	return vars + "dl_k8s_io_url: " + files + "/dl.k8s.io\ngithub_url: " + files + "/github.com\n"
}

// forgetLabMirror leaves the versions and checksums of the lab's variables.
func (w *world) forgetLabMirror() {
	vars := string(w.read(w.file("inventory/group_vars/all/lab.yml")))
	w.write("group_vars/all/lab.yml", regexp.MustCompile(`(?m)^\w+_(download_url|image_repo):.*\n`).ReplaceAllString(vars, ""))
}

// TestMirrors builds one cluster from `bundle serve` and one from a private registry, and then closes the first one's source.
func TestMirrors(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, bridge)
	other := besideWorld(t, []string{"cp2"}, []string{"w4"}, bridge)
	bundle := w.file("site.tar")
	w.kubejet("bundle", "create", bundle)
	w.forget()
	labVars := w.file("lab.yml")
	w.check(os.WriteFile(labVars, w.read(w.file("inventory/group_vars/all/lab.yml")), 0o600))
	w.forgetLabMirror()
	other.forgetLabMirror()
	private := w.privateMirror()
	closeNetwork := w.background(served, site.Command(running, program, "bundle", "serve", bundle, "--listen", served))

	w.phase("install from bundle serve", func(w *world) {
		w.write("group_vars/all/mirror.yml", sourcesAt(served, "https://"+served+"/files"))
		w.exits(3, words("preflight"), "[registry-unreachable]", "[file-unavailable]", "kubejet_mirrors")
		w.write("group_vars/all/trust.yml", "kubejet_mirrors: [{host: '"+served+"', ca: "+w.file("server/.cache/kubejet/serve-ca.crt")+"}]\n")
		w.exits(0, words("mirror check"), "The mirror has all")
		w.kubejet("apply", "--yes")
		w.expectWorking(w.nodes()...)
	})
	w.phase("the site's description gives the same bundle", func(w *world) {
		w.kubejet("status", "--describe", w.file("site.yml"))
		w.equal("addresses in it", regexp.MustCompile(`10\.\d+\.\d+\.\d+|cp1`).FindAllString(string(w.read(w.file("site.yml"))), -1), "[]")
		create := site.Command(running, program, "bundle", "create", "-i", w.file("site.yml"), "-e", "@"+labVars, w.file("again.tar"))
		create.Env = []string{"HOME=" + w.file("home")}
		if out, err := create.CombinedOutput(); err != nil || !bytes.Equal(w.read(bundle), w.read(w.file("again.tar"))) {
			w.Errorf("not the same bytes: %v\n%s", err, out)
		}
	})
	other.phase("install from a private registry that bundle push has filled", func(other *world) {
		other.write("group_vars/all/mirror.yml", private)
		other.exits(4, words("mirror check"), "missing  kubelet", "missing  pause:")
		other.kubejet("bundle", "push", bundle, "--registry", privateRegistry+"/k8s", "--files", w.file("tree"))
		other.write("group_vars/all/wrong.yml", strings.ReplaceAll(private, mirrorPassword, "wrong"))
		other.exits(3, words("preflight"), "401 Unauthorized", "[image-missing]", "[file-unavailable]")
		other.write("group_vars/all/wrong.yml", "")
		result := other.kubejet("apply", "--yes", "-v")
		other.equal("the password or a fallback in the output", regexp.MustCompile(mirrorPassword+"|sending it").FindAllString(result.Stdout+result.Stderr, -1), "[]")
		other.expectWorking(other.nodes()...)
		other.expectNoDrift()
		for _, host := range other.nodes() {
			other.check(site.Host(host).Remove(running))
		}
	})
	older, err := site.Runtime(running, "1.7")
	w.check(err)
	w.write("host_vars/w2.yml", older)
	w.write("host_vars/w3.yml", older)
	w.phase("the network closes, and the new node has containerd 1.7", func(w *world) {
		closeNetwork()
		w.forget()
		before := w.state(w.nodes()...)
		w.write("group_vars/all/trust.yml", "")
		w.write("group_vars/all/mirror.yml", private)
		w.boot("w2")
		w.list(w.planes, []string{"w1", "w2"})
		w.kubejet("node", "add", "w2", "--yes")
		w.exits(0, words("apply --yes"), "[image-names-kept]")
		// containerd reads a new login only when it starts.
		w.expectUnchanged(before, "file ", "unit containerd", "unit kubejet-bridge")
		w.equal("kube-proxy's image", w.kubectl("-n kube-system get daemonset kube-proxy -o jsonpath='{..image}'"), served+"/kube-proxy:v1.34.3")
		w.on("w1", "crictl pull "+served+"/kube-scheduler:v1.34.3")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
	})
	w.phase("download_run_once serves a host with no way to the mirror", func(w *world) {
		w.boot("w3")
		w.on("w3", "iptables -I OUTPUT -d "+lab.Operator+" -p tcp -m multiport --dports 5001,8443 -j REJECT")
		w.list(w.planes, []string{"w1", "w2", "w3"})
		w.exits(0, words("node add w3 --dry-run"), "[copied-from-peer]", "copied from cp1")
		w.exits(0, words("node add w3 --yes -e download_run_once=true"), "send images", "The network check passed")
	})
}
