package artifact_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// packed starts as gzip's files do.
const packed = "\x1f\x8b\x08a chart"

func fetchChart(t *testing.T, chart spec.Chart) (string, error) {
	store := artifact.NewStore(t.TempDir())
	file, err := store.Chart(t.Context(), chart, artifact.Origin{})
	if err != nil {
		return "", err
	}
	return read(store, file)
}

func TestAChartWithNoDigestInItsIndexIsTaken(t *testing.T) {
	for content, id := range map[string]string{packed: "", "<html>": "chart-unavailable"} {
		repository := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/index.yaml" {
				fmt.Fprint(w, "{apiVersion: v1, entries: {cache: [{version: 1.0.0, urls: [cache.tgz]}]}}")
				return
			}
			fmt.Fprint(w, content)
		})
		got, err := fetchChart(t, spec.Chart{Name: "cache", Version: "1.0.0", Repository: spec.Repository{URL: repository}})
		if expect(t, err, id, "not a packed chart"); id == "" && got != packed {
			t.Errorf("got %q", got)
		}
	}
}

func TestAMirrorOfSeveralRepositoriesGivesEachItsOwnChart(t *testing.T) {
	entry := func(version, source string) string {
		return fmt.Sprintf("{version: %s, digest: %s, urls: [%[1]s], annotations: {%[3]s: %[4]s}}", version, digest.FromString("/"+version).Encoded(), artifact.SourceNote, source)
	}
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprintf(w, "{apiVersion: v1, entries: {cache: [%s, %s]}}", entry("1.0.0", "old.example"), entry("2.0.0", "new.example"))
			return
		}
		fmt.Fprint(w, r.URL.Path)
	})
	for source, want := range map[string]string{"old.example": "/1.0.0", "new.example": "/2.0.0", "third.example": ""} {
		if got, err := fetchChart(t, spec.Chart{Name: "cache", Version: "*", Source: source, Repository: spec.Repository{URL: mirror}}); got != want {
			t.Errorf("%s got %q, %v", source, got, err)
		}
	}
}

func TestAChartOfAnOldHelmUnderATagWithAV(t *testing.T) {
	registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/v2/charts/app/") {
		case "tags/list":
			fmt.Fprint(w, `{"tags": ["v1.2.3"]}`)
		case "manifests/v1.2.3":
			fmt.Fprintf(w, `{"schemaVersion": 2, "layers": [{"mediaType": "application/tar+gzip", "digest": %q}]}`, digest.FromString(packed))
		case "blobs/" + digest.FromString(packed).String():
			fmt.Fprint(w, packed)
		default:
			http.NotFound(w, r)
		}
	})
	repository := spec.Repository{URL: strings.Replace(registry, "http", "oci", 1) + "/charts", PlainHTTP: true}
	if got, err := fetchChart(t, spec.Chart{Name: "app", Version: "1.2.3", Repository: repository}); got != packed {
		t.Errorf("got %q, %v", got, err)
	}
}
