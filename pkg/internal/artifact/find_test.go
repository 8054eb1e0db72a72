package artifact_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// metered is a registry with one document, which counts the GETs of it as Docker Hub does.
func metered(t *testing.T, kind, content string) (via artifact.Origin, spent *atomic.Int32) {
	spent = &atomic.Int32{}
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
			spent.Add(1)
		}
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Docker-Content-Digest", digest.FromString(content).String())
		says(content)(w, r)
	})
	return artifact.Origin{Host: shellHost{}, Registries: mirrored(server)}, spent
}

func TestFindingImagesSpendsNoQuotaButForTheFirstSightOfAnIndex(t *testing.T) {
	index := `{"schemaVersion": 2, "manifests": [{"digest": "` + digest.FromString("").String() + `", "platform": {"os": "linux", "architecture": "amd64"}}]}`
	for kind, test := range map[string]struct {
		content string
		gets    int32
	}{
		"application/vnd.docker.distribution.manifest.v2+json":      {`{"schemaVersion": 2}`, 0},
		"application/vnd.oci.image.manifest.v1+json":                {`{"schemaVersion": 2}`, 0},
		"application/vnd.docker.distribution.manifest.list.v2+json": {index, 1},
		"application/vnd.oci.image.index.v1+json":                   {index, 1},
	} {
		via, spent := metered(t, kind, test.content)
		cache := t.TempDir()
		for range 3 {
			expect(t, artifact.NewStore(cache).FindImage(t.Context(), nginx, "amd64", via), "", "")
			expect(t, via.Reach(t.Context(), nginx), "", "")
		}
		if test.content == index {
			expect(t, artifact.NewStore(cache).FindImage(t.Context(), nginx, "arm64", via), "image-missing", "arm64")
		}
		if spent.Load() != test.gets {
			t.Errorf("%s was fetched %d times, not %d", kind, spent.Load(), test.gets)
		}
	}
}

func TestHostsShareAWayOnlyWithTheSameMirrorsAndProxy(t *testing.T) {
	first := artifact.Origin{Host: shellHost{}, Registries: mirrored("http://a.invalid")}
	for _, test := range []struct {
		other  artifact.Origin
		shared bool
	}{
		{artifact.Origin{Registries: first.Registries}, true},
		{artifact.Origin{Registries: mirrored("http://b.invalid")}, false},
		{artifact.Origin{Registries: first.Registries, Proxy: spec.HTTPProxy{HTTPS: "http://proxy.invalid"}}, false},
	} {
		if shared := first.Way("registry.example") == test.other.Way("registry.example"); shared != test.shared {
			t.Errorf("%+v shares the way: %t", test.other, shared)
		}
	}
}

func TestOneLostConnectionStopsNothing(t *testing.T) {
	once := func(then http.HandlerFunc) http.HandlerFunc {
		var asked atomic.Int32
		return func(w http.ResponseWriter, r *http.Request) {
			if asked.Add(1) == 1 {
				hangsUp(w, r)
			}
			then(w, r)
		}
	}
	expect(t, find(t, mirrored(serve(t, once(says(`{"schemaVersion": 2}`))))), "", "")
	expect(t, artifact.NewStore(t.TempDir()).Fetch(t.Context(), kubelet(serve(t, once(says(program)))), artifact.Origin{}), "", "")
}
