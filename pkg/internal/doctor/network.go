package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/networks"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// cniConfig is a .conf, or a .conflist with its plugins.
type cniConfig struct {
	Type    string
	IPAM    struct{ Type string }
	Plugins []cniConfig
}

func (c cniConfig) programs() []string {
	programs := []string{c.Type, c.IPAM.Type}
	if c.Type == spec.Flannel {
		programs = append(programs, "bridge", "host-local")
	}
	for _, plugin := range c.Plugins {
		programs = append(programs, plugin.programs()...)
	}
	return lists.NonZero(programs)
}

// cni checks the node's CNI config and the programs that it names. Like containerd, it uses the first config file by name.
func cni(p patient) []Finding {
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Seen.Files)), func(file string) bool {
		return path.Dir(file) != spec.CNIConfDir || path.Ext(file) != ".conf" && path.Ext(file) != ".conflist"
	})
	if len(files) == 0 {
		found := p.found("cni-config-missing", "it has no config for the pod network", spec.CNIConfDir+" holds no .conf or .conflist")
		if !p.Cluster.Network.Managed() {
			return manual(found, "Install your pod network, or restart its pod on "+p.Name+".")
		}
		return found
	}
	var config cniConfig
	if err := json.Unmarshal(p.Seen.Files[files[0]].Content, &config); err != nil {
		return p.found("cni-config-missing", "its config for the pod network is damaged", files[0]+": "+err.Error())
	}
	missing := slices.DeleteFunc(append(config.programs(), "loopback"), func(name string) bool { return p.CNIPrograms[name] })
	if len(missing) == 0 {
		return nil
	}
	return p.found("cni-program-missing", "it lacks programs of the pod network", files[0]+" needs "+strings.Join(missing, ", ")+" in "+spec.CNIBinDir)
}

func routes(p patient) []Finding {
	if !p.Cluster.Network.HostRoutes || p.Site.API == nil {
		return nil
	}
	has := map[facts.Route]bool{}
	for _, route := range p.Seen.Routes {
		has[facts.Route{To: route.To, Via: route.Via}] = true
	}
	var missing []string
	for name, node := range p.Site.API.Nodes {
		if name != p.Name && node.PodCIDR.IsValid() && !has[facts.Route{To: node.PodCIDR, Via: node.Address}] {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	found := p.found("routes-missing", "it has no route to the pods of other nodes", "there is none for "+some(missing))
	found[0].involved = missing
	return found
}

func linkMTU(p patient) []Finding {
	own, has := p.Seen.LinkOf(p.Address)
	for _, link := range p.Seen.Addresses {
		if added, isPods := networks.Traces().Tunnels[link.Link]; has && isPods && link.MTU+added > own.MTU {
			return p.found("mtu-wrong", "the pod network's MTU is too large for its network interface",
				fmt.Sprintf("%s has the MTU %d, and %s leaves room for %d", link.Link, link.MTU, own.Link, own.MTU-added))
		}
	}
	return nil
}

func podPaths(c Case) []Finding {
	network := c.Cluster.Network
	words := []string{network.Pods.String(), "FORWARD"}
	for _, port := range network.Ports {
		words = append(words, cmp.Or(port.Number, "ipencap"))
	}
	cutOff := blame(c, "pods-cut-off", "packets do not pass between it and pods on other nodes", words, func(path facts.PodPath) error { return path.Small })
	for i := range cutOff {
		cutOff[i].Next = strings.ReplaceAll(cutOff[i].Next, "the pod network's traffic", c.Cluster.Traffic())
		if c.Policed && !network.NoPolicies && !strings.Contains(cutOff[i].Evidence, firewallSeen) {
			cutOff[i].Severity, cutOff[i].Evidence = Warning, cutOff[i].Evidence+"\nkube-system has a NetworkPolicy, which may block this test on purpose"
		}
	}
	return append(cutOff, blame(c, "large-packets-lost", "large packets do not pass between it and pods on other nodes", []string{"length"}, func(path facts.PodPath) error {
		if path.Small != nil {
			return nil //nolint:nilerr // That path has a finding already.
		}
		return path.Large
	})...)
}

// blame decides which node gets the finding for a broken path from a host to a pod. It is the pod's node if several hosts tried that node and
// all failed, and otherwise the host.
func blame(c Case, id, cause string, ruleWords []string, failure func(facts.PodPath) error) (found []Finding) {
	patients, tried, failed := map[string]patient{}, map[string]int{}, map[string][]string{}
	for _, p := range c.nodes() {
		patients[p.Name] = p
		for _, path := range p.Reach.Pods {
			if path.Node == p.Name || !c.answersAtHome(path.Node) {
				continue
			}
			if tried[path.Node]++; failure(path) != nil {
				failed[path.Node] = append(failed[path.Node], p.Name)
			}
		}
	}
	others := map[string][]string{}
	for far, nears := range failed {
		for _, near := range nears {
			if len(nears) == tried[far] && len(nears) > 1 {
				others[far] = append(others[far], near)
			} else {
				others[near] = append(others[near], far)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		evidence := []string{"the test fails between it and " + some(others[name]) + "; it sends packets from each host to the DNS pods"}
		for _, end := range lists.Unique(append(others[name], name)) {
			if p, examined := patients[end]; examined && len(evidence) < 4 && p.drops(ruleWords...) != "" {
				evidence = append(evidence, p.drops(ruleWords...))
			}
		}
		each := finding(id, name, cause, evidence...)
		each.involved = others[name]
		found = append(found, each)
	}
	return found
}

// answersAtHome reports whether a node's DNS pod answers its own host. If so, a failure from other hosts is the network's fault.
func (c Case) answersAtHome(node string) bool {
	symptoms := c.Symptoms[node]
	return symptoms == nil || !slices.ContainsFunc(symptoms.Reach.Pods, func(path facts.PodPath) bool { return path.Node == node && path.Small != nil })
}
