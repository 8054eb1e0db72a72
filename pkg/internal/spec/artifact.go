package spec

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// Programs are the release files that a node is made of.
type Programs struct {
	Containerd, Runc, Crictl, CNI, Kubelet, Kubeadm, Kubectl, Etcd, Helm Artifact
	// UsualContainerd is set if Containerd is the official dynamically linked build, which needs the host's glibc.
	UsualContainerd bool
}

// All returns the programs that are set for the host, which are those with a checksum.
func (p Programs) All() []Artifact {
	all := []Artifact{p.Containerd, p.Runc, p.Crictl, p.CNI, p.Kubelet, p.Kubeadm, p.Kubectl, p.Etcd, p.Helm}
	return slices.DeleteFunc(all, func(file Artifact) bool { return file.Checksum == "" })
}

// Artifact is a file to download. It is identified by its checksum alone.
type Artifact struct {
	Name    string
	Version string
	URL     string
	// Checksum is "sha256:HEX" or "sha512:HEX".
	Checksum string
	// URLVariable and ChecksumVariable are what the user would edit.
	URLVariable, ChecksumVariable string
}

// NoChecksum begins the Checksum of a release that an adopted cluster runs and the catalogue lacks. It can only be copied from another node.
const NoChecksum = "none:"

// Verifiable reports whether the file's checksum is known.
func (a Artifact) Verifiable() bool { return !strings.HasPrefix(a.Checksum, NoChecksum) }

// Source is the URL without its password, for messages.
func (a Artifact) Source() string {
	parsed, err := url.Parse(a.URL)
	if err != nil {
		return a.URLVariable
	}
	return parsed.Redacted()
}

// TreePath is where kubespray's offline scripts would keep the file: under its URL's host and path.
func (a Artifact) TreePath() string {
	parsed, err := url.Parse(a.URL)
	if err != nil {
		return a.Name
	}
	return parsed.Hostname() + path.Clean("/"+parsed.Path)
}
