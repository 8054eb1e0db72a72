package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote/sshconfig"
)

// hostKeyCheck judges the key that one connection is shown.
type hostKeyCheck struct {
	store *hostKeys
	known *knownhosts.HostKeyDB
	route *route
	// address is the host's name in known_hosts.
	address string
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
	address := to.address()
	if to.HostKeyAlias != "" {
		address = net.JoinHostPort(to.HostKeyAlias, "22")
	}
	return &hostKeyCheck{store: s, known: known, route: to, address: address}, nil
}

// algorithms lists the host key algorithms, with the recorded key types first, or a host with several keys might show one that seems changed.
// The other types follow, so that a host with none of the recorded types is reported as changed.
func (c *hostKeyCheck) algorithms() []string {
	onRecord := c.known.HostKeyAlgorithms(c.address)
	hasAuthority := slices.ContainsFunc(c.known.HostKeys(c.address), func(key knownhosts.PublicKey) bool { return key.Cert })
	rank := func(algorithm string) int {
		switch {
		case strings.Contains(algorithm, "-cert-"):
			return 0
		case slices.Contains(onRecord, algorithm):
			return 1
		}
		return 2
	}
	algorithms := lists.Reject(c.route.HostKeyAlgorithms, func(algorithm string) bool { return rank(algorithm) == 0 && !hasAuthority })
	slices.SortStableFunc(algorithms, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return algorithms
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

func (c *hostKeyCheck) judge(key ssh.PublicKey) error {
	err := lookUp(c.known, c.address, key)
	if certificate, ok := key.(*ssh.Certificate); ok && err != nil {
		// As in ssh, the key inside a certificate may be on record by itself.
		if lookUp(c.known, c.address, certificate.Key) == nil {
			return nil
		}
		return c.untrusted(err)
	}
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*xknownhosts.KeyError](err)
	if !ok {
		return c.untrusted(err)
	}

	recorded := plainKeys(c.known, c.address, mismatch)
	policy := c.route.HostKeyPolicy
	switch {
	case c.route.newHostKey == ssh.FingerprintSHA256(key):
		c.store.replace(c.route, c.address, key)
		return nil
	case len(recorded) == 0 && policy == sshconfig.RefuseUnknown:
		return c.unknown(key)
	case len(recorded) == 0:
		earlier := c.store.add(c.route, c.address, key)
		if sameKey(earlier.Key, key) {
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

func lookUp(known *knownhosts.HostKeyDB, address string, key ssh.PublicKey) error {
	return known.HostKeyCallback()(address, &net.TCPAddr{}, key)
}

// plainKeys returns the host's own keys on record, without the authorities that may sign for it.
func plainKeys(known *knownhosts.HostKeyDB, address string, mismatch *xknownhosts.KeyError) []xknownhosts.KnownKey {
	all := known.HostKeys(address)
	return slices.DeleteFunc(mismatch.Want, func(wanted xknownhosts.KnownKey) bool {
		return slices.ContainsFunc(all, func(key knownhosts.PublicKey) bool { return key.Cert && sameKey(key.PublicKey, wanted.Key) })
	})
}

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (c *hostKeyCheck) keyChanged(recorded []xknownhosts.KnownKey, key ssh.PublicKey) *fail.Problem {
	change := &HostKeyChange{Offered: ssh.FingerprintSHA256(key)}
	var detail strings.Builder
	for _, old := range recorded {
		change.Recorded = append(change.Recorded, ssh.FingerprintSHA256(old.Key))
		fmt.Fprintf(&detail, "recorded: %s (%s)\n", describeKey(old.Key), cmp.Or(old.Filename, "earlier in this run"))
	}
	forget := "run the command again"
	if file := recorded[0].Filename; file != "" {
		forget = "forget the old key with: " + shellescape.QuoteCommand([]string{"ssh-keygen", "-f", file, "-R", knownhosts.Normalize(c.address)})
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
		Next:  "Compare the key with the host's own, and add it to known_hosts under " + knownhosts.Normalize(c.address) + ".",
	}
}

func (c *hostKeyCheck) untrusted(err error) *fail.Problem {
	return &fail.Problem{
		ID: "ssh-host-key-untrusted", Host: c.route.name, Detail: err.Error(), Err: err,
		Cause: "the host key is revoked, or its certificate is not valid for this host",
		Next:  "Ask the host's administrator for a new host key or certificate, and check this machine's clock.",
	}
}
