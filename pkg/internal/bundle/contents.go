// Package bundle writes, verifies and reads the one file that is carried into a closed site. docs/bundles.md describes it.
package bundle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Format is the version of the bundles that this build writes, and the newest that it reads.
const Format = 1

// The entries of the tar that are not OCI's.
const (
	contentsName  = "kubejet-bundle.json"
	signatureName = contentsName + ".minisig"
	sumsName      = "SHA256SUMS"
	// ProgramName is where kubejet itself is, so that tar alone can take it out.
	ProgramName = "kubejet"
)

// CatalogueName is the name of the File that holds the checksums of the site's catalogue.
const CatalogueName = "catalogue"

// An add-on's chart is a File whose name has ChartPrefix. In the file tree they make a Helm repository at ChartsDir.
const (
	ChartPrefix = "chart "
	ChartsDir   = "charts"
)

// Contents is a bundle's index. It lists the digest of every other entry, so a signature of the index covers them all.
type Contents struct {
	Format int `json:"format"`
	// Kubernetes is the version that the bundle installs, and From the one that it upgrades, if any.
	Kubernetes    string   `json:"kubernetes"`
	From          string   `json:"from,omitempty"`
	Architectures []string `json:"architectures"`
	// Bases are the IDs of the earlier bundles that hold what this one lists and leaves out.
	Bases   []string `json:"bases,omitempty"`
	Files   []File   `json:"files"`
	Images  []Image  `json:"images"`
	Entries []Entry  `json:"entries"`
}

// Blob is content, known by its SHA-256.
type Blob struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
}

// BlobOf is the blob that a descriptor points at.
func BlobOf(descriptor oci.Descriptor) Blob { return Blob{descriptor.Digest, descriptor.Size} }

func (b Blob) path() string { return oci.ImageBlobsDir + "/sha256/" + b.Digest.Encoded() }

// Entry is a file of the tar.
type Entry struct {
	Name string `json:"name"`
	Blob
}

// File is a release file, a manifest, a chart or a file of the site's choice.
type File struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Arch    string `json:"architecture,omitempty"`
	// Source is the repository that a chart comes from.
	Source string `json:"source,omitempty"`
	// Path is its place in a file tree, which is its public URL less the scheme.
	Path string `json:"path"`
	// Checksum is the one by which the inventory or the catalogue knows it.
	Checksum string `json:"checksum"`
	Blob
}

func (f File) String() string {
	return strings.Join(strings.Fields(f.Name+" "+f.Version), " ") + forArch(f.Arch)
}

func forArch(arch string) string {
	if arch == "" {
		return ""
	}
	return " for " + arch
}

// Image is a container image, cut down to the bundle's architectures.
type Image struct {
	// Name is where it came from, with its tag.
	Name string `json:"name"`
	// Path is its repository below the root of a mirror.
	Path string `json:"path"`
	Tag  string `json:"tag"`
	// Core is set for an image that the cluster itself runs, which an inventory may call by another registry's name.
	Core bool `json:"core,omitempty"`
	// Root is what the tag points at: an index, or the manifest of the only platform.
	Root      oci.Descriptor `json:"root"`
	Platforms []Platform     `json:"platforms"`
}

// Platform is an image for one architecture.
type Platform struct {
	Arch     string           `json:"architecture"`
	Manifest oci.Descriptor   `json:"manifest"`
	Config   oci.Descriptor   `json:"config"`
	Layers   []oci.Descriptor `json:"layers"`
	// Upstream is the digest that the tag had in the source registry. Pods may name the image by that digest.
	Upstream digest.Digest `json:"upstream"`
}

// For is the image for an architecture.
func (i Image) For(arch string) (Platform, bool) {
	index := slices.IndexFunc(i.Platforms, func(p Platform) bool { return p.Arch == arch })
	if index < 0 {
		return Platform{}, false
	}
	return i.Platforms[index], true
}

// plainTag is its tag without the digest that may pin it.
func (i Image) plainTag() string {
	tag, _, _ := strings.Cut(i.Tag, "@")
	return tag
}

// Architectures are those that the image runs on.
func (i Image) Architectures() (names []string) {
	for _, platform := range i.Platforms {
		if platform.Arch != "" && !slices.Contains(names, platform.Arch) {
			names = append(names, platform.Arch)
		}
	}
	return names
}

// standsFor reports whether the image is the wanted one. The name of wanted must include its registry.
func (i Image) standsFor(wanted spec.Image) bool {
	_, name := wanted.Split()
	_, own := spec.Image{Repo: i.Path}.Split()
	if wanted.Role == spec.AddonRole {
		// A built-in add-on may name the image with the site's mirror as its prefix.
		return i.Name == wanted.String() || i.Tag == wanted.Tag && strings.HasSuffix(wanted.Repo, "/"+i.Path)
	}
	return i.Name == wanted.String() || i.Core && wanted.Role != "" && i.Tag == wanted.Tag && own == name
}

// outline returns the blobs that describe the image: its index, manifests and configs. layers returns the other blobs.
func (i Image) outline() []Blob {
	blobs := []Blob{BlobOf(i.Root)}
	for _, platform := range i.Platforms {
		blobs = append(blobs, BlobOf(platform.Manifest), BlobOf(platform.Config))
	}
	return blobs
}

func (i Image) layers() (blobs []Blob) {
	for _, platform := range i.Platforms {
		for _, layer := range platform.Layers {
			blobs = append(blobs, BlobOf(layer))
		}
	}
	return blobs
}

func (i Image) descriptors() []oci.Descriptor {
	all := []oci.Descriptor{i.Root}
	for _, platform := range i.Platforms {
		all = append(append(all, platform.Manifest, platform.Config), platform.Layers...)
	}
	return all
}

// Blobs are all that the image is made of, each once.
func (i Image) Blobs() []Blob { return distinct(append(i.outline(), i.layers()...)) }

// bulk returns the blobs of all files and image layers. A bundle may omit these if its base bundle has them.
func (c Contents) bulk() (blobs []Blob) {
	for _, file := range c.Files {
		blobs = append(blobs, file.Blob)
	}
	for _, image := range c.Images {
		blobs = append(blobs, image.layers()...)
	}
	return blobs
}

func distinct(blobs []Blob) []Blob {
	slices.SortFunc(blobs, func(a, b Blob) int { return cmp.Compare(a.Digest, b.Digest) })
	return slices.Compact(blobs)
}

// describe names a tar entry for the user, by the files and images that it belongs to.
func (c Contents) describe(entry Entry) string {
	var owners []string
	for _, file := range c.Files {
		if file.Digest == entry.Digest {
			owners = append(owners, file.String())
		}
	}
	for _, image := range c.Images {
		if slices.Contains(image.Blobs(), entry.Blob) {
			owners = append(owners, "the image "+image.Name)
		}
	}
	return cmp.Or(strings.Join(owners, ", "), entry.Name)
}
