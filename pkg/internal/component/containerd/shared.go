package containerd

import (
	"cmp"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file shares config.toml with the other tools that write to it, such as NVIDIA's. They rewrite it in a style of their own, so it is compared as data.

// Found reads a host's config.toml.
func (Runtime) Found(seen *facts.Host) converge.RuntimeSettings {
	config := ReadConfig(seen.Text(spec.ContainerdConfig))
	if config.document == nil || !seen.OnContainerd() {
		return converge.RuntimeSettings{}
	}
	tree := treeOf(config.document)
	images := []string{"plugins", config.plugin("images")}
	return converge.RuntimeSettings{
		Root:  kube.Text(tree, "root"),
		Pause: cmp.Or(kube.Text(tree, append(images, "sandbox_image")...), kube.Text(tree, append(images, "pinned_images", "sandbox")...)),
	}
}

// configFile returns config.toml with kubejet's settings and what other tools have added. A command that keeps hand edits also keeps their
// changes to kubejet's settings.
func configFile(t converge.Target) converge.File {
	layout := 2
	if t.Runtime.Version.AtLeast(2, 0) {
		layout = 3
	}
	withHeading := func(document json.RawMessage) []byte { return append([]byte(render.Heading), asTOML(document)...) }
	text := t.Seen.Text(spec.ContainerdConfig)
	seen := ReadConfig(text)
	// Nothing is merged from a config that is missing, invalid, or left by a containerd that was there before kubejet.
	if text == "" || seen.document == nil || t.Seen.Owned["containerd"] == nil {
		own := withHeading(ownConfig(t, layout))
		return converge.File{Path: spec.ContainerdConfig, Content: own, Own: own}
	}
	written := lastWritten(t, seen)
	additions, edits := render.JSON(without(treeOf(seen.document), treeOf(written))), json.RawMessage(nil)
	if _, known := t.Written(spec.ContainerdConfig); known && t.Cluster.Run.KeepEdits {
		edits = render.MergePatch(written, seen.document)
	}
	// Keep the file's config version if others have added to it, since their settings are laid out for that version. containerd 2 still reads
	// version 2.
	if len(treeOf(render.Overlay(additions, edits))) > 0 && seen.version >= 2 && layout == 3 {
		layout = seen.version
	}
	own := ownConfig(t, layout)
	merged := render.Overlay(additions, own, edits, theirDefaultRuntime(seen, additions, own))
	file := converge.File{Path: spec.ContainerdConfig, Content: withHeading(merged), Own: withHeading(own)}
	if reflect.DeepEqual(treeOf(merged), treeOf(seen.document)) {
		file.Content = []byte(text)
	}
	return file
}

// lastWritten returns kubejet's share of config.toml, from the host's copy of what it last wrote. With no copy, a file in exactly kubejet's
// format counts as wholly kubejet's. In any other file, its share is the keys that it would write now, plus those that it writes only on
// request.
func lastWritten(t converge.Target, seen *Config) json.RawMessage {
	if written, known := t.Written(spec.ContainerdConfig); known && ReadConfig(written).document != nil {
		return ReadConfig(written).document
	}
	if seen.written == render.Heading+string(asTOML(seen.document)) && len(runtimesOf(seen, seen.document)) == 1 {
		return seen.document
	}
	optional := &Config{document: ownConfig(t, seen.version), version: seen.version}
	optional.set("runtime", map[string]any{"enable_selinux": true})
	optional.set("images", map[string]any{"registry": map[string]any{"configs": "all"}})
	return optional.document
}

// without deletes from tree every key that other has, whatever its value there, and returns tree.
func without(tree, other map[string]any) map[string]any {
	for key, value := range other {
		inner, isTable := tree[key].(map[string]any)
		theirs, bothTables := value.(map[string]any)
		if !isTable || !bothTables || len(without(inner, theirs)) == 0 {
			delete(tree, key)
		}
	}
	return tree
}

func runtimesOf(layout *Config, document json.RawMessage) map[string]any {
	found, _, _ := unstructured.NestedMap(treeOf(document), "plugins", layout.plugin("runtime"), "containerd", "runtimes")
	return found
}

// theirDefaultRuntime is the patch that keeps an added runtime the default, if it was made so and the inventory names no other.
func theirDefaultRuntime(seen *Config, additions, own json.RawMessage) json.RawMessage {
	defaultIn := func(document json.RawMessage) string {
		return kube.Text(treeOf(document), "plugins", seen.plugin("runtime"), "containerd", "default_runtime_name")
	}
	name := defaultIn(seen.document)
	if name == "runc" || runtimesOf(seen, additions)[name] == nil || defaultIn(own) != "runc" {
		return nil
	}
	return render.JSON(map[string]any{"plugins": map[string]any{seen.plugin("runtime"): map[string]any{"containerd": map[string]string{"default_runtime_name": name}}}})
}
