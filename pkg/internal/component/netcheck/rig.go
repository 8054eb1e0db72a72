package netcheck

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/fail"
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
	// largeAnswer records make 24 kB: several frames, even jumbo ones.
	largeAnswer = 1500
)

// rig is the temporary objects of one run's checks.
type rig struct {
	cluster   *spec.Cluster
	servers   []*server
	configMap string
}

type server struct {
	node, pod string
	// service has an address of each family.
	service []string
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
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		created, err := client.CoreV1().ConfigMaps(namespace).
			Create(ctx, &corev1.ConfigMap{ObjectMeta: temporary("config"), Data: r.corefiles()}, metav1.CreateOptions{})
		if err == nil {
			r.configMap = created.Name
		}
		return err
	})
	for _, server := range r.servers {
		if err == nil {
			err = r.startServer(ctx, job, server)
		}
	}
	return err
}

func (r *rig) startServer(ctx context.Context, job *step.Job, server *server) (err error) {
	pod := r.pod("server", server.node)
	pod.Labels[serverLabel] = step.Digest([]byte(r.configMap + server.node))
	if server.pod, err = create(ctx, job, pod); err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: temporary("server"), Spec: corev1.ServiceSpec{
		IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
		Selector:       pod.Labels, Ports: []corev1.ServicePort{{Port: 53, TargetPort: intstr.FromInt32(port)}},
	}}
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		created, err := client.CoreV1().Services(namespace).Create(ctx, service, metav1.CreateOptions{})
		if err == nil {
			server.service = created.Spec.ClusterIPs
		}
		return err
	})
}

// pod passes the restricted Pod Security Standard, and runs whatever the node's taints.
func (r *rig) pod(role, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: temporary(role), Spec: corev1.PodSpec{
		NodeName:                      node,
		Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(1)),
		// What a killed run leaves behind ends by itself.
		ActiveDeadlineSeconds: new(int64(24 * 3600)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65534)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: role, Image: r.cluster.Images.CoreDNS.String(), ImagePullPolicy: corev1.PullIfNotPresent,
			Args:         []string{"-conf", "/etc/check/" + role},
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/check", ReadOnly: true}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				// The official binary has this file capability, and cannot be executed without it.
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_BIND_SERVICE"}},
			},
		}},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: r.configMap}},
		}}},
	}}
}

func create(ctx context.Context, job *step.Job, pod *corev1.Pod) (name string, err error) {
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		created, err := client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err == nil {
			name = created.Name
		}
		return err
	})
	return name, err
}

// awaitPod returns the pod's address once it runs.
func awaitPod(ctx context.Context, job *step.Job, name, node string) (address string, err error) {
	var pod *corev1.Pod
	err = job.WaitKube(ctx, "a pod to start on "+node, startLimit, func(ctx context.Context, client *kube.Client) error {
		seen, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod = seen
		switch {
		case pod.Status.Phase == corev1.PodFailed:
			return step.Hopeless(errRejected)
		case !kube.PodReady(pod):
			return errors.New("it is not running")
		}
		return nil
	})
	if err == nil {
		return pod.Status.PodIP, nil
	}
	if pod == nil || !step.TimedOut(err) && !errors.Is(err, errRejected) {
		return "", err
	}
	problem := &fail.Problem{
		ID: "pods-do-not-start", Cause: "a pod cannot start on " + node, Next: "Correct what the lines above name, then run the same command again.",
	}
	if client, err := job.API.Client(ctx); err == nil {
		problem.Detail = client.ExplainPod(ctx, pod)
	}
	return "", problem
}

var errRejected = errors.New("the kubelet rejected the pod")
