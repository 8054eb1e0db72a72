package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
)

// The checks in this file read the firewall's rules for pod and Service traffic, which a trial connection cannot test. Ports tests the other
// traffic.

func firewalld(t converge.Target) *finding {
	if !t.Seen.RunsFirewalld() || t.ManageFirewalld {
		return nil
	}
	untrusted := slices.DeleteFunc(t.Cluster.Network.Ranges(), func(prefix string) bool { return slices.Contains(t.Seen.Firewall.TrustedSources, prefix) })
	if len(untrusted) == 0 {
		return nil
	}
	return &finding{
		"firewalld is on, and would reject the traffic of pods and Services",
		fmt.Sprintf("Set kubejet_manage_firewalld: true to have kubejet open what the cluster needs. Or open %v%s, and add %s as sources of the zone trusted.",
			t.Cluster.PortsOf(t.Node), alsoExposed(t), strings.Join(untrusted, " and ")),
	}
}

func alsoExposed(t converge.Target) string {
	if len(t.ExposedRanges()) == 0 {
		return ""
	}
	return fmt.Sprintf(" and all ports of %v", t.ExposedRanges())
}

// deniesPods reports whether the host would surely drop what pods send to Services.
func deniesPods(t converge.Target) bool {
	firewall, pods := t.Seen.Firewall, t.Cluster.Network.Pods
	holdsPods := func(source netip.Prefix) bool { return source.Bits() <= pods.Bits() && source.Overlaps(pods) }
	mayAcceptPods := firewall.AcceptsByName || slices.ContainsFunc(firewall.AcceptedSources, holdsPods)
	return t.Cluster.ServicesAreLocal() && firewall.DeniesInput && !mayAcceptPods
}

const whyInput = "with kube_proxy_mode ipvs, traffic from a pod to a Service passes the host's rules for incoming traffic"

func ufw(t converge.Target) *finding {
	if !t.Seen.Firewall.UFW || t.ManageUFW || !deniesPods(t) {
		return nil
	}
	return &finding{
		"ufw is on, and would drop the traffic of Services: " + whyInput,
		fmt.Sprintf("Set kubejet_manage_ufw: true to have kubejet open what the cluster needs. Or open %v%s, and run `ufw allow from %s`.",
			t.Cluster.PortsOf(t.Node), alsoExposed(t), t.Cluster.Network.Pods),
	}
}

func inputDenied(t converge.Target) *finding {
	if t.Seen.Firewall.UFW || t.Seen.RunsFirewalld() || !deniesPods(t) {
		return nil
	}
	return &finding{
		"its firewall denies input, and would drop the traffic of Services: " + whyInput,
		fmt.Sprintf("Accept all input from the pod range %s there, and open %v%s.", t.Cluster.Network.PodRanges(), t.Cluster.PortsOf(t.Node), alsoExposed(t)),
	}
}
