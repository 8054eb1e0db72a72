//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/lithammer/dedent"

	"github.com/kubejet/kubejet/test/lab"
)

const runbookDir = "../../docs/runbooks/"

// blocks are the fenced blocks of one language in a runbook.
func blocks(page, language string) (found []string) {
	content, _ := os.ReadFile(runbookDir + page + ".md") // a missing page has no blocks, which fails the test
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?\n) *```").FindAllStringSubmatch(string(content), -1) {
		found = append(found, dedent.Dedent(match[1]))
	}
	return found
}

// followed are the blocks of commands that have been run.
var followed sync.Map

func commandsOf(page string, index int) string {
	followed.Store(fmt.Sprint(page, " ", index), true)
	return blocks(page, "sh")[index]
}

// reader follows the runbooks at a desk. Their example addresses lead to lab hosts by its SSH config.
type reader struct {
	desk
	// hosts are the lab's, by the name that the runbooks give them.
	hosts map[string]string
	// internet are variables for the making of a bundle alone. They give sources for what the site's mirror lacks.
	internet []byte
}

var exampleAddresses = map[string]string{"cp1": "192.0.2.11", "cp2": "192.0.2.12", "cp3": "192.0.2.13", "cp4": "192.0.2.14", "worker4": "192.0.2.24"}

func newReader(w *world, hosts map[string]string) reader {
	r := reader{desk: newDesk(w), hosts: hosts}
	config := ""
	for name, host := range hosts {
		config += fmt.Sprintf("Host %s\n  HostName %s\n", exampleAddresses[name], site.Host(host).Address)
		r.prepare(host)
	}
	r.put(".ssh/config", []byte(config))
	r.put("/usr/local/bin/kubejet", r.read(program))
	r.on(r.name, "curl -sfo /usr/local/bin/kubectl "+lab.Operator+":8080/kubectl; chmod +x /usr/local/bin/kubectl")
	return r
}

// prepare boots a host, and gives it the runbooks' login.
func (r reader) prepare(host string) {
	r.boot(host)
	r.on(host, `id admin || useradd -m -p '*' admin; cp -r /root/.ssh ~admin; chown -R admin ~admin; echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin`)
}

func (r reader) follow(page string, index, code int, texts ...string) {
	r.Helper()
	r.types(code, commandsOf(page, index), texts...)
}

// followOutside follows a page's first block on the machine that has internet.
func (r reader) followOutside(page, text string) {
	r.Helper()
	const file = "mycluster/group_vars/k8s_cluster/outside.yml"
	r.on(r.name, "mkdir -p "+filepath.Dir(file))
	r.put(file, r.internet)
	r.follow(page, 0, 0, text)
	r.on(r.name, "rm "+file)
}

// listHosts edits the host list.
func (r reader) listHosts(planes, workers string) {
	text := "[etcd:children]\nkube_control_plane\n"
	for group, names := range map[string]string{"kube_control_plane": planes, "kube_node": workers} {
		text += "[" + group + "]\n"
		for _, name := range words(names) {
			text += name + " ansible_user=admin ansible_host=" + exampleAddresses[name] + "\n"
		}
	}
	r.on(r.name, "rm -f mycluster/hosts.yaml mycluster/added*")
	r.put("mycluster/hosts", []byte(text))
}

const passed = "The network check passed"

func TestRunbooks(t *testing.T) {
	t.Run("stories", func(t *testing.T) {
		t.Run("control planes", func(t *testing.T) {
			w, cp2, cp3 := smallWorld(t, "")
			followControlPlanes(newReader(w, map[string]string{"cp1": w.admin, "cp2": cp2, "cp3": cp3, "cp4": w.workers[0]}))
		})
		t.Run("a closed site", func(t *testing.T) {
			w, _, _ := smallWorld(t, "")
			followClosedSite(newReader(w, map[string]string{"cp1": w.admin, "worker4": w.workers[0]}))
		})
		t.Run("a cluster that exists", func(t *testing.T) {
			w := newForeignWorld(t, "kubespray", "1.33")
			followTakeover(newReader(w.world, map[string]string{"cp1": w.admin}))
		})
	})
	if t.Failed() {
		return
	}
	pages, _ := filepath.Glob(runbookDir + "*.md")
	for _, path := range pages {
		page := strings.TrimSuffix(filepath.Base(path), ".md")
		for i, block := range blocks(page, "sh") {
			if _, was := followed.Load(fmt.Sprint(page, " ", i)); !was {
				t.Errorf("no story runs this of %s:\n%s", page, block)
			}
		}
	}
}

func followControlPlanes(r reader) {
	r.follow("install-a-cluster", 0, 0)
	manifest, err := site.SmallFlannelManifest(running)
	r.check(err)
	r.put("mycluster/group_vars/all/offline.yml", append(r.labVariables(), manifestVars(manifest)+encrypted...))
	r.on(r.name, `sed -i 's/node\([123]\)/cp\1/' mycluster/hosts.yaml`)
	r.follow("install-a-cluster", 1, 0, passed+" on 3 nodes.")
	r.follow("install-a-cluster", 2, 0, "cp3 Ready control-plane")

	r.put("mycluster/added", []byte(blocks("add-or-replace-a-control-plane", "ini")[0]))
	r.follow("add-or-replace-a-control-plane", 0, 0, passed, "Take cp1 out of the inventory")
	r.listHosts("cp2 cp3 cp4", "cp2 cp3")
	r.follow("back-up-and-restore", 0, 0, "Saved and verified")

	r.powerOff(r.hosts["cp3"], r.hosts["cp4"])
	r.boot(r.hosts["cp3"], r.hosts["cp4"])
	r.eventually(r.name, "kubejet status -i mycluster --detailed-exitcode")
	r.follow("lost-quorum", 0, 0)
	r.powerOff(r.hosts["cp3"], r.hosts["cp4"])
	r.eventually(r.name, "kubejet plan -i mycluster 2>&1 | grep quorum-lost")
	r.follow("lost-quorum", 1, 4, "[no-quorum]")
	r.listHosts("cp2", "cp2")
	r.follow("lost-quorum", 2, 0, passed)
	r.on(r.hosts["cp2"], commandsOf("lost-quorum", 3)+"etcdctl defrag --command-timeout 5m; etcdctl alarm disarm")

	r.powerOff(r.hosts["cp2"])
	r.listHosts("cp1", "cp1")
	r.follow("back-up-and-restore", 1, 0, passed)

	r.follow("a-full-database", 0, 0)
	r.follow("give-someone-access", 0, 0)
	r.types(0, "kubectl --kubeconfig anna.conf get services", "kubernetes")
	r.follow("give-someone-access", 1, 0, "anna view default")
	r.eventually(r.name, "! kubectl --kubeconfig anna.conf get services")
	r.follow("give-someone-access", 2, 0, "access revoke", "etcd defrag")
	r.follow("expired-certificates", 1, 0, passed)
	r.follow("a-leaked-key", 0, 0, passed)
	r.follow("a-leaked-key", 1, 0)
}

// makeBundle also names the bundle and its key in the inventory.
func (r reader) makeBundle() {
	r.keyPair("minisign")
	r.put("minisign.key", r.read(r.file("minisign.key")))
	r.put("minisign.pub", r.read(r.file("minisign.pub")))
	r.followOutside("install-an-air-gapped-site", "site.tar")
	r.put("mycluster/group_vars/all/closed.yml", []byte(blocks("install-an-air-gapped-site", "yaml")[0]))
}

// carryInAnImage cuts the hosts off from the mirror, so that the image can only come from the bundle. Afterwards the site is open again.
func (r reader) carryInAnImage(hosts ...string) {
	r.put("mycluster/group_vars/all/images.yml", []byte(strings.ReplaceAll(blocks("carry-in-an-image", "yaml")[0], "registry.example/shop/web:1.4", unused)))
	r.followOutside("carry-in-an-image", "It leaves out")
	r.on(r.name, `sed -i 's|\[|[../web-1.4.tar, |' mycluster/group_vars/all/closed.yml`)
	const toTheMirror = " OUTPUT -d " + lab.Operator + " -p tcp --syn -j REJECT"
	for _, host := range hosts {
		r.on(host, "! crictl inspecti "+unused+" && iptables -I"+toTheMirror)
	}
	r.follow("carry-in-an-image", 1, 0)
	for _, host := range hosts {
		r.on(host, "crictl inspecti "+unused+" && iptables -D"+toTheMirror)
	}
	r.on(r.name, "rm mycluster/group_vars/all/closed.yml mycluster/group_vars/all/images.yml")
}

// upgradeAndGoBack ends at the new version, which the rest of the story needs.
func (r reader) upgradeAndGoBack() {
	const stillOld = "mycluster/group_vars/all/version.yml"
	r.put(stillOld, []byte("kube_version: 1.33.4\n"))
	r.follow("carry-in-an-upgrade", 0, 0, "Wrote site.yml")
	r.types(0, "kubejet plan -i mycluster")
	r.follow("carry-in-an-upgrade", 1, 0, "It leaves out")
	r.on(r.name, "rm "+stillOld)
	r.follow("carry-in-an-upgrade", 2, 0, passed)

	file := r.on(r.admin, commandsOf("go-back-after-an-upgrade", 0))
	r.put(stillOld, []byte("kube_version: 1.33.4\n"))
	r.types(0, strings.ReplaceAll(commandsOf("go-back-after-an-upgrade", 1), "FILE", file), "Kubernetes 1.34.3 -> 1.33.4", passed)
	r.types(0, "kubejet status -i mycluster", "Ready v1.33.4")
	r.on(r.name, "rm "+stillOld)
	r.types(0, "kubejet upgrade -i mycluster", passed)
}

// dailyTickets looks at what each has done on the node. The lab has neither that registry nor that name server.
func (r reader) dailyTickets(node, name string) {
	r.on(r.name, "mkdir -p mycluster/group_vars/k8s_cluster")
	r.put("corp-ca.crt", []byte(r.on(r.admin, "cat /etc/kubernetes/pki/front-proxy-ca.crt")))
	for page, text := range map[string]string{"add-a-registry": "Restarts: containerd", "add-a-dns-zone": "CoreDNS, one pod at a time", "change-a-kubelet-limit": "maxPods 110 -> 150"} {
		r.put("mycluster/group_vars/k8s_cluster/"+page+".yml", []byte(blocks(page, "yaml")[0]+"vault_registry_password: hunter2\n"))
		r.follow(page, 0, 0, text, passed)
	}
	r.on(node, "grep -q ca.crt /etc/containerd/certs.d/registry.corp.example:5000/hosts.toml && grep -q robot /etc/containerd/config.toml")
	r.expectIn("CoreDNS's config", r.kubectl("-n kube-system get configmap coredns -o yaml"), "192.0.2.53")
	r.equal("the node's pods", r.kubectl("get node "+name+" -o jsonpath='{.status.capacity.pods}'"), 150)
}

func followClosedSite(r reader) {
	r.usePath("1.33")
	r.listHosts("cp1", "cp1")
	r.put("mycluster/group_vars/all/offline.yml", append(r.labVariables(), bridge...))
	r.makeBundle()
	r.follow("install-an-air-gapped-site", 1, 0)
	r.follow("install-an-air-gapped-site", 2, 0, passed)
	r.carryInAnImage(r.admin)

	r.usePath("1.33", "1.34")
	r.put("mycluster/group_vars/all/offline.yml", append(r.labVariables(), bridge...))
	// The lab's mirror stands in for the internet of the machine outside.
	r.put("group_vars/all.yml", r.labVariables())
	r.upgradeAndGoBack()
	r.follow("move-a-cluster-to-a-mirror", 0, 0, "The mirror has all")
	r.follow("move-a-cluster-to-a-mirror", 1, 0)

	r.put("mycluster/added.yaml", []byte(blocks("add-a-node", "yaml")[0]))
	r.follow("add-a-node", 0, 0, passed+" on 1 node.")
	r.dailyTickets(r.hosts["worker4"], "worker4")
	r.follow("patch-and-reboot", 0, 0, passed+" on 2 nodes.")
	r.follow("send-a-node-for-repair", 0, 0)
	r.powerOff(r.hosts["worker4"])
	r.boot(r.hosts["worker4"])
	r.follow("send-a-node-for-repair", 1, 0, passed)
	r.follow("remove-a-node", 0, 0, "Take worker4 out of the inventory")
	r.follow("add-a-node", 0, 0, passed)

	worker := r.hosts["worker4"]
	r.reinstall(worker)
	r.prepare(worker)
	r.eventually(r.admin, "kubectl get node worker4 | grep NotReady")
	keys := r.on(worker, commandsOf("a-reinstalled-host", 0))
	r.follow("a-reinstalled-host", 1, 0, passed, regexp.MustCompile(`(SHA256:\S+) .*ED25519`).FindStringSubmatch(keys)[1])
	r.powerOff(worker)
	r.eventually(r.admin, "kubectl get node worker4 | grep NotReady")
	r.follow("remove-a-dead-node", 0, 0, "worker4: no SSH connection", "worker4 was not cleaned")

	r.on(r.name, "rm mycluster/added.yaml")
	r.renumber(100, r.admin)
	r.on(r.name, "printf 'Host 192.0.2.111\\n  HostName "+site.Host(r.admin).Address+"\\n' >>.ssh/config; sed -i s/192.0.2.11/192.0.2.111/ mycluster/hosts")
	r.follow("change-an-address", 0, 0, passed)
}

func followTakeover(r reader) {
	worker := r.workers[0]
	r.prepare(worker)
	r.follow("take-over-a-cluster", 0, 0)
	r.follow("take-over-a-cluster", 1, 0, "built by kubespray", "Nothing to do.", "No faults")

	r.on(worker, "rm /etc/kubernetes/manifests/nginx-proxy.yml")
	r.follow("the-node-is-green-but-nothing-works", 0, 4, "Fault [proxy-missing]", "Run `kubejet doctor --fix -i mycluster`.")
	r.follow("the-node-is-green-but-nothing-works", 2, 4, "Wrote report.tar.gz")
	r.put("mycluster/group_vars/k8s_cluster/mirror.yml", r.labVariables())
	r.follow("the-node-is-green-but-nothing-works", 1, 0, "No faults")

	r.check(os.CopyFS(r.file("wiki"), os.DirFS("testdata/platform/charts/objects")))
	r.here(`printf 'apiVersion: v2\nname: wiki\nversion: 2.1.0\n' >wiki/Chart.yaml; tar -czf wiki.tgz wiki`)
	r.put("mycluster/addons/wiki-2.1.0.tgz", r.read(r.file("wiki.tgz")))
	r.put("mycluster/addons/wiki.yaml", []byte(blocks("add-an-application", "yaml")[0]))
	r.put("mycluster/addons/needed.yaml", []byte("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cert-manager, namespace: cert-manager}, "+
		"spec: {chart: {spec: {chart: ./wiki-2.1.0.tgz}}}}"))
	r.follow("add-an-application", 0, 0, "wiki/wiki current wiki 2.1.0 1 /root/mycluster/addons/wiki.yaml:2")

	manifest, err := site.SmallFlannelManifest(running)
	r.check(err)
	r.usePath("1.33")
	r.internet = append(r.labVariables(), manifestVars(manifest)...)
	r.makeBundle()
	r.carryInAnImage(worker)

	r.follow("expired-certificates", 0, 0, passed)
	foreignWorld{world: r.world}.usePath("1.33", "1.34")
	r.put("mycluster/group_vars/k8s_cluster/mirror.yml", append(r.labVariables(), newEtcd...))
	r.follow("upgrade", 0, 0, passed)
	r.follow("upgrade", 1, 0, "upgraded")
	r.expectWorking(r.nodes()...)
}
