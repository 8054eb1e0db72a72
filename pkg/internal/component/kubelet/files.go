package kubelet

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// UnitFile is the path of the kubelet's systemd unit.
const UnitFile = spec.UnitDir + "/kubelet.service"

const dropInFile = UnitFile + ".d/10-kubeadm.conf"

// Layout says which files a node's kubelet has.
type Layout interface {
	// Units and JoinedFiles are those of a new node, which registers with these taints.
	Units(converge.Target) []converge.File
	JoinedFiles(converge.Target, []corev1.Taint) []converge.File
	MemberFiles(converge.Target) []converge.File
	// Settings are the flags and the config that those files amount to.
	Settings(converge.Target) (flags []string, config []byte)
}

// Own is the layout of a cluster that kubejet built, which is also kubeadm's.
type Own struct{}

// Units are kubeadm's unit and drop-in.
func (Own) Units(t converge.Target) []converge.File { return unitFiles(t) }

// JoinedFiles are those that kubeadm would write.
func (Own) JoinedFiles(t converge.Target, taints []corev1.Taint) []converge.File {
	return configFiles(t, TaintFlag(taints)...)
}

// MemberFiles returns all the files of a joined node: the units and the config files.
func (Own) MemberFiles(t converge.Target) []converge.File {
	return append(unitFiles(t), configFiles(t)...)
}

// Settings are the inventory's, with kubejet's defaults.
func (Own) Settings(t converge.Target) ([]string, []byte) {
	return slices.Concat(flags(t), t.Kubelet.Flags), configfile.Kubelet(t.Cluster, t.Kubelet)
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
		{Path: UnitFile, Content: render.Template("kubelet.service", t.Node)},
		{Path: dropInFile, Content: render.Template("kubelet-kubeadm.conf", dropIn)},
	}
}

// configFiles are kubejet's own, which makes them comparable by content, and repairable with the API down.
func configFiles(t converge.Target, moreFlags ...string) []converge.File {
	files := []converge.File{
		Kubeconfig(t),
		{Path: spec.KubeletConfig, Content: render.YAML(configfile.Kubelet(t.Cluster, t.Kubelet)), Stale: t.Fresh()},
		{Path: spec.KubeletFlags, Content: fmt.Appendf(nil, "KUBELET_KUBEADM_ARGS=%q\n", strings.Join(append(flags(t), moreFlags...), " ")), Stale: t.Fresh()},
	}
	if t.Cluster.Version.AtLeast(1, 34) {
		// From 1.34 on, `kubeadm upgrade` reads the CRI socket from this file.
		content := fmt.Appendf(nil, "containerRuntimeEndpoint: %q\n", spec.CRISocket)
		files = append(files, converge.File{Path: spec.KubeletDir + "/instance-config.yaml", Content: content, Stale: t.Fresh()})
	}
	return files
}

// Server is where the kubelet dials the API. On a control plane that is loopback, where another server can stand in for the host's own.
// A member that dials an address of the network keeps to its own, since a change would restart it.
func Server(t converge.Target) spec.Endpoint {
	api := t.Cluster.API
	if !t.ControlPlane {
		return api.Endpoint()
	}
	dialled, valid := facts.ParseEndpoint(facts.ServerIn(t.Seen.Text(spec.KubeletConf)))
	// Plain kubeadm leaves loopback out of the API server's certificate.
	served, _ := t.Seen.Certificate(spec.PKIDir + "/apiserver.crt")
	if t.Fresh() || dialled.Host == api.Loopback().Host || !valid && slices.Contains(served.Names, api.Loopback().Host) {
		return api.Loopback()
	}
	return spec.Endpoint{Host: t.Address.String(), Port: api.Port}
}

// Kubeconfig is the kubelet's own, which names its certificate by path so that a renewed one counts.
func Kubeconfig(t converge.Target) converge.File {
	return converge.File{Path: spec.KubeletConf, Mode: 0o600, Stale: t.Fresh(), Content: configfile.Kubeconfig(t.Cluster.Name,
		clientv1.Cluster{Server: configfile.URL(Server(t)), CertificateAuthority: spec.CACert},
		"system:node:"+t.Name, clientv1.AuthInfo{ClientCertificate: spec.KubeletClientPEM, ClientKey: spec.KubeletClientPEM})}
}

// IdentityFlags give the node its name and its addresses.
func IdentityFlags(t converge.Target) []string {
	return []string{"--hostname-override=" + t.Name, "--node-ip=" + t.NodeIP()}
}

// TaintFlag has the node register with these taints. It is empty for none.
func TaintFlag(taints []corev1.Taint) []string {
	if len(taints) == 0 {
		return nil
	}
	return []string{"--register-with-taints=" + strings.Join(lists.Map(taints, func(taint corev1.Taint) string { return taint.ToString() }), ",")}
}

func flags(t converge.Target) []string {
	flags := IdentityFlags(t)
	if !t.Cluster.Version.AtLeast(1, 34) {
		// `kubeadm upgrade` to 1.34 reads the CRI socket from this flag.
		flags = append(flags, "--container-runtime-endpoint="+spec.CRISocket)
	}
	if !t.Cluster.Version.AtLeast(1, 24) {
		flags = append(flags, "--container-runtime=remote")
	}
	return flags
}

// caFile restores a worker's ca.crt if it is missing. Preflight has already refused a worker with another cluster's CA.
func caFile(t converge.Target) []converge.File {
	if t.ControlPlane || t.Seen.Cluster() != "" {
		return nil
	}
	return []converge.File{{Path: spec.CACert, Content: t.Site.CA}}
}
