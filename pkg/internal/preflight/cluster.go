package preflight

import (
	"bytes"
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
func Cluster(s converge.Scope, waived []string) (findings Findings) {
	findings.Refuse(fail.Join(slices.Concat(founding(s), fixedSettings(s), podRanges(s))))
	findings.report(oldVersionID, "", oldVersion(s), waived)
	if etcd := s.Cluster.Etcd; !etcd.OnHost && s.Cluster.Version.AtLeast(1, 36) && etcd.Version != (spec.Version{}) && !etcd.Version.AtLeast(3, 6) {
		findings.Refuse(refusal("etcd-too-old", "", fmt.Sprintf("etcd_version is %s, and kubeadm 1.36 and later start etcd with flags of 3.6", etcd.Version),
			"Remove the variable, or set a version of 3.6."))
	}
	if s.Cluster.Delivery != spec.Pulled && strings.Contains(s.Cluster.ControlPlane.Components[spec.APIServer].Args["enable-admission-plugins"], "AlwaysPullImages") {
		findings.Refuse(refusal("always-pull", "", "the admission plugin AlwaysPullImages has every pod ask a registry, and the hosts get their images with none",
			"Take it out of kube_apiserver_enable_admission_plugins, or fill a registry with `kubejet bundle push` and use that."))
	}
	for _, problem := range []*fail.Problem{encryption(s), ciliumStep(s)} {
		if problem != nil {
			findings.Refuse(problem)
		}
	}
	return findings
}

const oldVersionID = "version-too-old"

// oldVersion can be waived for a cluster on which an upgrade is to be rehearsed.
func oldVersion(s converge.Scope) *finding {
	oldest := catalogue.OldestInstall
	if !s.Site.Founding || s.Cluster.Version.AtLeast(oldest.Major, oldest.Minor) {
		return nil
	}
	return &finding{
		fmt.Sprintf("kube_version is %s, and a new cluster must be %s or later", s.Cluster.Version, oldest.Line()),
		"Set a newer kube_version, or remove it to get " + catalogue.DefaultVersion() + ".",
	}
}

func founding(s converge.Scope) (problems []*fail.Problem) {
	if !s.Site.Founding {
		return nil
	}
	for _, t := range s.EtcdHosts() {
		founders := strings.TrimSpace(t.Seen.Text(spec.EtcdFounders))
		if !s.Cluster.Etcd.OnHost && started(t) {
			founders = t.Seen.Founders
		}
		if founders != "" && founders != s.Founders() {
			problems = append(problems, refusal("founders-changed", t.Name, "an interrupted install started its etcd with other members: "+founders,
				"Put the groups kube_control_plane and etcd back as they were, or start over with `kubejet reset`."))
		}
	}
	return problems
}

func started(t converge.Target) bool {
	return t.Seen.Text(spec.ManifestDir+"/etcd.yaml")+t.Seen.Text(spec.ManifestDir+"/"+spec.APIServer+".yaml")+t.Seen.Text(spec.EtcdFounders) != ""
}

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
			"Set it back. To move the cache, turn it off first."))
	}
	for _, t := range s.Targets {
		_, config := t.Seen.KubeletFiles()
		unsaid := t.Site.Foreign() && !bytes.Contains(t.Kubelet.Said, []byte(`"cpuManagerPolicy"`))
		if !t.Fresh() && !unsaid && cpuPolicy(t.Seen.Files[config].Content, t) != cpuPolicy(t.Kubelet.ExtraConfig, t) {
			problems = append(problems, refusal("setting-fixed", t.Name, "the kubelet's CPU manager policy has changed, and its running pods hold their CPUs by the old one",
				"Set it back. To change it, remove the node and add it again."))
		}
		// The folders of a foreign cluster stay as its hosts have them.
		if t.Site.Foreign() {
			continue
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
	case "etcd_data_dir", "etcd_deployment_type":
		return "etcd would start empty"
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
	room := 1 << max(0, prefix-pods.Bits())
	// Calico and Cilium may hand out ranges by themselves.
	if s.Site.Foreign() && s.Site.Record.Settings["kube_network_node_prefix"] == "" {
		return nil
	}
	if joining == 0 || nodes+joining <= room || !network.Managed() {
		return nil
	}
	return []*fail.Problem{refusal("pod-range-full", "",
		fmt.Sprintf("%s %s has room for %d nodes of /%d, and the cluster would have %d", variable, pods, room, prefix, nodes+joining),
		"For a new cluster, choose a wider range or a higher kube_network_node_prefix. For a running one, remove a node first.")}
}
