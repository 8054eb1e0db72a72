package op

import (
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// dump holds the files of a cluster that the real kubespray built.
const dump = "../../../../shared/kubespray-cluster"

// sprayed is three control planes and two workers with the files and objects of the dump.
func sprayed(t *testing.T, variables string) *world {
	t.Helper()
	if _, err := os.Stat(dump); err != nil {
		t.Skip("the files of a cluster that kubespray built are not at hand")
	}
	w := blank(t, 3, 2, "")
	w.write("group_vars/all.yml", "etcd_deployment_type: host\nevent_ttl_duration: 1h\nkube_log_level: 2\n"+variables)
	w.api = &facts.API{Nodes: map[string]*facts.Node{}, Parts: map[string]facts.AppliedPart{}}
	read := func(path string) string {
		return strings.ReplaceAll(string(must(os.ReadFile(path))), "10.77.0.", "192.0.2.")
	}
	for _, name := range w.names() {
		w.enrol(name, "")
		host, folder, model := w.hosts[name], dump+"/worker", "w1"
		host.Stage, host.Format, w.api.Nodes[name].Version = facts.Untouched, 0, "v1.34.3"
		host.Runtime = &facts.Runtime{Pause: "192.0.2.1:5000/pause:3.10.1", Snapshotter: "overlayfs"}
		maps.DeleteFunc(host.Files, func(path string, _ facts.File) bool { return strings.HasSuffix(path, ".yaml") })
		for _, folder = range []string{folder, dump + "/control-plane"}[:1+map[bool]int{true: 1}[strings.HasPrefix(name, "cp")]] {
			if strings.HasSuffix(folder, "plane") {
				model = "cp2"
				delete(host.Files, spec.ManifestDir+"/nginx-proxy.yml")
			}
			same(t, "reading the dump", filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					text := regexp.MustCompile(regexp.QuoteMeta(addressOf(model).String())+`("|\n|:6443\n|:2380\n)`).ReplaceAllString(read(path), addressOf(name).String()+"$1")
					text = strings.NewReplacer("="+model, "="+name, "-"+model, "-"+name).Replace(text)
					host.Files[strings.ReplaceAll(strings.TrimPrefix(path, folder), "10.77.0.", "192.0.2.")] = facts.File{Content: []byte(text), Mode: 0o600}
				}
				return err
			}), nil)
		}
		w.spray(name)
	}
	configMap := func(name string) *corev1.ConfigMap {
		object := &corev1.ConfigMap{}
		same(t, name, yaml.Unmarshal([]byte(read(dump+"/api/"+name+".yaml")), object), nil)
		return object
	}
	pod := func(image string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "192.0.2.1:5000/" + image}}}}
	}
	daemonSet := func(name, image string) appsv1.DaemonSet {
		return appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{Template: pod(image)}}
	}
	adopt.ListAsApplied(w.api, &facts.AdoptedObjects{
		ConfigMaps: map[string]*corev1.ConfigMap{"kubeadm-config": configMap("kubeadm-config"), "kube-proxy": configMap("kube-proxy")},
		DaemonSets: []appsv1.DaemonSet{daemonSet("kube-flannel", "flannel/flannel:v0.28.4"), daemonSet("kube-proxy", "kube-proxy:v1.34.3")},
		CoreDNS:    &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: pod("coredns/coredns:v1.12.1")}}, DNSService: netip.MustParseAddr("10.233.0.3"),
	})
	return w
}

// spray gives a host what the second probe would find there.
func (w *world) spray(name string) {
	host := w.hosts[name]
	host.Stage, host.Files[spec.KubeletConf] = facts.Member, facts.File{Content: []byte("clusters:\n- name: default-cluster\n  cluster:\n    server: https://localhost:6443\n")}
	for program, version := range map[string]string{"kubelet": "1.34.3", "kubeadm": "1.34.3", "containerd": "2.2.1", "runc": "1.3.99", "crictl": "1.34.0", "cni-plugins": ""} {
		host.Programs[program] = facts.Program{Dir: "/usr/local/bin", Version: version}
	}
	for _, unit := range []string{"containerd.service", "kubelet.service", "etcd.service"} {
		host.Units[unit] = facts.Unit{Installed: true, Active: true, Enabled: true}
	}
	if !strings.HasPrefix(name, "cp") {
		return
	}
	host.Programs["etcd"], host.Files[spec.EtcdCACert] = facts.Program{Dir: "/usr/local/bin", Version: "3.5.36"}, otherCA
	for path := range set(spec.EtcdCACert + " " + spec.EtcdCAKey + " /var/lib/etcd/member") {
		host.Present[path] = true
	}
	for _, role := range []string{"member", "admin", "node"} {
		pair := spec.EtcdCertDir + "/" + role + "-" + name
		host.Present[pair+"-key.pem"] = true
		host.Certificates = append(host.Certificates, facts.Certificate{Path: pair + ".pem", Expires: time.Now().AddDate(9, 0, 0), Names: []string{addressOf(name).String()}})
	}
}

func TestKubesprayClusterHasAnEmptyPlan(t *testing.T) {
	w := sprayed(t, "containerd_registries_mirrors: [{prefix: '192.0.2.1:5000', mirrors: [{host: 'http://192.0.2.1:5000'}]}]\ningress_nginx_enabled: true\n")
	proposal := w.apply()
	same(t, "steps", labels(w.accepted(proposal), anyStep), nil)
	same(t, "warnings", ids(proposal.Warnings), nil)
	same(t, "the DNS", proposal.Scope.Cluster.PodResolvers(), []string{"10.233.0.3"})
}

func TestSaidSettingsChangeKubesprayFilesInPlace(t *testing.T) {
	for variables, want := range map[string][2]string{
		"kubelet_max_pods: 50":                 {"w1 kubelet", "+maxPods: 50"},
		"kubelet_custom_flags: [--v=4]":        {"w1 kubelet", `+KUBE_LOG_LEVEL="--v=4"`},
		"kube_apiserver_request_timeout: 2m":   {"cp1 kube-apiserver", "+    - --request-timeout=2m"},
		"etcd_quota_backend_bytes: 4000000000": {"cp1 etcd", "+ETCD_QUOTA_BACKEND_BYTES=4000000000"},
		"kube_proxy_conntrack_min: 5":          {"kube-proxy", "+  min: 5"},
		"containerd_oom_score: -5":             {"w1 containerd", "+oom_score = -5"},
		"coredns_version: 1.13.0":              {"coredns", "192.0.2.1:5000/coredns/coredns:v1.13.0"},
		"kube_image_repo: mirror.example":      {"w1 registries", "mirror.example"},
	} {
		t.Run(variables, func(t *testing.T) {
			w := sprayed(t, "")
			w.configure(variables + "\n")
			if strings.HasPrefix(variables, "kubelet_custom") {
				w.write("group_vars/all.yml", "")
			}
			contains(t, shown(w.plan(), want[0]), want[1])
		})
	}
}

func TestDisagreementsAreNamedAndTheClusterWins(t *testing.T) {
	w := sprayed(t, "kube_network_plugin: calico\nkube_service_addresses: 10.1.0.0/16\nkube_encrypt_secret_data: false\nflannel_version: 0.20.0\n")
	proposal := w.apply()
	same(t, "steps", labels(w.accepted(proposal), anyStep), nil)
	contains(t, fail.Join(proposal.Warnings).Error(), "kube_network_plugin is calico, and the cluster has flannel", "has 10.233.0.0/18", "kube_encrypt_secret_data is false", "has 0.28.4")
}

func TestNewNodesOfKubesprayClusterAreLikeTheirPeers(t *testing.T) {
	w := sprayed(t, "")
	w.add("w3")
	w.add("cp4")
	worker := w.accepted(w.join("w3"))
	contains(t, shown(worker, "w3 kubelet-start"), spec.KubesprayKubeletEnv, spec.KubesprayKubeletConfig, spec.KubeletConfig, spec.KubeletFlags)
	contains(t, shown(worker, "w3 containerd"), "containerd 2.2.1", spec.ContainerdConfig, "certs.d/192.0.2.1:5000/hosts.toml")
	contains(t, shown(worker, "w3 runtime-tools"), "runc 1.3.99")
	contains(t, shown(worker, "w3 images"), "192.0.2.1:5000/library/nginx:1.28.0-alpine", "192.0.2.1:5000/flannel/flannel:v0.28.4", "192.0.2.1:5000/pause:3.10.1")
	contains(t, shown(worker, "w3 resolver"), "/etc/resolv.conf")
	same(t, "other hosts", labels(worker, func(each step.Step) bool { return each.Host != "w3" && changing(each) }), nil)

	controlPlane := w.accepted(w.join("cp4"))
	contains(t, shown(controlPlane, "cp4 init"), "kubescheduler-config.yaml", "kube-apiserver.yaml", "from cp1")
	contains(t, shown(controlPlane, "cp1 kube-apiserver"), "192.0.2.13:2379,https://192.0.2.14:2379")
	contains(t, shown(controlPlane, "w1 api-proxy"), "+    server 192.0.2.14:6443;")
	contains(t, shown(controlPlane, "kubeadm-config"), "+  - cp4", "+    - https://192.0.2.14:2379")
}

func TestARuntimeThatTheKubeletsFilesDoNotNameIsRefused(t *testing.T) {
	w := sprayed(t, "")
	w.api.Nodes["w2"].Runtime = "docker://20.10.9"
	same(t, "a worker", ids(w.apply().Refusals), []string{"w2 cluster-unfit"})
	w.api.Nodes["cp3"].Runtime = "cri-o://1.25.0"
	same(t, "a control plane", ids(w.apply().Refusals), []string{"cp3 cluster-unfit", "w2 cluster-unfit"})
}
