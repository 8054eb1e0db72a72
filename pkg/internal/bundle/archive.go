package bundle

import (
	"context"
	"io"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Named is an image for one architecture, under the name that a host is to give it.
type Named struct {
	Name string
	Platform
}

// dockerImage is an entry of manifest.json, the only index that Docker before 25 reads.
type dockerImage struct {
	Config           string
	RepoTags, Layers []string
}

// Archive streams images as containerd and Docker import them, less the layers that the host holds.
func Archive(ctx context.Context, out io.Writer, images []Named, held func(digest.Digest) bool, source Source) error {
	var manifests []oci.Descriptor
	var blobs []Blob
	var forDocker []dockerImage
	for _, image := range images {
		manifests, blobs = append(manifests, named(image.Manifest, image.Name)), append(blobs, BlobOf(image.Manifest), BlobOf(image.Config))
		for _, layer := range image.Layers {
			if !held(layer.Digest) {
				blobs = append(blobs, BlobOf(layer))
			}
		}
		// Docker gives an image its digest only when it pulls it.
		if !strings.Contains(image.Name, "@") {
			layers := lists.Map(image.Layers, func(layer oci.Descriptor) string { return BlobOf(layer).path() })
			forDocker = append(forDocker, dockerImage{Config: BlobOf(image.Config).path(), RepoTags: []string{image.Name}, Layers: layers})
		}
	}
	members := append(layout(manifests), inline("manifest.json", render.JSON(forDocker)))
	for _, blob := range distinct(blobs) {
		members = append(members, member{Entry{blob.path(), blob}, source})
	}
	return writeTar(ctx, out, members)
}
