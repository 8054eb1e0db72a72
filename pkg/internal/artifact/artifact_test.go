package artifact_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// shellHost runs the real curl on this machine, with no proxy from the environment.
type shellHost struct{}

func (shellHost) Name() string { return "w1" }

func (shellHost) Run(ctx context.Context, command remote.Command) (string, error) {
	var out, stderr strings.Builder
	shell := exec.CommandContext(ctx, "sh", append([]string{"-euc", command.Script, "sh"}, command.Args...)...)
	shell.Env, shell.Stdin, shell.Stdout, shell.Stderr = []string{"PATH=" + os.Getenv("PATH")}, command.Stdin, &out, &stderr
	if command.Stdout != nil {
		shell.Stdout = command.Stdout
	}
	if shell.Run() != nil {
		return "", &remote.ExitError{Code: shell.ProcessState.ExitCode(), Stderr: stderr.String()}
	}
	return out.String(), nil
}

var origin = artifact.Origin{Host: shellHost{}}

func find(t *testing.T, registries []spec.Registry) error {
	return findVia(t, artifact.Origin{Host: shellHost{}, Registries: registries})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, text) } //nolint:errcheck // The client's view is what is tested.
}

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func expect(t *testing.T, err error, id, text string) {
	t.Helper()
	if id == "" && err != nil || id != "" && (!fail.Is(err, id) || !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v\nwant the problem %q with %q", err, id, text)
	}
}

const program = "\x7fELF program"

func kubelet(url string) spec.Artifact {
	return spec.Artifact{
		Name: "kubelet", URL: url + "/kubelet", Checksum: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(program))),
		URLVariable: "kubelet_download_url", ChecksumVariable: "kubelet_binary_checksum",
	}
}

func TestFetch(t *testing.T) {
	for _, test := range []struct {
		name, id, text string
		handler        http.HandlerFunc
	}{
		{name: "the right file", handler: says(program)},
		{name: "a file that is called gzip-encoded", handler: func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			says(program)(w, r)
		}},
		{name: "a mirror that only the host reaches", handler: func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.UserAgent(), "curl") {
				hangsUp(w, r)
			}
			says(program)(w, r)
		}},
		{"a wrong file", "file-checksum", "set kubelet_binary_checksum", says("another program")},
		{"a login page", "file-checksum", "is a web page, not kubelet", says("<!DOCTYPE html><title>Log in</title>")},
		{"no such file", "file-unavailable", "404", http.NotFound},
		{"a cut download", "file-unavailable", "unexpected EOF", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			says(program[:5])(w, r)
		}},
		{"a mirror that nobody reaches", "file-unavailable", "from w1: curl", hangsUp},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			store, file := artifact.NewStore(dir), kubelet(strings.Replace(serve(t, test.handler), "://", "://admin:hush@", 1))
			err := store.Fetch(t.Context(), file, origin)
			expect(t, err, test.id, test.text)
			if err != nil {
				if kept, _ := filepath.Glob(dir + "/sha*"); len(kept) > 0 || strings.Contains(err.Error(), "hush") {
					t.Errorf("kept %v, or told the password: %v", kept, err)
				}
			} else if content, err := read(store, file); content != program {
				t.Errorf("the cache holds %q: %v", content, err)
			}
		})
	}
}

func read(store *artifact.Store, file spec.Artifact) (string, error) {
	cached, err := store.Open(file)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(cached)
	return string(content), errors.Join(err, cached.Close())
}

func TestFileIsFetchedOnceUntilItIsDamaged(t *testing.T) {
	var requests atomic.Int32
	file := kubelet(serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		says(program)(w, r)
	}))
	file.Checksum = fmt.Sprintf("sha512:%x", sha512.Sum512([]byte(program)))
	dir := t.TempDir()
	store := artifact.NewStore(dir)
	var hosts sync.WaitGroup
	for range 8 {
		hosts.Go(func() { expect(t, store.Fetch(t.Context(), file, origin), "", "") })
	}
	hosts.Wait()
	expect(t, artifact.NewStore(dir).Fetch(t.Context(), file, origin), "", "")
	cached, _ := filepath.Glob(dir + "/sha*")
	if requests.Load() != 1 || len(cached) != 1 {
		t.Fatalf("%d requests left %v", requests.Load(), cached)
	}

	expect(t, os.WriteFile(cached[0], []byte("rotten"), 0o600), "", "")
	if content, err := read(store, file); err == nil {
		t.Errorf("a damaged file was handed out: %q", content)
	}
	expect(t, store.Fetch(t.Context(), file, origin), "", "")
	if content, err := read(store, file); content != program {
		t.Errorf("the cache holds %q: %v", content, err)
	}
}

var nginx = spec.Image{Repo: "registry.example/library/nginx", Tag: "1"}

// holds is a registry with one manifest, at this path and query.
func holds(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != location || !strings.Contains(r.Header.Get("Accept"), "application/vnd.oci.image.index.v1+json") {
			http.NotFound(w, r)
			return
		}
		says(`{"schemaVersion": 2}`)(w, r)
	}
}

// guarded puts the token handshake in front of a registry.
func guarded(grant string, registry http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.RequestURI == "/token?scope=repository%3Alibrary%2Fnginx%3Apull&service=mirror":
			says(grant)(w, r)
		case r.Header.Get("Authorization") == "Bearer granted":
			registry(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

// mirrored names a server too, or the search would end at the real registry.
func mirrored(server string, mirrors ...spec.Mirror) []spec.Registry {
	for i := range mirrors {
		mirrors[i].Capabilities = append(mirrors[i].Capabilities, "pull", "resolve")
	}
	return []spec.Registry{{Prefix: "registry.example", Server: server, Mirrors: mirrors}}
}

func TestFindImage(t *testing.T) {
	const manifest = "/library/nginx/manifests/1?ns=registry.example"
	for _, test := range []struct {
		name, path, id, text string
		override             bool
		handler              http.HandlerFunc
	}{
		{name: "a plain mirror", handler: holds("/v2" + manifest)},
		{name: "a host that ends in /v2", path: "/v2/", handler: holds("/v2" + manifest)},
		{name: "a path prefix", path: "/hub", handler: holds("/hub/v2" + manifest)},
		{name: "an overridden path", path: "/v2/hub", override: true, handler: holds("/v2/hub" + manifest)},
		{name: "a token", handler: guarded(`{"token": "granted"}`, holds("/v2"+manifest))},
		{name: "an OAuth token", handler: guarded(`{"access_token": "granted"}`, holds("/v2"+manifest))},
		{name: "a token that is not enough", handler: guarded(`{"token": "anonymous"}`, nil), id: "image-missing", text: "it wants a login"},
		{name: "no such image", handler: http.NotFound, id: "image-missing", text: "404 Not Found"},
		{name: "a web page", handler: says("<html>"), id: "image-missing", text: "path prefix is likely wrong"},
		{name: "no answer", handler: hangsUp, id: "registry-unreachable", text: "w1: cannot reach the registry registry.example"},
	} {
		t.Run(test.name, func(t *testing.T) {
			registries := mirrored(serve(t, hangsUp), spec.Mirror{Host: serve(t, test.handler) + test.path, OverridePath: test.override})
			expect(t, find(t, registries), test.id, test.text)
		})
	}
	t.Run("the server after a mirror that lacks it", func(t *testing.T) {
		registries := mirrored(serve(t, holds("/v2"+manifest)), spec.Mirror{Host: serve(t, http.NotFound)})
		expect(t, find(t, registries), "", "")
	})
}

func TestTheNextPlaceIsAskedAfterAManifestThatIsCutShort(t *testing.T) {
	cut := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "1000")
		says("{")(w, r)
	})
	whole := serve(t, holds("/v2/library/nginx/manifests/1?ns=registry.example"))
	here := artifact.Origin{Registries: mirrored(whole, spec.Mirror{Host: cut})}
	expect(t, findVia(t, here), "", "")
}

func TestAMirrorsCertificateFilesNeedNoLastNewline(t *testing.T) {
	server := httptest.NewUnstartedServer(holds("/v2/library/nginx/manifests/1?ns=registry.example"))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	expect(t, err, "", "")
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		expect(t, os.WriteFile(path, bytes.TrimSpace(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})), 0o600), "", "")
		return path
	}
	certificate, key := write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", private)
	mirror := spec.Mirror{Host: server.URL, CA: []string{certificate, certificate}, Client: [][]string{{certificate, key}}}
	here := artifact.Origin{Registries: mirrored(serve(t, http.NotFound), mirror)}
	expect(t, findVia(t, here), "", "")
}

func TestValuesStayDataInCurlsConfig(t *testing.T) {
	values := rapid.SliceOfN(rapid.SampledFrom([]string{`"`, `'`, `\`, `\n`, " ", "#", "$HOME", "`", "{a,b}", "[1-2]", "=", "@", "é", "\t"}), 1, 6)
	received := make(chan string, 8)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			received <- r.Header.Get("X-Key")
		}
		says(`{"schemaVersion": 2}`)(w, r)
	})
	for seed := range 25 {
		value := "x" + strings.Join(values.Example(seed), "") + "x"
		registries := mirrored(server, spec.Mirror{Host: server, Header: map[string][]string{"x-key": {value}}})
		if err := find(t, registries); err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		if got := <-received; got != value {
			t.Errorf("sent %q for %q", got, value)
		}
	}
	input, _ := origin.DownloadInput(server + "/\"\noutput = stolen\r")
	config, _ := io.ReadAll(input)
	if want := `url = "` + server + `/\"\noutput = stolen\r"` + "\n"; !strings.Contains(string(config), want) {
		t.Errorf("%s is missing from:\n%s", want, config)
	}
}

func TestADownloadGoesOnWhereItStopped(t *testing.T) {
	var ranges []string
	broken := true
	file := kubelet(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch ranges = append(ranges, r.Header.Get("Range")); {
		case len(ranges) == 1:
			w.Header().Set("Content-Length", "1000")
			says(program[:5])(w, r)
		case broken:
			w.WriteHeader(http.StatusBadGateway)
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(program))
		}
	}))
	dir := t.TempDir()
	expect(t, artifact.NewStore(dir).Fetch(t.Context(), file, artifact.Origin{}), "file-unavailable", "502")
	broken = false
	store := artifact.NewStore(dir)
	expect(t, store.Fetch(t.Context(), file, artifact.Origin{}), "", "")
	if content, _ := read(store, file); content != program || strings.Join(ranges, " ") != " bytes=5- bytes=5- bytes=5-" {
		t.Errorf("the cache holds %q after the ranges %q", content, ranges)
	}
}

func findVia(t *testing.T, via artifact.Origin) error {
	return artifact.NewStore(t.TempDir()).FindImage(t.Context(), nginx, "amd64", via)
}
