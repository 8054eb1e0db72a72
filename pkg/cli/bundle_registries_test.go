package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// withExtras is an inventory with these images of further registries.
func withExtras(t *testing.T, images ...string) string {
	address := everything(t)
	mirrors := []string{"{host: 'http://" + address + "'}"}
	for _, image := range images {
		host, _, _ := strings.Cut(image, "/")
		mirrors = append(mirrors, "{host: 'http://"+host+"'}")
	}
	return mirrored(t, address, fmt.Sprintf("kubejet_extra_images: ['%s']\nkubejet_mirrors: [%s]\n", strings.Join(images, "', '"), strings.Join(mirrors, ", ")))
}

func TestTwoImagesDoNotShareATagAfterAPush(t *testing.T) {
	file := filepath.Join(t.TempDir(), "site.tar")
	kubejet(t, "bundle", "create", file, "-i", withExtras(t, everything(t)+"/acme/app:1", everything(t)+"/acme/app:1")).expect(t, 0)
	kubejet(t, "bundle", "push", file, "--registry", "http://"+started(t, newRegistry())).expect(t, 3, "acme/app")
}

func TestAPinnedIndexMayLackWhatNoNodeNeeds(t *testing.T) {
	layer := checked(random.Layer(100, types.DockerForeignLayer))
	windows := checked(mutate.Append(empty.Image, mutate.Addendum{Layer: layer, URLs: []string{"https://layers.invalid/windows"}, MediaType: types.DockerForeignLayer}))
	entry := func(image v1.Image, system, arch string) mutate.IndexAddendum {
		config := checked(image.ConfigFile())
		config.OS, config.Architecture = system, arch
		return mutate.IndexAddendum{Add: checked(mutate.ConfigFile(image, config)), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: system, Architecture: arch}}}
	}
	index := mutate.AppendManifests(empty.Index, entry(checked(random.Image(100, 1)), "linux", "amd64"), entry(checked(random.Image(100, 1)), "linux", "arm64"), entry(windows, "windows", "amd64"))
	images := newRegistry()
	checked(0, remote.WriteIndex(checked(name.NewTag(started(t, images)+"/app:1")), index))
	sparse := started(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, checked(index.IndexManifest()).Manifests[1].Digest.String()) {
			http.NotFound(w, r)
			return
		}
		images.ServeHTTP(w, r)
	}))
	inventory := withExtras(t, sparse+"/app:1@"+checked(index.Digest()).String())
	kubejet(t, "mirror", "check", "-i", inventory).expect(t, 0)
	kubejet(t, "bundle", "create", filepath.Join(t.TempDir(), "site.tar"), "-i", inventory).expect(t, 0)
}

func TestABundleIsMadeWithDockersLogin(t *testing.T) {
	images := newRegistry()
	checked(0, remote.Write(checked(name.NewTag(started(t, images)+"/private:1")), checked(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"}))))
	private := started(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+password != "botwo" {
			w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	checked(0, os.WriteFile(filepath.Join(config, "config.json"), []byte(`{"auths": {"`+private+`": {"auth": "Ym86dHdv"}}}`), 0o600))
	kubejet(t, "bundle", "create", filepath.Join(t.TempDir(), "site.tar"), "-i", withExtras(t, private+"/private:1")).expect(t, 0)
}

func TestPushTakesPlainHTTPFromTheInventory(t *testing.T) {
	file, address := filepath.Join(t.TempDir(), "site.tar"), started(t, newRegistry())
	other, own := mirrored(t, everything(t), ""), mirrored(t, address, "")
	kubejet(t, "bundle", "create", file, "-i", other).expect(t, 0)
	kubejet(t, "bundle", "verify", file).expect(t, 0, "It is not signed")
	kubejet(t, "bundle", "push", file, "--registry", address, "-i", other).expect(t, 1, "speaks plain HTTP")
	kubejet(t, "bundle", "push", file, "--registry", "https://"+address, "-i", own).expect(t, 1, "speaks plain HTTP")
	kubejet(t, "bundle", "push", file, "--registry", address+"/site", "-i", own).expect(t, 0)
}

func TestOneSharedLayerDoesNotPutAnImageInTheBase(t *testing.T) {
	address, dir := started(t, newRegistry()), t.TempDir()
	image := checked(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"}))
	for _, tag := range []string{"old", "new"} {
		image = checked(mutate.AppendLayers(image, checked(random.Layer(100, types.DockerLayer))))
		checked(0, remote.Write(checked(name.NewTag(address+"/app:"+tag)), image))
	}
	base, delta := filepath.Join(dir, "base.tar"), filepath.Join(dir, "delta.tar")
	kubejet(t, "bundle", "create", base, "-i", withExtras(t, address+"/app:old")).expect(t, 0)
	kubejet(t, "bundle", "create", delta, "-i", withExtras(t, address+"/app:old", address+"/app:new"), "--base", base).expect(t, 0)
	listing := kubejet(t, "bundle", "list", delta).expect(t, 0).out
	for _, want := range []string{`/app +old .* \(base\)`, `/app +new .* \(\d+ B in base\)`} {
		if !regexp.MustCompile(want).MatchString(listing) {
			t.Errorf("nothing matches %s in\n%s", want, listing)
		}
	}
}
