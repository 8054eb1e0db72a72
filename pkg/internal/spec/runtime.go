package spec

import (
	"encoding/base64"
	"encoding/json"
)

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
