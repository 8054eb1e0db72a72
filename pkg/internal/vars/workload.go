package vars

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Placement reads a workload's placement from the named variables. Pass "" for a variable that the workload does not have.
func (r *Reader) Placement(selector, tolerations, cpu, memory, cpuLimit, memoryLimit string) spec.Placement {
	read := func(name func(string) string) spec.Placement {
		placement := spec.Placement{NodeSelector: r.Table(name(selector))}
		placement.Resources.Requests, placement.Resources.Limits = r.Resources(name(cpu), name(memory)), r.Resources(name(cpuLimit), name(memoryLimit))
		r.Decode(name(tolerations), "a list of tolerations", &placement.Tolerations)
		return placement
	}
	placement := read(func(name string) string { return name })
	// A zero is kubespray's way to say that there is no limit.
	maps.DeleteFunc(placement.Resources.Limits, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	placement.Explicit = new(read(r.IfDefined))
	return placement
}

// Resources leaves out an amount whose variable has no value.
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

func (r *Reader) Tolerations(name string) (list []corev1.Toleration) {
	r.Decode(name, "a list of tolerations", &list)
	return list
}
