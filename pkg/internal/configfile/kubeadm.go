package configfile

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenv1 "k8s.io/kubernetes/cmd/kubeadm/app/apis/bootstraptoken/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// TokenLife bounds what a token left by a killed run can be used for.
const TokenLife = 15 * time.Minute

func kind(name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1beta4.SchemeGroupVersion.String(), Kind: name}
}

// SharedInit is kubeadm's config for what concerns the whole cluster, to be run on the given control plane.
// Its ClusterConfiguration names no host, so that it stays true whichever control planes come and go.
func SharedInit(cluster *spec.Cluster, node *spec.Node) []byte {
	return initFile(cluster, node, Shared(cluster))
}

// EtcdStart says how a member with no data starts. Use the zero value for a member that has data: it then never begins a new cluster, even if it
// loses that data.
type EtcdStart struct {
	Members string
	// New is set for the initial members of a cluster.
	New bool
}

// LocalInit is kubeadm's config for one control plane's own files.
func LocalInit(cluster *spec.Cluster, node *spec.Node, start EtcdStart) []byte {
	config := Shared(cluster)
	// Without an endpoint, kubeadm writes the node's own address into its kubeconfigs.
	config.ControlPlaneEndpoint = ""
	config.APIServer.CertSANs = append(config.APIServer.CertSANs, node.AccessAddress.String())
	if node.Address6.IsValid() {
		config.APIServer.CertSANs = append(config.APIServer.CertSANs, node.Address6.String())
	}
	etcd := config.Etcd.Local
	if etcd == nil {
		return initFile(cluster, node, config)
	}
	if start.Members != "" {
		etcd.ExtraArgs = append(etcd.ExtraArgs, v1beta4.Arg{Name: "initial-cluster", Value: start.Members})
	}
	if !start.New {
		etcd.ExtraArgs = append(etcd.ExtraArgs, v1beta4.Arg{Name: "initial-cluster-state", Value: "existing"})
	}
	return initFile(cluster, node, config)
}

func initConfig(cluster *spec.Cluster, node *spec.Node) v1beta4.InitConfiguration {
	return v1beta4.InitConfiguration{
		TypeMeta:         kind("InitConfiguration"),
		NodeRegistration: registration(cluster, node),
		LocalAPIEndpoint: v1beta4.APIEndpoint{AdvertiseAddress: node.Address.String(), BindPort: int32(cluster.API.Port)},
		BootstrapTokens:  []tokenv1.BootstrapToken{{Description: kube.TokenDescription, TTL: &metav1.Duration{Duration: TokenLife}}},
		Patches:          &v1beta4.Patches{Directory: spec.PatchDir},
	}
}

func initFile(cluster *spec.Cluster, node *spec.Node, shared v1beta4.ClusterConfiguration) []byte {
	config := initConfig(cluster, node)
	components := []any{Kubelet(cluster, cluster.Kubelet), KubeProxy(cluster)}
	if readsV1beta4(cluster) {
		return render.Documents(append([]any{render.Sparse(config), render.Sparse(shared)}, components...)...)
	}
	return render.Documents(append([]any{render.Sparse(olderInit(config)), render.Sparse(olderCluster(shared))}, components...)...)
}

// Join is kubeadm's config for the checks of a new worker.
func Join(cluster *spec.Cluster, node *spec.Node, discoveryFile string) []byte {
	config := v1beta4.JoinConfiguration{
		TypeMeta:         kind("JoinConfiguration"),
		NodeRegistration: registration(cluster, node),
		Discovery:        v1beta4.Discovery{File: &v1beta4.FileDiscovery{KubeConfigPath: discoveryFile}},
		Patches:          &v1beta4.Patches{Directory: spec.PatchDir},
	}
	if readsV1beta4(cluster) {
		return render.YAML(render.Sparse(config))
	}
	return render.YAML(render.Sparse(olderJoin(config)))
}

func readsV1beta4(cluster *spec.Cluster) bool { return cluster.Version.AtLeast(1, 31) }

func registration(cluster *spec.Cluster, node *spec.Node) v1beta4.NodeRegistrationOptions {
	return v1beta4.NodeRegistrationOptions{
		Name: node.Name, CRISocket: spec.CRISocket,
		KubeletExtraArgs: args(map[string]string{"node-ip": node.NodeIP()}),
		// The proxy's manifest is in place before a worker joins, and a disk of etcd's own has a lost+found.
		IgnorePreflightErrors: withoutAll(append([]string{mayHoldFiles(spec.ManifestDir), mayHoldFiles(cluster.ControlPlane.EtcdDataDir)},
			cluster.IgnoredKubeadmChecks...)),
		// kubejet has pulled the images already, and kubeadm would pull its own default pause image.
		ImagePullPolicy: corev1.PullNever,
	}
}

func mayHoldFiles(dir string) string { return "DirAvailable-" + strings.ReplaceAll(dir, "/", "-") }

// withoutAll reduces a list that contains "all" to that one name, since kubeadm refuses "all" beside any other.
func withoutAll(checks []string) []string {
	if slices.Contains(checks, "all") {
		return []string{"all"}
	}
	return checks
}

// Shared is the ClusterConfiguration that is uploaded to the cluster.
func Shared(cluster *spec.Cluster) v1beta4.ClusterConfiguration {
	controlPlane, network := cluster.ControlPlane, cluster.Network
	masks := map[string]string{"node-cidr-mask-size": strconv.Itoa(network.NodePrefix)}
	if network.DualStack() {
		masks = map[string]string{"node-cidr-mask-size-ipv4": strconv.Itoa(network.NodePrefix), "node-cidr-mask-size-ipv6": strconv.Itoa(network.NodePrefix6)}
	}
	serverFlags := map[string]string{"service-node-port-range": cluster.Network.NodePorts}
	if cluster.Version.AtLeast(1, 27) {
		// Without this flag a stopping API server keeps its watches open, so that their clients stay on it until it is killed.
		serverFlags["shutdown-watch-termination-grace-period"] = "2s"
	}
	return v1beta4.ClusterConfiguration{
		EncryptionAlgorithm:         v1beta4.EncryptionAlgorithmType(controlPlane.KeyType),
		CertificateValidityPeriod:   unlessZero(controlPlane.CertificateLife),
		CACertificateValidityPeriod: unlessZero(controlPlane.CALife),

		TypeMeta:             kind("ClusterConfiguration"),
		ClusterName:          cluster.Name,
		KubernetesVersion:    cluster.Version.Tag(),
		ControlPlaneEndpoint: cluster.API.Endpoint().String(),
		ImageRepository:      cluster.Images.Kube.Repo,
		Networking: v1beta4.Networking{
			DNSDomain: cluster.DNS.Domain, PodSubnet: network.PodRanges(), ServiceSubnet: network.ServiceRanges(),
		},
		DNS:  v1beta4.DNS{ImageMeta: imageMeta(cluster.Images.CoreDNS)},
		Etcd: etcd(cluster),
		APIServer: v1beta4.APIServer{
			CertSANs:              append([]string{"localhost", "127.0.0.1"}, cluster.API.ExtraSANs...),
			ControlPlaneComponent: component(controlPlane.Components[spec.APIServer], serverFlags),
		},
		ControllerManager: component(controlPlane.Components[spec.ControllerManager], masks),
		Scheduler:         component(controlPlane.Components[spec.Scheduler], map[string]string{}),
	}
}

func etcd(cluster *spec.Cluster) v1beta4.Etcd {
	if cluster.Etcd.OnHost {
		// On each control plane node.pem and node-key.pem are links to its own certificate and key, so that the shared config names no host.
		return v1beta4.Etcd{External: &v1beta4.ExternalEtcd{
			Endpoints: cluster.Etcd.Endpoints(), CAFile: spec.EtcdCACert, CertFile: spec.EtcdCertDir + "/node.pem", KeyFile: spec.EtcdCertDir + "/node-key.pem",
		}}
	}
	controlPlane := cluster.ControlPlane
	return v1beta4.Etcd{Local: &v1beta4.LocalEtcd{
		ImageMeta: imageMeta(cluster.Images.Etcd), DataDir: controlPlane.EtcdDataDir, ExtraArgs: args(controlPlane.Components[spec.Etcd].Args),
	}}
}

func unlessZero(duration time.Duration) *metav1.Duration {
	if duration == 0 {
		return nil
	}
	return &metav1.Duration{Duration: duration}
}

func imageMeta(image spec.Image) v1beta4.ImageMeta {
	parent, _ := image.Split()
	return v1beta4.ImageMeta{ImageRepository: parent, ImageTag: image.Tag}
}

func component(settings spec.Component, defaults map[string]string) v1beta4.ControlPlaneComponent {
	maps.Copy(defaults, settings.Args)
	config := v1beta4.ControlPlaneComponent{ExtraArgs: args(defaults)}
	for _, volume := range settings.Volumes {
		mount := v1beta4.HostPathMount{Name: volume.Name, HostPath: volume.HostPath, MountPath: volume.MountPath, ReadOnly: volume.ReadOnly}
		if volume.IsFile {
			mount.PathType = corev1.HostPathFile
		}
		config.ExtraVolumes = append(config.ExtraVolumes, mount)
	}
	return config
}

func args(values map[string]string) []v1beta4.Arg {
	var list []v1beta4.Arg
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, v1beta4.Arg{Name: name, Value: values[name]})
	}
	return list
}
