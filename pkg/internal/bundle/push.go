package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// stored is a blob or a manifest as the registry client takes one.
type stored struct {
	set Set
	oci.Descriptor
}

func (s stored) Digest() (v1.Hash, error) { return v1.NewHash(s.Descriptor.Digest.String()) }
func (s stored) Size() (int64, error)     { return s.Descriptor.Size, nil }
func (s stored) MediaType() (types.MediaType, error) {
	return types.MediaType(s.Descriptor.MediaType), nil
}
func (s stored) Compressed() (io.ReadCloser, error) { return s.set.Open(BlobOf(s.Descriptor)) }

func (s stored) RawManifest() ([]byte, error) {
	content, err := s.Compressed()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(content, maxIndex))
}

// Push uploads the blobs of an image that the repository lacks, and sets the tag last.
// A layer that is only in an absent base bundle must be in the repository already.
func (s Set) Push(ctx context.Context, image Image, to name.Repository, options ...remote.Option) error {
	pusher, err := remote.NewPusher(options...)
	if err != nil {
		return err
	}
	for _, platform := range image.Platforms {
		for _, descriptor := range append([]oci.Descriptor{platform.Config}, platform.Layers...) {
			layer, err := partial.CompressedToLayer(stored{s, descriptor})
			if err == nil {
				err = pusher.Upload(ctx, to, layer)
			}
			if fail.Is(err, "bundle-base-needed") {
				return s.LeftOut("a layer of " + image.Name)
			} else if err != nil {
				return err
			}
		}
		if err := pusher.Put(ctx, to.Digest(platform.Manifest.Digest.String()), stored{s, platform.Manifest}); err != nil {
			return err
		}
	}
	tag := to.Tag(image.plainTag())
	root, err := s.keepingOthers(image, tag, append(slices.Clone(options), remote.WithContext(ctx)))
	if err != nil || root == nil {
		return err
	}
	return pusher.Put(ctx, tag, root)
}

// keepingOthers returns the manifest or index to tag. It keeps the platforms that the tag's index has now and the image lacks, since other
// nodes may pull them. It returns nil if the tag already has all of the image's platforms.
func (s Set) keepingOthers(image Image, tag name.Tag, options []remote.Option) (remote.Taggable, error) {
	own := stored{s, image.Root}
	present, err := remote.Get(tag, options...)
	if err != nil || !present.MediaType.IsIndex() || strings.Contains(image.Tag, "@") {
		return own, nil //nolint:nilerr // With no such tag there is nothing to keep, and any other fault shows in the push.
	}
	var index oci.Index
	if err := json.Unmarshal(present.Manifest, &index); err != nil {
		return nil, err
	}
	changed := false
	for _, platform := range image.Platforms {
		if !slices.ContainsFunc(index.Manifests, func(entry oci.Descriptor) bool { return entry.Digest == platform.Manifest.Digest }) {
			entry := platform.Manifest
			entry.Platform, changed = &oci.Platform{OS: "linux", Architecture: platform.Arch}, true
			index.Manifests = append(slices.DeleteFunc(index.Manifests, func(old oci.Descriptor) bool {
				return old.Platform != nil && old.Platform.OS == "linux" && old.Platform.Architecture == platform.Arch
			}), entry)
		}
	}
	if !changed {
		return nil, nil
	}
	return merged{render.JSON(index), present.MediaType}, nil
}

type merged struct {
	raw  []byte
	kind types.MediaType
}

func (m merged) RawManifest() ([]byte, error)        { return m.raw, nil }
func (m merged) MediaType() (types.MediaType, error) { return m.kind, nil }

// Extract writes a file to its path below root, unless it is there already. A file that is only in an absent base bundle must be there already.
func (s Set) Extract(ctx context.Context, file File, root *os.Root) error {
	path := filepath.FromSlash(file.Path)
	if present, err := root.Open(path); err == nil {
		got, _ := sum(ctx, present) // one that cannot be read is written anew
		if present.Close(); got == file.Digest {
			return nil
		}
	}
	content, holds := s.Read(file.Blob)
	if !holds {
		return s.LeftOut(file.String())
	}
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := root.OpenFile(path+".unfinished", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = sum(ctx, io.TeeReader(content, out))
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		return errors.Join(err, root.Remove(path+".unfinished"))
	}
	return root.Rename(path+".unfinished", path)
}
