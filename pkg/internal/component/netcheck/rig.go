package netcheck

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	namespace   = metav1.NamespaceSystem
	zone        = "kubejet-check"
	port        = 5353
	serverLabel = "kubejet.io/check-server"
	// largeAnswer is the number of records in the large DNS answer. They make 24 kB, which needs several frames, even jumbo ones.
	largeAnswer = 1500
)

// rig is the temporary objects of one run's checks.
type rig struct {
	cluster   *spec.Cluster
	servers   []*server
	configMap string
	// refusal is the error from creating the ConfigMap, if admission control rejected it.
	refusal error
	// policies are the site's NetworkPolicies in the check's namespace.
	policies []string
	// early has the names of the client pods that were started ahead of their checks, by node.
	early sync.Map
	// pending counts the checks that have yet to end.
	pending atomic.Int32
}

func newRig(s converge.Scope, checked []converge.Target) *rig {
	r := &rig{cluster: s.Cluster, servers: chooseServers(s, checked)}
	r.pending.Store(int32(len(checked)))
	return r
}

func temporary(role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{GenerateName: "kubejet-check-" + role + "-", Labels: map[string]string{kube.TemporaryLabel: "check"}}
}

func (r *rig) corefiles() map[string]string {
	data := struct {
		Zone      string
		Port      int
		DNS       string
		DualStack bool
		Large     []netip.Addr
	}{Zone: zone, Port: port, DNS: strings.Join(r.cluster.PodResolvers(), " "), DualStack: r.cluster.Network.DualStack()}
	for address := netip.MustParseAddr("198.18.0.1"); len(data.Large) < largeAnswer; address = address.Next() {
		data.Large = append(data.Large, address)
	}
	return map[string]string{
		"client": string(render.Template("check-client.corefile", data)), "server": string(render.Template("check-server.corefile", data)),
	}
}

func (r *rig) setUp(ctx context.Context, job *step.Job) error {
	r.refusal = admitted(ctx, job, func(ctx context.Context, client *kube.Client) error {
		created, err := client.CoreV1().ConfigMaps(namespace).
			Create(ctx, &corev1.ConfigMap{ObjectMeta: temporary("config"), Data: r.corefiles()}, metav1.CreateOptions{})
		if err == nil {
			r.configMap = created.Name
		}
		return err
	})
	err := r.refusal
	if err == nil {
		err = r.openPolicies(ctx, job)
	}
	for _, server := range r.firstServers() {
		if err == nil {
			err = server.create(ctx, job, r)
		}
	}
	// A refusal by admission control is no error: the checks then run without the refused objects.
	if isRefusal(err) {
		return nil
	}
	return err
}

// release deletes the server pods once the last check has ended. On a full node, an evicted pod may be waiting for the room that one takes.
func (r *rig) release(ctx context.Context, job *step.Job) {
	if r.pending.Add(-1) > 0 {
		return
	}
	for _, server := range r.servers {
		if server.pod != "" {
			deletePod(ctx, job, server.pod)
		}
	}
}

// pod runs CoreDNS with the role's config.
func (r *rig) pod(role, node string) *corev1.Pod {
	pod := kube.HarmlessPod(temporary(role), node, r.cluster.Images.CoreDNS.String())
	container := &pod.Spec.Containers[0]
	container.Name, container.Args = role, []string{"-conf", "/etc/check/" + role}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "config", MountPath: "/etc/check", ReadOnly: true}}
	// The official binary has this file capability, and cannot be executed without it.
	container.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	pod.Spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: cmp.Or(r.configMap, "kubejet-check")}},
	}}}
	return pod
}
