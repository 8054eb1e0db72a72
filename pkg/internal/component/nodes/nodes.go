// Package nodes keeps each Node object's labels and taints as the inventory has them.
package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	// managedAnnotation lists what kubejet put on the Node, so that it can take that off again and nothing else.
	managedAnnotation = "kubejet.io/managed"
	masterRole        = "node-role.kubernetes.io/master"
)

type managed struct {
	Labels []string `json:"labels,omitempty"`
	Taints []string `json:"taints,omitempty"`
}

// Plan is the step for one node. For a fresh node it is also the point at which the host counts as a member.
func Plan(t converge.Target) step.Plan {
	seen := t.Object()
	if seen == nil && !t.Fresh() && t.Site.API == nil {
		return nil
	}
	register := step.Step{Name: "node", Host: t.Name, Title: "set labels and taints", Requires: []step.Condition{step.APIUp}}
	if seen == nil || t.Fresh() {
		seen = &facts.Node{}
		register.Title, register.Provides = "register the node", t.Conditions(step.Registered, step.Changed)
		register.Requires = append(register.Requires, step.KubeletSettled.On(t.Name))
	}
	_, register.Changes = reconcile(t, inherit(t, seen))
	if len(register.Changes) == 0 && len(register.Provides) == 0 {
		return nil
	}
	register.Run = func(ctx context.Context, job *step.Job) error {
		err := job.WaitKube(ctx, "the node to register", 3*time.Minute, func(ctx context.Context, client *kube.Client) error {
			return update(ctx, client, t)
		})
		if step.TimedOut(err) {
			return &fail.Problem{
				ID: "node-unregistered", Cause: err.Error(), Detail: job.Journal(ctx, "kubelet"),
				Next: "Correct what the kubelet's log above names, then run the same command again.",
			}
		}
		if err == nil && t.Fresh() {
			err = job.DoScript(ctx, "become-member", nil)
		}
		return err
	}
	return step.Plan{register}
}

func update(ctx context.Context, client *kube.Client, t converge.Target) error {
	object, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	wanted, _ := reconcile(t, inherit(t, probe.Node(object)))
	object.Labels, object.Annotations, object.Spec.Taints = wanted.Labels, wanted.Annotations, wanted.Taints
	_, err = client.CoreV1().Nodes().Update(ctx, object, metav1.UpdateOptions{})
	return err
}

// wanted returns the node's labels and taints: those from the inventory, plus those that `kubeadm init` puts on a control plane.
func wanted(t converge.Target) (map[string]string, []corev1.Taint) {
	labels, taints := map[string]string{}, slices.Clone(t.Taints)
	if t.Keeps(facts.NodeRoles) && t.Object() != nil {
		// An adopted node keeps its role labels and taints, which come from the release that joined it or from the site.
		return t.Labels, taints
	}
	if t.ControlPlane {
		labels[spec.ControlPlaneRole] = ""
	}
	if t.ControlPlane && !t.Worker {
		labels[corev1.LabelNodeExcludeBalancers] = ""
		taints = append(taints, corev1.Taint{Key: spec.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule})
	}
	// Before 1.24 an adopted cluster's own pods tolerate only the older taint.
	if t.ControlPlane && !t.Site.Manages(facts.NodeRoles) && !t.Cluster.Version.AtLeast(1, 24) {
		labels[masterRole] = ""
		for i := range taints {
			taints[i].Key = strings.Replace(taints[i].Key, spec.ControlPlaneRole, masterRole, 1)
		}
	}
	maps.Copy(labels, t.Labels)
	return labels, taints
}

// JoinTaints are those that a new node registers with, so that no workload gets onto it before they are set.
func JoinTaints(t converge.Target) []corev1.Taint {
	// The kubelet refuses to start with a taint that is there twice.
	next, _ := reconcile(t, &facts.Node{})
	taints := next.Taints
	// A new cluster has no workloads to protect, and a network of the user's own may not tolerate the taint.
	if t.Site.Founding || !t.Cluster.Network.Managed() || t.Cluster.Network.SitesOwn {
		return taints
	}
	return append(taints, corev1.Taint{Key: spec.UnverifiedTaint, Effect: corev1.TaintEffectNoSchedule})
}

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// reconcile gives the Node as it should be, and the differences.
func reconcile(t converge.Target, seen *facts.Node) (facts.Node, []step.Change) {
	labels, taints := wanted(t)
	next := facts.Node{Labels: map[string]string{}, Annotations: map[string]string{}}
	maps.Copy(next.Labels, seen.Labels)
	maps.Copy(next.Annotations, seen.Annotations)
	var before, now managed
	_ = json.Unmarshal([]byte(seen.Annotations[managedAnnotation]), &before) // without the list, nothing is ours to remove
	var changes []step.Change
	note := func(action step.Action, format string, args ...any) {
		changes = append(changes, step.Change{Action: action, What: fmt.Sprintf(format, args...)})
	}

	now.Labels = slices.Sorted(maps.Keys(labels))
	for _, key := range now.Labels {
		if value, has := seen.Labels[key]; !has {
			note(step.Create, "label %s=%s", key, labels[key])
		} else if value != labels[key] {
			note(step.Update, "label %s=%s, now %s", key, labels[key], value)
		}
		next.Labels[key] = labels[key]
	}
	for _, key := range before.Labels {
		if _, has := seen.Labels[key]; has && !slices.Contains(now.Labels, key) {
			note(step.Delete, "label %s", key)
			delete(next.Labels, key)
		}
	}

	for _, taint := range taints {
		if slices.Contains(now.Taints, taintID(taint)) {
			continue
		}
		now.Taints, next.Taints = append(now.Taints, taintID(taint)), append(next.Taints, taint)
		if !slices.ContainsFunc(seen.Taints, func(has corev1.Taint) bool { return has.ToString() == taint.ToString() }) {
			note(step.Create, "taint %s", taint.ToString())
		}
	}
	for _, taint := range seen.Taints {
		switch {
		case slices.Contains(now.Taints, taintID(taint)):
		case slices.Contains(before.Taints, taintID(taint)):
			note(step.Delete, "taint %s", taint.ToString())
		default:
			next.Taints = append(next.Taints, taint)
		}
	}

	if !t.Site.Manages(facts.NodeRoles) {
		now = managed{slices.Sorted(maps.Keys(t.Labels)), now.Taints[:min(len(now.Taints), len(t.Taints))]}
	}
	list, _ := json.Marshal(now) // plain strings cannot fail
	next.Annotations[managedAnnotation] = string(list)
	if !t.Cluster.Version.AtLeast(1, 34) && t.Seen.OnContainerd() {
		next.Annotations[spec.SocketAnnotation] = spec.CRISocket
	}
	return next, changes
}
