package remote

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys reads and writes known_hosts files.
type hostKeys struct {
	notice func(host, text string)

	mu sync.Mutex
	// parsed saves reading the files again for each host.
	parsed map[string]keyRecords
	// added holds this run's new keys by address, which also pins those that could not be written.
	added map[string]keyRecord
}

func newHostKeys(notice func(host, text string)) *hostKeys {
	return &hostKeys{notice: notice, parsed: map[string]keyRecords{}, added: map[string]keyRecord{}}
}

func (s *hostKeys) read(files []string) (keyRecords, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := strings.Join(files, "\n")
	if known, ok := s.parsed[id]; ok {
		return known, nil
	}
	known, err := readRecords(files...)
	if err == nil {
		s.parsed[id] = known
	}
	return known, err
}

// add records the key unless this run has already recorded one for the address, and returns the recorded key.
func (s *hostKeys) add(to *route, address string, key ssh.PublicKey) keyRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, seen := s.added[pinID(to, address)]; !seen {
		s.record(to, address, key, "recorded the new host key", appendLine)
	}
	return s.added[pinID(to, address)]
}

// replace records the key in place of the host's others.
func (s *hostKeys) replace(to *route, address string, key ssh.PublicKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.parsed)
	s.record(to, address, key, "replaced the host key by", func(file, line string) error {
		for _, each := range to.KnownHostsFiles {
			if err := removeHost(each, address); err != nil {
				return err
			}
		}
		return appendLine(file, line)
	})
}

// pinID is the key of hostKeys.added. It includes the bastion, since two bastions may each have a host at the same private address.
func pinID(to *route, address string) string { return address + to.via.identity() }

func (s *hostKeys) record(to *route, address string, key ssh.PublicKey, verb string, write func(file, line string) error) {
	name := address
	if to.HashKnownHosts {
		name = knownhosts.HashHostname(name)
	}
	added := keyRecord{key: key}
	switch {
	case len(to.KnownHostsFiles) == 0:
		s.notice(to.name, fmt.Sprintf("trusting the host key %s for this run only: there is no known_hosts file to keep it in", describeKey(key)))
	case to.KnownHostsFiles[0] == os.DevNull:
	default:
		file := to.KnownHostsFiles[0]
		err := withLock(file, func() error { return write(file, name+" "+string(ssh.MarshalAuthorizedKey(key))) })
		if err != nil {
			s.notice(to.name, fmt.Sprintf("trusting the host key %s for this run only: %v", describeKey(key), err))
			break
		}
		added.file = file
		s.notice(to.name, fmt.Sprintf("%s %s in %s", verb, describeKey(key), file))
	}
	s.added[pinID(to, address)] = added
}

// withLock runs change while it holds a lock on the file, which keeps other runs out. It creates the file if needed.
func withLock(file string, change func() error) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	lock := flock.New(file, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

func appendLine(file, line string) error {
	handle, err := os.OpenFile(file, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if info, err := handle.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := handle.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, err = handle.WriteString(line)
	return errors.Join(err, handle.Close())
}

// removeHost takes the host's keys out of a file, and keeps the old content beside it as ssh-keygen does.
// A line that serves other hosts too loses only this host's name.
func removeHost(file, address string) error {
	known, err := readRecords(file)
	if known = known.named(address).marked(ownKey); err != nil || len(known) == 0 {
		return err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	lines := strings.SplitAfter(string(content), "\n")
	for _, old := range known {
		line := &lines[old.line-1]
		names := strings.Fields(*line)[0]
		others := slices.DeleteFunc(strings.Split(names, ","), func(name string) bool {
			return strings.EqualFold(name, address) || strings.HasPrefix(name, "|")
		})
		if *line = strings.Replace(*line, names, strings.Join(others, ","), 1); len(others) == 0 {
			*line = ""
		}
	}
	if err := os.WriteFile(file+".old", content, 0o600); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(strings.Join(lines, "")), 0o600)
}
