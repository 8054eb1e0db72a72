// Package spec holds the wanted state as plain types.
package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// Cluster is what the inventory asks of the cluster as a whole.
type Cluster struct {
	Name    string
	Version Version
	// Versions holds the resolved version variables. The control planes keep a copy, so that a version which
	// the inventory does not set stays as it is under a kubejet with a newer catalogue.
	Versions map[string]string
	// Defaults is the revision of kubejet's defaults that the cluster has.
	Defaults int
	// Checksums are the rows of the site's catalogue for these versions. The control planes keep them too.
	Checksums []string

	Network      Network
	DNS          DNS
	API          API
	ControlPlane ControlPlane
	Etcd         EtcdCluster
	KubeProxy    KubeProxy
	Exposed      Exposed
	// Kubelet is what kubeadm's shared ConfigMap holds. Each host's own settings are a patch on it.
	Kubelet Kubelet
	Images  Images
	// ExtraFiles are the site's own, which go into bundles. Packages among them stand in for a repository.
	ExtraFiles []Artifact
	Delivery   Delivery
	// Relay lets the hosts pass on to each other what this machine sends.
	Relay bool
	// IgnoredKubeadmChecks are kubeadm's own preflight checks that the inventory waives.
	IgnoredKubeadmChecks []string
	Serial               Serial
	Drain                Drain
	Run                  RunOptions
	// Sets tells which of the cluster's variables are explicit.
	Sets Sets `json:"-"`
	// Removed lists, by component, the settings that kubejet_remove_settings takes out of an adopted cluster.
	Removed map[string][]string
}

// Sets reports whether the inventory itself sets a variable. Only such a variable changes what another tool has set up.
type Sets func(variable string) bool

// Any reports whether one of the variables is explicit.
func (s Sets) Any(variables ...string) bool { return s != nil && slices.ContainsFunc(variables, s) }

// Applies reports whether this command puts one of the variables into effect in what another tool has set up.
func (c *Cluster) Applies(variables ...string) bool {
	return c.Run.AllSettings && c.Sets.Any(variables...)
}

// RunOptions are what the command decides, and not the inventory.
type RunOptions struct {
	// KeepEdits is set for every command but apply and doctor --fix, which alone undo a hand edit.
	KeepEdits bool
	// AllSettings is set for apply alone. Any other command leaves most settings of an adopted cluster as they are, since they may be hand edits.
	AllSettings bool
	// CheckAll has every target checked, changed or not.
	CheckAll bool
	// SkipNetworkCheck and SkipWorkloads are set by --ignore-check.
	SkipNetworkCheck, SkipWorkloads bool
}

// LatestDefaults is the revision of the defaults that a new cluster gets. resolve/revision.go says what each revision brought.
const LatestDefaults = 1

// The modes of kube-proxy.
const (
	IPTables = "iptables"
	IPVS     = "ipvs"
	NFTables = "nftables"
)

// KubeProxy configures kube-proxy.
type KubeProxy struct {
	// Removed is set if the cluster has no kube-proxy, because the pod network serves Services itself.
	Removed   bool
	Mode      string
	Scheduler string
	// Settings are fields of the KubeProxyConfiguration.
	Settings Settings
}

// Fixed lists, by variable, the settings that a running cluster cannot change.
func (c *Cluster) Fixed() map[string]string {
	fixed := map[string]string{
		"ipv6_stack":                           strconv.FormatBool(c.Network.DualStack()),
		"loadbalancer_apiserver":               "not in use by the nodes",
		"kube_asymmetric_encryption_algorithm": cmp.Or(c.ControlPlane.KeyType, "RSA-2048"),
		"cluster_name":                         c.Name,
		"dns_domain":                           c.DNS.Domain,
		"kube_network_plugin":                  c.Network.Plugin,
		"kube_pods_subnet":                     c.Network.Pods.String(),
		"kube_service_addresses":               c.Network.Services.String(),
		"kube_network_node_prefix":             strconv.Itoa(c.Network.NodePrefix),
		"kube_apiserver_port":                  strconv.Itoa(c.API.Port),
		"etcd_data_dir":                        c.ControlPlane.EtcdDataDir,
		"etcd_deployment_type":                 c.Etcd.Kind(),
	}
	maps.Copy(fixed, c.Network.Fixed)
	if c.API.Proxy == nil {
		fixed["loadbalancer_apiserver"] = c.API.Endpoint().String()
	}
	if c.Network.DualStack() {
		fixed["kube_pods_subnet_ipv6"], fixed["kube_service_addresses_ipv6"] = c.Network.Pods6.String(), c.Network.Services6.String()
		fixed["kube_network_node_prefix_ipv6"] = strconv.Itoa(c.Network.NodePrefix6)
	}
	return fixed
}

// Serial is the size of a batch of workers: a count, or a percentage of them.
type Serial struct{ Count, Percent int }

// Of returns the batch size for the given number of workers. It is at least one.
func (s Serial) Of(workers int) int { return max(1, s.Count, workers*s.Percent/100) }
