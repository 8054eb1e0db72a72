package configfile

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// storedCluster is the part of a stored ClusterConfiguration that is read here, in either of its versions.
type storedCluster struct {
	APIVersion, KubernetesVersion string
	APIServer                     struct {
		storedComponent
		CertSANs []string
	}
	ControllerManager, Scheduler storedComponent
	Etcd                         struct{ Local *struct{ ImageTag string } }
}

// storedComponent has its flags as a map in v1beta3, and as a list in v1beta4.
type storedComponent struct {
	ExtraArgs    json.RawMessage
	ExtraVolumes []v1beta4.HostPathMount
}

// Features are what the API server's features, such as auditing, need beside the explicit flags.
type Features struct {
	Flags   map[string]string
	Dropped []string
	Volumes []spec.Volume
}

// AmendShared updates an adopted cluster's stored ClusterConfiguration to match what runs. An empty endpoint keeps the stored one. names are
// added to the API server's certSANs, and gone are removed from them.
func AmendShared(stored string, cluster *spec.Cluster, features Features, endpoint string, names, gone []string) string {
	var has storedCluster
	if yaml.Unmarshal([]byte(stored), &has) != nil {
		return stored
	}
	type section = map[string]any
	wanted := section{"kubernetesVersion": cluster.Version.Tag()}
	if !Same(has.KubernetesVersion, cluster.Version.Tag()) {
		wanted["imageRepository"] = cluster.Images.Kube.Repo
	}
	if endpoint != "" {
		wanted["controlPlaneEndpoint"] = endpoint
	}
	if cluster.Version.AtLeast(1, 24) {
		wanted["featureGates"] = section{"IPv6DualStack": nil}
	}
	if cluster.Etcd.OnHost {
		wanted["etcd"] = section{"external": section{"endpoints": cluster.Etcd.Endpoints()}}
	} else if local := has.Etcd.Local; local != nil && local.ImageTag != "" && local.ImageTag != cluster.Images.Etcd.Tag {
		wanted["etcd"] = section{"local": imageMeta(cluster.Images.Etcd)}
	}
	lacking := lists.Reject(names, func(name string) bool { return slices.Contains(has.APIServer.CertSANs, name) })
	sans := slices.DeleteFunc(slices.Concat(has.APIServer.CertSANs, lacking), func(name string) bool { return slices.Contains(gone, name) })
	for _, each := range []struct {
		pod, key string
		stored   storedComponent
	}{
		{spec.APIServer, "apiServer", has.APIServer.storedComponent},
		{spec.ControllerManager, "controllerManager", has.ControllerManager},
		{spec.Scheduler, "scheduler", has.Scheduler},
	} {
		fields, component := section{}, cluster.ControlPlane.Components[each.pod]
		explicit, removed := map[string]string{}, slices.Concat(DroppedFlags(each.pod, cluster.Version), cluster.Removed[each.pod])
		// Without the features' flags and volumes, plain kubeadm would render an API server that does not audit, or cannot read the Secrets.
		if each.pod == spec.APIServer {
			maps.Copy(explicit, features.Flags)
			removed = append(removed, features.Dropped...)
			if volumes := each.stored.withVolumes(features.Volumes); len(volumes) > len(each.stored.ExtraVolumes) {
				fields["extraVolumes"] = volumes
			}
		}
		maps.Copy(explicit, component.ExplicitArgs)
		if flags := each.stored.amended(has.APIVersion, explicit, removed); flags != nil {
			fields["extraArgs"] = flags
		}
		if each.pod == spec.APIServer && !slices.Equal(sans, has.APIServer.CertSANs) {
			fields["certSANs"] = sans
		}
		wanted[each.key] = fields
	}
	return AmendYAML(stored, render.JSON(wanted))
}

func (c storedComponent) withVolumes(wanted []spec.Volume) []v1beta4.HostPathMount {
	volumes := slices.Clone(c.ExtraVolumes)
	for _, volume := range wanted {
		if !slices.ContainsFunc(volumes, func(has v1beta4.HostPathMount) bool { return has.MountPath == volume.MountPath }) {
			volumes = append(volumes, v1beta4.HostPathMount{Name: volume.Name, HostPath: volume.HostPath, MountPath: volume.MountPath, ReadOnly: volume.ReadOnly})
		}
	}
	return volumes
}

// amended returns the new extraArgs, as a list for v1beta4 or a merge patch for v1beta3, or nil if they need no change.
func (c storedComponent) amended(apiVersion string, explicit map[string]string, removed []string) any {
	var list []v1beta4.Arg
	var table map[string]string
	if json.Unmarshal(c.ExtraArgs, &list) != nil && json.Unmarshal(c.ExtraArgs, &table) == nil {
		list = args(table)
	}
	before := slices.Clone(list)
	for _, arg := range args(explicit) {
		i := slices.IndexFunc(list, func(has v1beta4.Arg) bool { return has.Name == arg.Name })
		switch {
		case i >= 0 && !Same(list[i].Value, arg.Value):
			list[i] = arg
		// Never add authorization-mode: kubeadm has its own default for it, and refuses it beside a config file.
		case i < 0 && arg.Name != "authorization-mode":
			list = append(list, arg)
		}
	}
	var kept []v1beta4.Arg
	for _, arg := range list {
		if value, stays := FlagWithout(arg.Name, arg.Value, removed); stays {
			kept = append(kept, v1beta4.Arg{Name: arg.Name, Value: value})
		}
	}
	if list = kept; slices.Equal(before, list) {
		return nil
	} else if apiVersion == v1beta4.SchemeGroupVersion.String() {
		return list
	}
	patch := map[string]any{}
	for _, arg := range before {
		patch[arg.Name] = nil
	}
	for _, arg := range list {
		patch[arg.Name] = arg.Value
	}
	return patch
}

// StoredInit returns the kubeadm config for uploading an adopted cluster's ClusterConfiguration and KubeletConfiguration again from the given
// control plane.
func StoredInit(cluster *spec.Cluster, node *spec.Node, shared, kubelet string) []byte {
	config := initConfig(cluster, node)
	own := render.Sparse(config)
	if !strings.Contains(shared, v1beta4.SchemeGroupVersion.String()) {
		own = render.Sparse(olderInit(config))
	}
	documents := []string{string(render.YAML(own)), shared, kubelet}
	return []byte(strings.Join(lists.NonZero(documents), "\n---\n"))
}
