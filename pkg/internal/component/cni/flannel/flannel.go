// Package flannel installs flannel from its own release manifest.
package flannel

import (
	"errors"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/vars"

	appsv1 "k8s.io/api/apps/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	partName   = "flannel"
	configMap  = "kube-flannel-cfg"
	daemonSet  = "kube-flannel-ds"
	configFile = spec.CNIConfDir + "/10-flannel.conflist"
)

// Network is flannel.
var Network = converge.PluginNetwork(read, Plugin, spec.NetworkTraces{
	Links: "cni0 flannel[.-]*", Chains: "FLANNEL-", Tunnels: map[string]int{"flannel.1": 50}, Files: strings.Join(files, " "), Dirs: "/run/flannel",
})

var files = []string{configFile, spec.CNIBinDir + "/flannel"}

// options are kubespray's flannel_* variables.
type options struct {
	backend              backend
	link, linkExpression string
}

const subnetFile = "/run/flannel/subnet.env"

func read(r *vars.Reader, network *spec.Network) {
	network.Manifest = r.Manifest("flannel-manifest", "flannel_version")
	network.Agents = []spec.Image{r.Image("flannel"), r.Image("flannel_init")}
	chosen := backend{
		Type: r.Choice("flannel_backend_type", "vxlan", "host-gw", "wireguard"), VNI: r.Number("flannel_vxlan_vni", 1, 1<<24-1),
		Port: r.Port("flannel_vxlan_port"), DirectRouting: r.Flag("flannel_vxlan_direct_routing"),
	}
	if chosen.Type != "vxlan" {
		chosen = backend{Type: chosen.Type}
	}
	network.Options = options{chosen, r.Text("flannel_interface"), r.Text("flannel_interface_regexp")}
	network.NetworkTraits = spec.NetworkTraits{
		App: spec.Flannel, AgentFile: subnetFile, RangeFile: subnetFile, RangeLink: "cni0", NoPolicies: true, Amendable: amendable, MovesInPlace: true,
		Ports: map[string][]spec.Port{"vxlan": {spec.UDP(chosen.Port)}, "wireguard": {spec.WireGuardPorts}}[chosen.Type],
		// These are the requests in its release manifest.
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("50Mi")},
	}
}

// Plugin is flannel as the cluster wants it.
func Plugin(cluster *spec.Cluster) converge.Plugin {
	return converge.Plugin{
		Name: partName, Agent: daemonSet, Files: files, Amend: amend,
		Settings: struct {
			Network netConf
			Args    []string
		}{network(cluster), args(cluster)},
		Build:  func(manifest []byte) ([]*kube.Object, error) { return patch(cluster, manifest) },
		Config: func(t converge.Target) (string, string) { return configFile, appliedConfig(t) },
	}
}

type netConf struct {
	Network        string
	EnableIPv6     bool   `json:",omitempty"`
	IPv6Network    string `json:",omitempty"`
	EnableNFTables bool
	Backend        backend
}

type backend struct {
	Type          string
	VNI           int  `json:",omitempty"`
	Port          int  `json:",omitempty"`
	DirectRouting bool `json:",omitempty"`
}

func network(cluster *spec.Cluster) netConf {
	conf := netConf{Network: cluster.Network.Pods.String(), EnableNFTables: cluster.KubeProxy.Mode == spec.NFTables, Backend: cluster.Network.Options.(options).backend}
	if cluster.Network.DualStack() {
		conf.EnableIPv6, conf.IPv6Network = true, cluster.Network.Pods6.String()
	}
	return conf
}

// args pins flannel to the node's address, which on a host with several links need not be the default route's.
func args(cluster *spec.Cluster) []string {
	switch o := cluster.Network.Options.(options); {
	case o.link != "":
		return []string{"--iface=" + o.link}
	case o.linkExpression != "":
		return []string{"--iface-regex=" + o.linkExpression}
	}
	return []string{"--iface=$(NODE_IP)"}
}

// patch fits flannel's manifest to the cluster: its images, its pod range and the local API endpoint.
func patch(cluster *spec.Cluster, manifest []byte) ([]*kube.Object, error) {
	objects, err := kube.Decode(manifest)
	if err == nil {
		err = errors.Join(
			kube.Edit(objects, "ConfigMap", configMap, func(config *corev1.ConfigMap) error {
				config.Data["net-conf.json"] = string(render.JSON(network(cluster)))
				return nil
			}),
			kube.Edit(objects, "DaemonSet", daemonSet, func(set *appsv1.DaemonSet) error { return patchPod(cluster, &set.Spec.Template.Spec) }))
	}
	return objects, err
}

func patchPod(cluster *spec.Cluster, pod *corev1.PodSpec) error {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Image = cluster.Network.Image("flannel").String()
			if containers[i].Name == "install-cni-plugin" {
				containers[i].Image = cluster.Network.Image("flannel_init").String()
			}
		}
	}
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "kube-flannel" })
	if i < 0 {
		return errors.New("its DaemonSet has no container named kube-flannel")
	}
	daemon := &pod.Containers[i]
	daemon.Args = append(daemon.Args, args(cluster)...)
	daemon.Env = slices.Concat(daemon.Env, converge.LocalAPI(cluster), []corev1.EnvVar{
		{Name: "NODE_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}},
	})
	// Confined by SELinux, it could write neither its plugin nor its config to the host. Where containerd applies no labels, this does nothing.
	if pod.SecurityContext == nil {
		pod.SecurityContext = &corev1.PodSecurityContext{}
	}
	pod.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: spec.Unconfined}
	// A node with a NoExecute taint from the inventory needs a network too.
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return nil
}

func appliedConfig(t converge.Target) string {
	for _, object := range t.Site.API.Parts[partName].Objects {
		var config corev1.ConfigMap
		if strings.HasSuffix(object.Name, "/"+configMap) && yaml.Unmarshal([]byte(object.Applied), &config) == nil {
			return config.Data["cni-conf.json"]
		}
	}
	return ""
}
