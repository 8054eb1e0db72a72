package helm

import (
	"time"

	helmkube "helm.sh/helm/v4/pkg/kube"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Waits replaces Helm's own waiting, which reports no progress until it times out.
type Waits interface {
	// Ready waits until the objects are ready. A Job counts as ready once it has started or, if jobs is set, once it is complete.
	Ready(objects []*kube.Object, jobs bool, limit time.Duration) error
	// Finished waits until the hooks have finished. Only Jobs and Pods need waiting for.
	Finished(objects []*kube.Object, limit time.Duration) error
	Gone(objects []*kube.Object, limit time.Duration) error
}

type waitingClient struct {
	helmkube.Interface
	waiter waiter
}

func (c waitingClient) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) {
	return c.waiter, nil
}

type waiter struct {
	waits Waits
	how   spec.Action
}

func references(resources helmkube.ResourceList) (objects []*kube.Object) {
	for _, each := range resources {
		kind := each.Mapping.GroupVersionKind
		object := kube.Reference(kind.GroupVersion().String(), kind.Kind, "", each.Name)
		if each.Namespaced() {
			object.SetNamespace(each.Namespace)
		}
		objects = append(objects, object)
	}
	return objects
}

func (w waiter) Wait(resources helmkube.ResourceList, limit time.Duration) error {
	if !w.how.Wait {
		return nil
	}
	return w.waits.Ready(references(resources), w.how.WaitForJobs, limit)
}

func (w waiter) WaitWithJobs(resources helmkube.ResourceList, limit time.Duration) error {
	return w.Wait(resources, limit)
}

func (w waiter) WatchUntilReady(resources helmkube.ResourceList, limit time.Duration) error {
	return w.waits.Finished(references(resources), limit)
}

func (w waiter) WaitForDelete(resources helmkube.ResourceList, limit time.Duration) error {
	return w.waits.Gone(references(resources), limit)
}
