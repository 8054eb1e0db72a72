package facts

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// StaticPod is the manifest of one of kubeadm's pods as the kubelet finds it, or "".
func (h *Host) StaticPod(pod string) string { return h.Text(spec.ManifestDir + "/" + pod + ".yaml") }

// Unmarked is a manifest without the label that vacate-pod.sh adds for a moment, and that a killed run leaves there.
func Unmarked(manifest string) string {
	return strings.Replace(manifest, "    kubejet.io/superseded: \"true\"\n", "", 1)
}

// Rendered is kubejet's copy of that manifest, or "".
func (h *Host) Rendered(pod string) string {
	return h.Text(spec.StateDir + "/rendered/" + pod + ".yaml")
}

// Manifest is a static pod's file or, if that is gone, kubejet's copy of it.
func (h *Host) Manifest(pod string) string { return cmp.Or(h.StaticPod(pod), h.Rendered(pod)) }

// PodTag is the image tag in a static pod's manifest or, if that is gone or damaged, in the one that kubeadm last wrote.
func (h *Host) PodTag(pod string) string {
	return cmp.Or(ImageTag(h.StaticPod(pod)), ImageTag(h.Rendered(pod)))
}

// ImageTag returns the image tag of a manifest's first container, or "".
func ImageTag(manifest string) string {
	pod := ParsePod(manifest)
	if pod == nil {
		return ""
	}
	name, _, _ := strings.Cut(pod.Spec.Containers[0].Image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	return tag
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

// PodFlags returns the flags of a static pod's first container.
func PodFlags(manifest string) map[string]string {
	pod := ParsePod(manifest)
	if pod == nil {
		return map[string]string{}
	}
	return Flags(slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args))
}

// Flags parses the flags of a command line. If a flag is given twice, the last value counts.
func Flags(words []string) map[string]string {
	flags := map[string]string{}
	for i, word := range words {
		flag, isFlag := strings.CutPrefix(word, "--")
		name, value, hasValue := strings.Cut(flag, "=")
		switch {
		case !isFlag:
		case hasValue:
			flags[name] = value
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
			flags[name] = words[i+1]
		default:
			flags[name] = "true"
		}
	}
	return flags
}

// Unapplied names the flags in which the program that runs differs from its manifest. It is "" if they agree, or if either is missing.
func Unapplied(manifest, program string, processes map[string][][]string) string {
	pod := ParsePod(manifest)
	if pod == nil || len(processes[program]) == 0 {
		return ""
	}
	words := slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)
	start := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == program })
	if start < 0 {
		return ""
	}
	var differing []string
	for _, process := range processes[program] {
		wanted, running := Flags(words[start+1:]), Flags(process)
		differing = nil
		for _, name := range slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(running))) {
			// Values with $ cannot be compared, since the kubelet expands variables.
			if wanted[name] != running[name] && !strings.ContainsAny(wanted[name], "$\t\n") {
				differing = append(differing, "--"+name)
			}
		}
		if len(differing) == 0 {
			return ""
		}
	}
	return strings.Join(lists.Unique(differing), ", ")
}

// StrayManifests are the files that define a static pod a second time, each with the file that should count.
// The kubelet reads every file in the folder whose name has no leading dot, and runs whichever it meets last.
func (h *Host) StrayManifests() map[string]string {
	byPod := map[string][]string{}
	for file, content := range h.Files {
		if path.Dir(file) != spec.ManifestDir || strings.HasPrefix(path.Base(file), ".") {
			continue
		}
		if pod := ParsePod(string(content.Content)); pod != nil {
			name := cmp.Or(pod.Namespace, "default") + "/" + pod.Name
			byPod[name] = append(byPod[name], file)
		}
	}
	strays := map[string]string{}
	for name, files := range byPod {
		// The proper file is the one named after its pod. Otherwise take the shortest name, since a copy usually has a longer one.
		rank := func(file string) int {
			if slices.Contains([]string{".yaml", ".yml"}, strings.TrimPrefix(path.Base(file), path.Base(name))) {
				return 0
			}
			return len(file)
		}
		slices.SortFunc(files, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
		for _, stray := range files[1:] {
			strays[stray] = files[0]
		}
	}
	return strays
}

// Intended is the manifest that says how a pod was set up: kubejet's copy where kubeadm renders it, and otherwise the pod's own.
func (s *Site) Intended(host *Host, pod string) string {
	if !s.Manages(Manifests) {
		return host.Manifest(pod)
	}
	return host.Rendered(pod)
}
