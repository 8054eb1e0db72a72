package main

// project is a component of checksums.tsv.
type project struct {
	component string
	// variable is the one that holds its version in releases.yaml, if any does.
	variable string
	// repository on GitHub has the tags. With none, file is the index of a Helm repository.
	repository string
	// file is the release file's URL, and sums that of its published checksum. With no sums, the file is small, and is hashed here.
	// In both, {v} is the version and {arch} the processor. {} in sums is file's URL.
	file, sums string
}

const github = "https://github.com/"

func released(component, variable, repository, file, sums string) project {
	folder := github + repository + "/releases/download/v{v}/"
	if sums != "" && sums[0] != '{' {
		sums = folder + sums
	}
	return project{component, variable, repository, folder + file, sums}
}

func kubernetes(program string) project {
	return project{program, "kube_version", "kubernetes/kubernetes", "https://dl.k8s.io/release/v{v}/bin/linux/{arch}/" + program, "{}.sha256"}
}

var projects = []project{
	kubernetes("kubeadm"), kubernetes("kubectl"), kubernetes("kubelet"),
	released("containerd", "containerd_version", "containerd/containerd", "containerd-{v}-linux-{arch}.tar.gz", "{}.sha256sum"),
	released("containerd-static", "containerd_version", "containerd/containerd", "containerd-static-{v}-linux-{arch}.tar.gz", "{}.sha256sum"),
	released("runc", "runc_version", "opencontainers/runc", "runc.{arch}", "runc.sha256sum"),
	released("crictl", "crictl_version", "kubernetes-sigs/cri-tools", "crictl-v{v}-linux-{arch}.tar.gz", "{}.sha256"),
	released("cni-plugins", "cni_version", "containernetworking/plugins", "cni-plugins-linux-{arch}-v{v}.tgz", "{}.sha256"),
	released("etcd", "etcd_version", "etcd-io/etcd", "etcd-v{v}-linux-{arch}.tar.gz", "SHA256SUMS"),
	released("gateway-api-standard", "", "kubernetes-sigs/gateway-api", "standard-install.yaml", ""),
	released("gateway-api-experimental", "", "kubernetes-sigs/gateway-api", "experimental-install.yaml", ""),
	{"helm", "", "helm/helm", "https://get.helm.sh/helm-v{v}-linux-{arch}.tar.gz", "{}.sha256sum"},
	{"calico-manifest", "calico_version", "projectcalico/calico", github + "projectcalico/calico/raw/v{v}/manifests/calico.yaml", ""},
	{"flannel-manifest", "flannel_version", "flannel-io/flannel", github + "flannel-io/flannel/raw/v{v}/Documentation/kube-flannel.yml", ""},
	{"cilium-chart", "cilium_version", "", "https://helm.cilium.io/index.yaml", ""},
}

// chartIndexes are those of the charts in charts.tsv.
var chartIndexes = map[string]string{
	"argo-cd":        "https://argoproj.github.io/argo-helm/index.yaml",
	"metallb":        "https://metallb.github.io/metallb/index.yaml",
	"metrics-server": "https://kubernetes-sigs.github.io/metrics-server/index.yaml",
}
