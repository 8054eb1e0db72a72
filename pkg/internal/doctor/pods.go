package doctor

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func isDNS(pod facts.Pod) bool { return pod.App == "kube-dns" }

func loops(pod facts.Pod) bool { return strings.Contains(pod.Trouble, "plugin/loop: Loop") }

// Landmarks are the pods to try the network with: a few of CoreDNS's, each on a node of its own.
func Landmarks(site *facts.Site, pods []facts.Pod) (chosen []facts.Pod) {
	for _, pod := range pods {
		node := site.Node(pod.Node)
		taken := slices.ContainsFunc(chosen, func(other facts.Pod) bool { return other.Node == pod.Node })
		if isDNS(pod) && pod.Ready && pod.Address.IsValid() && node != nil && node.Ready && !taken && len(chosen) < 3 {
			chosen = append(chosen, pod)
		}
	}
	return chosen
}

func dns(c Case) (found []Finding) {
	if c.Site.API == nil || !c.Cluster.DNS.Managed || c.NetworkPending() {
		return nil
	}
	if i := slices.IndexFunc(c.Pods, loops); i >= 0 {
		found = append(found, finding("dns-loop", "", "the cluster's DNS forwards questions to itself", c.Pods[i].Trouble))
	}
	if len(Landmarks(c.Site, c.Pods)) == 0 {
		down := finding("dns-down", "", "the cluster's DNS is down", "no pod with the label k8s-app=kube-dns is ready on a working node")
		for _, pod := range c.Pods {
			if isDNS(pod) {
				down.involved = append(down.involved, pod.Node)
			}
		}
		// The number of replicas is the site's or the autoscaler's, and so no repair sets it.
		if c.DNSScaledDown != "" {
			down.Evidence = "the Deployment " + c.DNSScaledDown + " is scaled to 0"
			return append(found, manual([]Finding{down}, "On a control plane, run `kubectl -n kube-system scale deployment "+c.DNSScaledDown+" --replicas 2`.")...)
		}
		return append(found, down)
	}
	for _, p := range c.nodes() {
		if p.Reach.DNS != nil && !slices.ContainsFunc(p.Reach.Pods, func(path facts.PodPath) bool { return path.Small != nil }) {
			found = append(found, p.found("dns-unreachable", "the name server of its pods does not answer", strings.TrimPrefix(p.Reach.DNS.Error(), p.Name+": "), p.drops("53"))...)
		}
	}
	return found
}

// resolvers warns of a node on which CoreDNS would forward to itself, since CoreDNS forwards to the name servers of the host it runs on.
func resolvers(p patient) []Finding {
	settings := p.Cluster.DNS
	// An adopted cluster has a Corefile of its own.
	if !p.Site.Manages(facts.ClusterDNS) || !settings.Managed || !settings.Forward || len(settings.Upstreams) > 0 || p.Kubelet.ResolvConf != p.Seen.ResolvConf {
		return nil
	}
	i := slices.IndexFunc(p.Seen.Resolvers, func(server netip.Addr) bool {
		return server.IsLoopback() || slices.Contains(p.Cluster.PodResolvers(), server.String())
	})
	if i < 0 {
		return nil
	}
	found := warning(p.found("dns-loop", "CoreDNS would forward to itself if it started there", p.Seen.ResolvConf+" names "+p.Seen.Resolvers[i].String()))
	found[0].Next = "Set upstream_dns_servers in the inventory to the site's name servers, and run `kubejet apply`."
	return found
}

// pullFailures are tried in order on containerd's message, if it tells of no fault of TLS.
var pullFailures = []struct {
	pattern   *regexp.Regexp
	why, next string
}{
	{regexp.MustCompile(`no space left`), "the disk is full", "Free space on the node."},
	{regexp.MustCompile(`(?i)unauthorized|forbidden|authoriz|access denied`), "the registry refuses the login",
		"Check the pod's imagePullSecrets, or containerd_registry_auth in the inventory."},
	{regexp.MustCompile(`dial tcp: lookup|no such host`), "the registry's name does not resolve",
		"Name the site's mirror in the image or in containerd_registries_mirrors, or correct the host's DNS."},
	{regexp.MustCompile(`dial tcp|timeout|deadline exceeded|connection re`), "the registry cannot be reached",
		"Start the registry or open the firewall for it, or name the site's mirror in containerd_registries_mirrors."},
	{regexp.MustCompile(`no match for platform`), "it is not built for the node's processor", "Push a build for that processor."},
	{regexp.MustCompile(`(?i)not found|manifest unknown|not present`), "the registry does not have it", "Check the image's name and tag, or push it there."},
}

func pods(c Case) (found []Finding) {
	unpulled := map[[2]string][]facts.Pod{}
	for _, pod := range c.Pods {
		switch {
		case c.leftOut(pod.Node):
		case pod.Unpulled != "":
			unpulled[[2]string{pod.Node, pod.Unpulled}] = append(unpulled[[2]string{pod.Node, pod.Unpulled}], pod)
		case pod.Failing && !loops(pod) && (!isDNS(pod) || pod.Trouble != ""):
			found = append(found, finding("system-pod-failing", pod.Node, "the pod "+pod.Name+" does not work", cmp.Or(pod.Trouble, "it exits or does not start")))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(unpulled), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		found = append(found, pullFailure(unpulled[key]))
	}
	return found
}

func podTrials(c Case) (found []Finding) {
	for _, name := range slices.Sorted(maps.Keys(c.Trials.Failures)) {
		found = append(found, finding("pods-do-not-start", name, "an ordinary pod cannot start there", c.Trials.Failures[name]))
	}
	if c.Trials.WebhookDown {
		return append(found, finding("webhook-down", "", "no pod can be made, since a webhook that has to admit it does not answer", c.Trials.Refusal.Error()))
	} else if c.Trials.Refusal != nil {
		return append(found, finding("pods-untried", "", "it is not known whether pods start, since the test pod could not be created", c.Trials.Refusal.Error()))
	}
	return found
}

func pullFailure(waiting []facts.Pod) Finding {
	var names []string
	for _, pod := range waiting {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	pod := slices.MaxFunc(waiting, func(a, b facts.Pod) int { return len(a.PullError) - len(b.PullError) })
	found := finding("image-pull-failed", pod.Node, "it cannot get the image "+pod.Unpulled, "these pods wait for it: "+some(names), pod.PullError)
	message := strings.ReplaceAll(pod.PullError, pod.Unpulled, "")
	if fault, is := artifact.TLSFaultIn(message); is {
		found.Cause, found.Next = found.Cause+": the registry "+fault.Cause, fault.Next+" After a change of the inventory, run `kubejet apply`."
		return found
	}
	for _, known := range pullFailures {
		if known.pattern.MatchString(message) {
			found.Cause, found.Next = found.Cause+": "+known.why, known.next
			break
		}
	}
	return found
}

// leftOut reports whether --limit leaves the node out.
func (c Case) leftOut(node string) bool {
	return c.Site.Hosts[node] == nil && c.Site.Unreachable[node] == nil && !slices.Contains(c.Unlisted, node)
}

func nodeStates(c Case) (found []Finding) {
	for _, name := range c.nodeNames() {
		node, seen := c.Site.Node(name), c.Site.Hosts[name]
		if slices.Contains(c.Unlisted, name) {
			found = append(found, finding("node-unlisted", name, "it is in the cluster and not in the inventory", "its Node has the address "+node.Address.String()))
		} else if c.leftOut(name) {
			continue
		}
		if !node.Ready {
			found = append(found, finding("node-not-ready", name, "the node is NotReady", node.ReadyMessage))
		}
		if node.Unschedulable {
			found = append(found, cordon(c, node)...)
		}
		if seen != nil && len(seen.Pending) > 0 {
			found = append(found, finding("change-unfinished", name, "a kubejet command has not finished its work there", stillToDo(seen.Pending)))
		}
	}
	return found
}

// pendingWork words the marks that a run leaves on a host. Any other mark is the name of what was being set up.
var pendingWork = map[string]string{
	spec.CheckPending:        "check the node's network",
	spec.KubeletRestart:      "restart the kubelet",
	spec.ControlPlaneRestart: "restart the control plane",
	spec.EtcdRestart:         "restart etcd",
	spec.ProxyReload:         "reload the API proxy",
	spec.RuntimeMove:         "move the node to containerd",
	spec.RuntimeReturn:       "move the node back from containerd",
	"images":                 "get the node's images",
	"own-pods":               "wait until the cluster's own pods run",
}

func stillToDo(pending map[string]bool) string {
	var work []string
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		work = append(work, cmp.Or(pendingWork[name], "finish setting up "+name))
	}
	return "still to do: " + some(work)
}

func cordon(c Case, node *facts.Node) []Finding {
	command := node.Annotations[spec.CordonedNote]
	if command == "" {
		return warning([]Finding{finding("cordon-left", node.Name, "it is cordoned", "kubejet did not cordon it")})
	}
	for _, p := range c.patients() {
		if p.Seen.LockHolder != "" {
			return nil
		}
	}
	found := finding("cordon-left", node.Name, "`kubejet "+command+"` stopped midway, and left it cordoned", "its Node has the annotation "+spec.CordonedNote)
	found.Next = "Run that command again. It checks the node before it lifts the cordon."
	return []Finding{found}
}
