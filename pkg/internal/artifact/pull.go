package artifact

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	specs "github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// outline is an image's index, manifests and configs, which are small.
type outline struct {
	bundle.Image
	contents map[digest.Digest][]byte
}

// outline cuts an index down to the architectures. That of an image which is named by its digest stays whole, or the digest would change.
// With whole, such an image also gets the other builds that the source has, since a registry takes no index without them.
func (r *repository) outline(ctx context.Context, image spec.Image, root document, archs []string, whole bool) (outline, error) {
	found := outline{bundle.Image{Name: Qualified(image).String(), Tag: image.Tag}, map[digest.Digest][]byte{}}
	upstream, manifests := root.descriptor().Digest, []document{root}
	if len(root.Manifests) > 0 {
		var needed []oci.Descriptor
		for _, arch := range archs {
			entry, err := root.entryFor(arch)
			if err != nil {
				return found, err
			}
			needed = append(needed, entry)
		}
		entries := needed
		switch pinned := strings.Contains(image.Tag, "@"); {
		case pinned && whole || len(needed) == len(root.Manifests):
			entries = root.Manifests
		case !pinned:
			root.raw = render.JSON(oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: root.MediaType, Manifests: needed})
		}
		manifests = nil
		for _, entry := range entries {
			manifest, err := r.manifest(ctx, entry.Digest.String())
			isNeeded := slices.ContainsFunc(needed, func(each oci.Descriptor) bool { return each.Digest == entry.Digest })
			if err == nil {
				manifests = append(manifests, manifest)
			} else if isNeeded || ReasonOf(err) != Missing {
				return found, err
			}
		}
	}
	found.Root, found.contents[root.descriptor().Digest] = root.descriptor(), root.raw
	for _, manifest := range manifests {
		config, err := r.config(ctx, manifest)
		if err != nil {
			return found, err
		}
		var platform oci.Platform
		_ = json.Unmarshal(config, &platform) // a config with no platform gets no architecture, and so matches no node
		found.contents[manifest.descriptor().Digest], found.contents[manifest.Config.Digest] = manifest.raw, config
		found.Platforms = append(found.Platforms, bundle.Platform{
			Arch: archOf(&platform), Manifest: manifest.descriptor(), Config: bare(manifest.Config), Layers: storedLayers(manifest), Upstream: upstream,
		})
	}
	for _, arch := range archs {
		if _, has := found.For(arch); !has {
			return found, &Failure{WrongPlatform, "it has no build for " + arch}
		}
	}
	return found, nil
}

func bare(d oci.Descriptor) oci.Descriptor {
	return oci.Descriptor{MediaType: d.MediaType, Digest: d.Digest, Size: d.Size}
}

// storedLayers leaves out a layer that has URLs of its own, as those of Windows do. No registry holds it.
func storedLayers(manifest document) []oci.Descriptor {
	return lists.Map(lists.Filter(manifest.Layers, func(layer oci.Descriptor) bool { return len(layer.URLs) == 0 }), bare)
}

func (r *repository) blob(of digest.Digest) source {
	return func(ctx context.Context, offset int64) (io.ReadCloser, bool, error) {
		asked, err := r.request(ctx, r.url("blobs", of.String()))
		if err != nil {
			return nil, false, err
		}
		return r.stream(ctx, asked, offset)
	}
}

// config downloads and verifies a manifest's config. It also checks that the manifest's digests are valid SHA-256, since they become file names.
func (r *repository) config(ctx context.Context, manifest document) ([]byte, error) {
	if slices.ContainsFunc(append([]oci.Descriptor{manifest.Config}, manifest.Layers...), func(d oci.Descriptor) bool {
		return d.Digest.Validate() != nil || d.Digest.Algorithm() != digest.SHA256
	}) {
		return nil, &Failure{ServerError, "its manifest is not that of an OCI or Docker v2 image"}
	}
	content, _, err := r.blob(manifest.Config.Digest)(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	config, err := io.ReadAll(io.LimitReader(content, maxAnswer))
	if err != nil {
		return nil, asFailure(err)
	} else if digest.FromBytes(config) != manifest.Config.Digest {
		return nil, &Failure{WrongChecksum, "its config is not the one that its manifest names"}
	}
	return config, nil
}

// CheckImage makes sure that a source has the image for the architectures. It downloads no layer.
func (o Origin) CheckImage(ctx context.Context, image spec.Image, archs []string) error {
	return o.firstPlace(ctx, image, func(place *repository, root document) error {
		_, err := place.outline(ctx, image, root, archs, false)
		return err
	})
}

// Pull puts an image into the cache. It leaves out each layer for which skip returns true.
func (s *Store) Pull(ctx context.Context, image spec.Image, archs []string, via Origin, skip func(bundle.Blob) bool) (pulled bundle.Image, err error) {
	err = via.firstPlace(ctx, image, func(place *repository, root document) error {
		found, err := place.outline(ctx, image, root, archs, true)
		if err != nil {
			return err
		}
		var group errgroup.Group
		for _, blob := range found.Blobs() {
			if content, small := found.contents[blob.Digest]; small {
				group.Go(func() error { return s.save(ctx, blob.Digest, inMemory(content)) })
			} else if skip == nil || !skip(blob) {
				group.Go(func() error { return s.save(ctx, blob.Digest, place.blob(blob.Digest)) })
			}
		}
		pulled = found.Image
		return group.Wait()
	})
	return pulled, err
}
