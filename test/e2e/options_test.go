//go:build lab

package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubejet/kubejet/test/lab"
)

const hostOptions = `
searchdomains: [corp.example]
kubelet_systemd_hardening: true
kubeconfig_localhost: true
containerd_additional_runtimes: [{name: second, type: io.containerd.runc.v2, options: {SystemdCgroup: true}}]
kube_scheduler_profiles: [{schedulerName: default-scheduler}, {schedulerName: packing}]
`

// flatten copies images to names with no folders between, as some registries want them, and names those in the inventory.
func (w *world) flatten() {
	options := []remote.Option{remote.WithContext(running), remote.WithTransport(&http.Transport{DialContext: site.Dial})}
	vars := ""
	for role, path := range map[string]string{"coredns": "coredns/coredns", "etcd": "coreos/etcd", "nginx": "library/nginx", "pod_infra": "pause"} {
		from, err := name.NewRepository(lab.Registry+"/"+path, name.Insecure)
		w.check(err)
		to := from.Repo("flat-" + role)
		tags, err := remote.List(from, options...)
		w.check(err)
		for _, tag := range tags {
			image, err := remote.Get(from.Tag(tag), options...)
			w.check(err)
			w.check(remote.Push(to.Tag(tag), image, options...))
		}
		vars += role + "_image_repo: " + to.Name() + "\n"
	}
	w.write("group_vars/k8s_cluster/flat.yml", vars)
}

// optedPod runs only if the second scheduler profile and the second runtime both work.
const optedPod = `
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: second}, handler: second}
---
apiVersion: v1
kind: Pod
metadata: {name: opted}
spec:
  schedulerName: packing
  runtimeClassName: second
  terminationGracePeriodSeconds: 0
  containers: [{name: opted, image: "` + lab.BusyboxImage + `", command: [sleep, "9999"]}]
`

const secondLink = `
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: second}
spec: {config: '{"cniVersion": "0.3.1", "type": "bridge", "bridge": "second0", "ipam": {"type": "host-local", "subnet": "198.51.100.0/24"}}'}
---
apiVersion: v1
kind: Pod
metadata: {name: linked, annotations: {k8s.v1.cni.cncf.io/networks: second}}
spec:
  nodeName: w2
  terminationGracePeriodSeconds: 0
  containers: [{name: linked, image: "` + lab.BusyboxImage + `", command: [sleep, "9999"]}]
`

const fluxLayers = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps
  targetNamespace: default
  dependsOn: [{name: base}]
  postBuild: {substitute: {SITE: north}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: base, namespace: flux-system}
spec: {sourceRef: {kind: GitRepository, name: flux-system}, path: ./base, wait: true}
`

const migration = `
apiVersion: batch/v1
kind: Job
metadata: {name: migration, namespace: default}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migration, image: "` + lab.BusyboxImage + `", command: [sleep, "5"]}]}}}
`

// TestOptions installs a cluster with what public inventories turn on, and then changes it.
func TestOptions(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1"}, hostOptions)
	w.useCalico()
	vars, err := site.Addons(running)
	w.check(err)
	w.write("group_vars/all/addons.yml", vars)
	w.flatten()
	w.kubejet("apply", "--yes")
	w.expectNoDrift()

	w.phase("the hosts have what the inventory asks for", func(w *world) {
		w.create(optedPod)
		w.kubectl("wait --for condition=Ready --timeout 2m pod/opted")
		w.kubectl("exec opted -- cat /etc/resolv.conf | grep '^search .*corp.example'")
		w.on("w1", "systemctl show kubelet -p IPAddressAllow | grep -F "+site.Host("cp1").Address)
		for host, roles := range map[string]string{"cp1": "etcd pod_infra", "w1": "nginx pod_infra"} {
			w.on(host, "for role in "+roles+"; do ctr -n k8s.io containers ls | grep /flat-$role:; done")
		}
		w.kubectl("-n kube-system get deployment coredns -o wide | grep /flat-coredns:")
		kubeconfig, err := os.Stat(w.file("inventory/artifacts/admin.conf"))
		w.check(err)
		w.equal("the kubeconfig's mode", kubeconfig.Mode(), os.FileMode(0o600))
	})
	w.phase("Typha and Multus are turned on, and a node joins the hardened cluster", func(w *world) {
		vars, err := site.Multus(running)
		w.check(err)
		w.write("group_vars/k8s_cluster/network.yml", vars+"kube_network_plugin_multus: true\ntypha_enabled: true\ntypha_replicas: 1\n")
		w.exits(0, words("plan"), "calico/typha")
		// Of all that runs here, only Multus's plugin dials the API's Service from a host.
		filter := func(action string) {
			for _, node := range w.nodes() {
				w.on(node, "iptables -t raw "+action+" OUTPUT -d 10.233.0.1 -j DROP")
			}
		}
		filter("-I")
		w.exits(1, words("addon apply --yes"), "[addon-failed]", "multus")
		w.eventually("w1", "! ls /etc/cni/net.d/00-multus.*")
		filter("-D")
		w.kubejet("apply", "--yes")
		w.boot("w2")
		w.list(w.planes, []string{"w1", "w2"})
		w.kubejet("node", "add", "--yes", "w2")
		w.eventually("w2", "ss -Htn state established 'dport = :5473' | grep .")
		w.kubejet("apply", "--yes")
		w.expectNoDrift()
	})
	w.phase("a pod gets a second link, and pods still start once both are gone", func(w *world) {
		w.eventually("w2", "test -s /etc/cni/net.d/00-multus.conf || test -s /etc/cni/net.d/00-multus.conflist")
		w.create(secondLink)
		w.kubectl("wait --for condition=Ready --timeout 2m pod/linked")
		w.kubectl("exec linked -- ip address show net1 | grep -F 198.51.100.")
		w.kubectl("delete pod linked")
		w.write("group_vars/k8s_cluster/network.yml", "")
		w.kubejet("addon", "remove", "multus", "--yes")
		w.kubejet("apply", "--yes")
		w.expectNone("-n kube-system get deployments", "typha")
		w.expectWorking(w.nodes()...)
	})
	w.phase("the registry serves, and a layer waits for the one before", func(w *world) {
		w.write("group_vars/k8s_cluster/more.yml", "registry_enabled: true\nkubejet_addons_dir: platform/cluster\nkubejet_flux_root: platform\n")
		w.write("platform/cluster/layers.yaml", fluxLayers)
		w.write("platform/base/migration.yaml", migration)
		w.write("platform/apps/site.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {name: '${SITE}'}}")
		w.kubejet("apply", "--yes")
		w.equal("the variable", w.kubectl("get configmap site -o jsonpath='{.data.name}'"), "north")
		finished, made := w.kubectl("get job migration -o jsonpath='{.status.completionTime}'"), w.kubectl("get configmap site -o jsonpath='{.metadata.creationTimestamp}'")
		w.equal("the job ended at "+finished+", before "+made, finished != "" && finished <= made, true)
		w.eventually(w.admin, `curl -fsm 5 -X POST "$(kubectl -n kube-system get service registry -o jsonpath='{.spec.clusterIP}'):5000/v2/mine/blobs/uploads/"`)
		w.expectNoDrift()
	})
}
