package configfile

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeproxyv1 "k8s.io/kube-proxy/config/v1alpha1"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// KubeProxy is the cluster's KubeProxyConfiguration.
func KubeProxy(cluster *spec.Cluster) json.RawMessage {
	settings := cluster.KubeProxy
	config := kubeproxyv1.KubeProxyConfiguration{
		TypeMeta:    metav1.TypeMeta{APIVersion: kubeproxyv1.SchemeGroupVersion.String(), Kind: "KubeProxyConfiguration"},
		Mode:        kubeproxyv1.ProxyMode(settings.Mode),
		ClusterCIDR: cluster.Network.PodRanges(),
	}
	config.ClientConnection.Kubeconfig = "/var/lib/kube-proxy/kubeconfig.conf"
	return render.Sparse(config, All(settings.Settings))
}
