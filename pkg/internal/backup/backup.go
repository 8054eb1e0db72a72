// Package backup reads and verifies the file that assets/host/etcd-backup.sh writes. docs/architecture.md describes its format.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	format       = 1
	aboutName    = "kubejet-backup.json"
	snapshotName = "snapshot.db"
	sumsName     = "SHA256SUMS"
	// smallLimit is far above the size of any key.
	smallLimit = 1 << 20
)

// places are where each of the backup's keys and certificates belongs. No other path is ever written from it.
var places = map[string]string{"etcd-pki/ca.pem": spec.EtcdCACert, "etcd-pki/ca-key.pem": spec.EtcdCAKey}

var requiredKeys = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}

func init() {
	for _, name := range append([]string{"etcd/ca.crt", "etcd/ca.key", "secrets_encryption.yaml"}, requiredKeys...) {
		places["pki/"+name] = spec.PKIDir + "/" + name
	}
}

// About is the backup's first entry.
type About struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Kubernetes and Etcd are the versions that ran, as their image tags have them.
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
}

// Backup is a file that has been verified.
type Backup struct {
	About
	Path    string
	Version spec.Version
	Record  facts.Record
	// Keys are the files of the PKI, by their path on a host.
	Keys map[string][]byte
	// SiteKeys is an encryption config of the site's own, whose path the inventory gives.
	SiteKeys []byte
	// Checksum and Size are the snapshot's.
	Checksum string
	Size     int64
}

// Identity is that of the cluster which the backup was taken of.
func (b *Backup) Identity() string { return (&facts.Site{CA: b.Keys[spec.CACert]}).Identity() }

// Open reads the whole file, and checks every entry against its checksum and the snapshot against etcd's own.
func Open(path string) (*Backup, error) {
	b := &Backup{Path: path, Keys: map[string][]byte{}}
	small, sums := map[string][]byte{}, map[string]string{}
	err := walk(path, func(header *tar.Header, content io.Reader) (err error) {
		if len(sums) == 0 && header.Name != aboutName {
			return errors.New("it is some other archive")
		}
		sum := sha256.New()
		if content = io.TeeReader(content, sum); header.Name == snapshotName {
			b.Size, err = header.Size, verifySnapshot(content, header.Size)
		} else {
			small[header.Name], err = io.ReadAll(io.LimitReader(content, smallLimit))
		}
		if sums[header.Name] = hex.EncodeToString(sum.Sum(nil)); err == nil && header.Name == aboutName {
			err = b.readAbout(small[aboutName])
		}
		return err
	})
	if err == nil {
		err = b.complete(small, sums)
	}
	switch {
	case err == nil:
		return b, nil
	case fail.Is(err, "newer-format"):
		return nil, err
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission):
		return nil, &fail.Problem{Kind: fail.Usage, ID: "backup-unreadable", Cause: "cannot read the backup: " + err.Error(), Next: "Check the path.", Err: err}
	}
	return nil, &fail.Problem{
		Kind: fail.Refused, ID: "backup-damaged", Cause: path + " is damaged, or is no backup of kubejet's: " + err.Error(),
		Next: "Use another copy, or an older backup.",
	}
}

func (b *Backup) readAbout(content []byte) error {
	var version struct{ Format int }
	if json.Unmarshal(content, &version) == nil && version.Format > format {
		return &fail.Problem{Kind: fail.Refused, ID: "newer-format", Cause: "a newer kubejet wrote " + b.Path, Next: "Use that version."}
	}
	return json.Unmarshal(content, &b.About)
}

// verifySnapshot checks the hash that etcd puts at the end.
func verifySnapshot(content io.Reader, size int64) error {
	sum := sha256.New()
	if _, err := io.CopyN(sum, content, max(0, size-sha256.Size)); err != nil {
		return err
	}
	own, err := io.ReadAll(content)
	if err == nil && !bytes.Equal(own, sum.Sum(nil)) {
		err = errors.New("the snapshot does not match etcd's checksum of it")
	}
	return err
}

func (b *Backup) complete(small map[string][]byte, sums map[string]string) (err error) {
	listed := map[string]string{}
	for line := range strings.Lines(string(small[sumsName])) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if listed[name] = sum; sums[name] == "" {
			return fmt.Errorf("%s is missing", name)
		}
	}
	for name, sum := range sums {
		if name != sumsName && listed[name] != sum {
			return fmt.Errorf("%s does not match its checksum", name)
		}
		if path := places[name]; path != "" {
			b.Keys[path] = small[name]
		}
	}
	for _, name := range requiredKeys {
		if len(b.Keys[spec.PKIDir+"/"+name]) == 0 {
			return fmt.Errorf("pki/%s is missing", name)
		}
	}
	b.SiteKeys = small["pki/site-encryption.yaml"]
	if b.Checksum = sums[snapshotName]; b.Checksum == "" {
		return errors.New(snapshotName + " is missing")
	}
	b.Version, err = spec.ParseVersion(b.Kubernetes)
	return errors.Join(err, json.Unmarshal(small["cluster.json"], &b.Record))
}

// Snapshot passes etcd's data to use, as a stream.
func (b *Backup) Snapshot(use func(io.Reader) error) error {
	return walk(b.Path, func(header *tar.Header, content io.Reader) error {
		if header.Name != snapshotName {
			return nil
		}
		return use(content)
	})
}

func walk(path string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// gzip's own checksum comes last.
			_, err = io.Copy(io.Discard, unzipped)
			return err
		} else if err == nil && header.Typeflag == tar.TypeReg {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}
