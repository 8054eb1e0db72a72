package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Open reads a backup, or a plain snapshot of etcd, from a file.
func Open(path string, identities ...age.Identity) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	return Read(file, path, filepath.Dir(path), identities...)
}

func unreadable(err error) error {
	return &fail.Problem{
		Kind: fail.Usage, ID: "backup-unreadable", Cause: "cannot read the backup: " + err.Error(), Err: err,
		Next: "Check the path, and that its folder has room for the data unpacked.",
	}
}

// Read checks every entry against its checksum, and opens etcd's database. It needs room for that in dir.
func Read(from io.Reader, name, dir string, identities ...age.Identity) (*Backup, error) {
	b, buffered := &Backup{Path: name}, bufio.NewReaderSize(from, 1<<20)
	read := b.readArchive
	if isDatabase(buffered) {
		read = b.readPlain
	} else if start, _ := buffered.Peek(len(ageHeading)); string(start) == ageHeading { // a file that is too short is none
		read = func(from io.Reader, _ string) error {
			content, err := decrypt(from, name, identities)
			if err != nil {
				return err
			}
			// The folder of an encrypted backup is not trusted with its data.
			return b.readArchive(content, "")
		}
	}
	err := read(buffered, dir)
	if err == nil {
		return b, nil
	}
	b.Close()
	_, ofFiles := errors.AsType[*fs.PathError](err)
	_, ofHost := errors.AsType[*remote.ExitError](err)
	switch {
	case fail.Is(err, "newer-format") || fail.Is(err, "backup-encrypted"):
		return nil, err
	case ofFiles || ofHost:
		return nil, unreadable(err)
	}
	return nil, &fail.Problem{
		Kind: fail.Refused, ID: "backup-damaged", Cause: name + " is damaged, or is neither a backup of kubejet's nor a snapshot of etcd: " + err.Error(),
		Next: "Use another copy, or an older backup.",
	}
}

// isDatabase looks for the number with which bbolt begins its first page, after that page's header.
func isDatabase(file *bufio.Reader) bool {
	start, err := file.Peek(20)
	return err == nil && binary.LittleEndian.Uint32(start[16:]) == 0xED0CDAED
}

func (b *Backup) readPlain(from io.Reader, dir string) (err error) {
	sum := sha256.New()
	if b.Data, err = ReadSnapshot(io.TeeReader(from, sum), dir); err == nil {
		b.Checksum, b.Taken, b.Kubernetes = hex.EncodeToString(sum.Sum(nil)), b.Data.LastWrite, b.Data.Kubernetes
	}
	return err
}

func (b *Backup) readArchive(from io.Reader, dir string) error {
	small, sums, err := unpack(from, func(content io.Reader) (err error) {
		b.Close()
		b.Data, err = ReadSnapshot(content, dir)
		return err
	})
	if err != nil {
		return err
	}
	if b.Checksum = sums[snapshotName]; b.Checksum == "" {
		return errors.New(snapshotName + " is missing")
	}
	b.Keys, b.SiteKeys, b.Served = map[string][]byte{}, small[siteKeysName], small[servedName]
	for name, path := range places {
		if content, has := small[name]; has {
			b.Keys[path] = content
		}
	}
	if err := cmp.Or(json.Unmarshal(small[aboutName], &b.About), json.Unmarshal(small[recordName], &b.Record)); err != nil {
		return err
	}
	return b.Check()
}

// unpack reads an archive and hands the snapshot entry to the callback.
// It returns the other entries and the checksums of all entries, after verifying those against SHA256SUMS.
func unpack(from io.Reader, snapshot func(io.Reader) error) (small map[string][]byte, sums map[string]string, err error) {
	small, sums = map[string][]byte{}, map[string]string{}
	err = walk(from, func(name string, content io.Reader) (err error) {
		if len(sums) == 0 && name != aboutName {
			return errors.New("it is an archive of something else")
		}
		sum := sha256.New()
		if content = io.TeeReader(content, sum); name == snapshotName {
			err = snapshot(content)
		} else {
			small[name], err = io.ReadAll(io.LimitReader(content, smallLimit))
		}
		_, restErr := io.Copy(io.Discard, content)
		sums[name] = hex.EncodeToString(sum.Sum(nil))
		return cmp.Or(err, restErr, newerFormat(small[aboutName]))
	})
	return small, sums, cmp.Or(err, verifySums(string(small[sumsName]), sums))
}

func newerFormat(about []byte) error {
	var version struct{ Format int }
	if json.Unmarshal(about, &version) == nil && version.Format > format {
		return &fail.Problem{Kind: fail.Refused, ID: "newer-format", Cause: "a newer kubejet wrote this backup", Next: "Use that version."}
	}
	return nil
}

func verifySums(list string, sums map[string]string) error {
	listed := map[string]string{}
	for line := range strings.Lines(list) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if sums[name] == "" {
			return fmt.Errorf("%s is missing", name)
		}
		listed[name] = sum
	}
	for name, sum := range sums {
		if name != sumsName && listed[name] != sum {
			return fmt.Errorf("%s does not match its checksum", name)
		}
	}
	return nil
}

func walk(from io.Reader, visit func(name string, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(from)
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
			err = visit(header.Name, archive)
		}
		if err != nil {
			return err
		}
	}
}
