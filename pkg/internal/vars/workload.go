package vars

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Placement reads the variables of these names. One that is "" does not exist for the workload.
func (r *Reader) Placement(selector, tolerations, cpu, memory string) (placement spec.Placement) {
	placement.NodeSelector, placement.Resources.Requests = r.Table(selector), r.Resources(cpu, memory)
	if tolerations != "" {
		placement.Tolerations = r.Tolerations(tolerations)
	}
	return placement
}

func (r *Reader) Resources(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for kind, name := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if name == "" || r.Text(name) == "" {
			continue
		}
		if amount, err := resource.ParseQuantity(r.Quantity(name)); err == nil {
			list[kind] = amount
		}
	}
	return list
}

// Limits leaves out a zero, which is kubespray's way to say none.
func (r *Reader) Limits(cpu, memory string) corev1.ResourceList {
	limits := r.Resources(cpu, memory)
	for kind, amount := range limits {
		if amount.IsZero() {
			delete(limits, kind)
		}
	}
	return limits
}

func (r *Reader) Tolerations(name string) (list []corev1.Toleration) {
	r.Decode(name, "a list of tolerations", &list)
	return list
}
