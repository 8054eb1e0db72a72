package resolve

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// file names the variables of one release file. Kubespray has each checksum twice: alone, and in a table by architecture and version.
type file struct{ name, version, url, checksum, table string }

func (r *reader) addPrograms(programs *spec.Programs, controlPlane bool) {
	arch := r.text("image_arch")
	kube := func(name string) spec.Artifact {
		return r.artifact(file{name, "kube_version", name + "_download_url", name + "_binary_checksum", name + "_checksums"}, arch)
	}
	containerd := file{"containerd", "containerd_version", "containerd_download_url", "containerd_archive_checksum", "containerd_archive_checksums"}
	if IsStatic(spec.Artifact{URL: r.url(containerd.url)}) {
		containerd.name, containerd.checksum, containerd.table = "containerd-static", "containerd_static_archive_checksum", "containerd_static_archive_checksums"
	}
	containerd.checksum = r.first("containerd_checksum", containerd.checksum)
	programs.Kubelet, programs.Kubeadm, programs.Containerd = kube("kubelet"), kube("kubeadm"), r.artifact(containerd, arch)
	programs.Runc = r.artifact(file{"runc", "runc_version", "runc_download_url", "runc_binary_checksum", "runc_checksums"}, arch)
	programs.Crictl = r.artifact(file{"crictl", "crictl_version", "crictl_download_url", "crictl_binary_checksum", "crictl_checksums"}, arch)
	programs.CNI = r.artifact(file{"cni-plugins", "cni_version", "cni_download_url", "cni_binary_checksum", "cni_binary_checksums"}, arch)
	programs.Containerd.Name = "containerd"
	programs.UsualContainerd = programs.Containerd.Checksum == r.checksums().Of("containerd", programs.Containerd.Version, arch)
	if controlPlane {
		programs.Kubectl = kube("kubectl")
	}
}

const checksumAdvice = "Write it as sha256: and the 64 digits that sha256sum prints."

var checksumForm = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

func withAlgorithm(checksum string) string {
	if checksum = strings.ToLower(strings.TrimSpace(checksum)); !strings.Contains(checksum, ":") {
		return "sha256:" + checksum
	}
	return checksum
}

func (r *reader) artifact(f file, arch string) spec.Artifact {
	found := spec.Artifact{
		Name: f.name, Version: r.version(f.version).String(), URL: r.url(f.url), Checksum: r.text(f.checksum),
		URLVariable: f.url, ChecksumVariable: f.checksum,
	}
	if found.URL == "" {
		r.invalid(f.url, "is empty", "Give the file's URL, or remove the variable.")
	}
	if found.Checksum == "" && r.defined(f.table) {
		var table map[string]map[string]text
		r.decode(f.table, "a map of architectures to maps of versions to checksums", &table)
		found.Checksum = string(cmp.Or(table[arch][found.Version], table[arch]["v"+found.Version]))
	}
	found.Checksum = withAlgorithm(cmp.Or(found.Checksum, r.checksums().Of(f.name, found.Version, arch)))
	switch {
	case r.broken[f.version]:
	case found.Checksum == "sha256:" && !r.manages(facts.UnsetSettings) && r.table("_kubejet_running")[f.version] == found.Version:
		found.Checksum = spec.NoChecksum + f.name + "-" + found.Version + "-" + arch
	case found.Checksum == "sha256:":
		r.invalid(f.checksum, fmt.Sprintf("is needed: kubejet knows no checksum of %s %s for %s", f.name, found.Version, arch),
			catalogueAdvice+" Or set it to sha256:HEX from the project's release page.")
	case !checksumForm.MatchString(found.Checksum):
		r.invalid(f.checksum, "is not a checksum", checksumAdvice)
	}
	return found
}
