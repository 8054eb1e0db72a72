package resolve

import (
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

func (r *reader) addPrograms(programs *spec.Programs, controlPlane bool) {
	arch := r.Text("image_arch")
	kube := func(name string) spec.Artifact {
		return r.Artifact(vars.File{Name: name, Version: "kube_version", URL: name + "_download_url", Checksum: name + "_binary_checksum", Table: name + "_checksums"}, arch)
	}
	containerd := vars.File{Name: "containerd", Version: "containerd_version", URL: "containerd_download_url", Checksum: "containerd_archive_checksum", Table: "containerd_archive_checksums"}
	if IsStatic(spec.Artifact{URL: r.URL(containerd.URL)}) {
		containerd.Name, containerd.Checksum, containerd.Table = "containerd-static", "containerd_static_archive_checksum", "containerd_static_archive_checksums"
	}
	containerd.Checksum = r.First("containerd_checksum", containerd.Checksum)
	programs.Kubelet, programs.Kubeadm, programs.Containerd = kube("kubelet"), kube("kubeadm"), r.Artifact(containerd, arch)
	programs.Runc = r.Artifact(vars.File{Name: "runc", Version: "runc_version", URL: "runc_download_url", Checksum: "runc_binary_checksum", Table: "runc_checksums"}, arch)
	programs.Crictl = r.Artifact(vars.File{Name: "crictl", Version: "crictl_version", URL: "crictl_download_url", Checksum: "crictl_binary_checksum", Table: "crictl_checksums"}, arch)
	programs.CNI = r.Artifact(vars.File{Name: "cni-plugins", Version: "cni_version", URL: "cni_download_url", Checksum: "cni_binary_checksum", Table: "cni_binary_checksums"}, arch)
	programs.Containerd.Name = "containerd"
	programs.UsualContainerd = programs.Containerd.Checksum == r.Checksums().Of("containerd", programs.Containerd.Version, arch)
	if controlPlane {
		programs.Kubectl = kube("kubectl")
	}
}
