package adopt

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file looks after what kubespray put on each host for a pod network, and what that network knows of etcd's members.

// calicoTemplate is where Calico's pod reads its CNI config from, up to kubespray 2.22.
const calicoTemplate = spec.CNIConfDir + "/calico.conflist.template"

var nodeName = regexp.MustCompile(`("nodename":\s*")[^_"][^"]*"`)

// planNetworkFiles is the steps that give the targets their template. With etcdChanges, every node and the network's objects also hear of etcd's members as they will be.
func planNetworkFiles(s converge.Scope, etcdChanges bool) (plan step.Plan) {
	if s.Site.API == nil {
		return nil
	}
	etcdChanges = etcdChanges && s.Cluster.Etcd.OnHost
	hosts := s.Targets
	if etcdChanges {
		hosts = s.All()
	}
	for _, t := range hosts {
		plan = append(plan, template(t, etcdChanges).Plan(t)...)
	}
	if !etcdChanges {
		return plan
	}
	objects := s.Site.API.Adopted
	for _, network := range [][2]string{{"calico-node", "calico-config"}, {"cilium", "cilium-config"}} {
		if set := objects.DaemonSet(network[0]); set != nil && objects.ConfigMaps[network[1]] != nil {
			plan = append(plan, converge.Amendment{
				Name: "network-etcd", Title: "tell " + set.Name + " of etcd's members", Restarts: set.Name + ", one node at a time",
				Requires: []step.Condition{step.EtcdUp, templatesWritten}, Provides: []step.Condition{step.Rerouted},
				Kind: "DaemonSet", Workload: set.ObjectMeta, Pod: set.Spec.Template, Config: objects.ConfigMaps[network[1]],
				Amend: func(data map[string]string) error {
					for key, text := range data {
						data[key] = configfile.RelistEtcd(text, s.Cluster.Etcd.Endpoints())
					}
					return nil
				},
			}.Plan(s)...)
		}
	}
	return plan
}

var templatesWritten = step.Condition{State: "CNI templates written"}

func template(t converge.Target, etcdChanges bool) converge.Part {
	part := converge.Part{Name: "cni-template", Title: "write Calico's template", Unchecked: true, Provides: append(t.Conditions(step.NetworkFilesPlaced), templatesWritten)}
	reference, agent := referenceOf(t, calicoTemplate), t.Site.API.Adopted.DaemonSet("calico-node")
	readsTemplate := func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == "CNI_NETWORK_CONFIG_FILE" })
	}
	if reference == nil || agent == nil || !slices.ContainsFunc(slices.Concat(agent.Spec.Template.Spec.InitContainers, agent.Spec.Template.Spec.Containers), readsTemplate) {
		return part
	}
	text := reference.Seen.Text(calicoTemplate)
	// With etcd as the datastore the name is written out, and otherwise it is a placeholder.
	if reference.Name != t.Name {
		text = nodeName.ReplaceAllString(text, "${1}"+t.Name+`"`)
	}
	if etcdChanges {
		text, part.Requires = configfile.RelistEtcd(text, t.Cluster.Etcd.Endpoints()), []step.Condition{step.EtcdUp}
	}
	part.Files = fileLike(t, reference, calicoTemplate, text)
	return part
}
