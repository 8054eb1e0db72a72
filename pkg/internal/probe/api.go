package probe

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrap "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// API reads the cluster, all requests at once.
func API(ctx context.Context, client *kube.Client) (*facts.API, error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	api := &facts.API{AwaitApproval: map[string]bool{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		api.Nodes, err = Nodes(ctx, client)
		return err
	})
	group.Go(func() (err error) {
		api.Parts, err = appliedParts(ctx, client)
		return err
	})
	group.Go(func() error {
		temporaries, err := client.Temporaries(ctx)
		for _, object := range temporaries {
			api.Leftovers = append(api.Leftovers, kube.Describe(object))
		}
		return err
	})
	group.Go(func() error {
		info, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrap.ConfigMapClusterInfo, metav1.GetOptions{})
		if err == nil {
			if server := facts.ServerIn(info.Data[bootstrap.KubeConfigKey]); server != "" {
				api.ClusterInfo = "https://" + server
			}
		}
		return kube.IgnoreNotFound(err)
	})
	group.Go(func() error {
		requests, err := client.ServingRequests(ctx)
		for node, request := range requests {
			api.AwaitApproval[node] = kube.Undecided(request)
		}
		return err
	})
	group.Go(func() (err error) {
		api.Data, err = Data(ctx, client)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return api, nil
}

// Nodes reads all Nodes, a page at a time so that a large cluster costs little memory.
func Nodes(ctx context.Context, client *kube.Client) (map[string]*facts.Node, error) {
	nodes := map[string]*facts.Node{}
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := client.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			nodes[page.Items[i].Name] = Node(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nodes, nil
		}
	}
}

// Node is the facts of a Node object.
func Node(object *corev1.Node) *facts.Node {
	node := &facts.Node{
		Name: object.Name, Created: object.CreationTimestamp.Time, Unschedulable: object.Spec.Unschedulable,
		Version: object.Status.NodeInfo.KubeletVersion, MachineID: object.Status.NodeInfo.MachineID, Runtime: object.Status.NodeInfo.ContainerRuntimeVersion,
		Labels: object.Labels, Annotations: object.Annotations, Taints: object.Spec.Taints,
	}
	_, node.ControlPlane = object.Labels[spec.ControlPlaneRole]
	node.Ready, node.ReadyMessage = kube.NodeReady(object)
	node.DiskPressure = slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
	})
	node.PodCIDR, _ = netip.ParsePrefix(object.Spec.PodCIDR)
	if ranges := object.Spec.PodCIDRs; len(ranges) > 1 {
		node.PodCIDR6, _ = netip.ParsePrefix(ranges[1])
	}
	for _, address := range object.Status.Addresses {
		switch ip, _ := netip.ParseAddr(address.Address); {
		case address.Type != corev1.NodeInternalIP:
		case ip.Is6():
			node.Address6 = cmp.Or(node.Address6, ip)
		default:
			node.Address = cmp.Or(node.Address, ip)
		}
	}
	return node
}

func appliedParts(ctx context.Context, client *kube.Client) (map[string]facts.AppliedPart, error) {
	records, err := client.Records(ctx)
	if err != nil {
		return nil, err
	}
	parts := map[string]facts.AppliedPart{}
	group, ctx := errgroup.WithContext(ctx)
	for name, record := range records {
		objects := make([]facts.AppliedObject, len(record.Objects))
		parts[name] = facts.AppliedPart{Inputs: record.Inputs, Objects: objects}
		for i, applied := range record.Objects {
			group.Go(func() error {
				objects[i] = facts.AppliedObject{Name: kube.Describe(applied), Applied: string(render.YAML(applied.Object))}
				live, err := client.Get(ctx, applied)
				if apierrors.IsNotFound(err) {
					return nil
				} else if err == nil {
					objects[i].Live = string(render.YAML(kube.Project(live.Object, applied.Object)))
				}
				return err
			})
		}
	}
	return parts, group.Wait()
}
