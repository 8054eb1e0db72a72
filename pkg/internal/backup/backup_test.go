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
	"sync"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// released is a real backup, of a lab cluster with etcd as a service. Its keys died with that cluster. It must never be made anew.
const released = "testdata/format-1.tar.gz"

type entry struct{ name, content string }

// sound has the real backup's keys and data, in a fixed order.
var sound = sync.OnceValue(func() []entry {
	opened, err := backup.Open(released)
	if err != nil {
		panic(err)
	}
	defer opened.Close()
	snapshot, _ := io.ReadAll(opened.Data.Sealed())
	list := []entry{
		{"kubejet-backup.json", `{"format": 1, "taken": "2026-01-02T03:04:05Z", "kubernetes": "v1.34.3", "etcd": "v3.6.14"}`},
		{"cluster.json", `{"format": 1, "fixed": {"cluster_name": "site"}}`}, {"snapshot.db", string(snapshot)},
	}
	for name := range strings.FieldsSeq("ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key sa.pub sa.key secrets_encryption.yaml") {
		list = append(list, entry{"pki/" + name, string(opened.Keys["/etc/kubernetes/pki/"+name])})
	}
	return list
})

func entries() []entry { return slices.Clone(sound()) }

// sealed gives a database the checksum that etcd would, so that only opening it shows any damage.
func sealed(database string) string {
	sum := sha256.Sum256([]byte(database))
	return database + string(sum[:])
}

func database() string { return sound()[2].content[:len(sound()[2].content)-sha256.Size] }

func summed(list []entry) []entry {
	sums := ""
	for _, each := range list {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(each.content)), each.name)
	}
	return append(list, entry{"SHA256SUMS", sums})
}

func pack(list []entry) []byte {
	var file bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&file, gzip.NoCompression)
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
	opened, err := backup.Open(path)
	if err == nil {
		t.Cleanup(opened.Close)
	}
	return opened, err
}

func TestFormat1(t *testing.T) {
	opened, err := open(t, pack(summed(append(entries(), entry{"pki/../../root/.ssh/authorized_keys", "key"}))))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(opened.Version, opened.Etcd, opened.Record.Fixed["cluster_name"], len(opened.Keys), opened.Data.Installed)
	if want := "1.34.3 v3.6.14 site 7 true\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsRefused(t *testing.T) {
	with := func(list []entry, i int, content string) []entry { list[i].content = content; return list }
	for want, list := range map[string][]entry{
		"a newer kubejet wrote":        with(entries(), 0, `{"format": 2, "taken": 7}`),
		"an archive of something else": summed(entries()[1:]),
		"etcd's checksum":              summed(with(entries(), 2, strings.Repeat("x", 40))),
		"cannot be opened":             summed(with(entries(), 2, sealed(strings.Repeat("x", 1<<14)))),
		"database is damaged":          summed(with(entries(), 2, sealed(database()[:1<<13]+strings.Repeat("\x00", len(database())-1<<13)))),
		"its key do not fit":           summed(with(entries(), 4, sound()[6].content)),
		"its data is that of cluster":  summed(with(with(entries(), 3, sound()[5].content), 4, sound()[6].content)),
		"ca.key does not match":        with(summed(entries()), 4, "another"),
		"pki/sa.key is missing":        summed(entries()[:8]),
		"snapshot.db is missing":       summed(slices.Delete(entries(), 2, 3)),
		"cluster.json is missing":      slices.Delete(summed(entries()), 1, 2),
		"does not match its checksum":  entries(),
	} {
		if _, err := open(t, pack(list)); err == nil || !strings.Contains(err.Error(), want) || fail.ExitCode(err) != 3 {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole, err := os.ReadFile(released)
	if err != nil {
		t.Fatal(err)
	}
	// The cuts lie closer together towards the end, where the checksums are.
	for missing := 1; missing <= len(whole); missing += 1 + missing/2 {
		if _, err := open(t, whole[:len(whole)-missing]); !fail.Is(err, "backup-damaged") {
			t.Fatalf("with %d of %d bytes missing: %v", missing, len(whole), err)
		}
	}
}

func TestFormatOneStillOpens(t *testing.T) {
	opened, err := backup.Open(released)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, opened.Data.Sealed())
	got := fmt.Sprintf("%s %s %d %x %v", opened.Version, opened.Record.Fixed["kube_network_plugin"], len(opened.Keys), sum.Sum(nil)[:8], err)
	if want := "1.34.3 bridge 9 107d522703c03015 <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPlainSnapshotTellsItsVersionAndAge(t *testing.T) {
	// The second is a member's own file, which has no checksum.
	for _, content := range []string{sealed(database()), database()} {
		opened, err := open(t, []byte(content))
		if err != nil || opened.Keys != nil || opened.Kubernetes != "v1.34.3" || opened.Taken.IsZero() || opened.Data.Cluster == "" {
			t.Errorf("got %+v and %v", opened, err)
		}
	}
}

func TestAnAdvancedSnapshotIsStillSound(t *testing.T) {
	opened, err := open(t, []byte(database()))
	if err == nil {
		err = opened.Data.Advance(1 << 40)
	}
	if err != nil {
		t.Fatal(err)
	}
	again, err := backup.ReadSnapshot(opened.Data.Sealed(), t.TempDir())
	if err != nil || again.Revision != 1<<40 || again.Cluster != opened.Data.Cluster {
		t.Errorf("got %+v and %v", again, err)
	}
}

func TestSavingKeepsTheFileBefore(t *testing.T) {
	opened, err := open(t, pack(summed(entries())))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, opened.Salvaged = range []bool{false, true} {
		if err := opened.Save(dir + "/backup"); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := os.ReadDir(dir)
	for i, file := range files {
		saved, err := backup.Open(dir + "/" + file.Name())
		if err != nil || len(files) != 2 || saved.Salvaged != (i == 0) {
			t.Errorf("%s of %d files: got %+v and %v", file.Name(), len(files), saved, err)
		}
	}
}
