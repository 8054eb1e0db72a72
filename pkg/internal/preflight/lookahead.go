package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds what a later Kubernetes takes away and the cluster still relies on.

// The ids of the two checks that can be waived.
const (
	removedAPIID = "api-removed"
	oldNetworkID = "network-too-old"
)

// NetworkRange refuses a new minor of Kubernetes that the pod network, as it will be by then, does not support.
func NetworkRange(s converge.Scope, waived []string) (findings Findings) {
	network := s.Cluster.Network
	// Canal is Calico's policies on flannel's network.
	variable := strings.Replace(network.Plugin, "canal", spec.Calico, 1) + "_version"
	if s.Cluster.Version.Minor <= s.Site.Version.Minor {
		return findings
	}
	if !s.Site.Manages(facts.PodNetwork) && !slices.Contains([]string{"calico_version", "cilium_version", "flannel_version"}, variable) {
		findings.report(oldNetworkID, "", &finding{
			"kubejet cannot upgrade this cluster's pod network, and does not know whether it supports Kubernetes " + s.Cluster.Version.Line(),
			"Look that up in the network's release notes, and have it upgraded first if need be.",
		}, waived)
		return findings
	}
	version, err := spec.ParseVersion(cmp.Or(network.Manifest.Version, s.Site.Record.Versions[variable]))
	newest := catalogue.NewestKubernetes(variable, version)
	if err != nil || !spec.IsNewer(s.Cluster.Version.Line()+".0", newest+".0") {
		return findings
	}
	next := "Remove " + variable + " from the inventory, or set a newer version."
	if !s.Site.Manages(facts.PodNetwork) && (!network.MovesInPlace || s.Site.Record.Settings[facts.FixedNetworkSetting] != "") {
		next = "kubejet cannot upgrade this installation of it. Have it upgraded first."
		if spec.IsNewer(newest+".0", s.Site.Version.Line()+".0") {
			next += " Or stop at " + newest + " with --to."
		}
	}
	findings.report(oldNetworkID, "", &finding{
		fmt.Sprintf("the pod network is %s %s, which supports Kubernetes up to %s and not %s", network.Plugin, version, newest, s.Cluster.Version.Line()), next,
	}, waived)
	return findings
}

// removedPlugins gives the minor whose API server no longer starts with an admission plugin's name in its flags.
var removedPlugins = map[string]uint{"PodSecurityPolicy": 25, "SecurityContextDeny": 30, "PersistentVolumeLabel": 31}

// AdmissionPlugins refuses the plugins that a control plane's API server would have and its new version lacks. A trial does not show that.
func AdmissionPlugins(t converge.Target, flags map[string]string) (errs error) {
	for _, flag := range []string{"enable-admission-plugins", "disable-admission-plugins"} {
		for plugin := range strings.SplitSeq(flags[flag], ",") {
			if minor, removed := removedPlugins[plugin]; !removed || !t.Cluster.Version.AtLeast(1, minor) {
				continue
			}
			next := "Take it out of kube_apiserver_" + strings.ReplaceAll(flag, "-", "_") + "."
			if !t.Site.Manages(facts.Manifests) {
				next = "Set kubejet_remove_settings: {kube-apiserver: [" + flag + "." + plugin + "]}."
			}
			if plugin == "PodSecurityPolicy" {
				next = "Pods are no longer checked without it, so first label the namespaces for Pod Security. " + next
			}
			errs = errors.Join(errs, refusal("setting-dropped", "",
				fmt.Sprintf("the API server names the admission plugin %s, and from Kubernetes 1.%d on does not start with that", plugin, removedPlugins[plugin]), next))
		}
	}
	return errs
}

// RemovedAPIs refuses to go past the last minor of an API that clients call, or that a Helm release holds.
func RemovedAPIs(uses []facts.APIUse, goal spec.Version, waived []string) (findings Findings) {
	for _, use := range uses {
		if !goal.AtLeast(1, use.Removed) {
			continue
		}
		cause := fmt.Sprintf("Kubernetes 1.%d no longer serves %s, and ", use.Removed, use.API)
		found := &finding{
			cause + "a client has called it since the API server on " + use.Server + " last started",
			"Update that client. The audit log names it, with the annotation k8s.io/deprecated. A call stays on record until the API server restarts.",
		}
		if use.Release != "" {
			found = &finding{
				cause + "the Helm release " + use.Release + " holds it, so Helm could not upgrade that release any more",
				"Upgrade the release to a newer chart first.",
			}
		}
		findings.report(removedAPIID, "", found, waived)
	}
	return findings
}

// APIsUnknown refuses to go on if the uses of old APIs could not be read. The error may be nil.
func APIsUnknown(err error, waived []string) (findings Findings) {
	if err != nil {
		findings.report(removedAPIID, "", &finding{"cannot find out which old APIs are still in use: " + err.Error(), "Run `kubejet doctor`, then the same command again."}, waived)
	}
	return findings
}
