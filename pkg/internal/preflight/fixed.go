package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Fixed refuses each of these settings that differs from the record of a cluster.
func Fixed(record facts.Record, wanted map[string]string) (problems []*fail.Problem) {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if was, recorded := record.Fixed[name]; recorded && was != wanted[name] {
			problems = append(problems, refusal("setting-fixed", "", fmt.Sprintf("%s is %s, and the cluster was built with %s: %s", name, wanted[name], was, whyFixed(name)),
				"Set it back. Only a new cluster can have another value."))
		}
	}
	return problems
}

func whyFixed(variable string) string {
	switch variable {
	case "etcd_data_dir", "etcd_deployment_type":
		return "etcd would start empty"
	case "cluster_name", "dns_domain", "kube_apiserver_port", "loadbalancer_apiserver", "kube_asymmetric_encryption_algorithm":
		return "it is in every kubeconfig, certificate or pod"
	}
	return "every pod and Service has its address from it"
}

func fixedSettings(s converge.Scope) (problems []*fail.Problem) {
	if s.Site.Founding && !slices.ContainsFunc(s.Hosts(), started) {
		return nil
	}
	wanted := s.Cluster.Fixed()
	if !slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.ControlPlane }) {
		maps.DeleteFunc(wanted, func(name, _ string) bool {
			return strings.HasPrefix(name, "etcd_") || strings.HasSuffix(name, "_algorithm")
		})
	}
	problems = Fixed(s.Site.Record, wanted)
	if address := cacheAddress(s.Site); address != "" && s.Cluster.DNS.Cache != nil && address != s.Cluster.DNS.Cache.Address.String() {
		problems = append(problems, refusal("setting-fixed", "", "nodelocaldns_ip has changed, and every running pod asks "+address,
			"Set it back. To give the DNS cache another address, first apply enable_nodelocaldns: false."))
	}
	for _, t := range s.Targets {
		_, config := t.Seen.KubeletFiles()
		wanted, set := cpuPolicy(configfile.All(t.Kubelet.Settings))
		// A config that is missing or damaged counts as having the wanted policy, so that it can be mended.
		running, _ := cpuPolicy(t.Seen.Files[config].Content)
		if !t.Fresh() && running != "" && running != cmp.Or(wanted, "none") && (set || t.Site.Manages(facts.UnsetSettings)) {
			problems = append(problems, refusal("setting-fixed", t.Name, "the kubelet's CPU manager policy has changed, and its running pods got their CPUs under the old one",
				"Set it back. To change it, remove the node and add it again."))
		}
		if !t.Site.Manages(facts.HostSetup) {
			continue
		}
		if root := t.CRI.Found(t.Seen).Root; t.Seen.Stage == facts.Member && root != "" && path.Clean(root) != path.Clean(t.StorageDir) {
			problems = append(problems, refusal("setting-fixed", t.Name, "containerd_storage_dir has changed, and containerd would lose track of the running pods",
				"Set it back. To move the folder, remove the node and add it again."))
		}
		if slices.ContainsFunc(t.Seen.Owned["kubeadm"], func(file string) bool { return path.Dir(file) != t.BinDir }) {
			problems = append(problems, refusal("setting-fixed", t.Name, "bin_dir has changed, and the node's programs are installed in the old folder",
				"Set it back. To move them, remove the node and add it again."))
		}
	}
	return problems
}

// cacheAddress is where the DNS cache answers, or "" if none runs.
func cacheAddress(site *facts.Site) string {
	if site.API == nil {
		return ""
	}
	for _, object := range site.API.Parts["nodelocaldns"].Objects {
		var set appsv1.DaemonSet
		if object.Live == "" || yaml.Unmarshal([]byte(object.Applied), &set) != nil {
			continue
		}
		for _, container := range set.Spec.Template.Spec.Containers {
			for _, word := range container.Args {
				if address, found := strings.CutPrefix(word, "-localip="); found {
					return address
				}
			}
		}
	}
	return ""
}

// cpuPolicy returns the CPU manager policy of a kubelet config, and whether the config sets it. The policy is "" if the config is missing or
// damaged.
func cpuPolicy(config []byte) (policy string, set bool) {
	var settings struct {
		Policy string `json:"cpuManagerPolicy"`
	}
	if len(config) == 0 || yaml.Unmarshal(config, &settings) != nil {
		return "", false
	}
	return cmp.Or(settings.Policy, "none"), settings.Policy != ""
}
