package configfile

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file edits a pod that another tool wrote. What already means the same stays as it is.

// AmendPod applies edit to a static pod's manifest. It returns the original text if that cannot be parsed or nothing changes.
func AmendPod(manifest string, edit func(*corev1.Pod)) string {
	pod := facts.ParsePod(manifest)
	if pod == nil {
		return manifest
	}
	before := pod.DeepCopy()
	if edit(pod); bytes.Equal(render.JSON(before), render.JSON(pod)) {
		return manifest
	}
	return editYAML(manifest, before, pod)
}

// SetFlag gives a container's flag a value, unless it has one that means the same.
func SetFlag(container *corev1.Container, name, value string) {
	// If the flag is given several times, the last one counts, so search backwards.
	for _, words := range []*[]string{&container.Args, &container.Command} {
		for i := range slices.Backward(*words) {
			if end := flagEnd(*words, i, name); end > i {
				if !Same(facts.Flags((*words)[i:end])[name], value) {
					*words = slices.Replace(*words, i, end, "--"+name+"="+value)
				}
				return
			}
		}
	}
	container.Command = append(container.Command, "--"+name+"="+value)
}

// DropFlag takes a flag off a container's command.
func DropFlag(container *corev1.Container, name string) {
	for _, words := range []*[]string{&container.Args, &container.Command} {
		for i := len(*words) - 1; i >= 0; i-- {
			*words = slices.Delete(*words, i, flagEnd(*words, i, name))
		}
	}
}

// flagEnd is the index after the flag that starts at words[i], or i if this flag does not start there. A hand edit may give the value as a word of its own.
func flagEnd(words []string, i int, name string) int {
	switch {
	case words[i] == "--"+name && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
		return i + 2
	case strings.HasPrefix(words[i]+"=", "--"+name+"="):
		return i + 1
	}
	return i
}

// SetEnv gives a container's variable a value, unless it has one that means the same.
func SetEnv(container *corev1.Container, name, value string) {
	i := slices.IndexFunc(container.Env, func(has corev1.EnvVar) bool { return has.Name == name })
	if i < 0 {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	} else if container.Env[i].ValueFrom != nil || !Same(container.Env[i].Value, value) {
		container.Env[i] = corev1.EnvVar{Name: name, Value: value}
	}
}

// SetResources gives a list the explicit amounts. A zero takes its amount out.
func SetResources(list *corev1.ResourceList, explicit corev1.ResourceList) {
	for kind, amount := range explicit {
		switch has := (*list)[kind]; {
		case amount.IsZero():
			delete(*list, kind)
		case *list == nil:
			*list = corev1.ResourceList{kind: amount}
		case !has.Equal(amount):
			(*list)[kind] = amount
		}
	}
}

// Place gives a pod the explicit part of a placement. The pod keeps its own tolerations.
func Place(pod *corev1.PodSpec, placement spec.Placement) {
	explicit, resources := placement.Explicit, &pod.Containers[0].Resources
	if len(explicit.NodeSelector) > 0 {
		pod.NodeSelector = explicit.NodeSelector
	}
	pod.Tolerations = append(pod.Tolerations, lists.Reject(explicit.Tolerations, func(wanted corev1.Toleration) bool {
		return slices.ContainsFunc(pod.Tolerations, func(has corev1.Toleration) bool { return has.MatchToleration(&wanted) })
	})...)
	SetResources(&resources.Requests, explicit.Resources.Requests)
	SetResources(&resources.Limits, explicit.Resources.Limits)
}

// SetProbePorts points a container's HTTP probes at a port.
func SetProbePorts(container *corev1.Container, port int) {
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil && probe.HTTPGet != nil {
			probe.HTTPGet.Port = intstr.FromInt(port)
		}
	}
}
