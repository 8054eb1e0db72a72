package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote/sshconfig"
)

// This file finds a host's lines in known_hosts. The library's own lookup differs from ssh's in upper case, in ports and in patterns.

// The markers of a line. A host's own key has none.
const (
	ownKey    = ""
	authority = "cert-authority"
	revoked   = "revoked"
)

// keyRecord is one line of a known_hosts file.
type keyRecord struct {
	marker string
	names  []string
	key    ssh.PublicKey
	// file is "" for a key that could not be written.
	file string
	line int
}

type keyRecords []keyRecord

func readRecords(files ...string) (records keyRecords, err error) {
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return nil, err
		}
		for i, line := range strings.Split(string(content), "\n") {
			// The parser takes a comment of one word at most.
			words, wanted := strings.Fields(line), 3
			if strings.HasPrefix(strings.TrimSpace(line), "@") {
				wanted++
			}
			marker, names, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(words[:min(len(words), wanted)], " ")))
			// Like ssh, this passes over a line that it cannot read. But a key must not be trusted because its revocation is damaged.
			if err == nil {
				records = append(records, keyRecord{marker, names, key, file, i + 1})
			} else if len(words) > 0 && words[0] == "@"+revoked {
				return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
		}
	}
	return records, nil
}

// named are the lines for a host, whose name is as in known_hosts and in lower case.
func (records keyRecords) named(name string) keyRecords {
	return lists.Filter(records, func(record keyRecord) bool {
		hashed, isHashed := strings.CutPrefix(record.names[0], "|1|")
		if !isHashed {
			return sshconfig.Matches(lists.Map(record.names, strings.ToLower), name)
		}
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, _ := base64.StdEncoding.DecodeString(encodedSalt) // a damaged salt fits no name
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	})
}

func (records keyRecords) marked(marker string) keyRecords {
	return lists.Filter(records, func(record keyRecord) bool { return record.marker == marker })
}

func (records keyRecords) have(marker string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(records.marked(marker), func(record keyRecord) bool { return sameKey(record.key, key) })
}
