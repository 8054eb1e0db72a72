// Package configfile builds the configuration of kubeadm, the kubelet and kube-proxy from their own Go types.
package configfile

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Kubelet is a KubeletConfiguration: kubeadm's defaults, and the given settings.
func Kubelet(cluster *spec.Cluster, settings spec.Kubelet) json.RawMessage {
	config := kubeletv1.KubeletConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: kubeletv1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		Authentication: kubeletv1.KubeletAuthentication{
			X509:      kubeletv1.KubeletX509Authentication{ClientCAFile: spec.CACert},
			Webhook:   kubeletv1.KubeletWebhookAuthentication{Enabled: new(true)},
			Anonymous: kubeletv1.KubeletAnonymousAuthentication{Enabled: new(false)},
		},
		Authorization:      kubeletv1.KubeletAuthorization{Mode: kubeletv1.KubeletAuthorizationModeWebhook},
		CgroupDriver:       "systemd",
		ClusterDNS:         cluster.PodResolvers(),
		ClusterDomain:      cluster.DNS.Domain,
		HealthzBindAddress: "127.0.0.1",
		HealthzPort:        new(int32(10248)),
		RotateCertificates: true,
		ServerTLSBootstrap: settings.SignedByCluster,
		StaticPodPath:      spec.ManifestDir,
	}
	if cluster.Version.AtLeast(1, 27) {
		config.ContainerRuntimeEndpoint = spec.CRISocket
	}
	if settings.ResolvConf != "" {
		config.ResolverConfig = &settings.ResolvConf
	}
	return render.Sparse(config, All(settings.Settings))
}
