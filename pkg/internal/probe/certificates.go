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

// inUse leaves out the copies that people keep beside the real files, which no renewal would reach.
var inUse = regexp.MustCompile(`^/etc/kubernetes/((super-)?admin|controller-manager|scheduler)\.conf$` +
	`|^/etc/kubernetes/pki/(ca|apiserver(-(kubelet|etcd)-client)?|front-proxy-(ca|client)|etcd/(ca|server|peer|healthcheck-client))\.crt$` +
	`|^/etc/ssl/etcd/ssl/(ca|(member|admin|node)-.*)\.pem$|^/var/lib/kubelet/pki/`)

// parseCertificates takes the files that were read whole, and the lines that were cut out of the usual others and of those that a config names.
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
		// Kubespray's configs name the usual files by way of a link.
		isUsual := func(usual facts.Certificate) bool {
			return bytes.Equal(usual.DER, parsed[0].Raw) && filepath.Base(usual.Path) == filepath.Base(path)
		}
		if err == nil && !inUse.MatchString(path) && !slices.ContainsFunc(known, isUsual) {
			found = append(found, Certificate(path, parsed[0]))
			found[len(found)-1].Elsewhere = true
		}
	}
	slices.SortFunc(found, func(a, b facts.Certificate) int { return cmp.Compare(a.Path, b.Path) })
	return found
}

// cutOut reads each path, and after it PEM or a kubeconfig's encoded certificate. That follows a colon, on the same line or the next.
func cutOut(lines []string) map[string]string {
	texts, current := map[string]string{}, ""
	for _, line := range lines {
		path, rest, isKubeconfig := strings.Cut(line, ":")
		switch {
		case isKubeconfig:
			decoded, _ := base64.StdEncoding.DecodeString(rest[strings.LastIndex(rest, " ")+1:]) // what is damaged does not parse later
			texts[cmp.Or(path, current)] = string(decoded)
		case strings.HasPrefix(line, "/") && strings.Contains(line, "."):
			current = line
		default:
			texts[current] += line + "\n"
		}
	}
	return texts
}

// Certificate is the facts of one.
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
