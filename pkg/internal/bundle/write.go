package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"aead.dev/minisign"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// containerdName is the annotation from which containerd takes the name of an image that it imports.
const containerdName = "io.containerd.image.name"

// Source opens a blob.
type Source func(Blob) (io.ReadCloser, error)

// Draft is a bundle that has yet to be written. Its Format, Bases and Entries are filled in then.
type Draft struct {
	Contents
	Source Source
	// Base and Key may be nil.
	Base *Bundle
	Key  *minisign.PrivateKey
}

// member is a tar entry with the function that opens its content.
type member struct {
	Entry
	open Source
}

func inline(name string, content []byte) member {
	return member{Entry{name, Blob{digest.FromBytes(content), int64(len(content))}}, func(Blob) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}}
}

// layout is the two files that make a folder of blobs an OCI image layout.
func layout(manifests []oci.Descriptor) []member {
	return []member{
		inline(oci.ImageLayoutFile, render.JSON(oci.ImageLayout{Version: oci.ImageLayoutVersion})),
		inline(oci.ImageIndexFile, render.JSON(oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests})),
	}
}

func named(root oci.Descriptor, name string) oci.Descriptor {
	return oci.Descriptor{
		MediaType: root.MediaType, Digest: root.Digest, Size: root.Size, Annotations: map[string]string{oci.AnnotationRefName: name, containerdName: name},
	}
}

// members are the entries in their order. Nothing in them depends on the time or on the order of the draft's lists.
func (d Draft) members() []member {
	contents := d.Contents
	contents.Format, contents.Bases, contents.Entries = Format, nil, nil
	contents.Files = slices.SortedFunc(slices.Values(d.Files), func(a, b File) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Digest, b.Digest)) })
	contents.Images = slices.SortedFunc(slices.Values(d.Images), func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })

	left := map[Blob]bool{}
	if d.Base != nil {
		contents.Bases = append(slices.Clone(d.Base.Bases), d.Base.ID)
		for _, blob := range d.Base.bulk() {
			left[blob] = true
		}
	}
	var own []member
	for _, file := range contents.Files {
		// Always include the catalogue. Without it the bundle could not be used alone, even on nodes that have everything from its base.
		if file.Name == CatalogueName {
			delete(left, file.Blob)
		}
		if file.Name == ProgramName && !left[file.Blob] {
			own, left[file.Blob] = append(own, member{Entry{ProgramName, file.Blob}, d.Source}), true
		}
	}
	blobs, manifests := slices.DeleteFunc(contents.bulk(), func(blob Blob) bool { return left[blob] }), []oci.Descriptor{}
	for _, image := range contents.Images {
		blobs, manifests = append(blobs, image.outline()...), append(manifests, named(image.Root, image.Name))
	}
	body := append(layout(manifests), own...)
	for _, blob := range distinct(blobs) {
		body = append(body, member{Entry{blob.path(), blob}, d.Source})
	}
	for _, each := range body {
		contents.Entries = append(contents.Entries, each.Entry)
	}

	index := render.JSON(contents)
	head := []member{inline(contentsName, index)}
	if d.Key != nil {
		head = append(head, inline(signatureName, sign(*d.Key, index)))
	}
	var sums strings.Builder
	for _, each := range head {
		sums.WriteString(sumLine(each.Entry))
	}
	return slices.Concat(head, []member{inline(sumsName, []byte(sums.String()))}, body)
}

func sumLine(entry Entry) string { return entry.Digest.Encoded() + "  " + entry.Name + "\n" }

// sign signs the index. It sets fixed comments, because minisign's default comment holds the time and would make each bundle differ.
func sign(key minisign.PrivateKey, index []byte) []byte {
	hashed := minisign.NewReader(bytes.NewReader(index))
	_, _ = io.Copy(io.Discard, hashed) // it reads from memory
	return hashed.SignWithComments(key, "file:"+contentsName, "signature of a kubejet bundle")
}

// Write writes the bundle to a file or, with a partSize above zero, to parts of at most that size. It returns their paths.
func (d Draft) Write(ctx context.Context, path string, partSize int64) ([]string, error) {
	out := &partWriter{path: path, limit: partSize / blockSize * blockSize}
	defer out.discard()
	if err := writeTar(ctx, out, d.members()); err != nil {
		return nil, err
	}
	return out.commit()
}

func writeTar(ctx context.Context, out io.Writer, members []member) error {
	archive := tar.NewWriter(out)
	for _, each := range members {
		header := &tar.Header{Name: each.Name, Size: each.Size, Mode: 0o644, ModTime: time.Unix(0, 0)}
		if each.Name == ProgramName {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		content, err := each.open(each.Blob)
		if err != nil {
			return err
		}
		got, err := sum(ctx, io.TeeReader(content, archive))
		if content.Close(); err != nil {
			return err
		} else if got != each.Digest {
			return fmt.Errorf("%s has changed since it was verified", each.Digest)
		}
	}
	return archive.Close()
}

// sum reads in pieces, so that Ctrl-C does not wait for a large blob.
func sum(ctx context.Context, content io.Reader) (digest.Digest, error) {
	digester, buffer := digest.SHA256.Digester(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		if copied, err := io.CopyBuffer(digester.Hash(), io.LimitReader(content, 16<<20), buffer); err != nil || copied == 0 {
			return digester.Digest(), err
		}
	}
	return "", context.Cause(ctx)
}
