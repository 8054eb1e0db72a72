package bundle_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// draft has a kubelet, and a pause image whose one layer is the same in every version.
func draft(version string) bundle.Draft {
	contents := map[digest.Digest]string{}
	add := func(content string) oci.Descriptor {
		contents[digest.FromString(content)] = content
		return oci.Descriptor{MediaType: oci.MediaTypeImageManifest, Digest: digest.FromString(content), Size: int64(len(content))}
	}
	kubelet, manifest := add(strings.Repeat("kubelet "+version, 100)), add("manifest "+version)
	return bundle.Draft{
		Source: func(blob bundle.Blob) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(contents[blob.Digest])), nil
		},
		Contents: bundle.Contents{
			Kubernetes: version,
			Files:      []bundle.File{{Name: "kubelet", Version: version, Path: "dl.k8s.io/kubelet", Checksum: kubelet.Digest.String(), Blob: bundle.BlobOf(kubelet)}},
			Images: []bundle.Image{{Name: "registry.k8s.io/pause:" + version, Path: "pause", Tag: version, Core: true, Root: manifest, Platforms: []bundle.Platform{
				{Arch: "amd64", Manifest: manifest, Config: add("config " + version), Layers: []oci.Descriptor{add("shared layer")}, Upstream: manifest.Digest},
			}}},
		},
	}
}

func write(t *testing.T, d bundle.Draft, partSize int64) (path string, parts []string) {
	path = filepath.Join(t.TempDir(), "site.tar")
	return path, must(d.Write(t.Context(), path, partSize))
}

func open(t *testing.T, path string) *bundle.Bundle {
	opened := must(bundle.Open(t.Context(), path, nil))
	t.Cleanup(opened.Close)
	return opened
}

func refused(t *testing.T, path string, key *minisign.PublicKey, id, text string) {
	t.Helper()
	opened, err := bundle.Open(t.Context(), path, key)
	if err == nil {
		opened.Close()
		t.Fatalf("it opens, and should be refused as %q", id)
	} else if id != "" && !fail.Is(err, id) || !strings.Contains(err.Error(), text) || fail.ExitCode(err) != int(fail.Refused) {
		t.Fatalf("want %q with %q, got %s: %v", id, text, fail.List(err)[0].ID, err)
	}
}

func put(path string, content []byte) {
	must(0, os.WriteFile(path, content, 0o600))
}

func keys(seed string) (minisign.PublicKey, minisign.PrivateKey) {
	public, private, _ := minisign.GenerateKey(strings.NewReader(strings.Repeat(seed, 100)))
	return public, private
}

func TestEveryFlippedByteAndEveryCutIsCaught(t *testing.T) {
	d := draft("1.34.3")
	_, private := keys("site")
	d.Key = &private
	path, _ := write(t, d, 0)
	whole := must(os.ReadFile(path))
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	for i, was := range whole {
		must(file.WriteAt([]byte{was ^ 1<<(i%8)}, int64(i)))
		if opened, err := bundle.Open(t.Context(), path, nil); err == nil {
			// A header's own checksum may be padded with a zero, a blank or a NUL, and mean the same.
			if opened.Close(); i%512 != 148 && i%512 != 155 {
				t.Errorf("the byte %d may be flipped", i)
			}
		}
		must(file.WriteAt([]byte{was}, int64(i)))
	}
	inside := bytes.Index(whole, []byte("shared layer"))
	must(file.WriteAt([]byte("S"), int64(inside)))
	refused(t, path, nil, "bundle-damaged", "the image registry.k8s.io/pause:1.34.3")
	put(path, whole[:bytes.Index(whole, []byte("kubelet 1.34.3"))+9])
	refused(t, path, nil, "bundle-cut", "in kubelet 1.34.3")
	put(path, whole)
	for size := len(whole) - 1; size >= 512; size -= 1 + size%7 {
		must(0, file.Truncate(int64(size)))
		refused(t, path, nil, "bundle-cut", path)
	}
}

func TestParts(t *testing.T) {
	single, _ := write(t, draft("1.34.3"), 0)
	path, parts := write(t, draft("1.34.3"), 3000)
	var joined []byte
	for _, part := range parts {
		if joined = append(joined, must(os.ReadFile(part))...); must(os.Stat(part)).Size() > 3000 {
			t.Errorf("%s is too large", part)
		}
	}
	if !bytes.Equal(joined, must(os.ReadFile(single))) || open(t, path).ID != open(t, parts[2]).ID {
		t.Error("the parts are not the whole")
	}
	put(parts[1], joined[2560:3072])
	refused(t, path, nil, "bundle-cut", parts[1])
	must(0, os.Remove(parts[1]))
	refused(t, path, nil, "bundle-part-missing", filepath.Base(parts[1]))

	must(draft("1.35.0").Write(t.Context(), path, 0))
	if left := must(filepath.Glob(path + "*")); len(left) != 1 {
		t.Errorf("writing it anew left %v", left)
	}
}

func TestSignatures(t *testing.T) {
	public, private := keys("site")
	other, _ := keys("other")
	d := draft("1.34.3")
	unsigned, _ := write(t, d, 0)
	d.Key = &private
	signed, _ := write(t, d, 0)
	again, _ := write(t, d, 0)
	must(bundle.Open(t.Context(), signed, &public)).Close()
	if !bytes.Equal(must(os.ReadFile(signed)), must(os.ReadFile(again))) {
		t.Error("signing twice gives other bytes")
	}
	refused(t, unsigned, &public, "bundle-signature", "is not signed")
	refused(t, signed, &other, "bundle-signature", fmt.Sprintf("%016X", public.ID()))
	repack(signed, func(entries map[string][]byte) { edit(entries, "1.34.3", "1.34.4") })
	open(t, signed)
	refused(t, signed, &public, "bundle-signature", "has been changed")
}

// repack writes the tar anew, in another order and with the padding that GNU tar adds.
func repack(path string, change func(map[string][]byte)) {
	entries := map[string][]byte{}
	for archive := tar.NewReader(bytes.NewReader(must(os.ReadFile(path)))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		entries[header.Name] = must(io.ReadAll(archive))
	}
	change(entries)
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for name, content := range entries {
		must(0, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
		must(archive.Write(content))
	}
	must(0, archive.Close())
	put(path, append(out.Bytes(), make([]byte, 4096)...))
}

// edit changes the index, and mends its checksum.
func edit(entries map[string][]byte, from, to string) {
	const index = "kubejet-bundle.json"
	old := sha256.Sum256(entries[index])
	entries[index] = bytes.Replace(entries[index], []byte(from), []byte(to), 1)
	entries["SHA256SUMS"] = bytes.Replace(entries["SHA256SUMS"], fmt.Appendf(nil, "%x", old), fmt.Appendf(nil, "%x", sha256.Sum256(entries[index])), 1)
}

func TestWhatSomeoneElseHasWritten(t *testing.T) {
	for _, test := range []struct {
		id, text string
		change   func(map[string][]byte)
	}{
		{"bundle-unsafe", "../../etc/passwd", func(e map[string][]byte) { e["../../etc/passwd"] = nil }},
		{"bundle-unsafe", "/etc/passwd", func(e map[string][]byte) { e["/etc/passwd"] = nil }},
		{"bundle-unsafe", "../kubelet", func(e map[string][]byte) { edit(e, "dl.k8s.io/kubelet", "../kubelet") }},
		{"bundle-damaged", "does not list stowaway", func(e map[string][]byte) { e["stowaway"] = nil }},
		{"bundle-damaged", "lacks the image", func(e map[string][]byte) { delete(e, "blobs/sha256/"+digest.FromString("shared layer").Encoded()) }},
		{"bundle-too-new", "format 2", func(e map[string][]byte) { edit(e, `"format": 1`, `"format": 2`) }},
		{"not-a-bundle", "", func(e map[string][]byte) { delete(e, "kubejet-bundle.json") }},
	} {
		path, _ := write(t, draft("1.34.3"), 0)
		repack(path, test.change)
		refused(t, path, nil, test.id, test.text)
	}
}

func TestADeltaLeavesOutWhatItsBaseHas(t *testing.T) {
	first, _ := write(t, draft("1.33.4"), 0)
	d := draft("1.34.3")
	d.Base = open(t, first)
	second, _ := write(t, d, 0)
	delta := bundle.Set{open(t, second)}
	platform := must(delta.Image(spec.Image{Repo: "mirror.example/k8s/pause", Tag: "1.34.3", Role: "pod_infra"}, "amd64"))
	if _, err := delta.Image(spec.Image{Repo: "site.example/pause", Tag: "1.34.3"}, "amd64"); !fail.Is(err, "bundle-lacks") {
		t.Errorf("the site's own image of that name: %v", err)
	}
	layer := bundle.BlobOf(platform.Layers[0])
	if _, err := delta.Open(layer); !fail.Is(err, "bundle-base-needed") || !strings.Contains(err.Error(), d.Base.ID) || !append(delta, d.Base).Holds(layer) {
		t.Errorf("the shared layer: %v", err)
	}
	if _, err := delta.Image(spec.Image{Repo: "registry.k8s.io/pause", Tag: "1.34.3"}, "arm64"); !fail.Is(err, "bundle-lacks") {
		t.Errorf("another architecture: %v", err)
	}

	var sent bytes.Buffer
	must(0, bundle.Archive(t.Context(), &sent, []bundle.Named{{Name: "pause", Platform: platform}}, func(held digest.Digest) bool { return held == layer.Digest }, delta.Open))
	if !strings.Contains(sent.String(), "config 1.34.3") || strings.Contains(sent.String(), "shared layer") {
		t.Error("a host is not sent just what it lacks")
	}
}

func TestFormatOneStillOpens(t *testing.T) {
	const fixture = "testdata/format-1.tar"
	public, _ := keys("site")
	opened := must(bundle.Open(t.Context(), fixture, &public))
	defer opened.Close()
	file := must(bundle.Set{opened}.File(spec.Artifact{Checksum: digest.FromString(strings.Repeat("kubelet 1.34.3", 100)).String()}))
	if file.Name != "kubelet" || !slices.Equal(opened.Images[0].Architectures(), []string{"amd64"}) {
		t.Errorf("it holds %v and %v", opened.Files, opened.Images)
	}
}

type zeros struct{}

func (zeros) Read(data []byte) (int, error) {
	clear(data)
	return len(data), nil
}

// BenchmarkLargeBundle writes, verifies and streams 5 GB, and reports all the memory that the process has asked for.
func BenchmarkLargeBundle(b *testing.B) {
	const size = 5_000_000_000
	blob := bundle.Blob{Digest: must(digest.FromReader(io.LimitReader(zeros{}, size))), Size: size}
	d := bundle.Draft{
		Contents: bundle.Contents{Files: []bundle.File{{Name: "large", Path: "large", Checksum: blob.Digest.String(), Blob: blob}}},
		Source:   func(bundle.Blob) (io.ReadCloser, error) { return io.NopCloser(io.LimitReader(zeros{}, size)), nil },
	}
	for b.Loop() {
		path := filepath.Join(b.TempDir(), "large.tar")
		must(d.Write(b.Context(), path, 2e9))
		set := bundle.Set{must(bundle.Open(b.Context(), path, nil))}
		must(io.Copy(io.Discard, must(set.Open(blob))))
		set.Close()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB")
}

func TestAnIndexAloneOpensAndNoUnverifiedByteIsGiven(t *testing.T) {
	path, _ := write(t, draft("1.34"), 0)
	put(path, bytes.Replace(must(os.ReadFile(path)), []byte("kubelet 1.34kubelet"), []byte("kubelet 6.66kubelet"), 1))
	set := bundle.Set{must(bundle.OpenIndex(path, nil))}
	defer set.Close()
	if content, err := io.ReadAll(must(set.Open(set[0].Files[0].Blob))); len(content) > 0 || !fail.Is(err, "bundle-damaged") {
		t.Errorf("the damaged file gave %d bytes and %v", len(content), err)
	}
	if layer := must(io.ReadAll(must(set.Open(bundle.BlobOf(set[0].Images[0].Platforms[0].Layers[0]))))); string(layer) != "shared layer" {
		t.Errorf("a sound layer reads as %q", layer)
	}
	if err := set.Verify(t.Context(), func(string) {}); !fail.Is(err, "bundle-damaged") {
		t.Errorf("Verify gave %v", err)
	}
}

func TestVerifyingSaysWhetherASignatureIsChecked(t *testing.T) {
	d := draft("1.34.3")
	unsigned, _ := write(t, d, 0)
	public, private := keys("site")
	d.Key = &private
	signed, _ := write(t, d, 0)
	for want, opened := range map[string]*bundle.Bundle{
		"which is not signed":             must(bundle.OpenIndex(unsigned, nil)),
		"signature needs --verify-key":    must(bundle.OpenIndex(signed, nil)),
		"the signature and the checksums": must(bundle.OpenIndex(signed, &public)),
	} {
		var got string
		if err := (bundle.Set{opened}).Verify(t.Context(), func(what string) { got = what }); err != nil || !strings.Contains(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
		opened.Close()
	}
}
