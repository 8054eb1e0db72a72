package bundle

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Set is bundles that are used together, such as a bundle and its base. If several list the same file or image, the first is used.
type Set []*Bundle

// Close closes them all.
func (s Set) Close() {
	for _, each := range s {
		each.Close()
	}
}

// Read gives a blob's content.
func (s Set) Read(blob Blob) (*io.SectionReader, bool) {
	for _, each := range s {
		if at, holds := each.blobs[blob.Digest]; holds {
			return each.checkedSection(at), true
		}
	}
	return nil, false
}

// Complete reports whether they hold all that they list.
func (s Set) Complete() bool {
	return !slices.ContainsFunc(s, func(each *Bundle) bool {
		return slices.ContainsFunc(each.bulk(), func(blob Blob) bool { return !s.Holds(blob) })
	})
}

// Holds reports whether one of them has the blob.
func (s Set) Holds(blob Blob) bool {
	_, holds := s.Read(blob)
	return holds
}

// Open is the set as a Source.
func (s Set) Open(blob Blob) (io.ReadCloser, error) {
	content, holds := s.Read(blob)
	if !holds {
		return nil, s.LeftOut(blob.Digest.String())
	}
	return io.NopCloser(content), nil
}

// Catalogues gives the content of each bundle's catalogue, with the bundle's path.
func (s Set) Catalogues() iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		for _, each := range s {
			for _, file := range each.Files {
				if file.Name != CatalogueName {
					continue
				}
				if content, holds := s.Read(file.Blob); holds && !yield(each.Path, content) {
					return
				}
			}
		}
	}
}

// File finds a file by its checksum.
func (s Set) File(wanted spec.Artifact) (File, error) {
	name := strings.TrimSpace(wanted.Name + " " + wanted.Version)
	for _, each := range s {
		if i := slices.IndexFunc(each.Files, func(f File) bool { return f.Checksum == wanted.Checksum }); i >= 0 && !s.Holds(each.Files[i].Blob) {
			return File{}, s.LeftOut(name)
		} else if i >= 0 {
			return each.Files[i], nil
		}
	}
	var others []string
	for _, each := range s {
		for _, file := range each.Files {
			if file.Name == wanted.Name {
				others = append(others, file.String()+", "+file.Checksum)
			}
		}
	}
	return File{}, s.lacks(name+" with the checksum "+wanted.Checksum, others)
}

// Image finds an image by its name, which must include the registry. Some of its layers may be only in a base bundle.
func (s Set) Image(wanted spec.Image, arch string) (Platform, error) {
	var others []string
	for _, each := range s {
		for _, image := range each.Images {
			if platform, has := image.For(arch); has && image.standsFor(wanted) {
				return platform, nil
			} else if image.standsFor(spec.Image{Repo: wanted.Repo, Tag: image.Tag, Role: wanted.Role}) {
				others = append(others, image.Name+forArch(strings.Join(image.Architectures(), ", ")))
			}
		}
	}
	return Platform{}, s.lacks("the image "+wanted.String()+forArch(arch), others)
}

func (s Set) lacks(what string, others []string) *fail.Problem {
	if unopened, has := lists.Find(s, func(each *Bundle) bool { return each.absent != nil }); has {
		return fail.List(unopened.absent)[0]
	}
	problem := &fail.Problem{
		ID: "bundle-lacks", Cause: "the bundle lacks " + what,
		Next: "Have a bundle made from the file that `kubejet status --describe FILE` writes, or set the inventory's versions to those of `kubejet bundle list`.",
	}
	if len(others) > 0 {
		problem.Detail = "it has " + strings.Join(others, "\nit has ")
	}
	return problem
}

// LeftOut returns the error for content that a bundle lists but does not hold, because it is in a base bundle that was not given.
func (s Set) LeftOut(what string) *fail.Problem {
	var absent []string
	for _, each := range s {
		for _, id := range each.Bases {
			if !slices.ContainsFunc(s, func(other *Bundle) bool { return other.ID == id }) && !slices.Contains(absent, id) {
				absent = append(absent, id)
			}
		}
	}
	if len(absent) == 0 {
		return s.lacks(what, nil)
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "bundle-base-needed", Cause: fmt.Sprintf("%s is not in this bundle, but in the earlier bundle %s", what, strings.Join(absent, " or ")),
		Next: "Give that one too, with one more --bundle. `kubejet bundle list FILE` shows a bundle's ID.",
	}
}

// Lists reports whether a bundle, which may be nil, holds the blob or leaves it to a base.
func (b *Bundle) Lists(blob Blob) bool { return b != nil && slices.Contains(b.bulk(), blob) }

// LeftToBase returns the size of the image's layers that the bundle leaves to a base, and whether those are all of its layers.
func (b *Bundle) LeftToBase(image Image) (bytes int64, all bool) {
	layers := distinct(image.layers())
	absent := lists.Reject(layers, b.Holds)
	for _, layer := range absent {
		bytes += layer.Size
	}
	return bytes, len(absent) > 0 && len(absent) == len(layers)
}

// BlobOfFile finds a file that a bundle, which may be nil, lists.
func (b *Bundle) BlobOfFile(checksum string) (Blob, bool) {
	if b != nil {
		if i := slices.IndexFunc(b.Files, func(f File) bool { return f.Checksum == checksum }); i >= 0 {
			return b.Files[i].Blob, true
		}
	}
	return Blob{}, false
}
