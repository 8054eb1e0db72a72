package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// ReadObjects adds to the API's facts the objects that say how another tool set the cluster up.
func (s Survey) ReadObjects(ctx context.Context, client *kube.Client, api *facts.API) error {
	if !s.Adopted() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probe.Limit)
	defer cancel()
	objects := &facts.AdoptedObjects{ConfigMaps: map[string]*corev1.ConfigMap{}, Dead: map[string]bool{}}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	// Before 1.24 the kubelet's had the minor in its name, which during an upgrade is the last one.
	names := []string{"kubeadm-config", "kube-proxy", "calico-config", "cilium-config", "kube-flannel-cfg", "kubelet-config", "coredns", dnsCache, "node-local-dns", autoscalerName}
	if !s.Version.AtLeast(1, 25) {
		names = append(names, "kubelet-config-1.22", "kubelet-config-1.23")
	}
	for _, name := range names {
		group.Go(func() error {
			found, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
			// flannel's own manifest has a namespace to itself.
			if apierrors.IsNotFound(err) && name == "kube-flannel-cfg" {
				found, err = client.CoreV1().ConfigMaps("kube-flannel").Get(ctx, name, metav1.GetOptions{})
			}
			mutex.Lock()
			defer mutex.Unlock()
			if err == nil {
				objects.ConfigMaps[name] = found
			}
			return kube.IgnoreNotFound(err)
		})
	}
	group.Go(func() (err error) {
		objects.DaemonSets, err = systemDaemonSets(ctx, client)
		return err
	})
	group.Go(func() error { return readDNS(ctx, client, objects) })
	group.Go(func() error {
		_, err := client.RbacV1().RoleBindings(metav1.NamespacePublic).Get(ctx, kubeadm.AnonymousBinding.GetName(), metav1.GetOptions{})
		objects.OpenClusterInfo = err == nil
		return kube.IgnoreNotFound(err)
	})
	for _, resource := range []string{"ippools", "felixconfigurations", "bgpconfigurations", "bgppeers", "ipamconfigs"} {
		group.Go(func() error {
			list, err := client.Dynamic.Resource(schema.GroupVersionResource{Group: "crd.projectcalico.org", Version: "v1", Resource: resource}).List(ctx, metav1.ListOptions{})
			mutex.Lock()
			defer mutex.Unlock()
			if err == nil {
				objects.Calico = append(objects.Calico, list.Items...)
			}
			return kube.IgnoreNotFound(err)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// They came in any order, and two looks at one cluster have to be equal.
	slices.SortFunc(objects.Calico, func(a, b unstructured.Unstructured) int { return strings.Compare(kube.Describe(&a), kube.Describe(&b)) })
	objects.CalicoPool = calicoPool(objects.Calico)
	ListAsApplied(api, objects)
	return nil
}

// ListAsApplied gives the API a record for each group of objects that runs, as if kubejet had applied it.
// Like ours, each record has the config or the image as its first input.
func ListAsApplied(api *facts.API, objects *facts.AdoptedObjects) {
	api.Adopted = objects
	list := func(part string, input any) {
		// kubejet may have added the group itself, as it does a DNS cache that was turned on later.
		if len(api.Parts[part].Objects) == 0 {
			api.Parts[part] = facts.AppliedPart{Inputs: string(render.YAML([]any{input}))}
		}
	}
	if config, err := yaml.YAMLToJSON([]byte(objects.SharedConfig())); err == nil && objects.SharedConfig() != "" {
		list(facts.KubeadmConfigPart, json.RawMessage(config))
		list(facts.BootstrapPart, "kubeadm")
	}
	if objects.CoreDNS != nil {
		list(facts.CoreDNSPart, objects.CoreDNS.Spec.Template.Spec.Containers[0].Image)
	}
	for _, set := range objects.DaemonSets {
		list(cmp.Or(partOf(set.Name), set.Name), set.Spec.Template.Spec.Containers[0].Image)
	}
}

// agents give, by the start of a DaemonSet's name, the pod network or other part that it belongs to.
var agents = [][2]string{
	{"canal", "canal"}, {"calico-node", spec.Calico}, {"cilium", spec.Cilium}, {"kube-flannel", spec.Flannel}, {"weave-net", "weave"},
	{"kube-router", "kube-router"}, {"kube-ovn", "kube-ovn"}, {"ovs-ovn", "kube-ovn"},
	{"kube-multus", multus}, {"nodelocaldns", dnsCache}, {"node-local-dns", dnsCache},
}

const multus, dnsCache, autoscalerName = "multus", "nodelocaldns", "dns-autoscaler"

func partOf(daemonSet string) string {
	for _, agent := range agents {
		if strings.HasPrefix(daemonSet, agent[0]) {
			return agent[1]
		}
	}
	return ""
}

func systemDaemonSets(ctx context.Context, client *kube.Client) (sets []appsv1.DaemonSet, err error) {
	for _, namespace := range append([]string{"calico-system"}, probe.SystemNamespaces...) {
		list, err := client.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		sets = append(sets, slices.DeleteFunc(list.Items, func(set appsv1.DaemonSet) bool { return set.Status.DesiredNumberScheduled == 0 })...)
	}
	return sets, nil
}

func readDNS(ctx context.Context, client *kube.Client, objects *facts.AdoptedObjects) error {
	deployments, err := client.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	objects.Deployments = deployments.Items
	if objects.CoreDNS = objects.Deployment("coredns"); objects.CoreDNS == nil {
		return nil
	}
	for _, name := range []string{"coredns", "kube-dns"} {
		service, err := client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			objects.DNSService, _ = netip.ParseAddr(service.Spec.ClusterIP) // a headless one has none
			return nil
		} else if kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func calicoPool(objects []unstructured.Unstructured) *facts.CalicoPool {
	for _, item := range objects {
		var pool struct {
			Spec struct {
				facts.CalicoPool
				Disabled bool
			}
		}
		if item.GetKind() == "IPPool" && json.Unmarshal(render.JSON(item.Object), &pool) == nil && !pool.Spec.Disabled && !strings.Contains(pool.Spec.CIDR, ":") {
			return &pool.Spec.CalicoPool
		}
	}
	return nil
}
