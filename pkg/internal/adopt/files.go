package adopt

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file makes a host's files after those of a reference, which is the host itself or its reference node.

// referenceOf is the host whose file of that path the target should have. It is nil if kubejet has to write its own.
func referenceOf(t converge.Target, path string) *converge.Target {
	// A restore starts a control plane anew with the files that it has.
	keepsOwn := !t.Fresh() || t.Seen.Stage == facts.Founding
	switch {
	case keepsOwn && t.Seen.Text(path) != "":
		return &t
	case t.Reference != nil && t.Reference.Seen.Text(path) != "":
		return t.Reference
	}
	return nil
}

// withOwnAddresses is a reference's text with the target's addresses.
func withOwnAddresses(t converge.Target, reference *converge.Target, text string) string {
	return configfile.Readdress(text, reference.Address, t.Address, reference.AccessAddress, t.AccessAddress, reference.Address6, t.Address6)
}

// fileLike is a file with the mode of the reference's, or nothing if the target has that content already.
func fileLike(t converge.Target, reference *converge.Target, path, content string) []converge.File {
	if t.Seen.Text(path) == content {
		return nil
	}
	mode := cmp.Or(reference.Seen.Files[path].Mode, 0o600)
	return []converge.File{{Path: path, Content: []byte(content), Mode: mode, Amended: true, Secret: strings.Contains(content, "PRIVATE KEY") || strings.Contains(content, "@")}}
}

// referenceFiles are the reference node's that begin with one of the prefixes, with the target's folder for programs.
func referenceFiles(t converge.Target, prefixes ...string) (files []converge.File) {
	for _, path := range slices.Sorted(maps.Keys(t.Reference.Seen.Files)) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			files = append(files, fileLike(t, t.Reference, path, withOwnPrograms(t, t.Reference, t.Reference.Seen.Text(path)))...)
		}
	}
	return files
}

// withOwnPrograms is a reference's text with the target's paths of the programs that kubejet installs.
func withOwnPrograms(t converge.Target, reference *converge.Target, text string) string {
	for _, program := range []string{"kubelet", "containerd", "runc"} {
		if dir := reference.Seen.Programs[program].Dir; dir != "" && reference.Name != t.Name {
			text = strings.ReplaceAll(text, dir+"/"+program, t.Bin(program))
		}
	}
	return text
}

// explicitBeyond is the explicit fields, and takes back those that the inventory gives the reference alone.
func explicitBeyond(reference, own json.RawMessage) json.RawMessage {
	if len(reference) == 0 || len(own) == 0 {
		return own
	}
	var patch, fields map[string]json.RawMessage
	_, _ = json.Unmarshal(render.MergePatch(reference, own), &patch), json.Unmarshal(own, &fields) // both have just been made
	for key, value := range patch {
		if _, explicit := fields[key]; !explicit {
			fields[key] = value
		}
	}
	return render.JSON(fields)
}
