package bundle

import (
	"context"
	"io"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Named is an image for one architecture, under the name that a host is to give it.
type Named struct {
	Name string
	Platform
}

// Archive streams images as containerd imports them, less the layers that the host holds.
func Archive(ctx context.Context, out io.Writer, images []Named, held func(digest.Digest) bool, source Source) error {
	var manifests []oci.Descriptor
	var blobs []Blob
	for _, image := range images {
		manifests, blobs = append(manifests, named(image.Manifest, image.Name)), append(blobs, BlobOf(image.Manifest), BlobOf(image.Config))
		for _, layer := range image.Layers {
			if !held(layer.Digest) {
				blobs = append(blobs, BlobOf(layer))
			}
		}
	}
	members := layout(manifests)
	for _, blob := range distinct(blobs) {
		members = append(members, member{Entry{blob.path(), blob}, source})
	}
	return writeTar(ctx, out, members)
}
