package artifact_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const nginxManifest = "/v2/library/nginx/manifests/1?ns=registry.example"

func TestATokenServerMayHaveAPrivateAddressOfItsOwn(t *testing.T) {
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "admin" || password != "s3cr3t" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		says(`{"token": "granted"}`)(w, r)
	})
	registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer granted" {
			holds(nginxManifest)(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+issuer+`/auth",service="mirror"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	for _, host := range []artifact.Runner{shellHost{}, nil} {
		for password, id := range map[string]string{"s3cr3t": "", "wrong": "image-missing"} {
			logins := map[string]spec.RegistryLogin{strings.TrimPrefix(registry, "http://"): {User: "admin", Password: password}}
			expect(t, findVia(t, artifact.Origin{Host: host, Registries: mirrored(registry), Logins: logins}), id, "it wants a login")
		}
	}
}

func TestARedirectIsFollowedWithoutTheToken(t *testing.T) {
	store := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Get("Authorization"); sent != "" {
			t.Errorf("another server was sent %s", sent)
		}
		holds("/near")(w, r)
	})
	registry := serve(t, guarded(`{"token": "granted"}`, http.RedirectHandler(store+"/near", http.StatusTemporaryRedirect).ServeHTTP))
	expect(t, find(t, mirrored(registry)), "", "")

	endless := serve(t, http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP)
	if err := find(t, mirrored(endless)); artifact.ReasonOf(err) != artifact.ServerError {
		t.Errorf("redirects without end gave %v", err)
	}
}

func TestAChartsVersionIsChosenFromAllPagesOfTags(t *testing.T) {
	var asked string
	registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/v2/charts/app/tags/list":
			asked = r.URL.Path
			http.NotFound(w, r)
		case r.URL.Query().Get("last") == "":
			w.Header().Set("Link", `<https://behind-the-proxy.example/v2/charts/app/tags/list?last=1.0.0&n=1>; rel="next"`)
			fmt.Fprint(w, `{"tags": ["1.0.0"]}`)
		default:
			fmt.Fprint(w, `{"tags": ["1.2.0_site", "2.0.0"]}`)
		}
	})
	repository := spec.Repository{URL: strings.Replace(registry, "http", "oci", 1) + "/charts", PlainHTTP: true}
	_, err := artifact.NewStore(t.TempDir()).Chart(t.Context(), spec.Chart{Name: "app", Version: "1.x", Repository: repository}, artifact.Origin{})
	if asked != "/v2/charts/app/manifests/1.2.0_site" {
		t.Errorf("it asked for %q: %v", asked, err)
	}
}

func TestChallengesAreReadAsContainerdReadsThem(t *testing.T) {
	for _, challenges := range [][]string{
		{`bearer realm="http://HOST/token"`}, {`Basic realm="r"`, `Bearer realm="http://HOST/token"`}, {`Bearer realm="http://HOST/token?tenant=t"`},
	} {
		registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/token" && strings.Contains(challenges[0], "tenant") == r.URL.Query().Has("tenant"):
				says(`{"token": "granted"}`)(w, r)
			case r.Header.Get("Authorization") == "Bearer granted":
				holds(nginxManifest)(w, r)
			default:
				for _, challenge := range challenges {
					w.Header().Add("WWW-Authenticate", strings.ReplaceAll(challenge, "HOST", r.Host))
				}
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		for _, host := range []artifact.Runner{shellHost{}, nil} {
			expect(t, findVia(t, artifact.Origin{Host: host, Registries: mirrored(registry)}), "", "")
		}
	}
}

func TestABusyRegistryIsWaitedFor(t *testing.T) {
	for _, code := range []int{http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusServiceUnavailable} {
		for _, host := range []artifact.Runner{shellHost{}, nil} {
			var asked atomic.Int32
			registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if asked.Add(1) > 1 {
					holds(nginxManifest)(w, r)
					return
				}
				w.WriteHeader(code)
			})
			expect(t, findVia(t, artifact.Origin{Host: host, Registries: mirrored(registry)}), "", "")
		}
	}
}

func TestABusyTokenServerIsNotTakenForAWrongLogin(t *testing.T) {
	registry := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			guarded("", nil)(w, r)
			return
		}
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if err := find(t, mirrored(registry)); artifact.ReasonOf(err) != artifact.ServerError || !strings.Contains(err.Error(), "429") {
		t.Errorf("got %v", err)
	}
}

func TestAMirrorThatOnlyPullsIsAskedForDigests(t *testing.T) {
	const manifest = `{"schemaVersion": 2}`
	mirror := spec.Mirror{Host: serve(t, says(manifest)), Capabilities: []string{"pull"}}
	via := artifact.Origin{Registries: []spec.Registry{{Prefix: "registry.example", Server: serve(t, http.NotFound), Mirrors: []spec.Mirror{mirror}}}}
	expect(t, findVia(t, via), "image-missing", "404")
	pinned := nginx
	pinned.Tag += "@" + digest.FromString(manifest).String()
	expect(t, artifact.NewStore(t.TempDir()).FindImage(t.Context(), pinned, "amd64", via), "", "")
}

func TestAnEntryWithNoPlatformIsForAny(t *testing.T) {
	via, _ := metered(t, "application/vnd.oci.image.index.v1+json", `{"schemaVersion": 2, "manifests": [{"digest": "`+digest.FromString("").String()+`"}]}`)
	expect(t, findVia(t, via), "", "")
}
