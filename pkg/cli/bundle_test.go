package cli_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

func started(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// everything is a mirror that has any image that it is asked for, for three architectures, and any file, whose content is its path.
func everything(t *testing.T) (address string) {
	images, made := newRegistry(), sync.Map{}
	behind := started(t, images)
	return started(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/v2/") {
			fmt.Fprint(w, r.URL.Path)
			return
		}
		if match := regexp.MustCompile(`^/v2/(.*)/manifests/([^:]*)$`).FindStringSubmatch(r.URL.Path); match != nil {
			once, _ := made.LoadOrStore(r.URL.Path, sync.OnceFunc(func() {
				var index v1.ImageIndex = empty.Index
				for _, arch := range []string{"amd64", "arm64", "s390x"} {
					image := checked(random.Image(100, 1))
					config := checked(image.ConfigFile())
					config.OS, config.Architecture = "linux", arch
					index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: checked(mutate.ConfigFile(image, config)), Descriptor: v1.Descriptor{Platform: config.Platform()}})
				}
				checked(0, remote.WriteIndex(checked(name.NewTag(behind+"/"+match[1]+":"+match[2])), index))
			}))
			once.(func())()
		}
		images.ServeHTTP(w, r)
	}))
}

// mirrored writes an inventory whose hosts do not exist, and whose vault has no password here.
func mirrored(t *testing.T, address, more string) string {
	variables := fmt.Sprintf("kube_version: 1.34.11\nkube_network_plugin: bridge\netcd_version: 3.6.14\nkubejet_mirrors: [{host: 'http://%s'}]\n"+
		"ansible_become_password: '{{ vault_password }}'\nkube_oidc_auth: '{{ vault_oidc }}'\n", address)
	for _, root := range []string{"kube", "docker", "quay"} {
		variables += root + "_image_repo: " + address + "/site\n"
	}
	for program, table := range map[string]string{
		"kubeadm": "kubeadm_checksums", "kubelet": "kubelet_checksums", "kubectl": "kubectl_checksums", "runc": "runc_checksums", "crictl": "crictl_checksums",
		"cni": "cni_binary_checksums", "containerd": "containerd_archive_checksums",
	} {
		version := regexp.MustCompile(`^kube.*`).ReplaceAllString(program, "kube")
		variables += fmt.Sprintf("%[1]s_download_url: 'http://%[2]s/%[1]s/{{ %[3]s_version }}/{{ image_arch }}'\n", program, address, version)
		variables += fmt.Sprintf("%s: \"{{ {image_arch: {%s_version: (%s_download_url | urlsplit('path') | hash('sha256'))}} }}\"\n", table, version, program)
	}
	dir := t.TempDir()
	for path, content := range map[string]string{
		"hosts.ini": "[kube_control_plane]\ncp1.invalid\n[kube_node]\nw1.invalid\n[etcd]\ncp1.invalid\n", "group_vars/all/all.yml": variables, "group_vars/all/more.yml": more,
		"group_vars/all/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n3132\n",
	} {
		checked(0, errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700), os.WriteFile(filepath.Join(dir, path), []byte(content), 0o600)))
	}
	return filepath.Join(dir, "hosts.ini")
}

// items are "name version architecture" of what a bundle holds itself.
func items(t *testing.T, path string) (held []string) {
	var listing struct {
		Bundle struct {
			Items []struct {
				Path, Name, Version, Architecture string
				InBase                            bool `json:"in_base"`
			}
		}
	}
	checked(0, json.Unmarshal([]byte(kubejet(t, "bundle", "list", path, "-o", "json").expect(t, 0).out), &listing))
	for _, item := range listing.Bundle.Items {
		if !item.InBase && item.Name != "kubejet" {
			held = append(held, filepath.Base(item.Name)+" "+item.Version+" "+item.Architecture)
		}
	}
	slices.Sort(held)
	return held
}

func unpack(t *testing.T, path string) string {
	dir := t.TempDir()
	for archive := tar.NewReader(bytes.NewReader(checked(os.ReadFile(path)))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		target := filepath.Join(dir, header.Name)
		checked(0, errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, checked(io.ReadAll(archive)), 0o600)))
	}
}

func TestBundles(t *testing.T) {
	inventory, dir := mirrored(t, everything(t), ""), t.TempDir()
	first, again, delta := filepath.Join(dir, "first.tar"), filepath.Join(dir, "again.tar"), filepath.Join(dir, "delta.tar")
	old := []string{"-i", inventory, "-e", "kube_version=1.32.11 etcd_version=3.5.21"}
	kubejet(t, append([]string{"bundle", "create", first, "--arch", "arm64,amd64"}, old...)...).expect(t, 0, "vault.yml", "for amd64 and arm64")

	t.Run("the same input gives the same bytes", func(t *testing.T) {
		kubejet(t, append([]string{"bundle", "create", again, "--arch", "x86_64", "--arch", "arm64"}, old...)...).expect(t, 0)
		if sha256.Sum256(checked(os.ReadFile(first))) != sha256.Sum256(checked(os.ReadFile(again))) {
			t.Error("they differ")
		}
	})
	t.Run("it is an OCI layout", func(t *testing.T) {
		index := checked(layout.ImageIndexFromPath(unpack(t, first)))
		if err := validate.Index(index); err != nil || len(checked(index.IndexManifest()).Manifests) != 10 {
			t.Errorf("%v, with %v", err, checked(index.IndexManifest()).Manifests)
		}
	})
	t.Run("a delta has each hop and no more", func(t *testing.T) {
		kubejet(t, "bundle", "create", delta, "-i", inventory, "--from", "1.32", "--base", first).expect(t, 0, "Kubernetes 1.34.11 from 1.32.11")
		want := "coredns v1.12.1,crictl 1.34.0,etcd v3.5.33,etcd v3.6.14,kube-apiserver v1.33.11,kube-apiserver v1.34.11,kube-controller-manager v1.33.11," +
			"kube-controller-manager v1.34.11,kube-proxy v1.34.11,kube-scheduler v1.33.11,kube-scheduler v1.34.11,kubeadm 1.33.11,kubeadm 1.34.11," +
			"kubectl 1.33.11,kubectl 1.34.11,kubelet 1.34.11,pause 3.10.1"
		if got := strings.ReplaceAll(strings.Join(items(t, delta), ","), " amd64", ""); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		kubejet(t, "bundle", "create", first, "-i", inventory, "--base", first).expect(t, 2, "replace its base")
		kubejet(t, "bundle", "create", inventory, "-i", inventory).expect(t, 3, "[file-exists]")
		kubejet(t, "bundle", "create", again, "-i", inventory, "--split", "4,7GB").expect(t, 2, "--split")
	})
	t.Run("the SBOM", func(t *testing.T) {
		kubejet(t, "bundle", "list", first, "--sbom").expect(t, 0, `"bomFormat": "CycloneDX"`, "pkg:generic/kubelet@1.32.11", "pkg:oci/pause@sha256%3A")
	})
	t.Run("push fills a registry and a tree", func(t *testing.T) {
		address, tree := started(t, newRegistry()), t.TempDir()
		kubejet(t, "bundle", "push", first, "--registry", address).expect(t, 1, "write http:// before it")
		kubejet(t, "bundle", "push", delta, "--registry", "http://"+address+"/k8s").expect(t, 3, "[bundle-base-needed]")
		for _, path := range []string{first, delta} {
			kubejet(t, "bundle", "push", path, "--registry", "http://"+address+"/k8s", "--files", tree).expect(t, 0, "kube_image_repo: "+address+"/k8s")
		}
		// The delta has this one for amd64 only.
		nginx := checked(remote.Index(checked(name.NewTag(address + "/k8s/library/nginx:1.30.1-alpine"))))
		if err := validate.Index(nginx); err != nil || len(checked(nginx.IndexManifest()).Manifests) != 2 {
			t.Errorf("nginx has lost an architecture, or is not whole: %v", err)
		}
		if got := string(checked(os.ReadFile(tree + "/dl.k8s.io/release/v1.33.11/bin/linux/amd64/kubeadm"))); got != "/kubeadm/1.33.11/amd64" {
			t.Errorf("the tree has %q", got)
		}
	})
	t.Run("push keeps what a tag has for another processor", func(t *testing.T) {
		images, failing := newRegistry(), atomic.Bool{}
		address := started(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if failing.Load() && r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/manifests/1.30.1-alpine") {
				http.Error(w, "the storage is away", http.StatusForbidden)
				return
			}
			images.ServeHTTP(w, r)
		}))
		tag := checked(name.NewTag(address + "/library/nginx:1.30.1-alpine"))
		checked(0, remote.Write(tag, checked(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "ppc64le"}))))
		failing.Store(true)
		kubejet(t, "bundle", "push", first, "--registry", "http://"+address).expect(t, 1, "nginx")
		failing.Store(false)
		kubejet(t, "bundle", "push", first, "--registry", "http://"+address).expect(t, 0)
		if index := string(checked(remote.Get(tag)).Manifest); !strings.Contains(index, "ppc64le") || !strings.Contains(index, "amd64") {
			t.Errorf("the tag has %s", index)
		}
	})
	t.Run("push replaces another image under a tag only when told to", func(t *testing.T) {
		address := started(t, newRegistry())
		tag, theirs := checked(name.NewTag(address+"/library/nginx:1.30.1-alpine")), checked(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"}))
		checked(0, remote.Write(tag, theirs))
		kubejet(t, "bundle", "push", first, "--registry", "http://"+address).expect(t, 3, "[tag-taken]", "nginx")
		if checked(remote.Get(tag)).Digest != checked(theirs.Digest()) {
			t.Error("the tag has lost its image")
		}
		kubejet(t, "bundle", "push", first, "--registry", "http://"+address, "--replace-tags").expect(t, 0)
	})
}

func TestMirrorCheckTellsFailuresApart(t *testing.T) {
	answering := func(code int, body string) string {
		return "http://" + started(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}))
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	address := everything(t)
	kubejet(t, "mirror", "check", "-i", mirrored(t, address, "")).expect(t, 0, "The mirror has all 17")
	for state, url := range map[string]string{
		// A name with an empty label is not found, and no name server is asked.
		"dns": "https://mirror..invalid", "tls": untrusted.URL, "unreachable": "http://" + closedPort(t), "login": answering(401, ""),
		"missing": answering(404, ""), "html": answering(200, "<html><title>Log in"), "server-error": answering(502, ""),
	} {
		t.Setenv("NO_PROXY", "*")
		more := fmt.Sprintf("runc_download_url: %[1]s/runc\nrunc_binary_checksum: '%064[2]d'\nnginx_image_repo: nginx.invalid/nginx\n"+
			"containerd_registries_mirrors: [{prefix: nginx.invalid, server: '%[1]s'}]\n", url, 0)
		var report struct {
			Mirror []struct{ Name, State string }
		}
		checked(0, json.Unmarshal([]byte(kubejet(t, "mirror", "check", "-i", mirrored(t, address, more), "-o", "json").expect(t, 4).out), &report))
		failed := slices.DeleteFunc(report.Mirror, func(row struct{ Name, State string }) bool { return row.State == "ok" })
		if len(failed) != 2 || failed[0].State != state || failed[1].State != state {
			t.Errorf("want a file and an image as %s, got %v", state, failed)
		}
	}
}
