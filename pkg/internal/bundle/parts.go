package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// This file handles a bundle as one file or as parts, which are plain pieces of it.

const (
	blockSize = 512
	// maxParts keeps all parts open at once within the usual limit on open files.
	maxParts = 999
)

var partSuffix = regexp.MustCompile(`\.(\d{3})-of-(\d{3})$`)

func partName(path string, number, count int) string {
	return fmt.Sprintf("%s.%03d-of-%03d", path, number, count)
}

// beside lists the files whose name is the path's and a suffix.
func beside(path string, suffix *regexp.Regexp) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // opening or creating the file reports it
	for _, entry := range entries {
		if rest, has := strings.CutPrefix(entry.Name(), filepath.Base(path)); has && rest != "" && suffix.FindString(rest) == rest {
			paths = append(paths, path+rest)
		}
	}
	return paths
}

// partWriter writes a bundle to temporary files, one for each part. They get their final names only once all are complete.
type partWriter struct {
	path  string
	limit int64
	files []*os.File
	used  int64
}

var unfinishedSuffix = regexp.MustCompile(`\.unfinished-\d+$`)

func (w *partWriter) Write(data []byte) (written int, err error) {
	for len(data) > 0 {
		if len(w.files) == 0 || w.used == w.limit {
			if err := w.next(); err != nil {
				return written, err
			}
		}
		piece := data
		if w.limit > 0 {
			piece = data[:min(int64(len(data)), w.limit-w.used)]
		}
		n, err := w.files[len(w.files)-1].Write(piece)
		if written, w.used, data = written+n, w.used+int64(n), data[n:]; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *partWriter) next() error {
	if len(w.files) == maxParts {
		return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: fmt.Sprintf("that would be more than %d parts", maxParts), Next: "Give --split a larger size."}
	}
	if len(w.files) == 0 {
		for _, leftover := range beside(w.path, unfinishedSuffix) {
			_ = os.Remove(leftover) // it only takes room
		}
	}
	file, err := os.CreateTemp(filepath.Dir(w.path), filepath.Base(w.path)+".unfinished-*")
	if err == nil {
		w.files, w.used = append(w.files, file), 0
	}
	return err
}

// commit syncs the parts and renames them to their final names.
// It deletes the files of an earlier bundle of that name, which would otherwise be mistaken for this one.
func (w *partWriter) commit() (paths []string, err error) {
	for _, file := range w.files {
		_ = file.Chmod(0o644) // some file systems on removable media have no modes
		if err := file.Sync(); err != nil {
			return nil, err
		}
	}
	for i, file := range w.files {
		path := w.path
		if len(w.files) > 1 {
			path = partName(w.path, i+1, len(w.files))
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	for _, old := range append(beside(w.path, partSuffix), w.path) {
		if slices.Contains(paths, old) {
			continue
		}
		if err := os.Remove(old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return paths, nil
}

func (w *partWriter) discard() {
	for _, file := range w.files {
		file.Close()
		_ = os.Remove(file.Name()) // it is gone once committed
	}
}

// parts reads the pieces as one.
type parts struct {
	files []*os.File
	// ends are the offsets at which each piece ends.
	ends []int64
}

// partPaths returns the paths of all of a bundle's parts. path may name the whole bundle or any one part.
func partPaths(path string) ([]string, error) {
	if _, err := os.Stat(path); err != nil && !partSuffix.MatchString(path) {
		path = append(beside(path, partSuffix), path)[0]
	}
	match := partSuffix.FindStringSubmatch(path)
	if match == nil {
		return []string{path}, nil
	}
	count, _ := strconv.Atoi(match[2]) // it is digits
	var paths, missing []string
	for number := range max(count, 1) {
		paths = append(paths, partName(strings.TrimSuffix(path, match[0]), number+1, count))
		if _, err := os.Stat(paths[number]); err != nil {
			missing = append(missing, filepath.Base(paths[number]))
		}
	}
	if len(missing) > 0 {
		return nil, &fail.Problem{
			ID: "bundle-part-missing", Cause: "the bundle lacks its part " + strings.Join(missing, ", "), Next: "Copy all its parts into " + filepath.Dir(path) + ".",
		}
	}
	return paths, nil
}

func openParts(path string) (*parts, error) {
	paths, err := partPaths(path)
	if err != nil {
		return nil, err
	}
	p := &parts{}
	var sizes []int64
	for _, each := range paths {
		size, err := p.add(each)
		if err != nil {
			p.close()
			return nil, &fail.Problem{Kind: fail.Usage, ID: "bundle-unreadable", Cause: "cannot read the bundle: " + err.Error(), Err: err, Next: "Check its path and its permissions."}
		}
		sizes = append(sizes, size)
	}
	for i, size := range sizes[:len(sizes)-1] {
		if size < slices.Max(sizes) || size%blockSize != 0 {
			p.close()
			return nil, &fail.Problem{ID: "bundle-cut", Cause: paths[i] + " is cut short", Next: copyAgain}
		}
	}
	return p, nil
}

func (p *parts) add(path string) (size int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	} else if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err == nil {
		p.files, p.ends = append(p.files, file), append(p.ends, p.size()+info.Size())
	}
	return info.Size(), err
}

func (p *parts) size() int64 {
	if len(p.ends) == 0 {
		return 0
	}
	return p.ends[len(p.ends)-1]
}

func (p *parts) index(offset int64) int {
	i, _ := slices.BinarySearch(p.ends, offset+1)
	return i
}

// names returns the names of the part files that hold a range of bytes, joined with "or".
func (p *parts) names(offset, size int64) string {
	var names []string
	last := len(p.files) - 1
	for _, file := range p.files[min(p.index(offset), last) : min(p.index(offset+max(size, 1)-1), last)+1] {
		names = append(names, file.Name())
	}
	return strings.Join(names, " or ")
}

func (p *parts) ReadAt(data []byte, offset int64) (read int, err error) {
	for read < len(data) {
		i, start := p.index(offset), int64(0)
		if i == len(p.files) {
			return read, io.EOF
		} else if i > 0 {
			start = p.ends[i-1]
		}
		n, err := p.files[i].ReadAt(data[read:read+int(min(int64(len(data)-read), p.ends[i]-offset))], offset-start)
		if read, offset = read+n, offset+int64(n); err != nil {
			return read, err
		}
	}
	return read, nil
}

func (p *parts) close() {
	for _, file := range p.files {
		file.Close()
	}
}

// IsAt reports whether writing a bundle to the path would replace this one.
func (b *Bundle) IsAt(path string) bool {
	own, _ := b.parts.files[0].Stat() // it is open
	return slices.ContainsFunc(append(beside(path, partSuffix), path), func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(own, info)
	})
}
