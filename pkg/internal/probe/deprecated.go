package probe

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds the uses of APIs that a later Kubernetes removes.

const deprecatedMetric = "apiserver_requested_deprecated_apis"

// DeprecatedCalls returns the calls of deprecated APIs that one API server has counted since it started. It leaves out calls of a resource's
// preferred version: the garbage collector, kubectl and backup tools list every resource in that version without depending on it.
func DeprecatedCalls(ctx context.Context, client *kube.Client, server string) (uses []facts.APIUse, err error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	metrics, err := client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	// Parse only this metric's lines, since the whole output is several megabytes.
	lines := lists.Filter(strings.SplitAfter(string(metrics), "\n"), func(line string) bool { return strings.HasPrefix(line, deprecatedMetric+"{") })
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(strings.Join(lines, "")))
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	// Ignore the error: an aggregated API that is down leaves out only its own group.
	preferred, _ := client.Discovery().ServerPreferredResources()
	for _, metric := range families[deprecatedMetric].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		version := schema.GroupVersion{Group: labels["group"], Version: labels["version"]}.String()
		removed, err := spec.ParseVersion(labels["removed_release"] + ".0")
		if err == nil && !isPreferred(preferred, version, labels["resource"]) && !calledByKubernetes(version) {
			uses = append(uses, facts.APIUse{API: version + " " + labels["resource"], Removed: removed.Minor, Server: server})
		}
	}
	return uses, nil
}

func isPreferred(preferred []*metav1.APIResourceList, version, resource string) bool {
	return slices.ContainsFunc(preferred, func(list *metav1.APIResourceList) bool {
		return list.GroupVersion == version && slices.ContainsFunc(list.APIResources, func(each metav1.APIResource) bool { return each.Name == resource })
	})
}

// calledByKubernetes is true for flow control, which the API servers and their clients' libraries use in whichever version they were built with.
func calledByKubernetes(version string) bool {
	return strings.HasPrefix(version, "flowcontrol.apiserver.k8s.io/")
}

// removedVersions gives the first minor without each version of a group, for those that Kubernetes 1.22 still serves.
var removedVersions = map[string]uint{
	"autoscaling/v2beta1": 25, "batch/v1beta1": 25, "discovery.k8s.io/v1beta1": 25, "events.k8s.io/v1beta1": 25, "node.k8s.io/v1beta1": 25, "policy/v1beta1": 25,
	"autoscaling/v2beta2": 26, "flowcontrol.apiserver.k8s.io/v1beta1": 26, "storage.k8s.io/v1beta1": 27,
	"flowcontrol.apiserver.k8s.io/v1beta2": 29, "flowcontrol.apiserver.k8s.io/v1beta3": 32,
}

// RemovesAPIs reports whether a minor after from, up to and including to, removes an API version that a Helm release may hold.
func RemovesAPIs(from, to spec.Version) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(removedVersions)), func(minor uint) bool { return from.Minor < minor && minor <= to.Minor })
}

// DeprecatedInReleases are the objects in the deployed revision of each Helm release that the running version still serves and a later one does not.
func DeprecatedInReleases(client *kube.Client, running spec.Version) (uses []facts.APIUse, err error) {
	manifests, err := helm.DeployedManifests(client)
	for _, release := range slices.Sorted(maps.Keys(manifests)) {
		objects, _ := kube.Decode([]byte(manifests[release])) // Helm has applied the manifest, so it is valid
		for _, object := range objects {
			if minor := removedVersions[object.GetAPIVersion()]; minor > running.Minor {
				uses = append(uses, facts.APIUse{API: object.GetAPIVersion() + " " + object.GetKind(), Removed: minor, Release: release})
			}
		}
	}
	return slices.Compact(uses), err
}
