package spec

import (
	"encoding/base64"
	"encoding/json"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Machine is what the inventory says of a host before anyone has looked at it.
type Machine struct {
	Name         string
	ControlPlane bool
	Worker       bool
	// Etcd is set for a host that runs a member where etcd is a service of the host.
	Etcd       bool
	Login      Login
	BinDir     string
	ProxyDir   string
	EtcdDir    string
	StorageDir string
	APIPort    int
	// APIEndpoint is where the host's kubelet should find the API: on loopback, or at the balancer.
	APIEndpoint Endpoint
	// Sysctls are what Kubernetes needs and the site's additional_sysctl, by dotted name.
	Sysctls map[string]string
}

// Role names the host's part in the cluster.
func (m *Machine) Role() string {
	var roles []string
	if m.ControlPlane {
		roles = append(roles, "control-plane")
	} else if m.Etcd {
		roles = append(roles, Etcd)
	}
	if m.Worker || len(roles) == 0 {
		roles = append(roles, "worker")
	}
	return strings.Join(roles, ",")
}

// Dedicated reports whether the host runs etcd and is no node.
func (m *Machine) Dedicated() bool { return m.Etcd && !m.ControlPlane && !m.Worker }

// Login says how to get a root shell on a host.
type Login struct {
	Name, Address  string
	Port           int
	User, Password string
	KeyFile        string
	SSHArgs        string
	Local          bool
	BecomePassword string
	Bastion        *Login
}

// Node is all that is wanted of one host.
type Node struct {
	*Machine
	// Address is what the node's components bind and advertise. Other hosts dial AccessAddress.
	Address, AccessAddress netip.Addr
	// Address6 is valid in a dual-stack cluster.
	Address6 netip.Addr
	// AddressGuessed is set when the inventory gives no ip.
	AddressGuessed bool
	// Pods are a control plane's static pods, by name, with what is particular to this host.
	Pods map[string]Component
	// EtcdFlags are for etcd as a service of this host.
	EtcdFlags map[string]string
	Upkeep    Upkeep
	// VIP is kube-vip as this control plane's variables have it, or nil.
	VIP *VIP
	// ManageFirewalld is the site's consent to open the cluster's ports.
	ManageFirewalld bool
	// SELinuxMode is "" unless the inventory asks for one.
	SELinuxMode string
	// KeepTime has the host's time service run.
	KeepTime  bool
	Labels    map[string]string
	Taints    []corev1.Taint
	Programs  Programs
	Runtime   Runtime
	Kubelet   Kubelet
	HTTPProxy HTTPProxy
}

// EtcdPeerURL is where the other members reach the host's etcd.
func (n *Node) EtcdPeerURL() string {
	return "https://" + Endpoint{n.Address.String(), EtcdPeerPort}.String()
}

// NodeIP is the kubelet's flag of that name.
func (n *Node) NodeIP() string { return families(n.Address, n.Address6) }

// Programs are the release files that a node is made of.
type Programs struct {
	Containerd, Runc, Crictl, CNI, Kubelet, Kubeadm, Kubectl, Etcd, Helm Artifact
}

// All are those that the host has a use for.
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

// NoChecksum begins the Checksum of a release that a foreign cluster runs and the catalogue lacks. It can only be copied from a peer.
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

// Runtime configures containerd.
type Runtime struct {
	Version     Version
	Snapshotter string
	OpenFiles   int
	SELinux     bool
	// ExtraRuntimeArgs is a JSON object that is laid over the CRI plugin's settings.
	ExtraRuntimeArgs json.RawMessage
	// ExtraImageArgs is the same for the settings of images, and ExtraConfig for the whole file.
	ExtraImageArgs, ExtraConfig json.RawMessage
	// Limits are resource limits of the service, by systemd's names.
	Limits     map[string]string
	Registries []Registry
	// Logins and TLS are by the host of a registry or mirror. They count for files too.
	Logins map[string]RegistryLogin
	TLS    map[string]MirrorTLS
}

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

// Kubelet holds the kubelet's settings.
type Kubelet struct {
	MaxPods        int
	FailSwapOn     bool
	LogMaxFiles    int
	LogMaxSize     string
	KubeReserved   map[string]string
	SystemReserved map[string]string
	EvictionHard   map[string]string
	FeatureGates   map[string]bool
	ResolvConf     string
	AllowCgroupV1  bool
	// Slice is the systemd slice of the kubelet and containerd, or "" for the usual one.
	Slice string
	// SignedByCluster has the cluster's CA sign the kubelet's serving certificate.
	SignedByCluster bool
	Flags           []string
	// ExtraConfig is a JSON object that is laid over the KubeletConfiguration.
	ExtraConfig json.RawMessage
	// Said holds the fields that the inventory spells out, without kubejet's defaults.
	Said json.RawMessage
}

// HTTPProxy is the site's web proxy. The zero value means none.
type HTTPProxy struct{ HTTP, HTTPS, NoProxy string }
