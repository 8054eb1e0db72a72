package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/netip"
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

// parseCertificates takes the files that were read whole, and the lines that were cut out of the others:
// one for each kubeconfig, and a path followed by PEM for the rest.
func parseCertificates(files map[string]facts.File, lines []string) (found []facts.Certificate) {
	texts, current := map[string]string{}, ""
	for path, file := range files {
		texts[path] = string(file.Content)
	}
	for _, line := range lines {
		path, rest, isKubeconfig := strings.Cut(line, ":")
		switch {
		case isKubeconfig:
			decoded, _ := base64.StdEncoding.DecodeString(rest[strings.LastIndex(rest, " ")+1:]) // what is damaged does not parse below
			texts[path] = string(decoded)
		case strings.HasPrefix(line, "/") && strings.Contains(line, "."):
			current = line
		default:
			texts[current] += line + "\n"
		}
	}
	for path, text := range texts {
		if !inUse.MatchString(path) {
			continue
		}
		if parsed, err := cert.ParseCertsPEM([]byte(text)); err == nil {
			found = append(found, certificate(path, parsed[0]))
		}
	}
	slices.SortFunc(found, func(a, b facts.Certificate) int { return cmp.Compare(a.Path, b.Path) })
	return found
}

func certificate(path string, parsed *x509.Certificate) facts.Certificate {
	found := facts.Certificate{
		Path: path, Begins: parsed.NotBefore, Expires: parsed.NotAfter, Serial: parsed.SerialNumber.String(), CA: parsed.IsCA, Names: parsed.DNSNames,
	}
	for _, address := range parsed.IPAddresses {
		found.Names = append(found.Names, address.String())
	}
	return found
}

var errSeen = errors.New("the certificate has been seen")

// Served is the certificate that a server shows to the host. The handshake ends there, so nothing is sent or trusted.
func Served(ctx context.Context, host *remote.Host, server netip.AddrPort) (served facts.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	connection, err := host.Dial(ctx, "tcp", server.String())
	if err != nil {
		return served, err
	}
	defer connection.Close()
	err = tls.Client(connection, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		served = certificate("", state.PeerCertificates[0])
		return errSeen
	}}).HandshakeContext(ctx)
	if errors.Is(err, errSeen) {
		return served, nil
	}
	return served, err
}
