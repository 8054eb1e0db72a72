package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func controlPlane(p patient) (found []Finding) {
	if !p.ControlPlane {
		return nil
	}
	if !p.Seen.Health.API {
		found = p.found("api-server-down", "its API server is not ready", p.whyDown(spec.APIServer))
	}
	for _, pod := range []string{spec.ControllerManager, spec.Scheduler} {
		down := p.found("controller-down", pod+" is not running", p.whyDown(pod))
		if manifest := p.Seen.StaticPod(pod); manifest == p.Seen.Rendered(pod) || p.Keeps(facts.Manifests) && manifest != "" {
			down = manual(down, "The kubelet starts it again within five minutes. If it does not stay up, correct what its log names.")
		}
		if !p.Running[pod] {
			found = append(found, down...)
		}
	}
	return found
}

func api(c Case) []Finding {
	if c.Site.API == nil {
		down := finding("api-down", "", "the cluster's API does not answer", c.Site.APIError.Error())
		down.involved = c.Core
		return []Finding{down}
	}
	if c.ClusterInfo == nil {
		return nil
	}
	dead := finding("cluster-info-dead", "", "cluster-info names a server that does not answer", "it names "+c.Site.API.ClusterInfo, c.ClusterInfo.Error())
	for name, node := range c.Site.API.Nodes {
		if node.Address.String() == spec.HostIn(c.Site.API.ClusterInfo) {
			dead.involved = []string{name}
		}
	}
	return []Finding{dead}
}

// tiedEndpoint finds a cluster whose controlPlaneEndpoint is one of its several control planes, as kubespray and kubeadm leave it without a
// balancer.
func tiedEndpoint(c Case) []Finding {
	if c.Site.Manages(facts.APIEndpoint) || c.Site.API == nil || len(c.Cluster.API.Servers) < 2 {
		return nil
	}
	stored := c.Site.API.SharedConfig().ControlPlaneEndpoint
	for _, name := range c.nodeNames() {
		if node := c.Site.Node(name); node.ControlPlane && node.Address.String() == spec.HostIn(stored) {
			found := finding("endpoint-tied", name, "the cluster's endpoint is this one control plane", "controlPlaneEndpoint in kubeadm's config is "+stored)
			if c.Cluster.API.Proxy == nil {
				found.Meaning, found.Next = "Every node is cut off from the API whenever it is down.", "Have the third line put a balancer in front of the control planes."
			}
			return []Finding{found}
		}
	}
	return nil
}

// apiUp reports whether a node could reach the API at all.
func (c Case) apiUp() bool {
	return c.Site.API != nil && slices.ContainsFunc(c.nodes(), func(p patient) bool { return p.ControlPlane && p.Seen.Health.API })
}

func wayToAPI(c Case, p patient) (found []Finding) {
	if p.ControlPlane {
		return nil
	}
	settings := p.Cluster.API
	silent, port := !p.Seen.Health.API && c.apiUp(), strconv.Itoa(settings.Port)
	dialled := facts.ServerIn(p.Seen.Text(spec.KubeletConf))
	server, _ := netip.ParseAddrPort(dialled) // a DNS name does not stand for a single control plane
	if len(settings.Servers) > 1 && dialled != settings.Endpoint().String() && slices.Contains(settings.Servers, server) {
		found = p.found("endpoint-single", "its kubelet depends on one control plane", spec.KubeletConf+" names "+dialled)
	}
	switch {
	case silent && p.Reach.Servers != nil && (settings.Proxy != nil || settings.Balancer == nil):
		return append(found, p.found("api-unreachable", "it reaches no control plane", p.Reach.Servers.Error(), p.drops(port))...)
	case settings.Proxy != nil:
		return append(found, proxy(p, silent)...)
	case silent:
		return append(found, p.found("api-unreachable", "it does not reach the API through the balancer", settings.Endpoint().String()+" does not answer there",
			p.drops(strconv.Itoa(settings.Endpoint().Port)))...)
	}
	return found
}

func proxy(p patient, silent bool) (found []Finding) {
	settings := p.Cluster.API
	pod, manifest, config := settings.Proxy.Pod(), settings.Proxy.Manifest(), p.ProxyDir+"/"+settings.Proxy.ConfigName()
	if p.Seen.Health.API && p.Seen.Text(manifest) == "" && p.Seen.Owned["api-proxy"] != nil && !slices.Contains(p.Seen.Owned["api-proxy"], manifest) {
		return nil // the inventory names the other kind of proxy, which is for apply to roll out
	}
	for _, file := range []string{manifest, config} {
		if p.Seen.Text(file) == "" {
			return p.found("proxy-missing", "it has no local API proxy", file+" is missing",
				"kube-proxy and the pod network look for the API at "+settings.Endpoint().String()+", where the proxy should be")
		}
	}
	if listed := facts.ProxyServers(p.Seen.Text(config)); !slices.Equal(listed, settings.Servers) {
		found = p.found("proxy-stale", "its API proxy has an old list of control planes", fmt.Sprintf("%s lists %v, and the cluster has %v", config, listed, settings.Servers))
	}
	switch {
	case p.Seen.Health.API:
	case !p.Running[pod]:
		found = append(found, p.found("proxy-dead", "its local API proxy is not running", p.log(pod))...)
	case silent:
		found = append(found, p.found("proxy-blocked", "its local API proxy runs, but does not forward requests",
			settings.Endpoint().String()+" does not answer, although the control planes do", p.drops(strconv.Itoa(settings.Port)))...)
	}
	return found
}

func kubeProxy(c Case, p patient) (found []Finding) {
	const name = "kube-proxy"
	switch {
	case !c.apiUp():
		return nil
	case p.Cluster.KubeProxy.Removed:
	case !p.Running[name]:
		found = p.found("kube-proxy-down", "kube-proxy is not running", p.log(name))
	case !p.KubeProxyConnected:
		found = p.found("kube-proxy-cut-off", "kube-proxy runs, and is cut off from the API", "it has no connection open", p.log(name))
	}
	if p.Reach.Services != nil && p.Reach.Servers == nil {
		network := p.Cluster.Network
		found = append(found, p.found("services-unreachable", "it cannot reach Services", strings.TrimPrefix(p.Reach.Services.Error(), p.Name+": "),
			p.drops(network.Services.String(), network.APIService().String()+"/32"))...)
	}
	return found
}
