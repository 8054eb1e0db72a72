package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"runtime/debug"
	"syscall"

	"go.etcd.io/bbolt"
)

// Snapshot is etcd's database, which has been opened and read from end to end.
// It lies in a file that has no name, so that no copy of the cluster's Secrets outlasts the process.
type Snapshot struct {
	Contents
	file *os.File
	size int64
}

// A database's size is always a multiple of pageUnit. Any other size means that the file ends in etcd's checksum.
const pageUnit = 512

// ReadSnapshot takes a snapshot as etcd gives it, or a member's own database file. It needs room in dir or, if that cannot be written, in TMPDIR.
func ReadSnapshot(from io.Reader, dir string) (_ *Snapshot, err error) {
	s := &Snapshot{}
	if s.file, err = Scratch(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.size, err = io.Copy(s.file, from); err != nil {
		return nil, err
	}
	if s.size%pageUnit != 0 {
		if err := verifySnapshot(io.NewSectionReader(s.file, 0, s.size), s.size); err != nil {
			return nil, err
		}
		s.size -= sha256.Size
	}
	return s, s.open(true, func(db *bbolt.DB) error { return db.View(s.read) })
}

// Scratch creates an unlinked temporary file in dir or, if that fails, in TMPDIR.
func Scratch(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".kubejet-")
	if err != nil {
		if file, err = os.CreateTemp("", ".kubejet-"); err != nil {
			return nil, err
		}
	}
	return file, os.Remove(file.Name())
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

// Close frees the room that the snapshot takes.
func (s *Snapshot) Close() { s.file.Close() }

// open opens the database and calls use with it. bbolt panics on a damaged page, and open turns that into an error.
func (s *Snapshot) open(readOnly bool, use func(*bbolt.DB) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("etcd's database is damaged: %v", reason)
		}
	}()
	// bbolt closes the file that it is given.
	duplicate := func(string, int, os.FileMode) (*os.File, error) {
		descriptor, err := syscall.Dup(int(s.file.Fd()))
		return os.NewFile(uintptr(descriptor), s.file.Name()), err
	}
	db, err := bbolt.Open(s.file.Name(), 0o600, &bbolt.Options{ReadOnly: readOnly, NoSync: true, NoFreelistSync: true, OpenFile: duplicate})
	if err != nil {
		return fmt.Errorf("etcd's database cannot be opened: %w", err)
	}
	defer db.Close()
	return use(db)
}

// Advance sets the revision forward and marks all before it as compacted, which makes every client list anew.
// etcdutl has flags for this only from 3.5.10 on.
func (s *Snapshot) Advance(revision int64) error {
	key := append(binary.BigEndian.AppendUint64(nil, uint64(revision)), '_', 0, 0, 0, 0, 0, 0, 0, 0)
	return s.open(false, func(db *bbolt.DB) error {
		err := db.Update(func(tx *bbolt.Tx) error {
			return errors.Join(tx.Bucket(keyBucket).Put(key, []byte{}), tx.Bucket(metaBucket).Put([]byte("scheduledCompactRev"), key))
		})
		if err != nil {
			return err
		}
		return db.View(func(tx *bbolt.Tx) error {
			s.size, s.Revision = tx.Size(), revision
			return nil
		})
	})
}

// Size returns the number of bytes that Sealed yields.
func (s *Snapshot) Size() int64 { return s.size + sha256.Size }

// Sealed is the snapshot as etcd's tools read it: the database, and then its checksum.
func (s *Snapshot) Sealed() io.Reader {
	sum := sha256.New()
	return io.MultiReader(io.TeeReader(io.NewSectionReader(s.file, 0, s.size), sum), &sumReader{sum: sum})
}

// sumReader yields the sum of a hash. It takes the sum at the first Read, when all data has been hashed.
type sumReader struct {
	sum  hash.Hash
	rest *bytes.Reader
}

func (r *sumReader) Read(data []byte) (int, error) {
	if r.rest == nil {
		r.rest = bytes.NewReader(r.sum.Sum(nil))
	}
	return r.rest.Read(data)
}
