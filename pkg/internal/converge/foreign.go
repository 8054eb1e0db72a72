package converge

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file holds what components share on a foreign cluster. There a member keeps its files, and gets only what the inventory spells out
// and they lack. A new host gets those of its peer. Only where there is neither does kubejet write its own.

// Kept reports whether the host is a member of a foreign cluster.
func (t Target) Kept() bool { return t.Site.Foreign() && !t.Fresh() }

// KubeletInstall names the part that gives a new node its kubelet.
const KubeletInstall = "kubelet-install"

// Added reports whether it was kubejet that gave the host its kubelet.
func (t Target) Added() bool { return t.Seen.Owned[KubeletInstall] != nil }

// Model is the host whose file of that path the target should have: itself, or its peer. It is nil if kubejet has to write its own.
func (t Target) Model(path string) *Target {
	// A restore starts a control plane anew with the files that it has.
	own := t.Seen.Text(path) != "" && (!t.Fresh() || t.Seen.Stage == facts.Founding)
	switch {
	case !t.Site.Foreign():
	case own:
		return &t
	case t.Peer != nil && t.Peer.Seen.Text(path) != "":
		return t.Peer
	}
	return nil
}

// Readdressed is a model's text with the target's addresses.
func (t Target) Readdressed(model *Target, text string) string {
	return configfile.Readdress(text, model.Address, t.Address, model.AccessAddress, t.AccessAddress, model.Address6, t.Address6)
}

// Like is a file with the mode of the model's, or nothing if the target has that content already.
func (t Target) Like(model *Target, path, content string) []File {
	if t.Seen.Text(path) == content {
		return nil
	}
	mode := cmp.Or(model.Seen.Files[path].Mode, 0o600)
	return []File{{Path: path, Content: []byte(content), Mode: mode, Amended: true, Secret: strings.Contains(content, "PRIVATE KEY") || strings.Contains(content, "@")}}
}

// PeerFiles are the peer's that begin with one of the prefixes, with the target's folder for programs.
func (t Target) PeerFiles(prefixes ...string) (files []File) {
	for _, path := range slices.Sorted(maps.Keys(t.Peer.Seen.Files)) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			files = append(files, t.Like(t.Peer, path, t.Rehomed(t.Peer, t.Peer.Seen.Text(path)))...)
		}
	}
	return files
}

// Rehomed is a model's text with the target's paths of the programs that kubejet installs.
func (t Target) Rehomed(model *Target, text string) string {
	for _, program := range []string{"kubelet", "containerd", "runc"} {
		if dir := model.Seen.Programs[program].Dir; dir != "" && model.Name != t.Name {
			text = strings.ReplaceAll(text, dir+"/"+program, t.Bin(program))
		}
	}
	return text
}

// SaidBeyond is the said fields, and takes back those that the inventory gives the model alone.
func SaidBeyond(model, own json.RawMessage) json.RawMessage {
	if len(model) == 0 || len(own) == 0 {
		return own
	}
	var patch, fields map[string]json.RawMessage
	_, _ = json.Unmarshal(render.MergePatch(model, own), &patch), json.Unmarshal(own, &fields) // both have just been made
	for key, value := range patch {
		if _, said := fields[key]; !said {
			fields[key] = value
		}
	}
	return render.JSON(fields)
}

// JoinTaints are those that a worker registers with.
func (t Target) JoinTaints() []corev1.Taint {
	// A new cluster has no workloads to protect, and a network of the user's own may not tolerate the taint.
	if t.Site.Founding || t.ControlPlane || !t.Cluster.Network.Managed() || t.Cluster.Network.Plugin == spec.CustomCNI {
		return t.Taints
	}
	return append(slices.Clone(t.Taints), corev1.Taint{Key: spec.UnverifiedTaint, Effect: corev1.TaintEffectNoSchedule})
}
