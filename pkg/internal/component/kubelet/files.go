package kubelet

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	unitFile   = spec.UnitDir + "/kubelet.service"
	dropInFile = unitFile + ".d/10-kubeadm.conf"
)

// startFiles are what the kubelet of a new node first starts with.
func startFiles(t converge.Target) []converge.File {
	if model := modelOf(t); model != nil && model.Seen.Kubesprayed() {
		return append(unitsLike(t, model), filesLike(t, model, t.JoinTaints())...)
	} else if model != nil {
		return unitsLike(t, model)
	}
	return unitFiles(t)
}

// settledFiles follow once it has joined.
func settledFiles(t converge.Target) []converge.File {
	if model := modelOf(t); model != nil {
		return append(filesLike(t, model, nil), kubeconfig(t))
	}
	return configFiles(t)
}

func memberFiles(t converge.Target) []converge.File {
	if model := modelOf(t); model != nil {
		return slices.Concat(unitsLike(t, model), filesLike(t, model, nil), keptKubeconfig(t))
	}
	return append(unitFiles(t), configFiles(t)...)
}

func unitFiles(t converge.Target) []converge.File {
	dropIn := struct {
		Program     string
		Environment []corev1.EnvVar
		Flags       []string
	}{Program: t.Bin("kubelet"), Environment: kube.QuickPings}
	for _, flag := range t.Kubelet.Flags {
		dropIn.Flags = append(dropIn.Flags, render.UnitWord(flag))
	}
	return []converge.File{
		{Path: unitFile, Content: render.Template("kubelet.service", t.Node)},
		{Path: dropInFile, Content: render.Template("kubelet-kubeadm.conf", dropIn)},
	}
}

// configFiles are the files that kubeadm first writes. Owning them afterwards makes them comparable by
// content, and repairable with the API down.
func configFiles(t converge.Target) []converge.File {
	files := []converge.File{
		kubeconfig(t),
		{Path: spec.KubeletConfig, Content: render.YAML(configfile.Kubelet(t.Cluster, t.Kubelet)), Stale: t.Fresh()},
		{Path: spec.KubeletFlags, Content: fmt.Appendf(nil, "KUBELET_KUBEADM_ARGS=%q\n", strings.Join(flags(t), " ")), Stale: t.Fresh()},
	}
	if t.Cluster.Version.AtLeast(1, 34) {
		// From then on `kubeadm upgrade` reads the socket from here.
		content := fmt.Appendf(nil, "containerRuntimeEndpoint: %q\n", spec.CRISocket)
		files = append(files, converge.File{Path: spec.KubeletDir + "/instance-config.yaml", Content: content, Stale: t.Fresh()})
	}
	return files
}

// server is where the kubelet dials the API.
func server(t converge.Target) spec.Endpoint {
	if t.ControlPlane {
		return spec.Endpoint{Host: t.Address.String(), Port: t.Cluster.API.Port}
	}
	return t.Cluster.API.Endpoint()
}

func kubeconfig(t converge.Target) converge.File {
	return converge.File{Path: spec.KubeletConf, Mode: 0o600, Stale: t.Fresh(), Content: configfile.Kubeconfig(t.Cluster.Name,
		clientv1.Cluster{Server: configfile.URL(server(t)), CertificateAuthority: spec.CACert},
		"system:node:"+t.Name, clientv1.AuthInfo{ClientCertificate: spec.KubeletClientPEM, ClientKey: spec.KubeletClientPEM})}
}

func identityFlags(t converge.Target) []string {
	return []string{"--hostname-override=" + t.Name, "--node-ip=" + t.NodeIP()}
}

func flags(t converge.Target) []string {
	flags := identityFlags(t)
	if !t.Cluster.Version.AtLeast(1, 34) {
		// `kubeadm upgrade` to 1.34 reads the socket from here.
		flags = append(flags, "--container-runtime-endpoint="+spec.CRISocket)
	}
	if !t.Cluster.Version.AtLeast(1, 24) {
		flags = append(flags, "--container-runtime=remote")
	}
	return flags
}

// caFile gives a worker the CA again when its copy is gone. One with another CA was refused long before.
func caFile(t converge.Target) []converge.File {
	if t.ControlPlane || t.Seen.Cluster() != "" {
		return nil
	}
	return []converge.File{{Path: spec.CACert, Content: t.Site.CA}}
}
