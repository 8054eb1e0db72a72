package facts

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// StaticPod is the manifest of one of kubeadm's pods as the kubelet finds it, or "".
func (h *Host) StaticPod(pod string) string { return h.Text(spec.ManifestDir + "/" + pod + ".yaml") }

// Rendered is kubejet's copy of that manifest, or "".
func (h *Host) Rendered(pod string) string {
	return h.Text(spec.StateDir + "/rendered/" + pod + ".yaml")
}

// Manifest is a static pod's file or, if that is gone, kubejet's copy of it.
func (h *Host) Manifest(pod string) string { return cmp.Or(h.StaticPod(pod), h.Rendered(pod)) }

var podImage = regexp.MustCompile(`(?m)^[\s-]*image: \S+:([^\s/]+)$`)

// PodTag is the image tag in a static pod's manifest or, if that is gone, in the one that kubeadm last wrote.
func (h *Host) PodTag(pod string) string {
	if match := podImage.FindStringSubmatch(h.StaticPod(pod) + h.Rendered(pod)); match != nil {
		return match[1]
	}
	return ""
}

// PodVersion is PodTag as a version, or the zero value.
func (h *Host) PodVersion(pod string) spec.Version {
	version, _ := spec.ParseVersion(h.PodTag(pod))
	return version
}

// ParsePod reads a static pod. It is nil for anything but a pod with a container.
func ParsePod(manifest string) *corev1.Pod {
	pod := &corev1.Pod{}
	if yaml.Unmarshal([]byte(manifest), pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil
	}
	return pod
}

// PodFlags are those of a static pod. Of a flag that is given twice the last counts.
func PodFlags(manifest string) map[string]string {
	flags := map[string]string{}
	if pod := ParsePod(manifest); pod != nil {
		for _, word := range slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args) {
			if flag, isFlag := strings.CutPrefix(word, "--"); isFlag {
				name, value, hasValue := strings.Cut(flag, "=")
				if !hasValue {
					value = "true"
				}
				flags[name] = value
			}
		}
	}
	return flags
}
