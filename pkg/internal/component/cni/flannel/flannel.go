// Package flannel installs flannel from its own release manifest.
package flannel

import (
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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

// Plugin is flannel as the cluster wants it.
func Plugin(cluster *spec.Cluster) converge.Plugin {
	return converge.Plugin{
		Name: partName, Agent: daemonSet, Files: []string{configFile, spec.CNIBinDir + "/flannel"},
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
	options := cluster.Network.Flannel
	conf := netConf{Network: cluster.Network.Pods.String(), EnableNFTables: cluster.KubeProxy.Mode == spec.NFTables, Backend: backend{Type: options.Backend}}
	if cluster.Network.DualStack() {
		conf.EnableIPv6, conf.IPv6Network = true, cluster.Network.Pods6.String()
	}
	if options.Backend == "vxlan" {
		conf.Backend = backend{options.Backend, options.VNI, options.Port, options.DirectRouting}
	}
	return conf
}

// args pins flannel to the node's address, which on a host with several links need not be the default route's.
func args(cluster *spec.Cluster) []string {
	switch options := cluster.Network.Flannel; {
	case options.Interface != "":
		return []string{"--iface=" + options.Interface}
	case options.InterfaceRegex != "":
		return []string{"--iface-regex=" + options.InterfaceRegex}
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
