package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file refuses the shapes of cluster that kubejet cannot build.

var installablePlugins = append(networks.Names(), spec.OwnCNI, spec.NoNetwork)

func (a *audit) checkPlugin(host *inventory.Host) {
	const name = "kube_network_plugin"
	r := a.inv.reader(host)
	plugin, s := r.Text(name), settingOf(host, name)
	if a.problems = append(a.problems, r.Problems...); r.Broken[name] || slices.Contains(installablePlugins, plugin) || a.settled[s] {
		return
	}
	a.settled[s] = true
	cause := fmt.Sprintf("%s is %s, which this version cannot install", name, cmp.Or(plugin, "empty"))
	next := "Set it to one of " + strings.Join(networks.Names(), ", ") + ", or to cni and install the network yourself. --ignore-var does not apply here."
	if near := fail.Nearest(plugin, installablePlugins); near != "" {
		next = fmt.Sprintf("Did you mean %s? %s", near, next)
	}
	a.refuseOutright(s, cause, next)
}

func (a *audit) checkEtcdKind(host *inventory.Host) {
	const name = "etcd_deployment_type"
	if a.purpose == Joining || !a.inv.controlPlanes[host.Name()] && !a.inv.etcd[host.Name()] {
		return
	}
	r := a.inv.reader(host)
	kind, byKubeadm := r.Text(name), r.Flag("etcd_kubeadm_enabled")
	if a.problems = append(a.problems, r.Problems...); kind == "" || kind == "kubeadm" || kind == "host" || byKubeadm {
		return
	}
	a.refuse(settingOf(host, name), fmt.Sprintf("%s is %s, but etcd runs only as a service of the host or as kubeadm's static pod", name, kind), "Set it to host or kubeadm.")
}

// checkAPIPath warns that workers get their local proxy although the inventory turns it off.
func (a *audit) checkAPIPath() {
	if r := a.inv.common(); !a.adopted && !r.Flag(localProxy) && r.balancer() == nil && r.Err() == nil {
		a.warn("variable-different", settingOf(r.Host, localProxy), localProxy+" is false and there is no loadbalancer_apiserver, so each worker gets its local proxy all the same",
			"Nothing needs to change. Without the proxy, every worker would depend on the first control plane for good.")
	}
}

// checkMembers refuses group memberships that give a host a role which kubejet does not set up. --ignore-var with the group's name waives this.
func (a *audit) checkMembers(names []string) {
	const reflectors = "calico_rr"
	concerned := func(host *inventory.Host) bool { return a.purpose != Joining || slices.Contains(names, host.Name()) }
	for _, host := range a.inv.source.Group(reflectors) {
		// An adopted cluster keeps the reflectors that it has.
		if concerned(host) && (!a.adopted || a.purpose != Applying && slices.Contains(names, host.Name())) {
			a.refuse(setting{reflectors, host.Position()}, host.Name()+" is in the group calico_rr, but this version sets up no route reflector",
				"Take it out of the group.")
		}
	}
	if a.inv.hostEtcd {
		return
	}
	members := a.inv.source.Group(Etcd)
	for _, host := range members {
		cause := host.Name() + " is in the group etcd and is no control plane, but kubeadm runs etcd on the control planes only"
		const next = "Set etcd_deployment_type: host, or list the same hosts under etcd as under kube_control_plane."
		switch {
		case !concerned(host) || a.inv.controlPlanes[host.Name()]:
		// Kubespray gives such a worker no member either.
		case a.inv.workers[host.Name()]:
			a.warn("variable-unsupported", setting{Etcd, host.Position()}, cause, next)
		default:
			a.refuse(setting{Etcd, host.Position()}, cause, next)
		}
	}
	if a.purpose == Joining || len(members) == 0 {
		return
	}
	for _, name := range a.inv.ControlPlanes() {
		if host := a.inv.source.Host(name); !slices.Contains(members, host) {
			a.warn("variable-unsupported", setting{Etcd, host.Position()}, name+" is not in the group etcd, but every control plane runs a member",
				"Add it to the group to silence this.")
		}
	}
}

// checkRouters warns that a host joining an adopted cluster with peer_with_router gets no BGPPeer where kubejet cannot reach Calico's datastore.
func (a *audit) checkRouters(host *inventory.Host, joins bool) {
	const name = "peer_with_router"
	if joins && a.inv.reader(host).Flag(name) {
		a.warn("variable-unsupported", settingOf(host, name), name+" is true, but kubejet makes no BGPPeer for "+host.Name()+" where Calico has its data in etcd",
			"Peers with the scope global need nothing. Create any other with calicoctl.")
	}
}

// checkCloud refuses a new node whose kubelet would talk to the cloud itself. It needs a config with the cloud's credentials, which kubejet does not write.
func (a *audit) checkCloud(host *inventory.Host, joins bool) {
	const name = "cloud_provider"
	if provider := a.inv.reader(host).Text(name); joins && provider != "" && provider != "external" {
		a.refuse(settingOf(host, name), name+" is "+provider+", but kubejet cannot set a new node up for a provider that is built into the kubelet",
			"Add this node with kubespray, or move the cluster to the cloud's external controller first.")
	}
}
