//go:build lab

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

// foreignWorld is a small cluster in another tool's layout. Its inventory names no network, and no version that the cluster can tell.
type foreignWorld struct {
	*world
	sparePlane, spareWorker string
}

// siteLimit is the file with which the site has raised a limit that the builder left too low.
const siteLimit = "/etc/sysctl.d/60-site.conf"

func newForeignWorld(t *testing.T, kind, minor string) foreignWorld {
	small, plane, worker := earlyWorld(t, "")
	w := foreignWorld{small, plane, worker}
	w.build(kind, minor)
	return w
}

func (w foreignWorld) build(kind, minor string) {
	if w.usePath(minor); kind != "kubeadm" {
		w.memberNames = map[string]string{w.admin: "etcd1"}
	}
	if out, err := site.Script(running, "foreign-cluster", append([]string{kind, minor, w.admin}, w.workers...)...).CombinedOutput(); err != nil {
		w.Fatalf("%v: %s", err, out)
	}
	for _, node := range w.nodes() {
		w.on(node, "echo fs.inotify.max_user_instances=8192 >"+siteLimit+"; sysctl -qp "+siteLimit)
	}
	w.expectWorking(w.nodes()...)
}

func (w foreignWorld) usePath(minors ...string) {
	vars, err := site.UpgradeVars(running, minors...)
	w.check(err)
	unsaid := regexp.MustCompile(`(?m)^(containerd_(version|download_url|archive_checksum|limit_\w+|base_runtime_spec_\w+)|enable_dns_autoscaler|enable_nodelocaldns|kube_proxy_mode|etcd_version):.*\n`)
	w.write("group_vars/all/lab.yml", unsaid.ReplaceAllString(vars, "")+"github_url: http://"+lab.Operator+":8080/nothing\n")
}

// expectUntouched has kubejet raise that limit on a worker that lacks the file, which needs no restart. From then on nothing may change.
func (w foreignWorld) expectUntouched(builder string) {
	w.on(w.workers[0], "rm "+siteLimit+"; sysctl -qw fs.inotify.max_user_instances=128")
	before := w.state(w.nodes()...)
	w.equal("the first apply", w.json(0, "apply", "--yes").changes(), []string{w.workers[0] + " inotify"})
	w.expectUnchanged(before, "inotify", "/var/lib/kubejet/")
	before = w.state(w.nodes()...)
	w.expectNoDrift()
	w.exits(0, words("apply --yes"), "Nothing to do.")
	w.exits(0, words("status --detailed-exitcode"), "built by "+builder)
	w.exits(0, words("doctor"), "No faults.")
	w.kubejet("certs", "check")
	w.exits(0, words("plan -e kube_pods_subnet=10.99.0.0/16"), "[setting-differs]", "the cluster has 10.233.64.0/18", "Nothing to do.")
	w.equal("steps for a new setting", w.json(0, "plan", "-e", "kubelet_max_pods=50", "--limit", w.workers[0]).changes(), []string{w.workers[0] + " kubelet"})
	w.expectUnchanged(before)
}

// once runs a change whose plan must be the same under the lock as before it. With a question between them, it would be refused otherwise.
func (w foreignWorld) once(line string, texts ...string) {
	w.Helper()
	if result := w.exits(0, words(line), texts...); strings.Count(result.Stdout, "\nPlan ") != 1 {
		w.Fatalf("the plan changed: %s", result)
	}
}

// addWithoutMirror cuts the new host off from the mirror, and the operator from its files.
func (w foreignWorld) addWithoutMirror() {
	peer, added := w.workers[0], w.spareWorker
	w.boot(added)
	const rule = " OUTPUT -d " + lab.Operator + " -p tcp -m multiport --dports 5000,8080 -j REJECT"
	w.on(added, "iptables -I"+rule)
	w.write("group_vars/k8s_cluster/closed.yml", strings.ReplaceAll(string(w.read(filepath.Join(w.Dir, "inventory/group_vars/all/lab.yml"))), ":8080", ":8079"))
	w.forget()
	before := w.state(w.nodes()...)
	w.list(w.planes, []string{peer, added})
	w.exits(3, words("node add --yes "+added+" -e kubelet_binary_checksum="+strings.Repeat("0", 64)), "[copy-failed]", "kubelet")
	w.once("node add --yes "+added, "[copied-from-peer]", "copied from "+w.admin, "The network check passed")
	w.expectUnchanged(before, "/var/lib/kubejet/")
	w.on(added, "iptables -D"+rule)
	w.write("group_vars/k8s_cluster/closed.yml", "")
	w.expectWorking(w.nodes()...)
	w.expectTidy()
	w.expectNoDrift()
}

// expectLikePeer compares the added worker's files with its peer's, but for their names and addresses.
func (w foreignWorld) expectLikePeer(paths string) {
	of := func(host string) string {
		return strings.NewReplacer(site.Host(host).Address, "ADDRESS", "="+host+`"`, "=NAME", `"`+host+`"`, "NAME").Replace(w.on(host, "tail -n +1 "+paths))
	}
	w.equal("the added worker's files", of(w.spareWorker), of(w.workers[0]))
}

func (w foreignWorld) replaceFirstPlane() {
	first := w.admin
	w.keepSecret("kept")
	w.boot(w.sparePlane)
	w.list([]string{first, w.sparePlane}, w.workers)
	w.once("node add --yes "+w.sparePlane, "The network check passed")
	w.diagnosed("etcd-even?, " + first + " endpoint-tied?")
	w.admin = w.sparePlane
	w.once("node remove --yes " + first)
	w.expectBlank(first)
	w.list([]string{w.sparePlane}, w.workers)
	w.expectPlanes()
	w.expectSecrets("kept")
	w.expectScalable()
	w.on(w.admin, "grep -a api.example <(openssl x509 -text -in /etc/kubernetes/ssl/apiserver.crt 2>/dev/null || sed '/-----/d' /etc/kubernetes/ssl/apiserver.crt | base64 -d)")
	w.expectNone("get configmaps -A -o yaml", regexp.QuoteMeta(site.Host(first).Address)+`\b`)
	w.on(w.admin, `ls $(kubectl -n kube-system get configmap kubeadm-config -o yaml | sed -n 's/.*\(cert\|key\)File: //p') -L`)
}

// expectScalable does on the control plane what kubespray's scale.yml does there, and takes its traces away.
func (w foreignWorld) expectScalable() {
	w.on(w.admin, `kubeadm init phase upload-certs --upload-certs --config /etc/kubernetes/kubeadm-config.yaml
		kubectl -n kube-system delete secret kubeadm-certs; kubectl -n kube-system delete secrets --field-selector type=bootstrap.kubernetes.io/token`)
}

// upgrade also looks for the traps of kubeadm's own upgrade.
func (w foreignWorld) upgrade(kube, etcd string, minors ...string) {
	w.usePath(minors...)
	w.once("upgrade --yes -e etcd_version="+etcd, "[left-alone]")
	w.expectVersion(kube, etcd)
	w.expectScalable()
	w.equal("DNS Services", w.kubectl("-n kube-system get services -o name"), "service/coredns")
	w.kubectl("-n kube-system get configmap kube-proxy -o yaml | grep 'server: https://127.0.0.1:6443'")
	w.kubectl("-n kube-system get configmap kubeadm-config -o yaml | grep 'kubernetesVersion: v" + kube + "'")
	w.kubectl("-n kube-public get configmap cluster-info -o yaml | grep 'server: https://" + site.Host(w.admin).Address + "'")
	w.expectWorking(w.nodes()...)
	w.expectPlanes()
}

const sprayedFiles = "/etc/{resolv.conf,containerd/config.toml,nginx/nginx.conf,kubernetes/{kubelet-config.yaml,manifests/*},systemd/system/{kubelet,containerd}.service}"

// TestTakeover is the life of a cluster that kubespray built, with a workload that has to answer throughout.
func TestTakeover(t *testing.T) {
	w := newForeignWorld(t, "kubespray", "1.33")
	stopCalls := w.callWeb(w.workers[0])
	w.phase("nothing changes", func(*world) { w.expectUntouched("kubespray") })
	w.phase("a worker joins with no mirror", func(*world) {
		w.on(w.workers[0], "cp /usr/local/bin/runc /usr/local/bin/crun; install -D /usr/local/bin/runc /opt/kata/bin/kata-runtime")
		w.addWithoutMirror()
		w.expectLikePeer(sprayedFiles)
		w.on(w.spareWorker, "crun --version; /opt/kata/bin/kata-runtime --version")
		w.equal("the peer's own label", w.kubectl("get nodes -l made-for="+w.workers[0]+" -o name"), "node/"+w.workers[0])
		const id = "crictl images -q " + lab.Operator + ":5000/kube-proxy:v1.33.4"
		if w.on(w.spareWorker, id) == w.on(w.admin, id) {
			w.Fatal("the image was not rebuilt, so the peer had not discarded its layers")
		}
		w.kubectl("rollout restart deployment web; kubectl rollout status deployment web")
	})
	// `make test` has no time for this.
	if !testing.Short() {
		w.phase("the first control plane is replaced", func(*world) { w.replaceFirstPlane() })
	}
	w.phase("an upgrade", func(*world) {
		w.ageAdminConf()
		w.upgrade("1.34.3", "3.6.17", "1.33", "1.34")
		w.equal("admin.conf's groups", w.kubectl("auth whoami -o jsonpath='{..groups}'"), `["kubeadm:cluster-admins","system:authenticated"]`)
		w.on(w.admin, "kubectl --kubeconfig /etc/kubernetes/super-admin.conf auth whoami | grep system:masters")
	})
	stopCalls()
}

// ageAdminConf gives the control plane the admin.conf of a cluster from before 1.29.
func (w foreignWorld) ageAdminConf() {
	w.on(w.admin, `cd /etc/kubernetes
		kubeadm kubeconfig user --client-name kubernetes-admin --org system:masters 2>/dev/null | sed "s|.* server: .*|$(grep ' server: ' admin.conf)|" >old.conf
		kubectl --kubeconfig old.conf delete clusterrolebinding kubeadm:cluster-admins
		mv old.conf admin.conf
		rm -f super-admin.conf`)
}

// TestTakeoverOld adds and removes a worker where the network needs files that were placed by hand.
func TestTakeoverOld(t *testing.T) {
	w := newForeignWorld(t, "old-kubespray", "1.24")
	w.expectUntouched("kubespray")
	w.addWithoutMirror()
	w.expectLikePeer(sprayedFiles + " /etc/cni/net.d/*")
	w.on(w.spareWorker, "cd /etc/calico/certs; curl -sf --cacert ca_cert.crt --cert cert.crt --key key.pem https://"+site.Host(w.admin).Address+":2379/health")
	first := w.workers[0]
	w.kubejet("node", "remove", "--yes", first)
	w.expectBlank(first)
	w.equal("its name servers", w.on(first, "grep -c 10.233 /etc/resolv.conf || true"), 0)
	w.list(w.planes, w.workers[1:])
	w.expectNoDrift()
}

// TestTakeoverOldPlanes is the rest of the life of such a cluster.
func TestTakeoverOldPlanes(t *testing.T) {
	w := newForeignWorld(t, "old-kubespray", "1.24")
	w.phase("an upgrade", func(*world) {
		w.upgrade("1.25.3", "3.5.36", "1.24", "1.25")
		w.on(w.admin, "grep -x 'apiVersion: kubescheduler.config.k8s.io/v1' /etc/kubernetes/kubescheduler-config.yaml")
	})
	w.phase("the first control plane is replaced", func(*world) {
		w.replaceFirstPlane()
		w.eventually(w.workers[0], "grep -F '\"https://"+site.Host(w.admin).Address+":2379\"' /etc/cni/net.d/10-calico.conflist")
	})
}

// TestTakeoverUpkeep runs the other commands on a cluster that kubespray built.
func TestTakeoverUpkeep(t *testing.T) {
	w := newForeignWorld(t, "kubespray", "1.34")
	worker := w.workers[0]
	w.keepSecret("kept")
	backup := w.backUp()
	w.phase("settings are applied in place", func(*world) {
		w.write("group_vars/k8s_cluster/cluster.yml", "kubelet_max_pods: 50\nevent_ttl_duration: 2h\nkube_proxy_sync_period: 20s\netcd_quota_backend_bytes: 3000000000\n")
		w.kubejet("apply", "--yes")
		w.equal("pods", w.kubectl("get node "+worker+" -o jsonpath='{.status.capacity.pods}'"), 50)
		w.on(w.admin, "pgrep -f 'event-ttl=2h '; grep -a QUOTA_BACKEND_BYTES=3000000000 /proc/$(pgrep -x etcd)/environ")
		w.expectNoDrift()
	})
	w.phase("the doctor mends a proxy", func(*world) {
		w.boot(w.spareWorker)
		w.list(w.planes, []string{worker, w.spareWorker})
		w.kubejet("apply", "--yes")
		w.on(worker, "rm -r /etc/kubernetes/manifests/nginx-proxy.yml /etc/nginx/nginx.conf")
		w.diagnosed(worker + " proxy-missing")
		w.exits(0, words("doctor --fix --yes"), "No faults.")
		w.expectLikePeer("/etc/nginx/nginx.conf /etc/kubernetes/manifests/*")
	})
	w.phase("certificates are renewed", func(*world) {
		w.kubejet("certs", "renew", "--yes")
		w.on(w.admin, "cmp /root/.kube/config /etc/kubernetes/admin.conf")
	})
	w.phase("a backup is restored in place", func(*world) {
		w.keepSecret("lost")
		w.kubejet("etcd", "restore", backup, "--yes", "--accept-data-loss")
		w.expectSecrets("kept")
		w.on(w.admin, "grep -e --config=/etc/kubernetes/kubescheduler-config.yaml /etc/kubernetes/manifests/kube-scheduler.yaml")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
	})
	w.phase("and onto a blank host", func(*world) {
		backup = w.backUp()
		w.powerOff(w.admin)
		// With no control plane left to copy from, the mirror has to have all.
		w.useKubernetes("1.34")
		w.admin = w.sparePlane
		w.boot(w.admin)
		w.list([]string{w.admin}, w.workers)
		w.kubejet("etcd", "restore", backup, "--yes")
		w.expectSecrets("kept")
		w.expectWorking(w.nodes()...)
		// These variables also name a limit of containerd's, which only apply gives the workers.
		w.kubejet("apply", "--yes")
		w.expectPlanes()
	})
	w.phase("reset", func(*world) {
		w.kubejet("reset", "--confirm", w.json(0, "status").Cluster.Identity)
		for _, host := range w.nodes() {
			w.expectBlank(host)
		}
	})
}

// TestTakeoverKubeadm has nothing but the address of a control plane with packaged programs.
func TestTakeoverKubeadm(t *testing.T) {
	w := newForeignWorld(t, "kubeadm", "1.33")
	w.phase("an inventory is written from the cluster", func(*world) {
		found := w.file("found")
		key := regexp.MustCompile(`private_key_file: (.*)`).FindSubmatch(w.read(filepath.Join(w.Dir, "inventory/group_vars/all/lab.yml")))[1]
		w.exits(3, []string{"init", found, "--private-key", string(key), "--from", "root@" + site.Host(w.workers[0]).Address}, "no control plane")
		w.kubejet("init", found, "--private-key", string(key), "--from", "root@"+site.Host(w.admin).Address)
		alone := w.Workstation
		alone.Dir = w.TempDir()
		w.check(alone.Write("hosts.ini", ""))
		result, err := alone.Run(running, nil, "-i", found, "plan", "--detailed-exitcode")
		w.check(err)
		w.expect(result, 0, "Nothing to do.")
		w.Log(string(w.read(found+"/hosts.yaml")), string(w.read(found+"/group_vars/all/all.yml")))
	})
	w.phase("nothing changes", func(*world) { w.expectUntouched("kubeadm") })
	w.phase("what answers no usual health check is not taken for dead", func(*world) {
		for _, host := range w.nodes() {
			w.on(host, "sed -i 's/^healthzPort:.*/healthzPort: 0 # ticket 12/' /var/lib/kubelet/config.yaml; systemctl restart kubelet")
		}
		w.on(w.admin, "address="+site.Host(w.admin).Address+`; cd /etc/kubernetes/manifests
			sed "s/127.0.0.1:2381/$address:2381/; s/host: 127.0.0.1/host: $address/" etcd.yaml >.new; mv .new etcd.yaml
			sed 's/httpGet:/tcpSocket:/; /path: .*z$/d; /scheme:/d; s/^    - kube-apiserver$/&\n    - --anonymous-auth=false/' kube-apiserver.yaml >.new; mv .new kube-apiserver.yaml`)
		w.eventually(w.admin, `curl -sf http://`+site.Host(w.admin).Address+`:2381/health; curl -sk https://127.0.0.1:6443/readyz | grep 401; kubectl get --raw /readyz`)
		w.expectNoDrift()
		w.change("hardened", "{kubelet_max_pods: 99, etcd_quota_backend_bytes: 3000000000}")
		w.on(w.workers[0], "grep -x 'healthzPort: 0 # ticket 12' /var/lib/kubelet/config.yaml")
	})
	w.phase("encryption and auditing are turned on", func(*world) {
		w.keepSecret("old")
		w.change("api", "{kube_encrypt_secret_data: true, kubernetes_audit: true}")
		w.equal("the Secret in etcd", w.storedAs("/registry/secrets/default/old"), "k8s:enc:secretbox:v1:key")
		w.eventually(w.admin, `grep -q '"name":"old"' /var/log/kubernetes/audit/*.log`)
	})
	w.phase("a worker joins with no mirror", func(*world) { w.addWithoutMirror() })
	w.phase("a control plane joins, and the endpoint stays", func(*world) {
		w.boot(w.sparePlane)
		w.list([]string{w.admin, w.sparePlane}, w.workers)
		w.kubejet("node", "add", "--yes", w.sparePlane)
		w.exits(3, words("node remove --yes "+w.admin), "[endpoint-tied]")
		w.expectNoDrift()
		w.kubejet("node", "remove", "--yes", w.sparePlane)
		w.expectBlank(w.sparePlane)
		w.list(w.planes[:1], w.workers)
	})
	w.phase("an upgrade", func(*world) {
		w.usePath("1.33", "1.34")
		w.exits(0, words("upgrade --yes -e etcd_version=3.6.17"), "[packages-replaced]")
		w.expectVersion("1.34.3", "3.6.17")
		w.expectWorking(w.nodes()...)
		w.expectNoDrift()
		w.on(w.admin, "kubeadm upgrade diff v1.34.3")
	})
}
