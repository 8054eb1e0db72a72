package nodes

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// legacy is the labels and taints that people have put on a Node by hand. It is stored on the reinstalled host until the host registers again.
type legacy struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

// automatic reports whether a label or taint is one that Kubernetes or kubejet sets from the node's state.
func automatic(key string) bool {
	return slices.ContainsFunc([]string{"kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "kubejet.io/"},
		func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// SaveLabels is the step that saves the labels and taints of a Node that is about to be deleted. It provides Cordoned, which the deletion requires.
func SaveLabels(t converge.Target) step.Step {
	old := t.Object()
	var ours managed
	_ = json.Unmarshal([]byte(old.Annotations[managedAnnotation]), &ours) // without the list, all are kept
	kept := legacy{maps.Clone(old.Labels), slices.Clone(old.Taints)}
	maps.DeleteFunc(kept.Labels, func(key, _ string) bool {
		return slices.Contains(ours.Labels, key) || automatic(key) && key != corev1.LabelNodeExcludeBalancers
	})
	kept.Taints = slices.DeleteFunc(kept.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(ours.Taints, taintID(taint)) || automatic(taint.Key)
	})
	planned := step.Step{
		Name: "bequeath", Host: t.Name, Title: "keep its labels and taints", Provides: t.Conditions(step.Cordoned),
		Run: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "keep-labels", bytes.NewReader(render.JSON(kept)))
		},
	}
	for _, key := range slices.Sorted(maps.Keys(kept.Labels)) {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: "label " + key + "=" + kept.Labels[key]})
	}
	for _, taint := range kept.Taints {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: "taint " + taint.ToString()})
	}
	return planned
}

func inherited(t converge.Target) (kept legacy) {
	_ = json.Unmarshal(t.Seen.Files[spec.Inherited].Content, &kept) // most hosts have none
	return kept
}

// inherit returns a copy of the Node with the labels and taints added that SaveLabels saved from the host's previous Node.
func inherit(t converge.Target, seen *facts.Node) *facts.Node {
	kept, node := inherited(t), *seen
	if kept.Labels != nil {
		maps.Copy(kept.Labels, seen.Labels)
		node.Labels = kept.Labels
	}
	for _, taint := range kept.Taints {
		if !slices.ContainsFunc(node.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }) {
			node.Taints = append(slices.Clone(node.Taints), taint)
		}
	}
	return &node
}
