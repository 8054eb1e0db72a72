package resolve

import (
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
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

// imageRoots are the public registries that kubespray has a variable for.
var imageRoots = [][2]string{
	{"kube_image_repo", "registry.k8s.io"}, {"docker_image_repo", "docker.io"}, {"quay_image_repo", "quay.io"}, {"github_image_repo", "ghcr.io"}, {"gcr_image_repo", "gcr.io"},
}

func (r *reader) publicImageRoots() map[string]any {
	roots := map[string]any{}
	for _, root := range imageRoots {
		roots[root[0]] = root[1]
	}
	return roots
}

// redirectPublic has containerd look for a public registry's images where the inventory says that they are, so that no chart needs other values.
// A registry that the inventory gives mirrors of its own keeps those.
func (r *reader) redirectPublic(runtime *spec.Runtime) {
	var moved []spec.Image
	for _, root := range imageRoots {
		mirror := strings.TrimRight(r.Text(root[0]), "/")
		if mirror != root[1] && !slices.ContainsFunc(runtime.Registries, func(registry spec.Registry) bool {
			return registry.Prefix == root[1] && slices.ContainsFunc(registry.Mirrors, func(m spec.Mirror) bool { return m.Host != artifact.Places(root[1], nil)[0].Host })
		}) {
			moved = append(moved, spec.Image{Repo: root[1] + "/any/image", Tag: "any", MovedTo: mirror + "/any/image"})
		}
	}
	redirect(runtime, moved)
}
