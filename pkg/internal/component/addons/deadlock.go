package addons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// This file detects add-ons that would wait for each other forever, as far as the rendered objects show it.

const certManager = "cert-manager.io"

// moment is a node of the wait graph: a unit's start, its end or, if object is set, the time when that object of the unit is ready.
type moment struct {
	*unit
	end    bool
	object *kube.Object
}

// prerequisites are the objects without which this one never gets ready.
func prerequisites(object *kube.Object) (needed []ref) {
	own, fields := refOf(object), object.Object
	switch {
	case own.group == certManager && own.kind == "Certificate":
		issuer := ref{cmp.Or(kube.Text(fields, "spec", "issuerRef", "group"), certManager), cmp.Or(kube.Text(fields, "spec", "issuerRef", "kind"), "Issuer"), own.namespace, kube.Text(fields, "spec", "issuerRef", "name")}
		if strings.Contains(issuer.kind, "Cluster") {
			issuer.namespace = ""
		}
		return []ref{issuer}
	// A ClusterIssuer's Secret is in cert-manager's own namespace. That is assumed to be "cert-manager", though a site may have changed it.
	case own.group == certManager && strings.HasSuffix(own.kind, "Issuer"):
		return []ref{{"", "Secret", cmp.Or(own.namespace, "cert-manager"), kube.Text(fields, "spec", "ca", "secretName")}}
	case own.kind == "PersistentVolumeClaim":
		return []ref{{"storage.k8s.io", "StorageClass", "", kube.Text(fields, "spec", "storageClassName")}}
	case own.group != "apps":
		return nil
	}
	if replicas, has, _ := unstructured.NestedInt64(fields, "spec", "replicas"); has && replicas == 0 {
		return nil
	}
	volumes, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "template", "spec", "volumes")
	for _, volume := range kube.Maps(volumes) {
		for _, source := range [][3]string{{"Secret", "secret", "secretName"}, {"ConfigMap", "configMap", "name"}} {
			if optional, _, _ := unstructured.NestedBool(volume, source[1], "optional"); !optional && volume[source[1]] != nil {
				needed = append(needed, ref{"", source[0], own.namespace, kube.Text(volume, source[1], source[2])})
			}
		}
	}
	return needed
}

// origins maps each object that this run creates to the moment from which it exists. A Certificate's Secret exists once the Certificate is ready.
func (f *Findings) origins() map[ref]moment {
	origins := map[ref]moment{}
	for _, u := range f.units() {
		for _, object := range u.objects {
			own := refOf(object)
			if !u.pending() || !u.absent[own] {
				continue
			}
			if origins[own] = (moment{unit: u, object: object}); own.group == certManager && own.kind == "Certificate" {
				origins[ref{"", "Secret", own.namespace, kube.Text(object.Object, "spec", "secretName")}] = origins[own]
			}
		}
	}
	return origins
}

func (f *Findings) findDeadlock() error {
	origins := f.origins()
	var ends []moment
	for _, u := range f.units() {
		if u.pending() {
			ends = append(ends, moment{unit: u, end: true})
		}
	}
	cycle := findCycle(ends, func(m moment) (edges []edge[moment]) {
		switch r := m.release; {
		case m.object != nil:
			edges = append(edges, edge[moment]{moment{unit: m.unit}, fmt.Sprintf("%s comes with %s", kube.Describe(m.object), m.unit)})
			for _, needed := range prerequisites(m.object) {
				if origin, brought := origins[needed]; brought {
					edges = append(edges, edge[moment]{origin, fmt.Sprintf("%s needs %s", kube.Describe(m.object), kube.Describe(origin.object))})
				}
			}
		case m.end:
			edges = append(edges, edge[moment]{to: moment{unit: m.unit}})
			for _, object := range m.objects {
				if r != nil && r.revises() && r.action(r.history).Wait {
					edges = append(edges, edge[moment]{moment{unit: m.unit, object: object}, fmt.Sprintf("%s waits for its %s", r, kube.Describe(object))})
				}
			}
		default:
			for _, other := range m.needs {
				edges = append(edges, edge[moment]{moment{unit: other.unit, end: true}, fmt.Sprintf("%s %s %s", m.unit, cmp.Or(other.why, "comes after"), other.unit)})
			}
		}
		return edges
	})
	if cycle == nil {
		return nil
	}
	return explainDeadlock(cycle)
}

func explainDeadlock(cycle []edge[moment]) error {
	problem := &fail.Problem{Kind: fail.Usage, ID: "addon-deadlock", Cause: "the add-ons would wait for each other forever", Next: "Change their order with dependsOn, or move one of these objects."}
	for i := range cycle {
		// Rotate the cycle so that the explanation starts at a release that waits for one of its objects.
		if from := cycle[(i+len(cycle)-1)%len(cycle)].to; from.end && cycle[i].to.object != nil {
			r := from.release
			cycle, problem.Where = slices.Concat(cycle[i:], cycle[:i]), r.Where
			problem.Next = fmt.Sprintf("Set %s.disableWait: true in %s, so that the others go on without it. Or change the order, so that what it needs comes first.", r.verb(), r)
			break
		}
	}
	var lines []string
	for _, each := range cycle {
		if each.why != "" {
			lines = append(lines, fmt.Sprintf("%d. %s", len(lines)+1, each.why))
		}
	}
	problem.Detail = strings.Join(lines, "\n")
	return problem
}
