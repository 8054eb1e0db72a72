package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file carries a hand-over out, and puts kubespray's objects back if the release does not work.

// kubectlManager is the name under which kubespray's objects were applied.
const kubectlManager = "kubectl-client-side-apply"

func (f *Findings) handOver(ctx context.Context, job *step.Job, r *release) error {
	job = job.Finishing()
	saved, err := f.save(ctx, job, r)
	if err != nil {
		return err
	}
	err = f.replace(ctx, job, r, saved)
	if step.Failed(ctx, err) {
		if failure := f.putBack(ctx, job, r, saved); failure != nil {
			return errors.Join(err, r.failure("could not be put back as kubespray had it", failure))
		}
		first := fail.List(err)[0]
		return &fail.Problem{
			ID: "rolled-back", Cause: first.Cause + ", so kubespray's objects were put back, and it works again", Detail: first.Detail,
			Next: "Correct what the lines above name, then run the same command again.",
		}
	} else if err != nil {
		return err
	}
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		return client.DeletePart(ctx, handOverPart(r.AddonID), r.handing.dropped)
	})
}

// followers are the later releases of the same add-on, such as MetalLB's pools.
// Once kubespray's Deployment is gone, only their records show that they have yet to be handed over.
func (f *Findings) followers(r *release) []*release {
	return lists.Filter(f.releases, func(other *release) bool { return other.handing != nil && slices.Contains(other.DependsOn, r.AddonID) })
}

// save puts on record all that will be deleted, before anything is. None of it is secret.
func (f *Findings) save(ctx context.Context, job *step.Job, r *release) ([]*kube.Object, error) {
	saved, err := f.savedObjects(r)
	if err != nil {
		return nil, err
	}
	// A Service would have to select the old pods again.
	services := lists.Filter(r.handing.claimed, func(object *kube.Object) bool { return object.GetKind() == "Service" })
	for _, object := range slices.Concat(r.handing.remade, r.handing.dropped, services) {
		if lookUp(saved, refOf(object)) == nil {
			saved = append(saved, kube.Bare(object))
		}
	}
	err = job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		for _, next := range f.followers(r) {
			if _, begun := f.Parts[handOverPart(next.AddonID)]; !begun {
				if err := client.SaveRecord(ctx, handOverPart(next.AddonID), kube.Record{Inputs: next.String()}); err != nil {
					return err
				}
			}
		}
		return client.SaveRecord(ctx, handOverPart(r.AddonID), kube.Record{Inputs: r.String(), Objects: saved})
	})
	if err != nil {
		return nil, err
	}
	return saved, saveRecord(ctx, job, r.record())
}

// replace goes from kubespray's objects to a release that works.
func (f *Findings) replace(ctx context.Context, job *step.Job, r *release, saved []*kube.Object) error {
	marks := &kube.Object{}
	r.at(nil).Claim(marks)
	for _, object := range r.handing.claimed {
		err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
			_, err := client.Merge(ctx, object, render.JSON(marks.Object))
			return err
		})
		if err != nil {
			return r.failure("could not be taken over", err)
		}
	}
	if err := r.delete(ctx, job, append(lists.Filter(r.handing.dropped, isWorkload), r.handing.remade...)); err != nil {
		return r.failure("could not be stopped", err)
	}
	// Helm would wait in vain for new pods whose ports the old ones still hold.
	unwaited := r.working()
	unwaited.Install.Wait, unwaited.Upgrade.Wait, unwaited.Upgrade.UndoLast = false, false, false
	if err := f.revise(ctx, job, unwaited); err != nil {
		return err
	}
	wait, isDaemon := waits{ctx, job, r.secrets}, func(object *kube.Object) bool { return object.GetKind() == "DaemonSet" }
	err := wait.Ready(lists.Reject(r.objects, isDaemon), true, r.Install.Timeout)
	for _, old := range lists.Filter(saved, isDaemon) {
		if err == nil {
			err = r.relieve(ctx, job, old, lists.Filter(r.objects, isDaemon))
		}
	}
	if err == nil {
		err = wait.Ready(r.objects, true, r.Install.Timeout)
	}
	if err != nil {
		return r.failure("does not work as a release", err)
	}
	return nil
}

// delete returns when the objects are gone. A DaemonSet's pods run on: MetalLB's announce the site's addresses.
func (r *release) delete(ctx context.Context, job *step.Job, objects []*kube.Object) error {
	for _, object := range objects {
		owned := metav1.DeletePropagationForeground
		if object.GetKind() == "DaemonSet" {
			owned = metav1.DeletePropagationOrphan
		} else if !isWorkload(object) {
			owned = metav1.DeletePropagationBackground
		}
		if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteWith(ctx, object, owned) }); err != nil {
			return err
		}
	}
	return waits{ctx, job, r.secrets}.Gone(objects, r.Install.Timeout)
}

// relieve deletes the pods that a DaemonSet has left behind, each once the successors of the last are ready.
func (r *release) relieve(ctx context.Context, job *step.Job, old *kube.Object, successors []*kube.Object) error {
	var pods []corev1.Pod
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		list, err := client.CoreV1().Pods(old.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: selector(old).String()})
		if err == nil {
			pods = lists.Filter(list.Items, func(pod corev1.Pod) bool { return metav1.GetControllerOf(&pod) == nil })
		}
		return err
	})
	for i, pod := range pods {
		if err == nil {
			err = r.delete(ctx, job, []*kube.Object{kube.Reference("v1", "Pod", pod.Namespace, pod.Name)})
		}
		for _, successor := range successors {
			if err == nil {
				err = r.awaitDaemons(ctx, job, successor, int32(len(pods)-i-1))
			}
		}
	}
	return err
}

// awaitDaemons waits until no more of a DaemonSet's pods are unready than the given number.
func (r *release) awaitDaemons(ctx context.Context, job *step.Job, object *kube.Object, unready int32) error {
	return job.WaitKube(ctx, "the next pod of "+kube.Describe(object), r.Install.Timeout, func(ctx context.Context, client *kube.Client) (err error) {
		var set *appsv1.DaemonSet
		if set, err = client.AppsV1().DaemonSets(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{}); err != nil {
			return err
		}
		if status := set.Status; status.ObservedGeneration == 0 || status.DesiredNumberScheduled-status.NumberReady > unready {
			return fmt.Errorf("%d of %d are ready", status.NumberReady, status.DesiredNumberScheduled)
		}
		return nil
	})
}

// putBack never has Helm uninstall the release, which would delete the definitions with all their objects.
func (f *Findings) putBack(ctx context.Context, job *step.Job, r *release, saved []*kube.Object) error {
	client, err := job.API.Client(ctx)
	if err != nil {
		return err
	}
	made := lists.Reject(r.objects, precious)
	for _, object := range made {
		err = errors.Join(err, client.DeleteWith(ctx, object, metav1.DeletePropagationBackground))
	}
	wait := waits{ctx, job, r.secrets}
	if err = errors.Join(err, wait.Gone(made, r.Install.Timeout), r.at(client).Forget()); err != nil {
		return err
	}
	for _, object := range saved {
		err = errors.Join(err, apply(ctx, job, object, kubectlManager, r.Install.Timeout))
	}
	if err = errors.Join(err, wait.Ready(lists.Filter(saved, isWorkload), false, r.Install.Timeout)); err != nil {
		return err
	}
	err = client.DeletePart(ctx, partName(r.AddonID), nil)
	// A follower stays half handed over, since the release before it has been.
	if len(r.DependsOn) > 0 {
		return err
	}
	for _, undone := range append(f.followers(r), r) {
		err = errors.Join(err, client.DeletePart(ctx, handOverPart(undone.AddonID), nil))
	}
	return err
}
