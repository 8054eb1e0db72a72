package artifact

import (
	"bytes"
	"context"
	_ "crypto/sha256" // for digest
	_ "crypto/sha512" // for digest
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// This file keeps content on the operator's machine, named by its checksum.

const parallelDownloads = 8

// source gives content from the offset on or, where resumed is false, from its start.
type source func(ctx context.Context, offset int64) (content io.ReadCloser, resumed bool, err error)

func inMemory(content []byte) source {
	return func(context.Context, int64) (io.ReadCloser, bool, error) {
		return io.NopCloser(bytes.NewReader(content)), false, nil
	}
}

func (s *Store) path(sum digest.Digest) string {
	return filepath.Join(s.dir, strings.ReplaceAll(sum.String(), ":", "-"))
}

// open opens cached content after verifying its checksum again. Damaged content is deleted from the cache.
func (s *Store) open(sum digest.Digest) (*os.File, error) {
	cached, err := os.Open(s.path(sum))
	if err != nil {
		return nil, err
	}
	got, err := sum.Algorithm().FromReader(cached)
	if err == nil && got != sum {
		err = errors.Join(fmt.Errorf("%s was damaged, and will be downloaded anew", cached.Name()), os.Remove(cached.Name()))
	}
	if err == nil {
		_, err = cached.Seek(0, io.SeekStart)
	}
	if err != nil {
		cached.Close()
		return nil, err
	}
	return cached, nil
}

// save downloads content into the cache, unless it is there. The file gets its final name only once it is complete and verified.
// An interrupted download is resumed.
func (s *Store) save(ctx context.Context, sum digest.Digest, from source) error {
	held := func() bool {
		cached, err := s.open(sum)
		return err == nil && cached.Close() == nil
	}
	if held() {
		return nil
	}
	path := filepath.Join(s.dir, "partial", filepath.Base(s.path(sum)))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return cacheProblem(err)
	}
	// Lock the partial file: another image of this run, or another kubejet process, may be downloading the same content.
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return cacheProblem(err)
	}
	defer lock.Close()
	if held() {
		return nil
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer s.slots.Release(1)
	partial, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return cacheProblem(err)
	}
	defer partial.Close()
	if err := complete(ctx, partial, sum, from); err != nil {
		return cacheProblem(err)
	}
	return cacheProblem(os.Rename(path, s.path(sum)))
}

// cacheProblem turns a local file error, such as a full disk, into a problem about the cache. Other errors are returned unchanged.
func cacheProblem(err error) error {
	if _, local := errors.AsType[*fs.PathError](err); !local {
		return err
	}
	return &fail.Problem{ID: "cache-unwritable", Cause: "cannot keep a download: " + err.Error(), Next: "Make room, or set XDG_CACHE_HOME to another folder."}
}

// complete downloads the rest of a partial file and verifies it. After a broken connection it resumes, as long as each try gets further.
func complete(ctx context.Context, partial *os.File, sum digest.Digest, from source) error {
	for furthest := int64(0); ; {
		offset, err := partial.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		resumed, err := extend(ctx, partial, offset, from)
		if err != nil {
			reached, _ := partial.Seek(0, io.SeekEnd) // on error reached is 0, which counts as no progress
			if ctx.Err() != nil || ReasonOf(err) != Unreachable || !resumed && offset > 0 || reached <= max(furthest, offset) {
				return err
			}
			furthest = reached
			continue
		}
		if _, err = partial.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err = matches(partial, sum); err == nil {
			return partial.Sync()
		}
		// The checksum is wrong. If the download was resumed, the older part may be at fault, so start again from the beginning.
		if truncated := partial.Truncate(0); truncated != nil || !resumed {
			return errors.Join(err, truncated)
		}
	}
}

func extend(ctx context.Context, partial *os.File, offset int64, from source) (resumed bool, err error) {
	content, resumed, err := from(ctx, offset)
	if err != nil {
		return false, err
	}
	defer content.Close()
	if !resumed {
		if _, err = partial.Seek(0, io.SeekStart); err == nil {
			err = partial.Truncate(0)
		}
	}
	if err == nil {
		_, err = io.Copy(struct{ io.Writer }{partial}, content)
	}
	return resumed, asFailure(err)
}

// matches reads content to its end, and returns a Failure unless it has the checksum sum.
func matches(content io.Reader, sum digest.Digest) error {
	var head bytes.Buffer
	if _, err := io.CopyN(&head, content, 512); err != nil && !errors.Is(err, io.EOF) {
		return asFailure(err)
	}
	page := strings.HasPrefix(http.DetectContentType(head.Bytes()), "text/html")
	got, err := sum.Algorithm().FromReader(io.MultiReader(&head, content))
	switch {
	case err != nil || got == sum:
		return asFailure(err)
	case page:
		return &Failure{WebPage, "a web page came back"}
	}
	return &Failure{WrongChecksum, fmt.Sprintf("expected %s\ngot      %s", sum, got)}
}
