// Package artifact gets release files and images, from their sources or from a bundle, and verifies them.
package artifact

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Store is what the operator's machine can send to hosts: its bundles, or else its cache.
type Store struct {
	// Bundles, if there are any, are the only source. Nothing is then asked of the network.
	Bundles bundle.Set

	dir   string
	slots *semaphore.Weighted
	// pulled has a bundle.Platform for each pulledKey.
	pulled sync.Map
	// indexes caches Helm repository indexes. The key is the URL and the host that asks, and the value is a function that returns the Index.
	indexes sync.Map
	// These hold what came from donors: a Copy by checksum, a bundle.Platform by pulledKey, and the digests of both.
	copiedFiles, copiedImages, copiedBlobs sync.Map
}

type pulledKey struct{ name, arch string }

// NewStore keeps its cache in dir.
func NewStore(dir string) *Store {
	return &Store{dir: dir, slots: semaphore.NewWeighted(parallelDownloads)}
}

// hereOrThere tries from this machine and then from the host, since a mirror inside a site is often closed to the operator.
func hereOrThere(ctx context.Context, via Origin, try func(Origin) error) error {
	direct := try(via.here())
	if !fromSource(direct) || via.Host == nil || ctx.Err() != nil {
		return direct
	}
	err := try(via)
	if !fromSource(err) || fail.List(err)[0].ID != "" {
		return err
	}
	reason := ReasonOf(err)
	if unanswered(err) && !unanswered(direct) {
		reason = ReasonOf(direct)
	}
	if direct.Error() == err.Error() {
		return err
	}
	return &Failure{reason, fmt.Sprintf("from this machine: %v\nfrom %s: %v", direct, via.Host.Name(), err)}
}

func (o Origin) file(file spec.Artifact) source {
	return func(ctx context.Context, offset int64) (io.ReadCloser, bool, error) {
		return o.stream(ctx, o.withLogin(file.URL, spec.Mirror{}), offset)
	}
}

// Fetch downloads a file into the cache or, with bundles, checks that they hold it. Open then returns the file.
func (s *Store) Fetch(ctx context.Context, file spec.Artifact, via Origin) error {
	if !file.Verifiable() {
		return &fail.Problem{
			ID: "file-unavailable", Cause: fmt.Sprintf("cannot download %s %s, since kubejet knows no checksum of it", file.Name, file.Version),
			Next: fmt.Sprintf("Set %s to sha256:HEX from the project's release page.", file.ChecksumVariable),
		}
	}
	if len(s.Bundles) > 0 {
		_, err := s.Bundles.File(file)
		return err
	}
	return fileProblem(ctx, file, hereOrThere(ctx, via, func(o Origin) error {
		return twice(ctx, func() error { return s.save(ctx, digest.Digest(file.Checksum), o.file(file)) })
	}))
}

// CheckFile downloads and verifies a file, whatever the cache holds.
func (o Origin) CheckFile(ctx context.Context, file spec.Artifact) error {
	return fileProblem(ctx, file, twice(ctx, func() error {
		content, _, err := o.file(file)(ctx, 0)
		if err != nil {
			return err
		}
		defer content.Close()
		return matches(content, digest.Digest(file.Checksum))
	}))
}

func fileProblem(ctx context.Context, file spec.Artifact, err error) error {
	if !fromSource(err) || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	problem := &fail.Problem{
		ID: "file-unavailable", Cause: fmt.Sprintf("cannot download %s from %s", file.Name, file.Source()), Detail: err.Error(), Err: err,
		Next: cmp.Or(adviceOn(err), fmt.Sprintf("Put the file on the mirror, or correct %s in the inventory.", file.URLVariable)),
	}
	switch ReasonOf(err) {
	case NoName:
		problem.Next = fmt.Sprintf("Point %s at the site's mirror, or add the name in it to DNS or /etc/hosts.", file.URLVariable)
	case WebPage:
		problem.ID, problem.Cause, problem.Detail = "file-checksum", fmt.Sprintf("%s is a web page, not %s", file.Source(), file.Name), ""
		problem.Next = fmt.Sprintf("Correct %s, or give the mirror's login in kubejet_mirrors if the page asks for one.", file.URLVariable)
	case WrongChecksum:
		problem.ID, problem.Cause = "file-checksum", fmt.Sprintf("%s from %s has the wrong checksum", file.Name, file.Source())
		problem.Next = fmt.Sprintf("Replace the file on the mirror with the official one. If the site builds its own, set %s to its checksum.", file.ChecksumVariable)
	}
	return problem
}

// Open returns a fetched file.
func (s *Store) Open(file spec.Artifact) (io.ReadCloser, error) {
	if len(s.Bundles) == 0 {
		return s.OpenBlob(bundle.Blob{Digest: digest.Digest(file.Checksum)})
	}
	found, err := s.Bundles.File(file)
	if err != nil {
		return nil, err
	}
	return s.OpenBlob(found.Blob)
}

// ReadFile returns the content of a small fetched file. It verifies the checksum again, since no host will check this file.
func (s *Store) ReadFile(file spec.Artifact) ([]byte, error) {
	opened, err := s.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	content, err := io.ReadAll(opened)
	if sum := digest.Digest(file.Checksum); err == nil && sum.Algorithm().FromBytes(content) != sum {
		err = fmt.Errorf("%s has changed since it was verified", file.Name)
	}
	return content, err
}

// OpenBlob returns a part of a fetched image.
func (s *Store) OpenBlob(blob bundle.Blob) (io.ReadCloser, error) {
	if _, copied := s.copiedBlobs.Load(blob.Digest); len(s.Bundles) > 0 && !copied {
		return s.Bundles.Open(blob)
	}
	cached, err := s.open(blob.Digest)
	if err != nil {
		return nil, err
	}
	return cached, nil
}

// Blob returns the SHA-256 and the size of a fetched file, and caches the file under that digest so that OpenBlob finds it.
func (s *Store) Blob(ctx context.Context, file spec.Artifact) (bundle.Blob, error) {
	return s.Adopt(ctx, s.path(digest.Digest(file.Checksum)))
}

// Keep puts content into the cache.
func (s *Store) Keep(ctx context.Context, content []byte) (bundle.Blob, error) {
	blob := bundle.Blob{Digest: digest.FromBytes(content), Size: int64(len(content))}
	return blob, s.save(ctx, blob.Digest, inMemory(content))
}

// Adopt puts a file of this machine into the cache.
func (s *Store) Adopt(ctx context.Context, path string) (bundle.Blob, error) {
	file, err := os.Open(path)
	if err != nil {
		return bundle.Blob{}, err
	}
	defer file.Close()
	digester := digest.SHA256.Digester()
	size, err := io.Copy(digester.Hash(), file)
	blob := bundle.Blob{Digest: digester.Digest(), Size: size}
	if err != nil || path == s.path(blob.Digest) {
		return blob, err
	}
	return blob, s.save(ctx, blob.Digest, func(context.Context, int64) (io.ReadCloser, bool, error) {
		return io.NopCloser(io.NewSectionReader(file, 0, size)), false, nil
	})
}

// FetchImage downloads an image into the cache or, with bundles, checks that they list it. Image then returns it.
func (s *Store) FetchImage(ctx context.Context, image spec.Image, arch string, via Origin) error {
	if _, err := s.Image(image, arch); err == nil || len(s.Bundles) > 0 {
		return err
	}
	return hereOrThere(ctx, via, func(o Origin) error {
		pulled, err := s.Pull(ctx, image.Source(), []string{arch}, o, nil)
		if platform, has := pulled.For(arch); err == nil && has {
			s.pulled.Store(pulledKey{image.String(), arch}, platform)
		}
		return err
	})
}

// Image returns a fetched image. If it comes from a bundle, some of its layers may be only in the base bundle.
func (s *Store) Image(image spec.Image, arch string) (bundle.Platform, error) {
	if platform, has := s.copiedImages.Load(pulledKey{image.String(), arch}); has {
		return platform.(bundle.Platform), nil
	}
	if len(s.Bundles) > 0 {
		return s.Bundles.Image(Qualified(image.Source()), arch)
	}
	if platform, has := s.pulled.Load(pulledKey{image.String(), arch}); has {
		return platform.(bundle.Platform), nil
	}
	return bundle.Platform{}, fmt.Errorf("the image %s has not been fetched", image)
}
