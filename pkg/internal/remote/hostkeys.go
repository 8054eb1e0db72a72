package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote/sshconfig"
)

// hostKeyCheck judges the key that one connection is shown.
type hostKeyCheck struct {
	store *hostKeys
	route *route
	// address is the host's name in known_hosts, and principal its name in a certificate.
	address, principal string
	// known are the host's lines. For a port other than 22, portless are those that name the host alone.
	known, portless keyRecords
	// accepted is the key that passed the check, so that a later key exchange on the same connection need not check it again.
	accepted ssh.PublicKey
	// changed means that a changed key was let through, so the password must not be sent.
	changed bool
}

func (s *hostKeys) checkFor(to *route) (*hostKeyCheck, error) {
	known, err := s.read(slices.Concat(to.KnownHostsFiles, to.GlobalKnownHostsFiles))
	if err != nil {
		return nil, &fail.Problem{
			ID: "ssh-known-hosts", Host: to.name, Cause: "cannot read the recorded host keys", Detail: err.Error(), Err: err,
			Next: "Make the file readable, or correct or delete the line that is named.",
		}
	}
	check := &hostKeyCheck{store: s, route: to, address: to.HostName, principal: to.HostName}
	if to.HostKeyAlias != "" {
		check.address, check.principal = strings.ToLower(to.HostKeyAlias), strings.ToLower(to.HostKeyAlias)
	} else if to.Port != 22 {
		check.address, check.portless = fmt.Sprintf("[%s]:%d", to.HostName, to.Port), known.named(to.HostName)
	}
	check.known = known.named(check.address)
	return check, nil
}

// algorithms lists the host key algorithms, with the recorded key types first, or a host with several keys might show one that seems changed.
// The other types follow, so that a host with none of the recorded types is reported as changed.
func (c *hostKeyCheck) algorithms() []string {
	records := slices.Concat(c.known, c.portless)
	onRecord := func(algorithm string) bool {
		return slices.ContainsFunc(records.marked(ownKey), func(record keyRecord) bool {
			return record.key.Type() == algorithm || record.key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-")
		})
	}
	rank := func(algorithm string) int {
		switch isCertificate := strings.Contains(algorithm, "-cert-"); {
		case isCertificate && len(records.marked(authority)) > 0:
			return 0
		case isCertificate:
			return 3
		case onRecord(algorithm):
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(c.route.HostKeyAlgorithms), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}

func (c *hostKeyCheck) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	if c.accepted != nil && sameKey(c.accepted, key) {
		return nil
	}
	if err := c.judge(key); err != nil {
		return err
	}
	c.accepted = key
	return nil
}

func (c *hostKeyCheck) judge(shown ssh.PublicKey) error {
	records, key := slices.Concat(c.known, c.portless), shown
	certificate, isCertificate := shown.(*ssh.Certificate)
	if isCertificate {
		key = certificate.Key
	}
	if records.have(revoked, key) || isCertificate && records.have(revoked, certificate.SignatureKey) {
		return c.untrusted(errors.New("known_hosts has it as revoked"))
	}
	recorded := c.known.marked(ownKey)
	// As in ssh, a line with no port counts only where there is none with the port.
	if c.known.have(ownKey, key) || len(recorded) == 0 && c.portless.have(ownKey, key) {
		return nil
	}
	// A certificate of an unknown authority counts as the plain key inside it.
	if isCertificate && records.have(authority, certificate.SignatureKey) {
		if certificate.CertType != ssh.HostCert {
			return c.untrusted(errors.New("it is a user's certificate"))
		} else if err := new(ssh.CertChecker).CheckCert(c.principal, certificate); err != nil {
			return c.untrusted(err)
		}
		return nil
	}
	policy := c.route.HostKeyPolicy
	switch {
	case c.route.newHostKey == ssh.FingerprintSHA256(key):
		c.store.replace(c.route, c.address, key)
		return nil
	case len(recorded) == 0 && policy == sshconfig.RefuseUnknown:
		return c.unknown(key)
	case len(recorded) == 0:
		earlier := c.store.add(c.route, c.address, key)
		if sameKey(earlier.key, key) {
			return nil
		}
		recorded = append(recorded, earlier)
	}
	if policy == sshconfig.AcceptChanged {
		c.changed = true
		c.store.notice(c.route.name, fmt.Sprintf("the host key has changed to %s; going on because StrictHostKeyChecking is off", describeKey(key)))
		return nil
	}
	return c.keyChanged(recorded, key)
}

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (c *hostKeyCheck) keyChanged(recorded keyRecords, key ssh.PublicKey) *fail.Problem {
	change := &HostKeyChange{Offered: ssh.FingerprintSHA256(key)}
	var detail strings.Builder
	for _, old := range recorded {
		change.Recorded = append(change.Recorded, ssh.FingerprintSHA256(old.key))
		fmt.Fprintf(&detail, "recorded: %s (%s)\n", describeKey(old.key), cmp.Or(old.file, "earlier in this run"))
	}
	forget := "run the command again"
	if file := recorded[0].file; file != "" {
		forget = "forget the old key with: " + shellescape.QuoteCommand([]string{"ssh-keygen", "-f", file, "-R", c.address})
	}
	return &fail.Problem{
		ID: "ssh-host-key-changed", Host: c.route.name, Err: change,
		Cause:  "the host key has changed: the host was reinstalled, or another machine answers at its address",
		Detail: detail.String() + "offered:  " + describeKey(key),
		Next:   "Compare the offered key with the host's own, on its console. If a node was reinstalled, take it back with `kubejet node replace " + c.route.name + "`. Otherwise, if the key is right, " + forget,
	}
}

func (c *hostKeyCheck) unknown(key ssh.PublicKey) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-host-key-unknown", Host: c.route.name, Detail: "offered: " + describeKey(key),
		Cause: "the host key is not on record, and StrictHostKeyChecking forbids adding it",
		Next:  "Compare the key with the host's own, and add it to known_hosts under " + c.address + ".",
	}
}

func (c *hostKeyCheck) untrusted(err error) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-host-key-untrusted", Host: c.route.name, Detail: err.Error(), Err: err,
		Cause: "the host key is revoked, or its certificate is not valid for this host",
		Next:  "Ask the host's administrator for a new host key or certificate, and check this machine's clock.",
	}
}
