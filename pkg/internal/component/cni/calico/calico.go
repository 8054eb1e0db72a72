// Package calico installs Calico from its own release manifest, with Kubernetes as its datastore.
package calico

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	agent      = "calico-node"
	controller = "calico-kube-controllers"
	// referencePlugins are in Calico's image too, and would replace the ones that kubejet has verified.
	referencePlugins = "bandwidth,flannel,host-local,install,loopback,portmap,tuning"
)

// Network is Calico.
var Network = converge.PluginNetwork(read, Plugin, spec.NetworkTraces{
	Links: "*.calico *.cali cali???????????", Chains: "cali-", Tunnels: map[string]int{"vxlan.calico": 50, "tunl0": 20},
	Files: strings.Join(files, " "), Dirs: "/var/lib/calico /run/calico /run/nodeagent /var/log/calico",
})

var files = []string{spec.CNIConfDir + "/10-calico.conflist", spec.CNIConfDir + "/calico-kubeconfig", spec.CNIBinDir + "/calico", spec.CNIBinDir + "/calico-ipam"}

// Plugin is Calico as the cluster wants it.
func Plugin(cluster *spec.Cluster) converge.Plugin {
	return converge.Plugin{
		Name: spec.Calico, Agent: agent, Settings: cluster.Network.Options,
		Files: files, Amend: amend,
		Build: func(manifest []byte) ([]*kube.Object, error) { return patch(cluster, manifest) },
	}
}

func patch(cluster *spec.Cluster, manifest []byte) ([]*kube.Object, error) {
	o := cluster.Network.Options.(options)
	objects, err := kube.Decode(manifest)
	if err != nil {
		return nil, err
	}
	own, err := kube.Objects(append(resources(o), typhaObjects(cluster)...)...)
	return append(objects, own...), errors.Join(err,
		kube.Edit(objects, "ConfigMap", "calico-config", func(config *corev1.ConfigMap) error {
			if _, onEtcd := config.Data["etcd_endpoints"]; onEtcd || config.Data == nil {
				return errors.New("it is not the manifest for Kubernetes as the datastore, calico.yaml")
			}
			config.Data["calico_backend"], config.Data["veth_mtu"] = o.Backend(), strconv.Itoa(o.MTU)
			// The template is ours, so that it stays as it is through Calico's upgrades.
			config.Data["cni_network_config"] = string(render.Template("calico.conflist", o))
			return nil
		}),
		kube.Edit(objects, "DaemonSet", agent, func(set *appsv1.DaemonSet) error { return patchAgent(cluster, &set.Spec.Template.Spec) }),
		kube.Edit(objects, "Deployment", controller, func(deployment *appsv1.Deployment) error {
			pod := &deployment.Spec.Template.Spec
			for i := range pod.Containers {
				if err := setImage(cluster, &pod.Containers[i]); err != nil {
					return err
				}
				pod.Containers[i].Resources = o.Controller.Resources
				pod.Containers[i].Env = withEnv(pod.Containers[i].Env, kube.QuickPings)
			}
			pod.NodeSelector, pod.Tolerations = o.Controller.NodeSelector, append(pod.Tolerations, o.Controller.Tolerations...)
			return nil
		}))
}

func patchAgent(cluster *spec.Cluster, pod *corev1.PodSpec) error {
	o := cluster.Network.Options.(options)
	pod.NodeSelector, pod.Tolerations = o.Node.NodeSelector, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	// It moves addresses over from another plugin, which no cluster of ours has had.
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == "upgrade-ipam" })
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			container := &containers[i]
			if err := setImage(cluster, container); err != nil {
				return err
			}
			container.Env = withEnv(container.Env, converge.LocalAPI(cluster))
			if container.Name == "install-cni" {
				container.Env = withEnv(container.Env, []corev1.EnvVar{{Name: "SKIP_CNI_BINARIES", Value: referencePlugins}})
			}
		}
	}
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == agent })
	if i < 0 {
		return errors.New("its DaemonSet has no container named " + agent)
	}
	node := &pod.Containers[i]
	node.Env = slices.DeleteFunc(node.Env, func(variable corev1.EnvVar) bool { return strings.Contains(variable.Name, "POOL_") })
	node.Env, node.Resources = withEnv(node.Env, environment(o)), o.Node.Resources
	askBIRD(node.LivenessProbe, "live", o.BGP)
	askBIRD(node.ReadinessProbe, "ready", o.BGP)
	return nil
}

// imageRoles gives, by the last part of its name, the role of each image that a manifest may run.
var imageRoles = map[string]string{"node": "calico_node", "cni": "calico_cni", "kube-controllers": "calico_policy", "calico": "kubejet_calico"}

// setImage gives a container the inventory's image in the place of the manifest's.
func setImage(cluster *spec.Cluster, container *corev1.Container) error {
	name, _, _ := strings.Cut(path.Base(container.Image), ":")
	name, _, _ = strings.Cut(name, "@")
	role, known := imageRoles[name]
	if !known {
		return fmt.Errorf("it runs the image %s, which kubejet does not know", container.Image)
	}
	image := cluster.Network.Image(role)
	if image.Repo == "" {
		return fmt.Errorf("it runs the image %s, which Calico %s does not have: calico_version must be that of the manifest", container.Image, cluster.Network.Manifest.Version)
	}
	container.Image = image.String()
	return nil
}

// askBIRD has a probe ask BIRD if and only if that runs. From Calico 3.33 on, the probes' flags have two dashes.
func askBIRD(probe *corev1.Probe, state string, runs bool) {
	if probe == nil || probe.Exec == nil {
		return
	}
	flag := "-bird-" + state
	if slices.Contains(probe.Exec.Command, "--felix-"+state) {
		flag = "-" + flag
	}
	probe.Exec.Command = slices.DeleteFunc(probe.Exec.Command, func(word string) bool { return word == flag })
	if runs {
		probe.Exec.Command = append(probe.Exec.Command, flag)
	}
}

func environment(o options) (variables []corev1.EnvVar) {
	// The node's own address is right also on a host with several links.
	const nodeAddress = "kubernetes-internal-ip"
	values := map[string]string{
		"NO_DEFAULT_POOLS": "true", "IP_AUTODETECTION_METHOD": cmp.Or(o.Detection, nodeAddress), "FELIX_USAGEREPORTINGENABLED": "false",
		"FELIX_VXLANPORT": strconv.Itoa(o.VXLANPort), "FELIX_WIREGUARDENABLED": strconv.FormatBool(o.WireGuard),
	}
	if len(o.Pools) > 1 {
		values["IP6"], values["IP6_AUTODETECTION_METHOD"], values["FELIX_IPV6SUPPORT"] = "autodetect", cmp.Or(o.Detection6, nodeAddress), "true"
	}
	if o.Typha != nil {
		values["FELIX_TYPHAK8SSERVICENAME"] = typhaName
	}
	maps.Copy(values, o.Environment)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, corev1.EnvVar{Name: name, Value: values[name]})
	}
	return variables
}

// withEnv replaces variables of the same name, since the server refuses two.
func withEnv(variables, more []corev1.EnvVar) []corev1.EnvVar {
	return append(slices.DeleteFunc(variables, func(old corev1.EnvVar) bool {
		return slices.ContainsFunc(more, func(added corev1.EnvVar) bool { return added.Name == old.Name })
	}), more...)
}
