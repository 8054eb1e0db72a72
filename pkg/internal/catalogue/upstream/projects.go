package upstream

// project says where a component of the catalogue is published.
type project struct {
	component string
	// repository on GitHub has the tags.
	repository string
	// file is the release file's URL, and sums that of its published checksum. With no sums, the file is small, and is hashed here.
	// In both, {v} is the version and {arch} the processor. {} in sums is file's URL.
	file, sums string
}

const github = "https://github.com/"

func released(component, repository, file, sums string) project {
	folder := github + repository + "/releases/download/v{v}/"
	if sums != "" && sums[0] != '{' {
		sums = folder + sums
	}
	return project{component, repository, folder + file, sums}
}

const kubernetesRepository = "kubernetes/kubernetes"

func kubernetes(program string) project {
	return project{program, kubernetesRepository, "https://dl.k8s.io/release/v{v}/bin/linux/{arch}/" + program, "{}.sha256"}
}

var projects = []project{
	kubernetes("kubeadm"), kubernetes("kubectl"), kubernetes("kubelet"),
	released("containerd", "containerd/containerd", "containerd-{v}-linux-{arch}.tar.gz", "{}.sha256sum"),
	released("containerd-static", "containerd/containerd", "containerd-static-{v}-linux-{arch}.tar.gz", "{}.sha256sum"),
	released("runc", "opencontainers/runc", "runc.{arch}", "runc.sha256sum"),
	released("crictl", "kubernetes-sigs/cri-tools", "crictl-v{v}-linux-{arch}.tar.gz", "{}.sha256"),
	released("cni-plugins", "containernetworking/plugins", "cni-plugins-linux-{arch}-v{v}.tgz", "{}.sha256"),
	released("etcd", "etcd-io/etcd", "etcd-v{v}-linux-{arch}.tar.gz", "SHA256SUMS"),
	released("gateway-api-standard", "kubernetes-sigs/gateway-api", "standard-install.yaml", ""),
	released("gateway-api-experimental", "kubernetes-sigs/gateway-api", "experimental-install.yaml", ""),
	released("prometheus-operator-crds", "prometheus-operator/prometheus-operator", "stripped-down-crds.yaml", ""),
	{"helm", "helm/helm", "https://get.helm.sh/helm-v{v}-linux-{arch}.tar.gz", "{}.sha256sum"},
	{"calico-manifest", "projectcalico/calico", github + "projectcalico/calico/raw/v{v}/manifests/calico.yaml", ""},
	{"flannel-manifest", "flannel-io/flannel", github + "flannel-io/flannel/raw/v{v}/Documentation/kube-flannel.yml", ""},
}

// chartSource is a chart in the index of a Helm repository.
type chartSource struct {
	// component is the name of its rows, and chart the one in the index.
	component, chart, index string
	// byApplication has the rows go by the application's version. Otherwise that is the chart's too.
	byApplication bool
}

var chartSources = []chartSource{
	{"cilium-chart", "cilium", "https://helm.cilium.io/index.yaml", false},
	{"argo-cd", "argo-cd", "https://argoproj.github.io/argo-helm/index.yaml", true},
	{"metallb", "metallb", "https://metallb.github.io/metallb/index.yaml", true},
	{"metrics-server", "metrics-server", "https://kubernetes-sigs.github.io/metrics-server/index.yaml", true},
}
