package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func orFatal[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func authorityFor(life time.Duration) *Authority {
	return orFatal(Parse(orFatal(NewAuthority(Request{CommonName: "kubernetes", Now: time.Now(), Life: life}))))
}

// hostFiles has a credential in each of the three forms: two files, one file, and a kubeconfig.
func hostFiles(ca *Authority) Files {
	issue := func(name string) Pair {
		return orFatal(ca.Issue(Request{CommonName: name, Names: []string{"localhost", "192.0.2.11"}, Server: true, Client: true, Now: time.Now(), Life: year}))
	}
	server, kubelet, admin, accounts := issue("server"), issue("kubelet"), issue("admin"), issue("sa")
	encoded := base64.StdEncoding.EncodeToString
	return Files{
		"/pki/ca.crt": ca.Certificate, "/pki/ca.key": ca.Key, "/pki/server.crt": server.Certificate, "/pki/server.key": server.Key,
		"/pki/sa.key": accounts.Key, "/pki/sa.pub": orFatal(publicHalf(accounts.Key)), "/kubelet.pem": slices.Concat(kubelet.Certificate, kubelet.Key),
		"/other.crt": authorityFor(year).Certificate,
		"/admin.conf": fmt.Appendf(nil, "# kept\ncertificate-authority-data: %s\nclient-certificate-data: %s\nclient-key-data: %s\n",
			encoded(ca.Certificate), encoded(admin.Certificate), encoded(admin.Key)),
	}
}

// handshakes reports whether the admin.conf of one set of files and the server of another accept each other.
func handshakes(client, server Files) bool {
	var fields [][]byte
	for _, match := range embedded.FindAllSubmatch(client["/admin.conf"], -1) {
		fields = append(fields, orFatal(base64.StdEncoding.AppendDecode(nil, match[2])))
	}
	own := orFatal(tls.X509KeyPair(fields[1], fields[2]))
	near, far := net.Pipe()
	go func() {
		defer near.Close()
		connection := tls.Client(near, &tls.Config{
			ServerName: "localhost", RootCAs: orFatal(cert.NewPoolFromBytes(fields[0])),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil },
		})
		_, _ = io.Copy(io.Discard, connection)
	}()
	defer far.Close()
	_ = far.SetDeadline(time.Now().Add(time.Second)) // a pipe has no buffer for an alert, so a refusal may block both ends
	return tls.Server(far, &tls.Config{
		Certificates: []tls.Certificate{orFatal(tls.X509KeyPair(server["/pki/server.crt"], server["/pki/server.key"]))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: orFatal(cert.NewPoolFromBytes(server["/pki/ca.crt"])),
	}).Handshake() == nil
}

func TestHostsOnePhaseApartAcceptEachOther(t *testing.T) {
	ca := authorityFor(10 * year)
	phases := []Files{hostFiles(ca)}
	rotation := orFatal(NewRotation([]*Authority{ca}, phases[0]["/pki/sa.key"], time.Now(), 0))
	for _, edit := range []func(Files) error{
		func(f Files) error { return rotation.Bridge(f, time.Now()) }, func(f Files) error { return rotation.Switch(f, time.Now()) }, DropOld,
	} {
		next := maps.Clone(phases[len(phases)-1])
		orFatal(0, edit(next))
		again := maps.Clone(next)
		if orFatal(0, edit(again)); !maps.EqualFunc(next, again, bytes.Equal) {
			t.Errorf("phase %d changes the files when it is repeated", len(phases))
		}
		phases = append(phases, next)
	}
	for i := range 3 {
		if !handshakes(phases[i], phases[i+1]) || !handshakes(phases[i+1], phases[i]) {
			t.Errorf("hosts in the phases %d and %d refuse each other", i, i+1)
		}
	}
	before, after := phases[0], phases[3]
	if handshakes(before, phases[2]) {
		t.Error("an old credential works after the switch")
	}
	for id := range before.heldKeys() {
		if after.heldKeys()[id] {
			t.Error("a key from before is left")
		}
	}
	if keys := [2]int{bytes.Count(phases[1]["/pki/sa.pub"], []byte("BEGIN")), bytes.Count(after["/pki/sa.pub"], []byte("BEGIN"))}; keys != [2]int{2, 1} {
		t.Errorf("sa.pub has %v keys during the rotation and after it", keys)
	}
	orFatal(tls.X509KeyPair(after["/kubelet.pem"], after["/kubelet.pem"]))
	if !bytes.Equal(after["/other.crt"], before["/other.crt"]) || !bytes.HasPrefix(after["/admin.conf"], []byte("# kept\n")) {
		t.Error("what is not the cluster's has changed")
	}
	// The controller manager starts only with a single one.
	for i, files := range phases {
		if len(orFatal(cert.ParseCertsPEM(files["/pki/ca.crt"]))) != 1 {
			t.Errorf("ca.crt has several certificates in phase %d", i)
		}
	}
}

func TestTheIdentityOutlivesRotationsAndRenewals(t *testing.T) {
	ca := authorityFor(100 * 24 * time.Hour)
	line := [][]byte{ca.Certificate, orFatal(ca.Extend(time.Now(), 0))}
	for range 2 {
		next := orFatal(ca.successor(time.Now(), 0))
		ca, line = orFatal(Parse(Pair{next.New, next.NewKey})), append(line, next.New)
	}
	for i, later := range line[1:] {
		if facts.Fingerprint(later) != facts.Fingerprint(line[0]) || !Supersedes(later, line[i]) || Supersedes(line[i], later) || IsIntermediate(later) {
			t.Errorf("CA %d does not follow the one before", i+1)
		}
	}
	if Supersedes(line[3], authorityFor(year).Certificate) {
		t.Error("it supersedes another cluster's")
	}
}

func TestARenamedCertificateKeepsItsKey(t *testing.T) {
	ca := authorityFor(year)
	files := hostFiles(ca)
	orFatal(0, files.Rename(netip.MustParseAddr("192.0.2.11"), []netip.Addr{netip.MustParseAddr("198.51.100.7")}, func() ([]*Authority, error) { return []*Authority{ca}, nil }))
	pair := orFatal(tls.X509KeyPair(files["/pki/server.crt"], files["/pki/server.key"]))
	if got := fmt.Sprint(pair.Leaf.IPAddresses, pair.Leaf.DNSNames); got != "[198.51.100.7] [localhost]" || !handshakes(files, files) {
		t.Errorf("its names are %s, or it no longer works", got)
	}
}

func TestWhatACompanyMayGive(t *testing.T) {
	root := authorityFor(10 * year)
	issue := func(edit func(*x509.Certificate)) Pair {
		template := Request{CommonName: "cluster", Now: time.Now(), Life: year}.template()
		template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
		edit(template)
		return orFatal(newPair(template, root))
	}
	sound := issue(func(*x509.Certificate) {})
	for _, chain := range [][]byte{sound.Certificate, slices.Concat(sound.Certificate, root.Certificate), slices.Concat(root.Certificate, sound.Certificate)} {
		if got, err := CompanyCA(chain, sound.Key, time.Now()); err != nil || !bytes.Equal(got.Certificate, sound.Certificate) {
			t.Errorf("want the intermediate alone, got %s, %v", got.Certificate, err)
		}
	}
	for want, pair := range map[string]Pair{
		"is not a CA":          issue(func(c *x509.Certificate) { c.IsCA = false }),
		"does not fit its key": {sound.Certificate, root.Key},
		"expired":              issue(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
		"not permitted":        issue(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }),
		"key usage":            issue(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }),
	} {
		if _, err := CompanyCA(pair.Certificate, pair.Key, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
