// Package custom installs a network from the site's own manifests or chart.
package custom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Network is that network. kubejet does not know what it leaves on a host.
var Network = converge.PluginNetwork(read, Plugin, spec.NetworkTraces{})

// Plugin records only a digest of the settings, since they may hold secrets.
func Plugin(cluster *spec.Cluster) converge.Plugin {
	o := cluster.Network.Options.(options)
	plugin := converge.Plugin{Name: "custom-cni", Namespace: metav1.NamespaceSystem, Settings: step.Digest(render.JSON(o))}
	if o.Release == nil {
		plugin.Build = func([]byte) ([]*kube.Object, error) { return kube.Decode([]byte(o.Manifests)) }
		return plugin
	}
	plugin.Namespace = o.Release.Namespace
	plugin.Build = func(archive []byte) ([]*kube.Object, error) {
		manifest, err := chart.Render(archive, *o.Release, cluster.Version)
		objects, decodeErr := kube.Decode(manifest)
		for _, object := range objects {
			if strings.Contains(helm.Hook(object), "-install") {
				return nil, fmt.Errorf("its %s is a Helm hook, and kubejet runs none", kube.Describe(object))
			}
		}
		namespace := kube.Reference("v1", "Namespace", "", plugin.Namespace)
		if objects = slices.DeleteFunc(objects, isHook); !slices.ContainsFunc(objects, func(o *kube.Object) bool { return kube.Describe(o) == kube.Describe(namespace) }) {
			objects = append(objects, namespace)
		}
		return objects, cmp.Or(err, decodeErr)
	}
	return plugin
}

func isHook(object *kube.Object) bool { return helm.Hook(object) != "" }
