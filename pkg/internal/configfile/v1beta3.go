package configfile

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta3"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
)

// olderKind converts a TypeMeta to v1beta3, the only version that kubeadm before 1.31 reads. The functions below convert the fields that this
// package sets.

func olderKind(newer metav1.TypeMeta) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1beta3.SchemeGroupVersion.String(), Kind: newer.Kind}
}

func olderInit(c v1beta4.InitConfiguration) v1beta3.InitConfiguration {
	return v1beta3.InitConfiguration{
		TypeMeta: olderKind(c.TypeMeta), NodeRegistration: olderRegistration(c.NodeRegistration),
		LocalAPIEndpoint: v1beta3.APIEndpoint(c.LocalAPIEndpoint), BootstrapTokens: c.BootstrapTokens, Patches: (*v1beta3.Patches)(c.Patches),
	}
}

func olderJoin(c v1beta4.JoinConfiguration) v1beta3.JoinConfiguration {
	return v1beta3.JoinConfiguration{
		TypeMeta: olderKind(c.TypeMeta), NodeRegistration: olderRegistration(c.NodeRegistration), Patches: (*v1beta3.Patches)(c.Patches),
		Discovery: v1beta3.Discovery{File: (*v1beta3.FileDiscovery)(c.Discovery.File)},
	}
}

func olderRegistration(r v1beta4.NodeRegistrationOptions) v1beta3.NodeRegistrationOptions {
	return v1beta3.NodeRegistrationOptions{
		Name: r.Name, CRISocket: r.CRISocket, Taints: r.Taints, KubeletExtraArgs: olderArgs(r.KubeletExtraArgs),
		IgnorePreflightErrors: r.IgnorePreflightErrors, ImagePullPolicy: r.ImagePullPolicy,
	}
}

func olderCluster(c v1beta4.ClusterConfiguration) v1beta3.ClusterConfiguration {
	return v1beta3.ClusterConfiguration{
		TypeMeta: olderKind(c.TypeMeta), ClusterName: c.ClusterName, KubernetesVersion: c.KubernetesVersion,
		ControlPlaneEndpoint: c.ControlPlaneEndpoint, ImageRepository: c.ImageRepository,
		Networking:        v1beta3.Networking(c.Networking),
		DNS:               v1beta3.DNS{ImageMeta: v1beta3.ImageMeta(c.DNS.ImageMeta)},
		Etcd:              olderEtcd(c.Etcd),
		APIServer:         v1beta3.APIServer{ControlPlaneComponent: olderComponent(c.APIServer.ControlPlaneComponent), CertSANs: c.APIServer.CertSANs},
		ControllerManager: olderComponent(c.ControllerManager),
		Scheduler:         olderComponent(c.Scheduler),
	}
}

func olderEtcd(e v1beta4.Etcd) v1beta3.Etcd {
	if host := e.External; host != nil {
		return v1beta3.Etcd{External: &v1beta3.ExternalEtcd{Endpoints: host.Endpoints, CAFile: host.CAFile, CertFile: host.CertFile, KeyFile: host.KeyFile}}
	}
	return v1beta3.Etcd{Local: &v1beta3.LocalEtcd{
		ImageMeta: v1beta3.ImageMeta(e.Local.ImageMeta), DataDir: e.Local.DataDir, ExtraArgs: olderArgs(e.Local.ExtraArgs),
	}}
}

func olderComponent(c v1beta4.ControlPlaneComponent) v1beta3.ControlPlaneComponent {
	older := v1beta3.ControlPlaneComponent{ExtraArgs: olderArgs(c.ExtraArgs)}
	for _, volume := range c.ExtraVolumes {
		older.ExtraVolumes = append(older.ExtraVolumes, v1beta3.HostPathMount(volume))
	}
	return older
}

func olderArgs(list []v1beta4.Arg) map[string]string {
	values := map[string]string{}
	for _, arg := range list {
		values[arg.Name] = arg.Value
	}
	return values
}
