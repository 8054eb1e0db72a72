package netcheck

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// mostServers bounds the nodes that are tried for the server.
const mostServers = 5

// server is the check's server on one node. It is made when it is first needed.
type server struct {
	node string
	// steady is set for a node that works and that this run leaves alone. The pod gets less time to start there (steadyLimit).
	steady bool

	creating, starting sync.Once
	pod                string
	// service holds the cluster IPs of the server's Service, one for each address family.
	service []string
	// refusal is the error from creating the pod or its Service, and failure is why the pod did not start.
	refusal, failure error
}

// chooseServers puts first the nodes that are least likely to be at fault themselves.
func chooseServers(s converge.Scope, checked []converge.Target) (servers []*server) {
	changing := map[string]bool{}
	for _, t := range checked {
		changing[t.Name] = true
	}
	var steady, working, controlPlanes, others, unseen, pressed []string
	for _, t := range s.All() {
		switch {
		case t.Working() && t.Object().DiskPressure:
			pressed = append(pressed, t.Name)
		case t.Working() && !changing[t.Name]:
			steady = append(steady, t.Name)
		case t.Working():
			working = append(working, t.Name)
		case changing[t.Name] && t.ControlPlane:
			controlPlanes = append(controlPlanes, t.Name)
		case changing[t.Name]:
			others = append(others, t.Name)
		}
	}
	if s.Site.API != nil {
		for _, name := range slices.Sorted(maps.Keys(s.Site.API.Nodes)) {
			if s.Site.API.Nodes[name].Ready && s.Site.Hosts[name] == nil && s.Site.Unreachable[name] == nil {
				unseen = append(unseen, name)
			}
		}
	}
	for _, name := range slices.Concat(steady, working, controlPlanes, others, unseen, pressed) {
		servers = append(servers, &server{node: name, steady: !changing[name]})
	}
	return servers
}

// firstServers returns the servers that suffice if nothing fails: the first, and also the second if the first is on a node that is itself checked.
func (r *rig) firstServers() []*server {
	if len(r.servers) > 1 && !r.servers[0].steady {
		return r.servers[:2]
	}
	return r.servers[:min(1, len(r.servers))]
}

// serversFor returns the servers to check a node against, in order.
// The node's own server comes last, since it tests the Service but not the path to another node.
func (r *rig) serversFor(node string) []*server {
	others := lists.Reject(r.servers, func(each *server) bool { return each.node == node })
	own := lists.Reject(r.servers, func(each *server) bool { return each.node != node })
	return slices.Concat(others[:min(mostServers, len(others))], own)
}

// create creates the server's pod and Service, once. The error is a refusal by admission control or a failure of the API.
func (s *server) create(ctx context.Context, job *step.Job, r *rig) error {
	s.creating.Do(func() {
		pod := r.pod("server", s.node)
		pod.Labels[serverLabel] = step.Digest([]byte(r.configMap + s.node))
		if s.pod, s.refusal = createPod(ctx, job, pod); s.refusal != nil {
			return
		}
		service := &corev1.Service{ObjectMeta: temporary("server"), Spec: corev1.ServiceSpec{
			IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
			Selector:       pod.Labels, Ports: []corev1.ServicePort{{Port: 53, TargetPort: intstr.FromInt32(port)}},
		}}
		s.refusal = admitted(ctx, job, func(ctx context.Context, client *kube.Client) error {
			created, err := client.CoreV1().Services(namespace).Create(ctx, service, metav1.CreateOptions{})
			if err == nil {
				s.service = created.Spec.ClusterIPs
			}
			return err
		})
	})
	return s.refusal
}

func (s *server) await(ctx context.Context, job *step.Job) error {
	s.starting.Do(func() {
		limit := startLimit
		if s.steady {
			limit = steadyLimit
		}
		_, s.failure = awaitPod(ctx, job, s.pod, s.node, limit)
	})
	return s.failure
}
