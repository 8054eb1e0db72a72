package addons

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file labels the namespace of a built-in add-on that needs host access as privileged for Pod Security. A level set by the site is kept.

const enforceLabel = "pod-security.kubernetes.io/enforce"

func (r *release) privileged() bool { return r.Builtin != nil && r.Builtin.Privileged }

// compareLabels marks an installed privileged release as drifted if its namespace lacks the label.
// Its pods may be running, but Pod Security could refuse their replacements.
func (f *Findings) compareLabels() {
	for _, r := range f.releases {
		if r.privileged() && f.unlabelled[r.Release.Namespace] && (r.state == Current || r.state == Drifted) {
			r.state = Drifted
			r.changes = append(r.changes, step.Change{Action: step.Update, What: "Namespace " + r.Release.Namespace + ", with the label " + enforceLabel + "=privileged"})
		}
	}
}

func (r *release) labelNamespace(ctx context.Context, job *step.Job) error {
	if !r.privileged() {
		return nil
	}
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		namespace, err := client.CoreV1().Namespaces().Get(ctx, r.Release.Namespace, metav1.GetOptions{})
		if err != nil || namespace.Labels[enforceLabel] != "" {
			return err
		}
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, enforceLabel, "privileged")
		// An update, since applying the label would drop the fields that others applied under the same manager.
		_, err = client.CoreV1().Namespaces().Update(ctx, namespace, metav1.UpdateOptions{})
		return err
	})
}
