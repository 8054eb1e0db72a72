package resolve

import (
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// redirect adds containerd mirrors so that images which the cluster knows by an older name are pulled from their new location, if that differs
// only by registry and path prefix. A node gets each such image under both names in any case.
func redirect(runtime *spec.Runtime, images []spec.Image) {
	known := slices.Clone(runtime.Registries)
	for _, image := range images {
		from, oldPath, _ := artifact.Locate(image)
		to, newPath, _ := artifact.Locate(image.Source())
		prefix, fits := strings.CutSuffix("/"+newPath, "/"+oldPath)
		if image.MovedTo == "" || !fits {
			continue
		}
		i := slices.IndexFunc(runtime.Registries, func(registry spec.Registry) bool { return registry.Prefix == from })
		if i < 0 {
			i, runtime.Registries = len(runtime.Registries), append(runtime.Registries, spec.Registry{Prefix: from})
		}
		places := artifact.Places(to, known)
		for _, mirror := range slices.Backward(places[:max(1, len(places)-1)]) {
			mirror.Host, mirror.OverridePath = artifact.APIRoot(mirror)+prefix, true
			if listed := runtime.Registries[i].Mirrors; !slices.ContainsFunc(listed, func(other spec.Mirror) bool { return other.Host == mirror.Host }) {
				runtime.Registries[i].Mirrors = append([]spec.Mirror{mirror}, listed...)
			}
		}
	}
}

func (r *reader) publicImageRoots() map[string]any {
	roots := map[string]any{}
	for _, root := range vars.ImageRoots {
		roots[root.Variable] = root.Registry
	}
	return roots
}

// redirectPublic has containerd look for a public registry's images where the inventory says that they are, so that no chart needs other values.
// A registry that the inventory gives mirrors of its own keeps those.
func (r *reader) redirectPublic(runtime *spec.Runtime) {
	var moved []spec.Image
	for _, root := range vars.ImageRoots {
		mirror := strings.TrimRight(r.Text(root.Variable), "/")
		if mirror != root.Registry && !hasOwnMirror(runtime, root.Registry) {
			moved = append(moved, spec.Image{Repo: root.Registry + "/any/image", Tag: "any", MovedTo: mirror + "/any/image"})
		}
	}
	redirect(runtime, moved)
}

// hasOwnMirror reports whether containerd is told to look for a registry's images anywhere but at the registry itself.
func hasOwnMirror(runtime *spec.Runtime, name string) bool {
	itself := artifact.Places(name, nil)[0].Host
	isElsewhere := func(mirror spec.Mirror) bool { return mirror.Host != itself }
	return slices.ContainsFunc(runtime.Registries, func(registry spec.Registry) bool {
		return registry.Prefix == name && slices.ContainsFunc(registry.Mirrors, isElsewhere)
	})
}
