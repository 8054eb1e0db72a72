// Package flannel installs flannel from its own release manifest.
package flannel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	partName   = "flannel"
	configMap  = "kube-flannel-cfg"
	daemonSet  = "kube-flannel-ds"
	configFile = spec.CNIConfDir + "/10-flannel.conflist"
	pluginFile = spec.CNIBinDir + "/flannel"
)

// Plan is the steps for the targets that have lost flannel's files and, with wholeCluster, for its objects.
func Plan(s converge.Scope, wholeCluster bool) (plan step.Plan) {
	if wholeCluster {
		plan = objects(s).Plan(s)
	}
	for _, t := range s.Targets {
		plan = append(plan, hostFiles(t).Plan(t)...)
	}
	return plan
}

func objects(s converge.Scope) converge.Objects {
	cluster := s.Cluster
	return converge.Objects{
		Name: partName, Title: "set up flannel", Restarts: "flannel, one node at a time", Gives: []step.Mark{step.NetworkApplied},
		Downloads: []spec.Artifact{cluster.Network.Manifest}, Images: []spec.Image{cluster.Images.Flannel, cluster.Images.FlannelCNI},
		Inputs: struct {
			Manifest, Image, PluginImage string
			Network                      netConf
			Args                         []string
		}{cluster.Network.Manifest.Checksum, cluster.Images.Flannel.String(), cluster.Images.FlannelCNI.String(), network(cluster), args(cluster)},
		Install: func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
			file, err := job.Store.Open(cluster.Network.Manifest)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			manifest, err := io.ReadAll(file)
			if err != nil {
				return nil, err
			}
			objects, err := Patch(cluster, manifest)
			if err != nil {
				return nil, err
			}
			return converge.ApplyAll(ctx, job, s, objects)
		},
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

// Patch fits flannel's manifest to the cluster: its images, its pod range and the local API endpoint.
func Patch(cluster *spec.Cluster, manifest []byte) ([]*kube.Object, error) {
	objects, err := kube.Decode(manifest)
	if err == nil {
		err = errors.Join(
			kube.Edit(objects, "ConfigMap", configMap, func(config *corev1.ConfigMap) error {
				config.Data["net-conf.json"] = string(render.JSON(network(cluster)))
				return nil
			}),
			kube.Edit(objects, "DaemonSet", daemonSet, func(set *appsv1.DaemonSet) error { return patchPod(cluster, &set.Spec.Template.Spec) }))
	}
	if err != nil {
		return nil, &fail.Problem{
			ID: "cni-manifest", Cause: cluster.Network.Manifest.Source() + " is not flannel's manifest", Detail: err.Error(),
			Next: "Point kubejet_cni_manifest_url at flannel's kube-flannel.yml.",
		}
	}
	return objects, nil
}

func patchPod(cluster *spec.Cluster, pod *corev1.PodSpec) error {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Image, containers[i].ImagePullPolicy = cluster.Images.Flannel.String(), corev1.PullIfNotPresent
			if containers[i].Name == "install-cni-plugin" {
				containers[i].Image = cluster.Images.FlannelCNI.String()
			}
		}
	}
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "kube-flannel" })
	if i < 0 {
		return errors.New("its DaemonSet has no container named kube-flannel")
	}
	daemon, endpoint := &pod.Containers[i], cluster.API.Endpoint()
	daemon.Args = append(daemon.Args, args(cluster)...)
	daemon.Env = slices.Concat(daemon.Env, kube.QuickPings, []corev1.EnvVar{
		{Name: "NODE_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}},
		// Through the Service, flannel would have to wait for kube-proxy.
		{Name: "KUBERNETES_SERVICE_HOST", Value: endpoint.Host},
		{Name: "KUBERNETES_SERVICE_PORT", Value: strconv.Itoa(endpoint.Port)},
	})
	// A node with a NoExecute taint from the inventory needs a network too.
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return nil
}

// hostFiles has flannel's pod start anew when the files that it installs on starting are gone or edited.
func hostFiles(t converge.Target) converge.Part {
	part := converge.Part{Name: "flannel-files", Title: "have flannel install its files again", Restarts: "flannel"}
	wanted := appliedConfig(t)
	if t.Fresh() || wanted == "" || t.Object() == nil {
		return part
	}
	if seen := t.Seen.Text(configFile); seen != wanted {
		part.Faults = append(part.Faults, step.Change{Action: step.Update, What: configFile, Diff: converge.Diff(seen, wanted)})
	}
	if !t.Seen.Present[pluginFile] {
		part.Faults = append(part.Faults, step.Change{Action: step.Create, What: pluginFile})
	}
	part.Needs = append(t.Marks(step.KubeletSettled, step.RuntimeUp, step.APIAtHand), step.NetworkApplied)
	part.Gives = t.Marks(step.PodNetworkSet)
	part.Activate = func(ctx context.Context, job *step.Job) error {
		if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return deletePod(ctx, client, t.Name) }); err != nil {
			return err
		}
		return job.Wait(ctx, "flannel to install its files", 3*time.Minute, func(ctx context.Context) error {
			seen, err := job.Shell(ctx, `ls "$1" >/dev/null; cat "$2"`, pluginFile, configFile)
			if err == nil && seen != wanted {
				err = fmt.Errorf("%s is still as it was", configFile)
			}
			return err
		})
	}
	return part
}

func appliedConfig(t converge.Target) string {
	if t.Site.API == nil {
		return ""
	}
	for _, object := range t.Site.API.Parts[partName].Objects {
		var config corev1.ConfigMap
		if strings.HasSuffix(object.Name, "/"+configMap) && yaml.Unmarshal([]byte(object.Applied), &config) == nil {
			return config.Data["cni-conf.json"]
		}
	}
	return ""
}

func deletePod(ctx context.Context, client *kube.Client, node string) error {
	pods, err := client.PodsOn(ctx, node, "")
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Name == daemonSet {
			err = errors.Join(err, kube.IgnoreNotFound(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})))
		}
	}
	return err
}
