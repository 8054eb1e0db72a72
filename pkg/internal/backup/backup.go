// Package backup writes, reads and verifies backups. docs/architecture.md describes their format, which assets/host/etcd-backup.sh writes too.
package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	format       = 1
	aboutName    = "kubejet-backup.json"
	recordName   = "cluster.json"
	snapshotName = "snapshot.db"
	sumsName     = "SHA256SUMS"
	siteKeysName = "pki/site-encryption.yaml"
	// servedName is the API server's certificate. It is never put back, and only tells the names that clients know the API by.
	servedName = "pki/apiserver.crt"
	// smallLimit is the most that is read of any entry but the snapshot. It is far above the size of any key.
	smallLimit = 1 << 20
)

// places maps each key and certificate in a backup to its path on a host. A restore writes these entries nowhere else.
var places = map[string]string{"etcd-pki/ca.pem": spec.EtcdCACert, "etcd-pki/ca-key.pem": spec.EtcdCAKey}

// requiredKeys lacks the key of the cluster's CA, which some sites keep off the hosts.
var requiredKeys = []string{"ca.crt", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}

func init() {
	for _, name := range append([]string{"ca.key", "etcd/ca.crt", "etcd/ca.key", "secrets_encryption.yaml"}, requiredKeys...) {
		places["pki/"+name] = spec.PKIDir + "/" + name
	}
}

// KeyPaths are the files of a host that go into a backup, as far as it has them.
func KeyPaths() []string { return slices.Sorted(maps.Values(places)) }

// About is the backup's first entry.
type About struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Kubernetes and Etcd are the versions that ran, as their image tags have them.
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
	// Salvaged marks the copy of a member that had no quorum. Taken is then the time of its last write.
	Salvaged bool `json:"salvaged,omitempty"`
}

// Backup is a verified backup of a cluster. The caller must close it.
type Backup struct {
	About
	Path    string
	Version spec.Version
	Record  facts.Record
	// Keys are the files of the PKI, by their path on a host. They are nil for a plain snapshot.
	Keys map[string][]byte
	// SiteKeys is an encryption config of the site's own, whose path the inventory gives.
	SiteKeys []byte
	// Served is the API server's certificate, if the backup has it.
	Served []byte
	Data   *Snapshot
	// Checksum is the SHA-256 of the snapshot as it was saved.
	Checksum string
	// Recipients, if there are any, are the only ones who can read the file that Save writes.
	Recipients []age.Recipient
}

// Identity returns the identity of the cluster that the backup was taken from.
func (b *Backup) Identity() string { return (&facts.Site{CA: b.Keys[spec.CACert]}).Identity() }

// Close frees the room that its snapshot takes.
func (b *Backup) Close() {
	if b.Data != nil {
		b.Data.Close()
	}
}

// Check makes sure that the keys are all there, that they belong together, and that the data is their cluster's.
func (b *Backup) Check() (err error) {
	for _, name := range requiredKeys {
		if len(b.Keys[spec.PKIDir+"/"+name]) == 0 {
			return fmt.Errorf("pki/%s is missing", name)
		}
	}
	for _, name := range []string{"ca", "front-proxy-ca"} {
		key := b.Keys[spec.PKIDir+"/"+name+".key"]
		if _, err := tls.X509KeyPair(b.Keys[spec.PKIDir+"/"+name+".crt"], key); err != nil && key != nil {
			return fmt.Errorf("pki/%s.crt and its key do not fit: %w", name, err)
		}
	}
	if b.Data.CA != "" && b.Data.CA != facts.Fingerprint(b.Keys[spec.CACert]) {
		return fmt.Errorf("its data is that of cluster-%s, and its keys are those of %s", b.Data.CA, b.Identity())
	}
	if b.Data.Encrypted && b.Keys[spec.EncryptionConfig] == nil && b.SiteKeys == nil {
		return errors.New("its Secrets are encrypted, and their key is missing")
	}
	b.Version, err = spec.ParseVersion(b.Kubernetes)
	return err
}

// Write writes the backup as a gzipped tar archive.
func (b *Backup) Write(to io.Writer) error {
	b.Format = format
	small := map[string][]byte{recordName: render.JSON(b.Record), siteKeysName: b.SiteKeys, servedName: b.Served}
	for name, path := range places {
		small[name] = b.Keys[path]
	}
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is a valid one
	archive, sums := tar.NewWriter(zipped), &bytes.Buffer{}
	var errs error
	add := func(name string, size int64, content io.Reader) string {
		sum := sha256.New()
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: b.Taken})
		if err == nil {
			_, err = io.Copy(io.MultiWriter(archive, sum), content)
		}
		errs = cmp.Or(errs, err)
		fmt.Fprintf(sums, "%x  %s\n", sum.Sum(nil), name)
		return hex.EncodeToString(sum.Sum(nil))
	}
	addSmall := func(name string, content []byte) {
		if len(content) > 0 {
			add(name, int64(len(content)), bytes.NewReader(content))
		}
	}
	addSmall(aboutName, render.JSON(b.About))
	for _, name := range slices.Sorted(maps.Keys(small)) {
		addSmall(name, small[name])
	}
	b.Checksum = add(snapshotName, b.Data.Size(), b.Data.Sealed())
	addSmall(sumsName, bytes.Clone(sums.Bytes()))
	return cmp.Or(errs, archive.Close(), zipped.Close())
}

// Save writes the backup to a temporary file, reads it back, and only then renames it to path. An existing file becomes NAME.previous.
func (b *Backup) Save(path string) error {
	// The temporary name is fixed, so that the next run replaces a file that a killed run left behind.
	partial := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	_ = os.Remove(partial) // if this fails, OpenFile reports it
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(partial)
	defer file.Close()
	reread, err := b.writeFor(file)
	if err = cmp.Or(err, file.Sync()); err != nil {
		return err
	}
	// The snapshot's database was validated before it was written, so checking the checksums is enough here.
	content, err := reread(io.NewSectionReader(file, 0, math.MaxInt64))
	if err == nil {
		_, _, err = unpack(content, func(io.Reader) error { return nil })
	}
	if err != nil {
		return fmt.Errorf("the file cannot be read again after it was written: %w", err)
	}
	if err := os.Rename(path, path+".previous"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	b.Path = path
	return os.Rename(partial, path)
}
