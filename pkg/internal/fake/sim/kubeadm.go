package sim

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file plays kubeadm and the kubelet.

var kubeadmAddons = map[string]string{
	"kube-proxy": `{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system}, data: {config.conf: ""}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kube-proxy, namespace: kube-system}, spec: {template: {metadata: {labels: {k8s-app: kube-proxy}}, spec: {containers: [{name: kube-proxy}]}}}}`,
	"coredns": `{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns, namespace: kube-system}, data: {Corefile: ""}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}, spec: {template: {metadata: {labels: {k8s-app: kube-dns}}, spec: {containers: [{name: coredns, readinessProbe: {}}]}}}}`,
}

var agentFiles = map[string]string{
	"calico-node":     "/etc/cni/net.d/10-calico.conflist /etc/cni/net.d/calico-kubeconfig /opt/cni/bin/calico /opt/cni/bin/calico-ipam",
	"kube-flannel-ds": "/etc/cni/net.d/10-flannel.conflist /opt/cni/bin/flannel",
}

const clusterUID = "00000000-0000-0000-0000-000000000001"

func (h *Host) kubeadm(call Call) {
	switch call.Args[3] {
	case "certs":
		h.takeCA(call)
	case "upload-config":
		h.uploadConfig(call)
	case "bootstrap-token":
		h.site.putClusterInfo(h.name)
		for _, name := range []string{"kubelet-bootstrap", "node-autoapprove-bootstrap", "node-autoapprove-certificate-rotation"} {
			h.site.API.Put("- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: 'kubeadm:" + name + "'}}")
		}
	}
}

func (s *Site) putConfigMap(namespace, name, key, content string) {
	s.API.Put("- " + string(render.JSON(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: content},
	})))
}

func (s *Site) putClusterInfo(controlPlane string) {
	s.putConfigMap(metav1.NamespacePublic, "cluster-info", "kubeconfig", string(s.kubeconfig(Address(controlPlane).String())))
}

func (h *Host) uploadConfig(call Call) {
	for document := range strings.SplitSeq(string(call.Input), "---\n") {
		if strings.Contains(document, "kind: ClusterConfiguration") {
			h.site.putConfigMap(metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration", document)
		}
	}
	h.site.putConfigMap(metav1.NamespaceSystem, "kubelet-config", "kubelet", "kind: KubeletConfiguration\n")
}

func (s *Site) kubeconfig(server string) []byte {
	return configfile.Kubeconfig("cluster", clientv1.Cluster{Server: "https://" + server + ":6443", CertificateAuthorityData: s.ca.Certificate},
		"user", clientv1.AuthInfo{ClientCertificateData: s.leaf.Certificate, ClientKeyData: s.leaf.Key})
}

func (h *Host) takeCA(Call) {
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		h.Write(spec.PKIDir+"/"+name+".crt", string(h.site.ca.Certificate))
		h.Write(spec.PKIDir+"/"+name+".key", string(h.site.ca.Key))
	}
	public := must(x509.MarshalPKIXPublicKey(must(cert.ParseCertsPEM(h.site.ca.Certificate))[0].PublicKey))
	h.Write(spec.PKIDir+"/sa.key", string(h.site.ca.Key))
	h.Write(spec.PKIDir+"/sa.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
}

// issue gives a control plane its own certificates and kubeconfigs.
func (h *Host) issue(server string) {
	for name := range strings.FieldsSeq("apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client etcd/server etcd/peer etcd/healthcheck-client") {
		h.Write(spec.PKIDir+"/"+name+".crt", string(h.site.leaf.Certificate))
		h.Write(spec.PKIDir+"/"+name+".key", string(h.site.leaf.Key))
	}
	for _, name := range []string{"admin", "controller-manager", "scheduler"} {
		h.Write(spec.KubeDir+"/"+name+".conf", string(h.site.kubeconfig(server)))
	}
	h.site.API.Put("- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: " + clusterUID + "}}")
}

func (h *Host) initPlane(call Call) {
	h.issue("127.0.0.1")
	for _, file := range h.names(state + "/inputs/*") {
		name := strings.TrimSuffix(file, ".yaml")
		manifest := h.renderPod(Call{Args: []string{"", name}})
		h.Write(spec.ManifestDir+"/"+file, manifest)
		h.Write(state+"/rendered/"+file, manifest)
	}
	if h.manifest(spec.Etcd) != "" {
		h.startEtcd()
	}
}

func (h *Host) join(call Call) {
	h.Write(state+"/stage", string(facts.Joining))
	h.Write(spec.CACert, call.Args[3])
}

// renderPod makes a manifest from the inputs that kubejet keeps of it.
func (h *Host) renderPod(call Call) string {
	name := call.Args[1]
	var inputs struct {
		Image string
		Args  map[string]string
		Etcd  []string
	}
	render.Check(yaml.Unmarshal(h.Files[state+"/inputs/"+name+".yaml"].Content, &inputs))
	command := []string{name}
	for _, flag := range slices.Sorted(maps.Keys(inputs.Args)) {
		command = append(command, "--"+flag+"="+inputs.Args[flag])
	}
	if len(inputs.Etcd) > 0 {
		command = append(command, "--etcd-cafile="+spec.EtcdCACert, "--etcd-servers="+strings.Join(inputs.Etcd, ","))
	}
	return string(render.YAML(render.Sparse(corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: inputs.Image, Command: command}}},
	})))
}

// StartKubelet has it register its Node, or report its version and boot to the one that it has.
func (h *Host) StartKubelet() {
	if !h.has(spec.KubeletConf) {
		return
	}
	h.Active["kubelet.service"] = true
	// The pod network's agent starts too, and installs its files.
	for _, agent := range h.site.API.Names("daemonsets") {
		for file := range strings.FieldsSeq(agentFiles[agent]) {
			h.Write(file, "{}")
		}
	}
	address := Address(h.name)
	if !h.site.API.Edit("nodes", h.name, func(*kube.Object) {}) {
		h.site.API.Put(fmt.Sprintf("- {apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {podCIDR: 10.233.%d.0/24}}", h.name, 64+address.As4()[3]))
	}
	h.site.API.Edit("nodes", h.name, func(node *kube.Object) {
		node.Object["status"] = map[string]any{
			"conditions": []any{map[string]any{"type": "Ready", "status": "True"}},
			"addresses":  []any{map[string]any{"type": "InternalIP", "address": address.String()}},
			"nodeInfo": map[string]any{
				"kubeletVersion": "v" + h.programs["kubelet"].Version, "machineID": "id-" + h.name,
				"bootID": fmt.Sprint("boot-", h.boots), "containerRuntimeVersion": strings.Replace(h.runtimeName(), "crio", "cri-o", 1) + "://" + h.programs["containerd"].Version,
			},
		}
	})
}
