package spec

import (
	"encoding/base64"
	"encoding/json"
)

// The container runtimes, as container_manager and their units name them. kubejet installs only containerd.
const (
	Containerd = "containerd"
	Docker     = "docker"
	CRIO       = "crio"
)

// RuntimeMove and RuntimeReturn name the steps that take a member to containerd and back. MovedFrom is the host's note of where it came from.
const (
	RuntimeMove   = "runtime-move"
	RuntimeReturn = "runtime-return"
	MovedFrom     = StateDir + "/moved-from"
)

// SocketAnnotation is where kubeadm before 1.34 looks for a node's runtime.
const SocketAnnotation = "kubeadm.alpha.kubernetes.io/cri-socket"

// Runtime configures containerd.
type Runtime struct {
	Version     Version
	Snapshotter string
	OpenFiles   int
	SELinux     bool
	// NoAppArmor is set where the inventory wants containers unconfined.
	NoAppArmor bool
	// ExtraRuntimeArgs is a JSON object that is laid over the CRI plugin's settings.
	ExtraRuntimeArgs json.RawMessage
	// ExtraImageArgs is a JSON object that is laid over containerd's image settings, and ExtraConfig one that is laid over the whole file.
	ExtraImageArgs, ExtraConfig json.RawMessage
	// Limits are resource limits of the service, by systemd's names.
	Limits     map[string]string
	Registries []Registry
	// Logins and TLS are by the host of a registry or mirror. They count for files too.
	Logins map[string]RegistryLogin
	TLS    map[string]MirrorTLS
}

// ContainerdNeedsGlibc is the first release of containerd whose usual build does not run on all hosts.
var ContainerdNeedsGlibc = Version{Major: 2, Minor: 1}

// RunsUsualContainerd reports whether a glibc is new enough for the usual build of ContainerdNeedsGlibc and later. RHEL 9's is, and RHEL 8's is
// not.
func RunsUsualContainerd(glibc Version) bool { return glibc.AtLeast(2, 34) }

// RegistryLogin is one entry of containerd_registry_auth.
type RegistryLogin struct {
	User     string `json:"username"`
	Password string `json:"password"`
}

// Encoded is the login as HTTP's basic authentication has it.
func (l RegistryLogin) Encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(l.User + ":" + l.Password))
}

// Registry is one entry of containerd_registries_mirrors.
type Registry struct {
	Prefix  string
	Server  string
	Mirrors []Mirror
	// Found is set for one that only the settings of a node's Docker or CRI-O name.
	Found bool
}

// Mirror is a place that serves a registry's images.
type Mirror struct {
	Host         string
	Capabilities []string
	SkipVerify   bool
	OverridePath bool
	// CA and Client are paths on the host; Client is a certificate and its key.
	CA     []string
	Client [][]string
	Header map[string][]string
}
