package facts

import "slices"

// Subject is a part of a cluster that kubejet manages if it built the cluster. Package adopt says which it leaves alone in any other.
type Subject string

const (
	// UnsetSettings are the versions and settings that the inventory does not name. Managed, they get kubejet's defaults.
	UnsetSettings Subject = "unset_settings"
	// PodNetwork is the network plugin's objects, version and ranges.
	PodNetwork Subject = "pod_network"
	// ClusterDNS is the configuration of CoreDNS and of the cache on each node.
	ClusterDNS Subject = "cluster_dns"
	// Encryption is the key of the Secrets. It is kubejet's also in an adopted cluster that it has turned encryption on in.
	Encryption Subject = "encryption"
	// APIFeatures are the files beside the API server: those of audit, OIDC, webhooks and admission.
	APIFeatures Subject = "api_features"
	// APIEndpoint is the address at which nodes and clients find the API.
	APIEndpoint Subject = "api_endpoint"
	// Manifests are the static pods' files, which kubeadm renders where they are managed.
	Manifests Subject = "manifests"
	// ImageNames are those of the cluster's own images.
	ImageNames Subject = "image_names"
	// HostSetup is a member's folders, tools, timers and files for the kernel.
	HostSetup Subject = "host_setup"
	// NodeRoles are the labels and taints that mark a control plane.
	NodeRoles Subject = "node_roles"
	// KubesprayAddons are those that kubespray's variables turn on.
	KubesprayAddons Subject = "kubespray_addons"
)

// Manages reports whether the subject is kubejet's to set in this cluster.
func (s *Site) Manages(subject Subject) bool { return !slices.Contains(s.LeftAlone, subject) }
