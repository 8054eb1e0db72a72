package resolve

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// clusterWide are the variables that would break a node if it had its own value.
var clusterWide = []string{
	"kube_version", "cluster_name", "dns_domain", "kube_network_plugin", "kube_pods_subnet", "kube_service_addresses", "kube_apiserver_port", "kube_proxy_mode",
	"dns_mode", "nodelocaldns_ip", "loadbalancer_apiserver_type",
}

// clusterWideSwitches are the boolean variables that must be the same on every node.
var clusterWideSwitches = []string{"ipv6_stack", "enable_nodelocaldns", "loadbalancer_apiserver_localhost", "kubelet_rotate_server_certificates"}

// MinimalNode returns a node with only its Machine and addresses, for operations that do not set it up.
func (s *Resolver) MinimalNode(machine *spec.Machine) *spec.Node {
	node := &spec.Node{Machine: machine}
	if view := s.views[machine.Name]; view != nil {
		node.Address, node.AccessAddress = s.addresses(s.inv.reader(view))
		// A hardened kubelet has to be told of a node that joins.
		r := s.inv.reader(view)
		if unit := s.kubeletUnit(r); r.Err() == nil {
			node.KubeletUnit = unit
		}
	}
	return node
}

// host resolves the settings that nodes and dedicated etcd hosts have in common.
func (s *Resolver) host(r *reader, machine *spec.Machine) *spec.Node {
	node := &spec.Node{Machine: machine, Sets: r.Defined, AddressGuessed: r.Text("ip") == ""}
	node.Address, node.AccessAddress = s.addresses(r)
	node.ManageFirewalld, node.ManageUFW = r.Flag("kubejet_manage_firewalld"), r.Flag("kubejet_manage_ufw")
	node.Time, node.Lookups = r.time(), r.lookups()
	if r.Text("preinstall_selinux_state") != "" {
		node.SELinuxMode = r.Choice("preinstall_selinux_state", "enforcing", "permissive", "disabled")
	}
	s.addEtcd(r, node)
	return node
}

// Node is all that is wanted of one host.
func (s *Resolver) Node(cluster *spec.Cluster, machine *spec.Machine) (*spec.Node, error) {
	r, first := s.reader(machine.Name), s.common()
	node := s.host(r, machine)
	if machine.Dedicated() {
		node.Runtime = r.sources()
		node.HTTPProxy = r.httpProxy(cluster, node)
		return node, r.Err()
	}
	node.Labels, node.Taints, node.Kubelet, node.Runtime = r.labels(), r.taints(), r.kubelet(), r.runtime()
	node.Kubelet.Settings = slices.Insert(node.Kubelet.Settings, 0, spec.Setting{Fields: r.kubeletDefaults(node)})
	node.KubeletUnit = s.kubeletUnit(r)
	r.addKubeletSysctls(node)
	node.Extras = s.extras(r, cluster, machine.Name)
	redirect(&node.Runtime, cluster.AllImages())
	if s.hasAddonsDir() {
		r.redirectPublic(&node.Runtime)
	}
	if cluster.Network.DualStack() {
		node.Address6 = s.address6(r)
	}
	if machine.ControlPlane {
		node.Pods, node.VIP = r.ownPods(cluster, node), r.vip()
		node.KeepsCertificates = !r.Flag("kubeadm_upgrade_auto_cert_renewal")
		s.addHelm(r, &node.Programs)
	}
	r.addPrograms(&node.Programs, machine.ControlPlane)
	s.addFoundRuntime(node)
	node.HTTPProxy = r.httpProxy(cluster, node)
	if seen := s.site.Hosts[machine.Name]; seen != nil && node.Kubelet.ResolvConf == "" {
		node.Kubelet.ResolvConf = seen.ResolvConf
	}
	if len(validation.IsDNS1123Subdomain(machine.Name)) > 0 {
		r.Problems = append(r.Problems, &fail.Problem{
			Kind: fail.Usage, ID: "node-name", Where: r.Host.Position().String(), Cause: machine.Name + " cannot be the name of a node",
			Next: "Rename the host in the inventory with lower-case letters, digits, - and . only; ansible_host keeps its address.",
		})
	}
	differs := func(name string, own, common any) {
		r.Invalid(name, fmt.Sprintf("is %v for some hosts and %v for %s", own, common, first.Host.Name()), "Set it once for all nodes, in group_vars/k8s_cluster.")
	}
	for _, name := range clusterWide {
		if own, common := r.Text(name), first.Text(name); strings.TrimPrefix(own, "v") != strings.TrimPrefix(common, "v") {
			differs(name, own, common)
		}
	}
	for _, name := range cluster.Network.ClusterWide {
		if own, common := r.Value(name), first.Value(name); r.Manages(facts.PodNetwork) && !reflect.DeepEqual(own, common) {
			differs(name, own, common)
		}
	}
	for _, name := range clusterWideSwitches {
		if own, common := r.Flag(name), first.Flag(name); own != common {
			differs(name, own, common)
		}
	}
	if common := cluster.API.Endpoint(); !machine.ControlPlane && machine.APIEndpoint != common && machine.APIPort == cluster.API.Port {
		differs("loadbalancer_apiserver", machine.APIEndpoint, common)
	}
	return node, r.Err()
}

func (r *reader) labels() map[string]string {
	labels := r.Table("node_labels")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])); len(faults) > 0 {
			r.Invalid("node_labels", fmt.Sprintf("has %s=%s, which Kubernetes refuses", key, labels[key]),
				"Use at most 63 letters, digits, -, _ and . in a value, and the same after an optional domain/ in a key.")
		}
	}
	return labels
}

func (r *reader) taints() (taints []corev1.Taint) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, written := range r.List("node_taints") {
		pair, effect, _ := strings.Cut(written, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		if len(slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value))) > 0 || !slices.Contains(effects, taint.Effect) {
			r.Invalid("node_taints", fmt.Sprintf("lists %q", written), "Write each like key=value:NoSchedule, or with PreferNoSchedule or NoExecute.")
		} else if slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			r.Invalid("node_taints", fmt.Sprintf("lists %s twice with the same effect", key), "Keep one of them.")
		}
		taints = append(taints, taint)
	}
	return taints
}
