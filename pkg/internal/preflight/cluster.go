package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Cluster checks the settings of the whole cluster against what runs.
func Cluster(s converge.Scope) (findings Findings) {
	findings.Refuse(fail.Join(slices.Concat(founding(s), fixedSettings(s), podRanges(s))))
	if problem := encryption(s); problem != nil {
		findings.Refuse(problem)
	}
	return findings
}

func founding(s converge.Scope) (problems []*fail.Problem) {
	if !s.Site.Founding {
		return nil
	}
	if oldest := catalogue.OldestInstall; !s.Cluster.Version.AtLeast(oldest.Major, oldest.Minor) {
		problems = append(problems, &fail.Problem{
			Kind: fail.Usage, ID: "version-too-old", Cause: fmt.Sprintf("kube_version is %s, and a new cluster must be %s or later", s.Cluster.Version, oldest.Line()),
			Next: "Set a newer kube_version, or remove it to get " + catalogue.DefaultVersion() + ".",
		})
	}
	for _, t := range s.ControlPlanes() {
		if started(t) && t.Seen.Founders != s.Founders() {
			problems = append(problems, refusal("founders-changed", t.Name, "an interrupted install started its etcd with other control planes: "+t.Seen.Founders,
				"Put kube_control_plane back as it was, or start over with `kubejet reset`."))
		}
	}
	return problems
}

func started(t converge.Target) bool { return t.Seen.Text(spec.ManifestDir+"/etcd.yaml") != "" }

func fixedSettings(s converge.Scope) (problems []*fail.Problem) {
	if s.Site.Founding && !slices.ContainsFunc(s.ControlPlanes(), started) {
		return nil
	}
	if s.Site.Version != s.Cluster.Version && s.Site.Version != (spec.Version{}) {
		problems = append(problems, refusal("version-changed", "",
			fmt.Sprintf("the cluster runs Kubernetes %s and kube_version is %s, and apply never changes the version", s.Site.Version, s.Cluster.Version),
			fmt.Sprintf("Set kube_version back to %s. To upgrade, use `kubeadm upgrade` and then set kube_version to match.", s.Site.Version)))
	}
	wanted := s.Cluster.Fixed()
	if !slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.ControlPlane }) {
		maps.DeleteFunc(wanted, func(name, _ string) bool {
			return strings.HasPrefix(name, "etcd_") || strings.HasSuffix(name, "_algorithm")
		})
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if was, recorded := s.Site.Record.Fixed[name]; recorded && was != wanted[name] {
			problems = append(problems, refusal("setting-fixed", "", fmt.Sprintf("%s is %s, and the cluster was built with %s: %s", name, wanted[name], was, whyFixed(name)),
				"Set it back. Only a new cluster can have another value."))
		}
	}
	if address := cacheAddress(s.Site); address != "" && s.Cluster.DNS.Cache != nil && address != s.Cluster.DNS.Cache.Address.String() {
		problems = append(problems, refusal("setting-fixed", "", "nodelocaldns_ip has changed, and every running pod asks "+address,
			"Set it back. To move the cache, turn it off first."))
	}
	for _, t := range s.Targets {
		if !t.Fresh() && cpuPolicy(t.Seen.Files[spec.KubeletDir+"/config.yaml"].Content, t) != cpuPolicy(t.Kubelet.ExtraConfig, t) {
			problems = append(problems, refusal("setting-fixed", t.Name, "the kubelet's CPU manager policy has changed, and its running pods hold their CPUs by the old one",
				"Set it back. To change it, remove the node and add it again."))
		}
		if config := t.Seen.Text(spec.ContainerdConfig); t.Seen.Stage == facts.Member && strings.Contains(config, "\nroot = ") &&
			!strings.Contains(config, "\nroot = '"+t.StorageDir+"'") {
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

var cacheFlag = regexp.MustCompile(`-localip=(\S+)`)

// cacheAddress is where the DNS cache answers, or "" if none runs.
func cacheAddress(site *facts.Site) string {
	if site.API == nil {
		return ""
	}
	for _, object := range site.API.Parts["nodelocaldns"].Objects {
		if match := cacheFlag.FindStringSubmatch(object.Applied); match != nil && object.Live != "" {
			return match[1]
		}
	}
	return ""
}

// cpuPolicy takes a config that is missing or damaged to have the wanted policy, so that it can be mended.
func cpuPolicy(config []byte, t converge.Target) string {
	var settings struct {
		Policy string `json:"cpuManagerPolicy"`
	}
	if len(config) == 0 || yaml.Unmarshal(config, &settings) != nil {
		_ = yaml.Unmarshal(t.Kubelet.ExtraConfig, &settings) // resolve has checked it
	}
	return cmp.Or(settings.Policy, "none")
}

func whyFixed(variable string) string {
	switch variable {
	case "etcd_data_dir":
		return "etcd would start empty"
	case "etcd_image_tag":
		return "a new etcd is an upgrade, which apply never does"
	case "cluster_name", "dns_domain", "kube_apiserver_port", "loadbalancer_apiserver", "kube_asymmetric_encryption_algorithm":
		return "it is in every kubeconfig, certificate or pod"
	}
	return "every pod and Service has its address from it"
}

func podRanges(s converge.Scope) []*fail.Problem {
	network, nodes := s.Cluster.Network, 0
	if s.Site.API != nil {
		nodes = len(s.Site.API.Nodes)
	}
	joining := 0
	for _, t := range s.Targets {
		if t.Object() == nil && t.Fresh() {
			joining++
		}
	}
	variable, pods, prefix := "kube_pods_subnet", network.Pods, network.NodePrefix
	if network.DualStack() && network.NodePrefix6-network.Pods6.Bits() < prefix-pods.Bits() {
		variable, pods, prefix = "kube_pods_subnet_ipv6", network.Pods6, network.NodePrefix6
	}
	room := 1 << (prefix - pods.Bits())
	if joining == 0 || nodes+joining <= room || !network.Managed() {
		return nil
	}
	return []*fail.Problem{refusal("pod-range-full", "",
		fmt.Sprintf("%s %s has room for %d nodes of /%d, and the cluster would have %d", variable, pods, room, prefix, nodes+joining),
		"For a new cluster, choose a wider range or a higher kube_network_node_prefix. For a running one, remove a node first.")}
}
