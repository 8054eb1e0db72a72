package artifact

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	specs "github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file fills the cache from a donor: a cluster member that has a program or an image which the mirror lacks.

// Donor is a member to copy from.
type Donor struct {
	Host                Runner
	BinDir, Snapshotter string
}

// Copy is a file that came from a donor. A Repacked one is not the release file, and so could not be verified.
type Copy struct {
	bundle.Blob
	Repacked bool
}

func (p Donor) give(ctx context.Context, to io.Writer, args ...string) (string, error) {
	return p.Host.Run(ctx, remote.Command{Name: "give " + args[0], Script: render.Script("give"), Args: append([]string{p.BinDir}, args...), Stdout: to, Secret: true})
}

// take runs give.sh on the donor and puts its output into the cache. If sum is set, output with another checksum is rejected.
func (s *Store) take(ctx context.Context, from Donor, sum digest.Digest, args ...string) (bundle.Blob, error) {
	partials := filepath.Join(s.dir, "partial")
	if err := os.MkdirAll(partials, 0o700); err != nil {
		return bundle.Blob{}, cacheProblem(err)
	}
	file, err := os.CreateTemp(partials, "peer-")
	if err != nil {
		return bundle.Blob{}, cacheProblem(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err = from.give(ctx, file, args...); err == nil && sum != "" {
		err = matches(io.NewSectionReader(file, 0, math.MaxInt64), sum)
	}
	if err != nil {
		return bundle.Blob{}, err
	}
	blob, err := s.Adopt(ctx, file.Name())
	if err == nil {
		s.copiedBlobs.Store(blob.Digest, true)
	}
	return blob, err
}

// CopyFile takes a program from the donor's folder dir. A lone binary has to match its checksum, where that is known.
func (s *Store) CopyFile(ctx context.Context, file spec.Artifact, from Donor, dir string) (copied Copy, err error) {
	sum := digest.Digest(file.Checksum)
	if !file.Verifiable() {
		sum, copied.Repacked = "", true
	}
	switch {
	case slices.Contains([]string{"kubelet", "kubeadm", "kubectl", "runc"}, file.Name):
		copied.Blob, err = s.take(ctx, from, sum, "binary", path.Join(dir, file.Name))
	case file.Verifiable():
		if copied.Blob, err = s.take(ctx, from, sum, "release", file.Checksum); err == nil {
			break
		}
		fallthrough
	default:
		copied.Repacked = true
		copied.Blob, err = s.take(ctx, from, "", "programs", file.Name, dir)
	}
	if err == nil {
		s.copiedFiles.Store(file.Checksum, copied)
	}
	return copied, err
}

// CopiedFile is what CopyFile has taken for the file.
func (s *Store) CopiedFile(file spec.Artifact) (Copy, bool) {
	copied, has := s.copiedFiles.Load(file.Checksum)
	if !has {
		return Copy{}, false
	}
	return copied.(Copy), true
}

// CopiedImage reports whether the image was copied from a donor.
func (s *Store) CopiedImage(image spec.Image, arch string) bool {
	_, has := s.copiedImages.Load(pulledKey{image.String(), arch})
	return has
}

// CopyImage takes an image from a donor as it is. If containerd has discarded its layers there, it is rebuilt with one layer and another digest.
func (s *Store) CopyImage(ctx context.Context, image spec.Image, arch string, from Donor) (rebuilt bool, err error) {
	platform, config, err := s.outlineOn(ctx, from, image, arch)
	if err != nil {
		return false, err
	}
	held, err := from.Host.Run(ctx, remote.Command{Name: "list blobs", Script: render.Script("images"), Args: []string{from.BinDir, "held"}, Secret: true})
	if err != nil {
		return false, err
	}
	rebuilt = slices.ContainsFunc(platform.Layers, func(layer oci.Descriptor) bool { return !strings.Contains(held, layer.Digest.String()) })
	switch {
	case rebuilt && strings.Contains(image.Tag, "@"):
		return true, errors.New("its pods name it by its digest, and containerd has discarded its layers")
	case rebuilt:
		platform, err = s.rebuild(ctx, from, arch, config)
	default:
		for _, layer := range platform.Layers {
			if err == nil {
				_, err = s.take(ctx, from, layer.Digest, "blob", layer.Digest.String())
			}
		}
	}
	if err == nil {
		s.copiedImages.Store(pulledKey{image.String(), arch}, platform)
	}
	return rebuilt, err
}

// outlineOn reads an image's manifest and config, which containerd keeps even without the layers.
func (s *Store) outlineOn(ctx context.Context, from Donor, image spec.Image, arch string) (platform bundle.Platform, config []byte, err error) {
	read := func(sum digest.Digest) ([]byte, error) {
		if err := sum.Validate(); err != nil {
			return nil, err
		}
		content, err := from.give(ctx, nil, "blob", sum.String())
		if err != nil {
			return nil, err
		}
		return []byte(content), s.keepCopied(ctx, sum, []byte(content))
	}
	named, err := from.give(ctx, nil, "digest", FullName(image))
	platform = bundle.Platform{Arch: arch, Upstream: digest.Digest(strings.TrimSpace(named))}
	var manifest document
	for next := (oci.Descriptor{Digest: platform.Upstream}); err == nil && manifest.Config.Digest == ""; {
		manifest = document{}
		if manifest.raw, err = read(next.Digest); err == nil {
			err = json.Unmarshal(manifest.raw, &manifest)
		}
		if manifest.MediaType = cmp.Or(manifest.MediaType, oci.MediaTypeImageManifest); err == nil && manifest.Config.Digest == "" {
			next, err = manifest.entryFor(arch)
		}
	}
	if err == nil {
		config, err = read(manifest.Config.Digest)
	}
	platform.Manifest, platform.Config, platform.Layers = manifest.descriptor(), bare(manifest.Config), storedLayers(manifest)
	return platform, config, err
}

func (s *Store) keepCopied(ctx context.Context, sum digest.Digest, content []byte) error {
	s.copiedBlobs.Store(sum, true)
	return s.save(ctx, sum, inMemory(content))
}

// rebuild makes an image with the same files and settings from the snapshot that the donor's containers start from.
func (s *Store) rebuild(ctx context.Context, from Donor, arch string, config []byte) (platform bundle.Platform, err error) {
	var settings oci.Image
	if err := json.Unmarshal(config, &settings); err != nil {
		return platform, err
	}
	layer, err := s.take(ctx, from, "", "snapshot", from.Snapshotter, identity.ChainID(settings.RootFS.DiffIDs).String())
	if err != nil {
		return platform, err
	}
	packed, err := s.open(layer.Digest)
	if err != nil {
		return platform, err
	}
	defer packed.Close()
	files, err := gzip.NewReader(packed)
	if err != nil {
		return platform, err
	}
	unpacked, err := digest.FromReader(files)
	if err != nil {
		return platform, err
	}
	config = render.Overlay(config, render.JSON(map[string]any{"history": nil, "rootfs": oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{unpacked}}}))
	platform = bundle.Platform{
		Arch: arch, Config: describe(oci.MediaTypeImageConfig, config),
		Layers: []oci.Descriptor{{MediaType: oci.MediaTypeImageLayerGzip, Digest: layer.Digest, Size: layer.Size}},
	}
	manifest := render.JSON(oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, Config: platform.Config, Layers: platform.Layers})
	platform.Manifest = describe(oci.MediaTypeImageManifest, manifest)
	platform.Upstream = platform.Manifest.Digest
	return platform, errors.Join(s.keepCopied(ctx, platform.Config.Digest, config), s.keepCopied(ctx, platform.Manifest.Digest, manifest))
}
