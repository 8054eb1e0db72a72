package spec

import (
	"encoding/json"
	"path"
	"strings"
	"time"
)

// The static pods of a control plane.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// ControlPlanePods are in the order in which they depend on each other.
var ControlPlanePods = []string{Etcd, APIServer, ControllerManager, Scheduler}

// KubePods are those of Kubernetes itself.
var KubePods = ControlPlanePods[1:]

// ControlPlane is what all control planes have in common.
type ControlPlane struct {
	// Components are by the names of ControlPlanePods.
	Components  map[string]Component
	EtcdDataDir string
	// Encryption is nil when etcd holds all in the clear.
	Encryption *Encryption
	// HideClusterInfo keeps the cluster-info ConfigMap from anonymous clients.
	HideClusterInfo bool
	// KeyType is empty, and the lifetimes are zero, where kubeadm's defaults apply.
	KeyType                 string
	CertificateLife, CALife time.Duration
	// CompanyCA is the certificate of a CA that the site gives the cluster, in PEM, or nil. CompanyKey is its key, if the inventory has that.
	CompanyCA, CompanyKey []byte
	// RenewAt is a systemd calendar at which each control plane renews its certificates, or "".
	RenewAt string
	// FoundKeys is where the API servers of an adopted cluster have their encryption config, if that is not the usual place.
	FoundKeys string
}

// SiteKeys is the path on the host of an encryption config that the site keeps itself, or "".
func (p ControlPlane) SiteKeys() string {
	if p.FoundKeys != "" {
		return p.FoundKeys
	}
	server := p.Components[APIServer]
	file := server.Args[EncryptionFlag]
	for _, volume := range server.Volumes {
		if rest, mounted := strings.CutPrefix(file+"/", path.Clean(volume.MountPath)+"/"); mounted {
			return path.Join(volume.HostPath, rest)
		}
	}
	if file == EncryptionConfig {
		return ""
	}
	return file
}

// Component is what the inventory adds to one static pod.
type Component struct {
	Args    map[string]string
	Volumes []Volume
	// Files are written on each control plane before the pod starts.
	Files   []PodFile
	Patches []Patch
	// ExplicitArgs and ExplicitVolumes are those that the inventory spells out, without kubejet's defaults and files.
	ExplicitArgs    map[string]string
	ExplicitVolumes []Volume
	// Anonymous is kube_api_anonymous_auth, and ConfiguresAdmission is kube_apiserver_admission_control_config_file. Only the API server has
	// them.
	Anonymous, ConfiguresAdmission bool
}

// Volume is a host path mounted into a static pod.
type Volume struct {
	Name, HostPath, MountPath string
	ReadOnly                  bool
	// IsFile keeps the runtime from making a folder in the place of a missing file.
	IsFile bool
}

// SchedulerConfig is the scheduler's config file, where it has one. Kubespray has it in the same place.
const SchedulerConfig = KubeDir + "/kubescheduler-config.yaml"

// PodFile is a file that a static pod reads.
type PodFile struct {
	Path    string
	Content []byte
	Secret  bool
	// Flag is the one that names the file.
	Flag string
	// Explicit is the part of the content that the inventory sets, for a file that another tool has written already.
	// It holds a policy's rules, the fields of a webhook's cluster, or each admission plugin's settings under its name.
	Explicit json.RawMessage
}

// Patch is one of kubeadm's patches to a static pod.
type Patch struct {
	Type string `json:"type"`
	YAML string `json:"patch"`
}

// Encryption is how the API servers encrypt what they store.
type Encryption struct {
	Algorithm string
	Resources []string
	// Key is the inventory's, for a cluster that has none yet. When it is empty, one is made.
	Key string
}

// EncryptionKeyPart is the part under which a control plane has the key on record.
const EncryptionKeyPart = "encryption-key"

// PatchesPart is the part under which a node has kubeadm's patches on record.
const PatchesPart = "kubeadm-patches"

// AuthenticationConfig is the file by which kubejet turns anonymous requests off.
const AuthenticationConfig = KubeDir + "/apiserver-authentication.yaml"
