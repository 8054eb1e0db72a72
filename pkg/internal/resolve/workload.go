package resolve

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// placement reads the variables of these names. One that is "" does not exist for the workload.
func (r *reader) placement(selector, tolerations, cpu, memory string) (placement spec.Placement) {
	placement.NodeSelector, placement.Resources.Requests = r.table(selector), r.resources(cpu, memory)
	if tolerations != "" {
		placement.Tolerations = r.tolerations(tolerations)
	}
	return placement
}

func (r *reader) resources(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for kind, name := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if name == "" || r.text(name) == "" {
			continue
		}
		if amount, err := resource.ParseQuantity(r.quantity(name)); err == nil {
			list[kind] = amount
		}
	}
	return list
}

// limits leaves out a zero, which is kubespray's way to say none.
func (r *reader) limits(cpu, memory string) corev1.ResourceList {
	limits := r.resources(cpu, memory)
	for kind, amount := range limits {
		if amount.IsZero() {
			delete(limits, kind)
		}
	}
	return limits
}

func (r *reader) tolerations(name string) (list []corev1.Toleration) {
	r.decode(name, "a list of tolerations", &list)
	return list
}
