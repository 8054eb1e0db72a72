// Package configfile builds the configuration of kubeadm, the kubelet and kube-proxy from their own Go types.
package configfile

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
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

		MaxPods:              int32(settings.MaxPods),
		FailSwapOn:           &settings.FailSwapOn,
		ContainerLogMaxFiles: new(int32(settings.LogMaxFiles)),
		ContainerLogMaxSize:  settings.LogMaxSize,
		KubeReserved:         settings.KubeReserved,
		SystemReserved:       settings.SystemReserved,
		EvictionHard:         settings.EvictionHard,
		FeatureGates:         settings.FeatureGates,
	}
	if cluster.Version.AtLeast(1, 27) {
		config.ContainerRuntimeEndpoint = spec.CRISocket
	}
	if settings.ResolvConf != "" {
		config.ResolverConfig = &settings.ResolvConf
	}
	if settings.AllowCgroupV1 && cluster.Version.AtLeast(1, 35) {
		config.FailCgroupV1 = new(false)
	}
	return render.Sparse(config, settings.ExtraConfig)
}

// Kubeconfig is a kubeconfig for one server and one user.
func Kubeconfig(name string, server clientv1.Cluster, userName string, user clientv1.AuthInfo) []byte {
	context := userName + "@" + name
	return render.YAML(render.Sparse(clientv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: context,
		Clusters:  []clientv1.NamedCluster{{Name: name, Cluster: server}},
		AuthInfos: []clientv1.NamedAuthInfo{{Name: userName, AuthInfo: user}},
		Contexts:  []clientv1.NamedContext{{Name: context, Context: clientv1.Context{Cluster: name, AuthInfo: userName}}},
	}))
}

// URL is the API's URL at an address.
func URL(server fmt.Stringer) string { return "https://" + server.String() }

// ReadyURL answers once the API server at an address is ready.
func ReadyURL(server fmt.Stringer) string { return URL(server) + "/readyz" }
