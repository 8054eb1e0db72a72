package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// noteEvery is how often at most a wait says what it is still waiting for.
const noteEvery = 10 * time.Second

// waits is helm.Waits. It holds a context because Helm passes none on.
type waits struct {
	ctx     context.Context
	job     *step.Job
	secrets secrets
}

// verdict judges a live object, which may be nil. lacks says what it still lacks, or is "" if nothing. failed means that waiting will not help.
type verdict func(live *kube.Object) (lacks string, failed bool)

func (w waits) Ready(objects []*kube.Object, jobs bool, limit time.Duration) error {
	return w.until("its objects to be ready", objects, limit, func(live *kube.Object) (string, bool) { return readiness(live, jobs) })
}

func (w waits) Finished(objects []*kube.Object, limit time.Duration) error {
	return w.until("its hook", objects, limit, func(live *kube.Object) (string, bool) {
		switch {
		case live == nil: // it has ended, and was cleared away
		case live.GetKind() == "Job":
			return readiness(live, true)
		case live.GetKind() == "Pod" && kube.Text(live.Object, "status", "phase") != "Succeeded":
			return "it is " + kube.Text(live.Object, "status", "phase"), kube.Text(live.Object, "status", "phase") == "Failed"
		}
		return "", false
	})
}

func (w waits) Gone(objects []*kube.Object, limit time.Duration) error {
	return w.until("its objects to be deleted", objects, limit, func(live *kube.Object) (string, bool) {
		if live == nil {
			return "", false
		}
		return strings.TrimSuffix("it is still there, held by "+strings.Join(live.GetFinalizers(), ", "), ", held by "), false
	})
}

// condition returns the message of the object's named status condition, and whether the condition is true.
func condition(live *kube.Object, name string) (message string, holds bool) {
	conditions, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "conditions")
	for _, each := range kube.Maps(conditions) {
		if kube.Text(each, "type") == name {
			return cmp.Or(kube.Text(each, "message"), kube.Text(each, "reason"), name+" is "+kube.Text(each, "status")), kube.Text(each, "status") == "True"
		}
	}
	return "it has no condition " + name + " yet", false
}

// awaited names the status condition to wait for, for kinds that kstatus would call ready before their controller has seen them.
var awaited = map[schema.GroupKind]string{{Group: certManager, Kind: "Certificate"}: "Ready", {Group: "apiregistration.k8s.io", Kind: "APIService"}: "Available"}

// readiness follows kstatus, as Helm and Flux do.
func readiness(live *kube.Object, jobs bool) (lacks string, failed bool) {
	if live == nil {
		return "it is missing", false
	}
	name := awaited[live.GroupVersionKind().GroupKind()]
	if live.GetKind() == "Job" && live.GroupVersionKind().Group == "batch" && jobs {
		if message, failed := condition(live, "Failed"); failed {
			return message, true
		}
		name = "Complete"
	} else if paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused"); paused && live.GetKind() == "Deployment" {
		return "", false
	}
	if message, holds := condition(live, name); name != "" && !holds {
		return message, false
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return err.Error(), false
	case result.Status == status.CurrentStatus:
		return "", false
	}
	return cmp.Or(result.Message, "it is "+string(result.Status)), result.Status == status.FailedStatus
}

func (w waits) until(what string, objects []*kube.Object, limit time.Duration, judge verdict) error {
	left, noted, explicit := slices.Clone(objects), time.Now(), ""
	var lines []string
	var troubled *kube.Object
	err := w.job.WaitKube(w.ctx, what, limit, func(ctx context.Context, client *kube.Client) error {
		live := make([]*kube.Object, len(left))
		if err := each(left, func(i int, object *kube.Object) (err error) {
			live[i], err = stored(ctx, client, object)
			return err
		}); err != nil {
			return err
		}
		all, hopeless := left, false
		left, lines, troubled = nil, nil, nil
		for i, object := range all {
			if lacks, failed := judge(live[i]); lacks != "" {
				left, lines, hopeless = append(left, object), append(lines, kube.Describe(object)+": "+lacks), hopeless || failed
				if troubled == nil && live[i] != nil && selector(live[i]) != nil {
					troubled = live[i]
				}
			}
		}
		if len(left) == 0 {
			return nil
		} else if hopeless {
			return step.Hopeless(errUnready)
		}
		if time.Since(noted) > noteEvery {
			noted = time.Now()
			if text := w.report(lines, troubled); text != explicit {
				explicit = text
				w.job.Emit(event.Event{Kind: event.Note, Step: w.job.Step.Name, Text: "still waiting for " + strings.ReplaceAll(text, "\n", "\n    ")})
			}
		}
		return errUnready
	})
	if timeout, ranOut := errors.AsType[*step.Timeout](err); ranOut && len(lines) > 0 {
		return fmt.Errorf("waited %s for %s\n%s", timeout.Limit, what, w.report(lines, troubled))
	} else if errors.Is(err, errUnready) {
		return errors.New(w.report(lines, troubled))
	}
	return err
}

var errUnready = errors.New("they are not there yet")

func selector(workload *kube.Object) labels.Set {
	matched, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	return matched
}

// report joins the lines and, if workload is not nil, adds why one of its pods is not ready.
func (w waits) report(lines []string, workload *kube.Object) string {
	text := some(lines)
	ctx, cancel := context.WithTimeout(w.ctx, noteEvery)
	defer cancel()
	if client, err := w.job.API.Client(ctx); err == nil && workload != nil {
		if pods, err := client.CoreV1().Pods(workload.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: selector(workload).String()}); err == nil {
			if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return !kube.PodReady(&pod) }); i >= 0 {
				text += "\n" + strings.TrimSpace(client.ExplainPod(ctx, &pods.Items[i]))
			}
		}
	}
	return w.secrets.mask(text)
}

// apply applies an object. It retries while the object's kind is not served yet, or a webhook that has just started does not answer.
func apply(ctx context.Context, job *step.Job, object *kube.Object, manager string, limit time.Duration) error {
	return job.WaitKube(ctx, "the cluster to take "+kube.Describe(object), limit, func(ctx context.Context, client *kube.Client) error {
		kind, err := client.Learn(ctx, object.GroupVersionKind())
		if err != nil {
			return err
		}
		kube.Kinds{object.GroupVersionKind(): kind.Namespaced}.Place([]*kube.Object{object}, metav1.NamespaceDefault)
		if _, err = client.ApplyAs(ctx, object, manager, false); err != nil && !webhookDown(err) && (!kube.Transient(err) || apierrors.IsForbidden(err) || apierrors.IsInternalError(err)) {
			return step.Hopeless(err)
		}
		return err
	})
}

func webhookDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

// awaitWebhooks waits until the webhooks for the objects' custom kinds answer a dry run.
// A dependency's pods may be ready before its Service works, and the release would then get a failed revision.
func awaitWebhooks(ctx context.Context, job *step.Job, objects []*kube.Object, limit time.Duration) error {
	tried := map[schema.GroupVersionKind]bool{}
	for _, object := range objects {
		if tried[object.GroupVersionKind()] || kube.BuiltIn(object) {
			continue
		}
		tried[object.GroupVersionKind()] = true
		err := job.WaitKube(ctx, "the webhook for "+object.GetKind(), limit, func(ctx context.Context, client *kube.Client) error {
			// Helm reports any other fault.
			if _, err := client.ApplyAs(ctx, object, helm.Manager, true); webhookDown(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
