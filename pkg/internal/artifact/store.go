// Package artifact fetches and verifies release files, and asks registries whether they have an image.
package artifact

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Store is the operator's cache of verified files, named by checksum.
type Store struct {
	dir     string
	client  *http.Client
	fetches singleflight.Group
}

// NewStore keeps its files in dir.
func NewStore(dir string) *Store {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   2 * connectTimeout,
		ResponseHeaderTimeout: time.Minute,
		DisableCompression:    true, // some servers call a .tgz gzip-encoded, and unpacking it would change the checksum
	}
	return &Store{dir: dir, client: &http.Client{Transport: transport}}
}

const connectTimeout = 5 * time.Second

func (s *Store) path(file spec.Artifact) string {
	return filepath.Join(s.dir, strings.ReplaceAll(file.Checksum, ":", "-"))
}

// Fetch makes sure that the cache holds the file. Where the operator's machine cannot reach the source, as is
// common with a mirror inside the site, the download goes through the host.
func (s *Store) Fetch(ctx context.Context, file spec.Artifact, via Vantage) error {
	_, err, _ := s.fetches.Do(file.Checksum, func() (any, error) {
		if _, err := os.Stat(s.path(file)); err == nil {
			return nil, nil
		}
		err := s.save(file, func(to io.Writer) error { return s.download(ctx, file.URL, to) })
		if direct := err; direct != nil && !isProblem(direct) && ctx.Err() == nil {
			if err = s.save(file, func(to io.Writer) error { return via.Download(ctx, file.URL, to) }); err != nil && !isProblem(err) {
				err = fmt.Errorf("from this machine: %w\nfrom %s: %w", direct, via.Host.Name(), err)
			}
		}
		if err == nil || isProblem(err) {
			return nil, err
		}
		return nil, &fail.Problem{
			ID: "file-unavailable", Cause: fmt.Sprintf("cannot download %s from %s", file.Name, file.Source()), Detail: err.Error(),
			Next: fmt.Sprintf("Put the file on the mirror, or correct %s in the inventory.", file.URLVariable),
		}
	})
	return err
}

func isProblem(err error) bool {
	var problem *fail.Problem
	return errors.As(err, &problem)
}

func (s *Store) download(ctx context.Context, source string, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	stall := time.AfterFunc(time.Minute, func() { cancel(errors.New("the server sent nothing for a minute")) })
	defer stall.Stop()
	_, err = io.Copy(io.MultiWriter(to, watchdog{stall}), response.Body)
	return err
}

type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(time.Minute)
	return len(data), nil
}

// save gives the file its name in the cache only once it is whole and verified.
func (s *Store) save(file spec.Artifact, write func(io.Writer) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(s.dir, ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	sum := newSum(file)
	if err := write(io.MultiWriter(partial, sum)); err != nil {
		return err
	}
	if got := sum.String(); got != file.Checksum {
		return mismatch(file, got, partial)
	}
	return os.Rename(partial.Name(), s.path(file))
}

func mismatch(file spec.Artifact, got string, content io.ReaderAt) error {
	problem := &fail.Problem{
		ID: "file-checksum", Cause: fmt.Sprintf("%s from %s has the wrong checksum", file.Name, file.Source()),
		Detail: fmt.Sprintf("expected %s\ngot      %s", file.Checksum, got),
		Next: fmt.Sprintf("Replace the file on the mirror with the official one. If the site builds its own, set %s to its checksum.",
			file.ChecksumVariable),
	}
	head := make([]byte, 512)
	if n, _ := content.ReadAt(head, 0); strings.HasPrefix(http.DetectContentType(head[:n]), "text/html") {
		problem.Cause = fmt.Sprintf("%s is a web page, not %s", file.Source(), file.Name)
		problem.Next = fmt.Sprintf("Correct %s, or give the mirror's login in it if the page asks for one.", file.URLVariable)
	}
	return problem
}

// Open returns a fetched file after verifying it again. One that has gone bad is dropped from the cache.
func (s *Store) Open(file spec.Artifact) (*os.File, error) {
	cached, err := os.Open(s.path(file))
	if err != nil {
		return nil, err
	}
	sum := newSum(file)
	if _, err = io.Copy(sum, cached); err == nil && sum.String() != file.Checksum {
		err = errors.Join(fmt.Errorf("the cached copy of %s was damaged, and will be downloaded anew", file.Name), os.Remove(cached.Name()))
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

type checksum struct {
	hash.Hash
	algorithm string
}

func newSum(file spec.Artifact) checksum {
	if strings.HasPrefix(file.Checksum, "sha512:") {
		return checksum{sha512.New(), "sha512"}
	}
	return checksum{sha256.New(), "sha256"}
}

func (c checksum) String() string { return c.algorithm + ":" + hex.EncodeToString(c.Sum(nil)) }
