package backup_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

type entry struct{ name, content string }

func entries() []entry {
	sum := sha256.Sum256([]byte("data"))
	list := []entry{
		{"kubejet-backup.json", `{"format": 1, "taken": "2026-01-02T03:04:05Z", "kubernetes": "v1.34.3", "etcd": "v3.6.14"}`},
		{"cluster.json", `{"format": 1, "fixed": {"cluster_name": "site"}}`}, {"snapshot.db", "data" + string(sum[:])},
	}
	for name := range strings.FieldsSeq("ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key sa.pub sa.key") {
		list = append(list, entry{"pki/" + name, name})
	}
	return list
}

func summed(list []entry) []entry {
	sums := ""
	for _, each := range list {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(each.content)), each.name)
	}
	return append(list, entry{"SHA256SUMS", sums})
}

func pack(list []entry) []byte {
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	archive := tar.NewWriter(zipped)
	for _, each := range list {
		_ = archive.WriteHeader(&tar.Header{Name: each.name, Size: int64(len(each.content))})
		_, _ = io.WriteString(archive, each.content)
	}
	archive.Close()
	zipped.Close()
	return file.Bytes()
}

func open(t *testing.T, content []byte) (*backup.Backup, error) {
	path := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return backup.Open(path)
}

func TestFormat1(t *testing.T) {
	opened, err := open(t, pack(summed(append(entries(), entry{"pki/../../root/.ssh/authorized_keys", "key"}))))
	if err != nil {
		t.Fatal(err)
	}
	var snapshot []byte
	err = opened.Snapshot(func(content io.Reader) (err error) {
		snapshot, err = io.ReadAll(content)
		return err
	})
	got := fmt.Sprintln(opened.Version, opened.Etcd, opened.Record.Fixed["cluster_name"], len(opened.Keys), string(opened.Keys["/etc/kubernetes/pki/sa.key"]), len(snapshot), err)
	if want := "1.34.3 v3.6.14 site 6 sa.key 36 <nil>\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsRefused(t *testing.T) {
	with := func(list []entry, i int, content string) []entry { list[i].content = content; return list }
	for want, list := range map[string][]entry{
		"a newer kubejet wrote":       with(entries(), 0, `{"format": 2, "taken": 7}`),
		"some other archive":          summed(entries()[1:]),
		"etcd's checksum":             summed(with(entries(), 2, strings.Repeat("x", 40))),
		"ca.key does not match":       with(summed(entries()), 4, "another"),
		"pki/sa.key is missing":       summed(entries()[:8]),
		"snapshot.db is missing":      summed(slices.Delete(entries(), 2, 3)),
		"cluster.json is missing":     slices.Delete(summed(entries()), 1, 2),
		"does not match its checksum": entries(),
	} {
		if _, err := open(t, pack(list)); err == nil || !strings.Contains(err.Error(), want) || fail.ExitCode(err) != 3 {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole := pack(summed(entries()))
	for size := range whole {
		if _, err := open(t, whole[:size]); !fail.Is(err, "backup-damaged") {
			t.Fatalf("with %d of %d bytes: %v", size, len(whole), err)
		}
	}
}

// The fixture is a real backup, of a lab cluster with etcd as a service. Its keys died with that cluster. It must never be made anew.
func TestFormatOneStillOpens(t *testing.T) {
	opened, err := backup.Open("testdata/format-1.tar.gz")
	if err != nil {
		t.Fatal(err)
	}
	sum := sha256.New()
	err = opened.Snapshot(func(content io.Reader) error {
		_, err := io.Copy(sum, content)
		return err
	})
	got := fmt.Sprintf("%s %s %d %x %v", opened.Version, opened.Record.Fixed["kube_network_plugin"], len(opened.Keys), sum.Sum(nil)[:8], err)
	if want := "1.34.3 bridge 9 107d522703c03015 <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
