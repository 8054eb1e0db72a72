package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// inUse matches the certificate files that the components use. It leaves out copies that people keep beside them, which are never renewed.
var inUse = regexp.MustCompile(`^/etc/kubernetes/((super-)?admin|controller-manager|scheduler)\.conf$` +
	`|^/etc/kubernetes/pki/(ca|apiserver(-(kubelet|etcd)-client)?|front-proxy-(ca|client)|etcd/(ca|server|peer|healthcheck-client))\.crt$` +
	`|^/etc/ssl/etcd/ssl/(ca|(member|admin|node)-.*)\.pem$|^/var/lib/kubelet/pki/`)

// parseCertificates collects a host's certificates from three sources: files that were read whole, lines cut from the other usual files, and
// lines cut from files that a config names.
func parseCertificates(files map[string]facts.File, usual, named []string) (found []facts.Certificate) {
	texts := cutOut(usual)
	for path, file := range files {
		texts[path] = cmp.Or(texts[path], string(file.Content))
	}
	for path, text := range texts {
		if !inUse.MatchString(path) {
			continue
		}
		if parsed, err := cert.ParseCertsPEM([]byte(text)); err == nil {
			found = append(found, Certificate(path, parsed[0]))
		}
	}
	known := slices.Clone(found)
	for path, text := range cutOut(named) {
		parsed, err := cert.ParseCertsPEM([]byte(text))
		// Kubespray's configs name the usual files through a symlink, so do not list such a file twice.
		isUsual := func(usual facts.Certificate) bool {
			return bytes.Equal(usual.DER, parsed[0].Raw) && filepath.Base(usual.Path) == filepath.Base(path)
		}
		if err == nil && !inUse.MatchString(path) && !slices.ContainsFunc(known, isUsual) {
			found = append(found, Certificate(path, parsed[0]))
			found[len(found)-1].Elsewhere = true
		}
	}
	slices.SortFunc(found, func(a, b facts.Certificate) int { return cmp.Compare(a.Path, b.Path) })
	for i, ca := range found {
		found[i].Outlived = ca.CA && isOutlived(ca, []byte(texts[ca.Path]), found)
	}
	return found
}

// isOutlived reports whether a CA ends before something that it has signed.
// Kubespray gives etcd's CA and each of its certificates a hundred years, so an end that is decades away does not count, and neither does a day's difference.
func isOutlived(ca facts.Certificate, text []byte, all []facts.Certificate) bool {
	return ca.Expires.Before(time.Now().AddDate(20, 0, 0)) && slices.ContainsFunc(all, func(signed facts.Certificate) bool {
		return signed.Expires.After(ca.Expires.AddDate(0, 0, 1)) && signed.IssuedBy(text)
	})
}

// cutOut returns the PEM text for each path in the probe's lines. A path is followed by PEM lines, or by a colon and a kubeconfig's base64
// certificate, on the same line or the next.
func cutOut(lines []string) map[string]string {
	texts, current := map[string]string{}, ""
	for _, line := range lines {
		path, rest, isKubeconfig := strings.Cut(line, ":")
		switch {
		case isKubeconfig:
			decoded, _ := base64.StdEncoding.DecodeString(rest[strings.LastIndex(rest, " ")+1:]) // damaged data fails to parse later
			texts[cmp.Or(path, current)] = string(decoded)
		case strings.HasPrefix(line, "/") && strings.Contains(line, "."):
			current = line
		default:
			texts[current] += line + "\n"
		}
	}
	return texts
}

// Certificate converts a parsed certificate to its facts.
func Certificate(path string, parsed *x509.Certificate) facts.Certificate {
	found := facts.Certificate{
		Path: path, Begins: parsed.NotBefore, Expires: parsed.NotAfter, CA: parsed.IsCA, Names: parsed.DNSNames,
		DER: parsed.Raw,
	}
	for _, address := range parsed.IPAddresses {
		found.Names = append(found.Names, address.String())
	}
	return found
}

var errSeen = errors.New("the certificate has been seen")

// Served is the certificate that a server shows to the host. The handshake ends there, so nothing is sent or trusted.
func Served(ctx context.Context, host remote.Runner, server netip.AddrPort) (served facts.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	connection, err := host.Dial(ctx, "tcp", server.String())
	if err != nil {
		return served, err
	}
	defer connection.Close()
	err = tls.Client(connection, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		served = Certificate("", state.PeerCertificates[0])
		return errSeen
	}}).HandshakeContext(ctx)
	if errors.Is(err, errSeen) {
		return served, nil
	}
	return served, err
}
