//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

func manifestVars(manifest lab.File) string {
	return "kubejet_cni_manifest_url: " + manifest.URL + "\nkubejet_cni_manifest_checksum: " + manifest.Checksum + "\n"
}

// TestFlannel uses flannel's own manifest where the lab has it.
func TestFlannel(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1", "w2"}, "kube_network_plugin: flannel\n")
	manifest, err := site.FlannelManifest(running)
	w.check(err)
	w.write("group_vars/all/flannel.yml", manifestVars(manifest))

	w.phase("install", func(w *world) {
		w.exits(0, words("apply --yes"), "The network check passed on 5 nodes.")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
	})
	w.phase("its files and objects are mended", func(w *world) {
		w.on("w1", "rm /etc/cni/net.d/10-flannel.conflist")
		w.kubectl("-n kube-system delete service kube-dns")
		w.equal("steps", w.json(0, "apply", "--yes").changes(), []string{"coredns", "w1 flannel-files"})
		w.expectWorking("w1")
		w.expectNoDrift()
	})
	w.phase("a blocked tunnel is named, and adding changes no other host", func(w *world) {
		const rule = "INPUT -p udp --dport 8472 -j DROP"
		before := w.state(w.nodes()...)
		w.boot("w3")
		w.list(w.planes, []string{"w1", "w2", "w3"})
		w.on("w3", "iptables -I "+rule)
		w.exits(1, words("node add w3 --yes"), "[pods-cut-off]: w3:", "UDP port 8472")
		w.exits(4, words("status --detailed-exitcode"), "Unverified")
		w.on("w3", "iptables -D "+rule)
		w.kubejet("node", "add", "w3", "--yes")
		w.expectUnchanged(before)
		w.expectWorking("w3")
		w.kubejet("node", "remove", "w3", "--yes")
		w.expectBlank("w3")
		w.list(w.planes, []string{"w1", "w2"})
	})
	for i, plane := range threePlanes {
		w.phase("workers do without "+plane, func(w *world) {
			w.admin = threePlanes[(i+1)%3]
			w.losePlane(plane, w.workers...)
			w.boot(plane)
			w.settles()
		})
	}
	w.phase("power cut", powerCut)
}

// withoutCurl moves a host's curl into a package repository that the host does not know of yet.
const withoutCurl = `
mkdir -p /tmp/deb/DEBIAN /tmp/deb/usr/bin /srv/repo; cd /srv/repo
cp /usr/bin/curl /tmp/deb/usr/bin/
printf 'Package: curl\nVersion: 99\nArchitecture: amd64\nMaintainer: lab\nDescription: curl\n' >/tmp/deb/DEBIAN/control
dpkg-deb --build /tmp/deb curl.deb
{ cat /tmp/deb/DEBIAN/control; printf 'Filename: ./curl.deb\nSize: %s\nSHA256: %s\n' "$(stat -c %s curl.deb)" "$(sha256sum <curl.deb | cut -c1-64)"; } >Packages
dpkg --purge curl`

// TestNewcomer goes from init to a working cluster, as a user with sudo, on a host that lacks a base tool.
// Only the mirror's variables are added, since the lab has no internet.
func TestNewcomer(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, "")
	vars, err := site.Vars(running, "")
	w.check(err)
	manifest, err := site.SmallFlannelManifest(running)
	w.check(err)
	dir, password := filepath.Join(w.Dir, "mycluster"), filepath.Join(w.Dir, "password")
	command := func(args ...string) *exec.Cmd {
		command := site.Command(running, program, append(args, "--become-password-file", password)...)
		command.Env = []string{"HOME=" + w.Dir}
		return command
	}
	kubejet := func(args ...string) {
		if out, err := command(args...).CombinedOutput(); err != nil {
			w.Fatalf("kubejet %v: %v\n%s", args, err, out)
		}
	}
	for _, host := range w.nodes() {
		w.on(host, `useradd -m -s /bin/bash -G sudo admin; echo 'admin:correct horse' | chpasswd; cp -r /root/.ssh ~admin/; chown -R admin: ~admin`)
	}
	w.on("w1", withoutCurl)
	w.check(os.WriteFile(password, []byte("correct horse\n"), 0o600))
	kubejet("init", dir, "--host", "admin@"+site.Host("cp1").Address, "--host", "admin@"+site.Host("w1").Address)
	w.check(os.WriteFile(filepath.Join(dir, "group_vars/all/offline.yml"), []byte(vars+manifestVars(manifest)), 0o644))
	if out, err := command("apply", "-i", dir, "--yes").CombinedOutput(); err == nil || !strings.Contains(string(out), "apt-get install curl") {
		w.Fatalf("with no repository, want a refusal that names the package, got %v\n%s", err, out)
	}
	w.on("w1", `echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list`)
	kubejet("apply", "-i", dir, "--yes")
	w.planes, w.workers = []string{"node1"}, []string{"node2"}
	w.expectWorking("node1", "node2")
	w.equal("flannel's pods", w.kubectl("-n kube-flannel get pods -o name | wc -l"), 2)

	// The mode of a running cluster can change, and each node is checked afterwards.
	kubejet("apply", "-i", dir, "--yes", "-e", "kube_proxy_mode=nftables")
	w.on("w1", "nft list table ip kube-proxy | grep -q default/witness")
	w.expectWorking("node1", "node2")
	kubejet("plan", "-i", dir, "--detailed-exitcode", "-e", "kube_proxy_mode=nftables")
}

// TestLocal runs kubejet on the host itself, in nftables mode, with a network that the user brings.
func TestLocal(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"cp1"}, "")
	binary, err := os.ReadFile(program)
	w.check(err)
	file, err := site.Publish(running, "kubejet", binary)
	w.check(err)
	vars, err := site.Vars(running, "")
	w.check(err)
	w.on("cp1", "curl -fsSo /root/kubejet "+file.URL+"; chmod +x /root/kubejet; cat >/root/lab.yml <<'VARS'\n"+vars+"VARS\n"+
		`printf '[kube_control_plane]\ncp1 ansible_connection=local\n[kube_node]\ncp1\n' >/root/hosts.ini`)
	const kubejet = "/root/kubejet -i /root/hosts.ini -e @/root/lab.yml -e kube_network_plugin=cni -e kube_proxy_mode=nftables "

	w.on("cp1", kubejet+"apply --yes >/root/out 2>&1 || { cat /root/out >&2; false; }; grep 'network check does not run' /root/out; ! grep 'check passed' /root/out")
	w.on("cp1", kubejet+"plan --detailed-exitcode")
	w.on("cp1", `echo '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
		"ipam": {"type": "host-local", "subnet": "10.233.64.0/24"}}]}' >/etc/cni/net.d/10-own.conflist`)
	w.kubectl("wait --for condition=Ready node/cp1 --timeout 2m")
	w.on("cp1", kubejet+"apply --yes | grep 'The network check passed on 1 node'")
	w.expectWorking("cp1")
	w.on("cp1", "nft list table ip kube-proxy | grep -q default/witness")
}

// TestOldest covers kubeadm's v1beta3 config, and a join with the control plane that cluster-info names switched off.
func TestOldest(t *testing.T) {
	w := newWorld(t, threePlanes, []string{"w1"}, bridge)
	w.useKubernetes("1.29")
	w.exits(3, words("apply --yes -e kube_version=1.28.15"), "version-too-old", "1.29 or later")
	w.kubejet("apply", "--yes")
	w.expectWorking(w.nodes()...)
	w.expectNoDrift()

	w.boot("w2")
	w.list(w.planes, []string{"w1", "w2"})
	w.admin = "cp2"
	w.powerOff("cp1")
	w.kubejet("node", "add", "w2", "--yes")
	w.expectReaches("w2", "w1")
	versions := words(w.kubectl("get nodes -o jsonpath='{.items[*].status.nodeInfo.kubeletVersion}' | grep -oE 'v1\\.[0-9]+'"))
	w.equal("versions", slices.Compact(versions), "[v1.29]")
}

// TestVM joins a host with a kernel of its own: cgroup v2, swap on and no modules loaded.
func TestVM(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"cp1"}, bridge)
	w.kubejet("apply", "--yes")
	w.boot("vm1")
	w.list(w.planes, []string{"cp1", "vm1"})
	const kernel = `echo "$(stat -fc %T /sys/fs/cgroup)" "swap=$(tail -n +2 /proc/swaps | wc -l)" $(lsmod | grep -oE '^(br_netfilter|ip_vs|ip_vs_rr) ' | sort)`
	w.equal("the blank host", w.on("vm1", kernel), "cgroup2fs swap=1")

	w.phase("join", func(w *world) {
		w.kubejet("node", "add", "vm1", "--yes")
		w.expectWorking("vm1")
		w.equal("the node", w.on("vm1", kernel), "cgroup2fs swap=0 br_netfilter")
	})
	w.phase("IPVS", func(w *world) {
		w.keepProxyOfTheSharedKernel()
		w.write("group_vars/k8s_cluster/proxy.yml", "kube_proxy_mode: ipvs\n")
		w.exits(3, words("apply --yes"), "[kernel-modules]: cp1:", "ip_vs")
		w.exits(0, words("apply --yes --ignore-check kernel-modules"), "The network check passed on 2 nodes.")
		w.expectIPVS("vm1")
	})
	w.phase("reboot", func(w *world) {
		w.check(site.Host("vm1").Reboot(running))
		w.equal("the node", w.on("vm1", kernel), "cgroup2fs swap=0 br_netfilter ip_vs ip_vs_rr")
		w.expectIPVS("vm1")
		w.exits(0, words("plan --detailed-exitcode --limit vm1"))
	})
	w.phase("remove", func(w *world) {
		w.kubejet("node", "remove", "vm1", "--yes")
		w.expectBlank("vm1")
		w.equal("IPVS services and swap lines", w.on("vm1", "grep -cE '^(TCP|UDP)' /proc/net/ip_vs || true; grep -c '^/swapfile' /etc/fstab"), "0\n1")
	})
}

// keepProxyOfTheSharedKernel gives the control plane, whose kernel may lack IPVS, a copy of kube-proxy as it is now. The cluster's own runs on the others.
func (w *world) keepProxyOfTheSharedKernel() {
	w.on(w.admin, `k() { kubectl -n kube-system "$@"; }
		k patch daemonset kube-proxy -p '{"spec": {"template": {"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
			{"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["`+w.admin+`"]}]}]}}}}}}}'
		k get configmap kube-proxy -o yaml | sed 's/^  name: kube-proxy$/  name: old-proxy/' | k create -f -
		k get daemonset kube-proxy -o yaml | sed -E 's/^(  |          )name: kube-proxy$/\1name: old-proxy/; s/operator: NotIn$/operator: In/' |
			sed '/mountPath: .var.lib.kube-proxy/{n;s/old-proxy/kube-proxy/}' | k create -f -`)
}

func (w *world) expectIPVS(node string) {
	w.Helper()
	// 0AE90001:01BB is 10.233.0.1:443, the API's Service.
	w.eventually(node, "grep -q '^TCP  0AE90001:01BB rr' /proc/net/ip_vs")
	w.expectWorking(node)
}
