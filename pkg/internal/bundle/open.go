package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"aead.dev/minisign"
	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const (
	copyAgain = "Copy it again from where it was made."
	// maxIndex bounds what is read into memory, far above the index of any real bundle.
	maxIndex = 32 << 20
)

// Bundle is a bundle whose index has been verified. No byte of its content is given out before that has been too.
type Bundle struct {
	Contents
	Path string
	// ID is the start of the digest of its index.
	ID string
	// Signer is the ID of the key that the bundle's signature names, or "" if it is unsigned.
	Signer string
	Size   int64

	// trusted is set if the signature has been checked with the user's key.
	trusted bool
	parts   *parts
	blobs   map[digest.Digest]span
	entries []placedEntry
	// sound holds the spans that have been read and found right.
	sound sync.Map
	// absent is why the file could not be opened, for a bundle that only stands in for it.
	absent error
}

// span is where an entry's content lies.
type span struct{ offset, size int64 }

// Open reads a bundle from end to end and verifies it. With a key, it must carry that key's signature.
func Open(ctx context.Context, path string, key *minisign.PublicKey) (*Bundle, error) {
	b, err := OpenIndex(path, key)
	if err != nil {
		return nil, err
	}
	if err := b.verify(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// OpenIndex verifies a bundle's structure, its index and its signature, which takes no time whatever its size. Its content is verified when it is first read.
func OpenIndex(path string, key *minisign.PublicKey) (*Bundle, error) {
	pieces, err := openParts(path)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	b := &Bundle{Path: path, Size: pieces.size(), parts: pieces, blobs: map[digest.Digest]span{}}
	spans, cut, err := b.scan()
	if err == nil {
		err = b.readIndex(spans, cut, key)
	}
	if err == nil {
		err = b.locate(spans, cut)
	}
	if err != nil {
		b.Close()
		return nil, fail.Default(fail.Refused, err)
	}
	return b, nil
}

// Absent stands in for a bundle that cannot be opened. It holds nothing, so only a command that needs it fails.
func Absent(path string, why error) *Bundle { return &Bundle{Path: path, absent: why} }

// Close ends all reading from it.
func (b *Bundle) Close() {
	if b.absent == nil {
		b.parts.close()
	}
}

// Holds reports whether the blob is in the bundle itself, and not left to a base.
func (b *Bundle) Holds(blob Blob) bool {
	_, holds := b.blobs[blob.Digest]
	return holds
}

func (b *Bundle) section(at span) *io.SectionReader {
	return io.NewSectionReader(b.parts, at.offset, at.size)
}

func (b *Bundle) damaged(at span, what string) *fail.Problem {
	return &fail.Problem{ID: "bundle-damaged", Cause: fmt.Sprintf("%s is damaged: %s", b.parts.names(at.offset, at.size), what), Next: copyAgain}
}

func (b *Bundle) cutShort(what string) *fail.Problem {
	return &fail.Problem{ID: "bundle-cut", Cause: fmt.Sprintf("%s is cut short: it ends %s", b.parts.names(b.Size, 0), what), Next: copyAgain}
}

func (b *Bundle) unsafe(name string) *fail.Problem {
	return &fail.Problem{
		ID: "bundle-unsafe", Cause: fmt.Sprintf("%s holds %q, which is a link or a path that leads out of the bundle", b.Path, name),
		Next: "kubejet did not write that. Do not unpack it, and find out who has changed it.",
	}
}

func (b *Bundle) notOurs() *fail.Problem {
	return &fail.Problem{
		ID: "not-a-bundle", Cause: b.Path + " is not a kubejet bundle, or its start is damaged",
		Next: "Name a file that `kubejet bundle create` wrote. If it was compressed since, uncompress it first.",
	}
}

// scan finds the entries, and makes sure that there is nothing between or after them. Those that are not whole are left out.
func (b *Bundle) scan() (spans map[string]span, cut bool, err error) {
	spans = map[string]span{}
	whole := io.NewSectionReader(b.parts, 0, b.Size)
	archive := tar.NewReader(whole)
	for last, end := "", int64(0); ; {
		header, err := archive.Next()
		next := (end + blockSize - 1) / blockSize * blockSize
		switch {
		case header == nil && last == "":
			return nil, false, b.notOurs()
		case header == nil && next+2*blockSize > b.Size:
			return spans, true, nil
		case errors.Is(err, io.EOF) && b.zeros(span{end, b.Size - end}):
			return spans, false, nil
		case header == nil || !b.zeros(span{end, next - end}):
			return nil, false, b.damaged(span{end, next + blockSize - end}, "its structure is broken after "+b.nameOf(spans, last))
		}
		offset, _ := whole.Seek(0, io.SeekCurrent) // it only tells the position
		last, end = path.Clean(header.Name), offset+header.Size
		switch _, twice := spans[last]; {
		case !fs.ValidPath(last) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir:
			return nil, false, b.unsafe(header.Name)
		case twice:
			return nil, false, b.damaged(span{offset, 0}, "it holds "+last+" twice")
		case end > b.Size:
			return spans, true, nil
		case header.Typeflag == tar.TypeReg:
			spans[last] = span{offset, header.Size}
		}
	}
}

// nameOf describes an entry of a bundle that could not be scanned to its end.
func (b *Bundle) nameOf(spans map[string]span, name string) string {
	if b.readIndex(spans, true, nil) == nil {
		if i := slices.IndexFunc(b.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
			return b.describe(b.Entries[i])
		}
	}
	return name
}

func (b *Bundle) zeros(at span) bool {
	for section, buffer := b.section(at), make([]byte, blockSize); ; {
		n, err := section.Read(buffer)
		if len(bytes.Trim(buffer[:n], "\x00")) > 0 || err != nil && !errors.Is(err, io.EOF) {
			return false
		} else if err != nil {
			return true
		}
	}
}

func (b *Bundle) small(at span) []byte {
	content, _ := io.ReadAll(io.LimitReader(b.section(at), maxIndex)) // what is missing from it fails its checksum
	return content
}

func (b *Bundle) readIndex(spans map[string]span, cut bool, key *minisign.PublicKey) error {
	if _, has := spans[sumsName]; !has && cut {
		return b.cutShort("before its index is whole")
	} else if _, has := spans[contentsName]; !has {
		return b.notOurs()
	}
	index, sums, signature := b.small(spans[contentsName]), string(b.small(spans[sumsName])), b.small(spans[signatureName])
	indexSum := sumLine(inline(contentsName, index).Entry)
	wanted := indexSum
	if len(signature) > 0 {
		wanted += sumLine(inline(signatureName, signature).Entry)
	}
	if err := b.checkSignature(index, signature, key); err != nil {
		return err
	}
	var version struct{ Format int }
	if err := json.Unmarshal(index, &version); err == nil && version.Format > Format && strings.HasPrefix(sums, indexSum) {
		return &fail.Problem{
			ID: "bundle-too-new", Cause: fmt.Sprintf("%s has the format %d, and this kubejet reads up to %d", b.Path, version.Format, Format),
			Next: fmt.Sprintf("Use the kubejet that is in it: tar -xf %s %s", b.Path, ProgramName),
		}
	}
	if sums != wanted || json.Unmarshal(index, &b.Contents) != nil {
		return b.damaged(spans[contentsName], "its index, "+contentsName+", does not match "+sumsName)
	}
	b.ID = digest.FromBytes(index).Encoded()[:12]
	return b.checkIndex()
}

func (b *Bundle) checkSignature(index, signature []byte, key *minisign.PublicKey) error {
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) == nil {
		b.Signer = fmt.Sprintf("%016X", parsed.KeyID)
	}
	problem := &fail.Problem{ID: "bundle-signature", Next: "Do not use it. Have it made again with --sign-key, or check that --verify-key names the right key."}
	switch {
	case key == nil || minisign.Verify(*key, index, signature):
		b.trusted = key != nil
		return nil
	case len(signature) == 0:
		problem.Cause = b.Path + " is not signed"
	case b.Signer != "" && parsed.KeyID != key.ID():
		problem.Cause = fmt.Sprintf("%s has the signature of the key %s, not of %016X", b.Path, b.Signer, key.ID())
	default:
		problem.Cause = "the signature of " + b.Path + " does not fit its index, " + contentsName + ", so one of them has been changed"
	}
	return problem
}

// checkIndex refuses an index with unsafe paths, invalid digests or conflicting checksums.
// A matching checksum does not make an index trustworthy, since anyone can write both.
func (b *Bundle) checkIndex() error {
	blobs := b.bulk()
	for _, entry := range b.Entries {
		blobs = append(blobs, entry.Blob)
	}
	for _, image := range b.Images {
		if blobs = append(blobs, image.outline()...); !fs.ValidPath(image.Path) {
			return b.unsafe(image.Path)
		}
		for _, platform := range image.Platforms {
			blobs = append(blobs, Blob{Digest: platform.Upstream})
		}
	}
	for _, file := range b.Files {
		if !fs.ValidPath(file.Path) || file.Path == "." {
			return b.unsafe(file.Path)
		}
		if algorithm, _, _ := strings.Cut(file.Checksum, ":"); algorithm != "sha512" && file.Checksum != file.Digest.String() {
			return b.damaged(span{}, "its index gives "+file.String()+" two checksums")
		}
	}
	for _, blob := range blobs {
		if blob.Digest.Validate() != nil || blob.Digest.Algorithm() != digest.SHA256 {
			return b.unsafe(string(blob.Digest))
		}
	}
	return nil
}

// locate notes where each entry of the index lies, and makes sure that the bundle has those and no other.
func (b *Bundle) locate(spans map[string]span, cut bool) (errs error) {
	for _, name := range []string{contentsName, signatureName, sumsName} {
		delete(spans, name)
	}
	for _, entry := range b.Entries {
		at, has := spans[entry.Name]
		if delete(spans, entry.Name); !has && cut {
			return errors.Join(errs, b.cutShort("in "+b.describe(entry)))
		} else if !has {
			errs = errors.Join(errs, b.damaged(span{0, b.Size}, "it lacks "+b.describe(entry)))
		}
		b.blobs[entry.Digest], b.entries = at, append(b.entries, placedEntry{entry, at})
	}
	switch {
	case errs != nil:
		return errs
	case cut:
		return b.cutShort("without its end mark")
	case len(spans) > 0:
		return b.damaged(span{0, b.Size}, "its index does not list "+strings.Join(slices.Sorted(maps.Keys(spans)), ", "))
	}
	return nil
}

// CheckReplaceable refuses a path that holds anything but a bundle.
func CheckReplaceable(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		defer file.Close()
		if header, err := tar.NewReader(file).Next(); errors.Is(err, io.EOF) || err == nil && header.Name == contentsName {
			return nil
		}
	}
	return &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is not a bundle", Next: "Name another file."}
}
