package artifact

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds out whether hosts will be able to pull, without spending the site's quota: Docker Hub counts each GET of a manifest, and no HEAD.

// FindImage checks that a mirror or the registry has the image.
// The architecture is checked only if the image has an index, which is fetched once and then cached.
func (s *Store) FindImage(ctx context.Context, image spec.Image, arch string, via Origin) error {
	return via.anyPlace(ctx, image, func(place *repository, reference string) error {
		head, err := place.ask(ctx, http.MethodHead, place.url("manifests", reference))
		if err != nil {
			return err
		}
		// Like containerd, it goes on with a GET where a server does not know HEAD.
		if head.code != http.StatusOK && head.code != http.StatusMethodNotAllowed {
			return StatusFailure(head.code)
		}
		if kind := head.header.Get("Content-Type"); head.code == http.StatusOK && strings.Contains(kind, ".manifest.v") {
			return nil
		}
		root, cached := s.cachedIndex(digest.Digest(head.header.Get("Docker-Content-Digest")))
		if !cached {
			if root, err = place.manifest(ctx, reference); err != nil {
				return err
			}
			_, _ = s.Keep(ctx, root.raw) // without a cache it is fetched again the next time
		}
		if len(root.Manifests) > 0 {
			_, err = root.entryFor(arch)
		}
		return err
	})
}

func (s *Store) cachedIndex(sum digest.Digest) (index document, cached bool) {
	if sum.Validate() != nil {
		return index, false
	}
	file, err := s.open(sum)
	if err != nil {
		return index, false
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxAnswer))
	if err == nil {
		index, err = parseManifest(answer{code: http.StatusOK, body: content}, sum.String())
	}
	return index, err == nil
}

// Reach checks that a mirror or the registry of an image answers from this origin.
// It does not ask for the image, so use it for a host once another host with the same Way has found the image.
func (o Origin) Reach(ctx context.Context, image spec.Image) error {
	return o.anyPlace(ctx, image, func(place *repository, _ string) error {
		got, err := o.get(ctx, o.withLogin(APIRoot(place.mirror)+"/", place.mirror))
		// A demand for a token counts as an answer. So does a 404, since some mirrors serve only their repositories and not the API root.
		barred := got.code == http.StatusForbidden || got.code == http.StatusProxyAuthRequired || got.code >= http.StatusInternalServerError
		if err == nil && barred {
			return StatusFailure(got.code)
		}
		return err
	})
}

// Way returns a key that is equal for hosts which pull a registry's images from the same mirrors, with the same logins and the same proxy.
func (o Origin) Way(registry string) string {
	return digest.FromBytes(render.JSON([]any{Places(registry, o.Registries), o.Logins, o.TLS, o.Proxy.HTTP, o.Proxy.HTTPS})).Encoded()
}
