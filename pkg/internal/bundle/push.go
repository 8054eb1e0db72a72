package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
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
// If the tag has another image for one of the architectures, it returns ErrTagTaken, unless replace is set.
func (s Set) Push(ctx context.Context, image Image, to name.Repository, replace bool, options ...remote.Option) error {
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
	present, err := remote.Get(tag, append(slices.Clone(options), remote.WithContext(ctx))...)
	switch refusal, answered := errors.AsType[*transport.Error](err); {
	case answered && refusal.StatusCode == http.StatusNotFound:
		return pusher.Put(ctx, tag, stored{s, image.Root})
	// The tag may well have something, which a push would then replace.
	case err != nil:
		return err
	case present.Digest.String() == image.Root.Digest.String():
		return nil
	// Pods ask for such an image by its digest, so any tag will do to keep it in the registry.
	case strings.Contains(image.Tag, "@"):
		return pusher.Put(ctx, to.Tag(strings.Replace(image.Root.Digest.String(), ":", "-", 1)), stored{s, image.Root})
	}
	root, err := keepingOthers(image, present, replace)
	if err != nil || root == nil {
		return err
	}
	return pusher.Put(ctx, tag, root)
}

// ErrTagTaken says that a tag has another image than the one that was to be pushed.
var ErrTagTaken = errors.New("the tag has another image")

// keepingOthers returns the index to tag. It keeps the platforms that the tag has now, since other nodes may pull them.
// It returns nil if the tag has all of the image's platforms already.
func keepingOthers(image Image, present *remote.Descriptor, replace bool) (remote.Taggable, error) {
	index, err := indexOf(present)
	if err != nil {
		return nil, err
	}
	changed := false
	for _, platform := range lists.Filter(image.Platforms, func(p Platform) bool { return p.Arch != "" }) {
		sameArch := func(entry oci.Descriptor) bool {
			return entry.Platform != nil && entry.Platform.OS == "linux" && entry.Platform.Architecture == platform.Arch
		}
		if old, has := lists.Find(index.Manifests, sameArch); has {
			if same, err := holds(present, old, platform); err != nil {
				return nil, err
			} else if same {
				continue
			} else if !replace {
				return nil, ErrTagTaken
			}
		}
		entry := platform.Manifest
		entry.Platform, changed = &oci.Platform{OS: "linux", Architecture: platform.Arch}, true
		index.Manifests = append(slices.DeleteFunc(index.Manifests, sameArch), entry)
	}
	if !changed {
		return nil, nil
	}
	return merged{render.JSON(index), types.MediaType(index.MediaType)}, nil
}

// holds reports whether one of the tag's builds is this one. `docker push` gives an image another manifest, and keeps its config.
func holds(present *remote.Descriptor, entry oci.Descriptor, platform Platform) (bool, error) {
	if entry.Digest == platform.Manifest.Digest {
		return true, nil
	}
	var build v1.Image
	index, err := present.ImageIndex()
	if present.MediaType.IsIndex() && err == nil {
		build, err = index.Image(v1.Hash{Algorithm: entry.Digest.Algorithm().String(), Hex: entry.Digest.Encoded()})
	} else {
		build, err = present.Image()
	}
	if err != nil {
		return false, err
	}
	config, err := build.ConfigName()
	return config.String() == platform.Config.Digest.String(), err
}

// indexOf is the index that a tag has, or one that lists the tag's single image.
func indexOf(present *remote.Descriptor) (index oci.Index, err error) {
	if present.MediaType.IsIndex() {
		index.MediaType = string(present.MediaType)
		err = json.Unmarshal(present.Manifest, &index)
		return index, err
	}
	single, err := present.Image()
	if err != nil {
		return index, err
	}
	config, err := single.ConfigFile()
	if err != nil {
		return index, err
	}
	index.SchemaVersion, index.MediaType = 2, oci.MediaTypeImageIndex
	index.Manifests = []oci.Descriptor{{
		MediaType: string(present.MediaType), Digest: digest.Digest(present.Digest.String()), Size: present.Size,
		Platform: &oci.Platform{OS: config.OS, Architecture: config.Architecture, Variant: config.Variant},
	}}
	return index, nil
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
