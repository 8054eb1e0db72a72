package backup

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// This file encrypts a backup with age, so that `age -d` opens it too.

const ageHeading = "age-encryption.org/"

// writeFor writes the backup, encrypted if it has recipients. It returns what turns the written bytes into the archive again.
func (b *Backup) writeFor(to io.Writer) (reread func(io.Reader) (io.Reader, error), err error) {
	if len(b.Recipients) == 0 {
		return func(written io.Reader) (io.Reader, error) { return written, nil }, b.Write(to)
	}
	identity, recipient, err := passingKey(b.Recipients[0])
	if err != nil {
		return nil, err
	}
	encrypted, err := age.Encrypt(to, append(slices.Clone(b.Recipients), recipient)...)
	if err != nil {
		return nil, err
	}
	return func(written io.Reader) (io.Reader, error) { return age.Decrypt(written, identity) }, cmp.Or(b.Write(encrypted), encrypted.Close())
}

// passingKey makes a key that never leaves this process, with which the file is read back. age does not mix post-quantum keys with others.
func passingKey(like age.Recipient) (age.Identity, age.Recipient, error) {
	if _, hybrid := like.(*age.HybridRecipient); hybrid {
		identity, err := age.GenerateHybridIdentity()
		if err != nil {
			return nil, nil, err
		}
		return identity, identity.Recipient(), nil
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, nil, err
	}
	return identity, identity.Recipient(), nil
}

// ParseRecipients takes public keys of age or of SSH, and the names of files with one on each line.
func ParseRecipients(written []string) (recipients []age.Recipient, err error) {
	for _, each := range written {
		text := strings.TrimSpace(each)
		if content, err := readText(each); err == nil {
			text = string(content)
		}
		before := len(recipients)
		for line := range strings.Lines(text) {
			found, err := parseRecipient(strings.TrimSpace(line))
			if err != nil {
				return nil, badRecipient()
			}
			recipients = append(recipients, found...)
		}
		// An empty value, as from a variable that is not set, must not give a backup in the clear.
		if len(recipients) == before {
			return nil, badRecipient()
		}
	}
	return recipients, nil
}

// badRecipient does not quote the value, which may be a secret key that was given by mistake.
func badRecipient() error {
	return &fail.Problem{
		Kind: fail.Usage, ID: "usage", Cause: "a value of --encrypt-to is neither a public key nor a readable file of those",
		Next: "Give a key that begins with age1, as `age-keygen -y KEYFILE` prints it, or an SSH public key.",
	}
}

func parseRecipient(line string) ([]age.Recipient, error) {
	switch {
	case line == "" || strings.HasPrefix(line, "#"):
		return nil, nil
	case strings.HasPrefix(line, "ssh-"):
		recipient, err := agessh.ParseRecipient(line)
		return []age.Recipient{recipient}, err
	}
	return age.ParseRecipients(strings.NewReader(line))
}

// ReadIdentities reads files with secret keys of age, or an SSH key that has no passphrase.
func ReadIdentities(paths []string) (identities []age.Identity, err error) {
	for _, path := range paths {
		content, err := readText(path)
		if err != nil {
			return nil, &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "cannot read the file of --decrypt-with", Next: "Give the name of a file, and not the key itself."}
		}
		found, err := age.ParseIdentities(bytes.NewReader(content))
		if ofSSH, sshErr := agessh.ParseIdentity(content); sshErr == nil {
			found, err = []age.Identity{ofSSH}, nil
		}
		if err != nil {
			return nil, &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: path + " holds no secret key", Next: "Name the file that `age-keygen` wrote, or an SSH key with no passphrase."}
		}
		identities = append(identities, found...)
	}
	return identities, nil
}

// readText reads a file as an editor of Windows may have saved it.
func readText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return content, err
}

// decrypt gives the archive in an encrypted backup.
func decrypt(from io.Reader, name string, identities []age.Identity) (io.Reader, error) {
	problem := &fail.Problem{Kind: fail.Refused, ID: "backup-encrypted", Cause: name + " is encrypted", Next: "Give its secret key with --decrypt-with FILE."}
	if len(identities) == 0 {
		return nil, problem
	}
	content, err := age.Decrypt(from, identities...)
	if _, unfit := errors.AsType[*age.NoIdentityMatchError](err); unfit {
		problem.Cause += " for another key than that of --decrypt-with"
		return nil, problem
	}
	return content, err
}
