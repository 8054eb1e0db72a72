//go:build lab

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/kubejet/kubejet/test/lab"
)

// unused is an image that no pod of a worker runs.
const unused = lab.Registry + "/coreos/etcd:v3.5.21"

func (w *world) file(name string) string { return filepath.Join(w.Dir, name) }

func (w *world) read(path string) []byte {
	w.Helper()
	content, err := os.ReadFile(path)
	w.check(err)
	return content
}

// keyPair writes NAME.key and NAME.pub.
func (w *world) keyPair(name string) {
	public, private, err := minisign.GenerateKey(rand.Reader)
	w.check(err)
	publicText, _ := public.MarshalText()
	privateText, _ := private.MarshalText()
	w.check(os.WriteFile(w.file(name+".pub"), publicText, 0o600))
	w.check(os.WriteFile(w.file(name+".key"), privateText, 0o600))
}

// withoutCurl takes curl off a host, and returns it as a package on the file server.
func (w *world) withoutCurl(host string) lab.File {
	content, err := site.Host(host).Run(running, `cd "$(mktemp -d)"; install -D /usr/bin/curl tree/usr/bin/curl; mkdir tree/DEBIAN
		printf 'Package: curl\nVersion: 8\nArchitecture: amd64\nMaintainer: lab\nDescription: curl\nDepends: libcurl4\n' >tree/DEBIAN/control
		{ dpkg-deb --build tree curl.deb; dpkg --remove curl; } >&2; cat curl.deb`)
	w.check(err)
	file, err := site.Publish(running, "curl_8_amd64.deb", []byte(content))
	w.check(err)
	return file
}

func TestBundle(t *testing.T)        { fromBundle(t, false) }
func TestBundleUpgrade(t *testing.T) { fromBundle(t, true) }

// fromBundle installs, grows and perhaps upgrades a cluster with the mirror stopped.
func fromBundle(t *testing.T, upgrade bool) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, "kube_network_plugin: flannel\nkubejet_dns_forward: false\n")
	w.boot("w2")
	manifest, err := site.SmallFlannelManifest(running)
	w.check(err)
	curl := w.withoutCurl("w2")
	w.write("group_vars/all/extras.yml", manifestVars(manifest)+"kubejet_extra_images: ["+lab.BusyboxImage+", "+unused+"]\n"+
		"kubejet_extra_files: [{url: "+curl.URL+", checksum: "+curl.Checksum+"}]\n")
	w.usePath("1.33")
	first, delta := w.file("first.tar"), w.file("delta.tar")
	with := func(line, bundle string) []string {
		return append(words(line), "--bundle", bundle, "--verify-key", w.file("site.pub"))
	}
	w.keyPair("site")
	w.keyPair("other")
	w.kubejet("bundle", "create", first, "--sign-key", w.file("site.key"), "--split", "200MB")
	installing, upgrading := w.read(w.file("inventory/group_vars/all/lab.yml")), []byte(nil)
	if upgrade {
		w.usePath("1.33", "1.34")
		upgrading = w.read(w.file("inventory/group_vars/all/lab.yml"))
		w.exits(0, []string{"bundle", "create", delta, "--from", "1.33.4", "--base", first, "--sign-key", w.file("site.key"), "-e", "etcd_version=3.6.17"}, "It leaves out")
		w.write("group_vars/all/lab.yml", string(installing))
	}

	w.forget()
	w.check(site.StopMirror(running))
	t.Cleanup(func() { _ = site.StartMirror(running) })
	// kubeadm looks each host's own name up, which would count.
	for _, host := range []string{"cp1", "w1", "w2"} {
		w.on(host, "echo "+site.Host(host).Address+" "+host+" >>/etc/hosts")
	}
	tried, err := site.Watch(running)
	w.check(err)
	t.Cleanup(func() { _, _ = tried() }) // it may have been called

	w.phase("damage is named before any host changes", func(w *world) {
		before := w.state(w.nodes()...)
		parts, _ := filepath.Glob(first + ".*")
		part := w.read(parts[1])
		flipped := slices.Clone(part)
		flipped[len(part)/2] ^= 1
		for problem, content := range map[string][]byte{"[bundle-damaged]": flipped, "[bundle-cut]": part[:len(part)-1]} {
			w.check(os.WriteFile(parts[1], content, 0o600))
			w.exits(3, with("apply --yes", first), problem, filepath.Base(parts[1]))
		}
		w.check(os.Remove(parts[1]))
		w.exits(3, with("apply --yes", first), "[bundle-part-missing]", filepath.Base(parts[1]))
		w.check(os.WriteFile(parts[1], part, 0o600))
		w.exits(3, append(with("apply --yes", first), "--verify-key", w.file("other.pub")), "[bundle-signature]")
		w.check(os.WriteFile(w.file("escaping.tar"), tarOf("../../root/.ssh/authorized_keys"), 0o600))
		w.exits(3, with("apply --yes", w.file("escaping.tar")), "[bundle-unsafe]", "authorized_keys")
		w.exits(3, with("apply --yes -e nginx_image_tag=1.0", first), "[bundle-lacks]", "nginx:1.0")
		w.expectUnchanged(before)
	})
	w.phase("install and grow", func(w *world) {
		w.killWhileRelaying(with("apply --yes", first))
		w.exits(0, with("apply --yes", first), "The network check passed on 2 nodes.")
		w.expectSentOnce()
		w.list(w.planes, []string{"w1", "w2"})
		w.exits(0, with("node add w2 --yes", first), "curl, from kubejet_extra_files")
		w.equal("starts of the kubelet", w.on("w2", "journalctl -u kubelet | grep -c 'Started kubelet\\.service'"), "1")
		w.expectWorking(w.nodes()...)
		w.expectTidy()
		w.exits(0, with("plan --detailed-exitcode", first), "Nothing to do.")
	})
	w.phase("the kubelet collects images under disk pressure", func(w *world) {
		w.on("w1", `ctr -n k8s.io images label `+unused+` io.cri-containerd.pinned=
			cp /var/lib/kubelet/config.yaml /root/config.yaml
			sed -i '/^imageMinimumGCAge:/d; /^evictionHard:/,/^[^ ]/{/^evictionHard:\|^ /d}' /var/lib/kubelet/config.yaml
			printf 'imageMinimumGCAge: 1s\nevictionHard: {imagefs.available: 99%%}\n' >>/var/lib/kubelet/config.yaml
			systemctl restart kubelet`)
		w.eventually("w1", "! crictl inspecti "+unused)
		w.eventually(w.admin, "kubectl get node w1 -o yaml | grep KubeletHasDiskPressure")
		w.eventually("w1", `[ -z "$(crictl ps -q --name witness)" ]`)
		w.on("w1", "systemctl stop kubelet; crictl rmp -fa; cp /root/config.yaml /var/lib/kubelet/config.yaml; systemctl start kubelet")
		w.expectWorking("w1")
		w.on("w1", "curl -fsk https://127.0.0.1:6443/readyz")
		w.equal("what the bundle would bring back", w.json(0, with("plan", first)...).changes(), "[w1 images]")
	})
	if upgrade {
		w.phase("upgrade from the delta alone", func(w *world) {
			w.write("group_vars/all/lab.yml", string(upgrading))
			w.write("group_vars/k8s_cluster/etcd.yml", newEtcd)
			w.exits(3, with("upgrade --yes", delta), "[bundle-base-needed]", unused)
			w.write("group_vars/k8s_cluster/extras.yml", "kubejet_extra_images: ["+lab.BusyboxImage+"]\n")
			w.on("w2", "iptables -I INPUT ! -i lo -p tcp --dport 30083 -j DROP; iptables -I OUTPUT ! -o lo -p tcp --dport 30083 -j DROP")
			w.exits(0, with("upgrade --yes", delta), "so this machine has more copies of the files and images to send")
			w.expectVersion("1.34.3", "3.6.17")
			w.expectWorking(w.nodes()...)
			w.expectPlanes()
			pinned := w.on("cp1", `ctr -n k8s.io images ls -q 'labels."io.cri-containerd.pinned"==pinned'`)
			w.equal("the new and the old API server are pinned", []bool{strings.Contains(pinned, "apiserver:v1.34.3"), strings.Contains(pinned, "apiserver:v1.33.4")}, "[true false]")
		})
	}
	// One attempt of the test's own shows that the gateway counts.
	w.on("w1", "curl -m 1 http://"+lab.Operator+":81 || true")
	lines, err := tried()
	w.check(err)
	w.equal("what was tried", strings.TrimSpace(lines), "10.77.0.21 "+lab.Operator+" 6 81")
}

func tarOf(name string) []byte {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	_ = archive.WriteHeader(&tar.Header{Name: name})
	_ = archive.Close()
	return content.Bytes()
}
