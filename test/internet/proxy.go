package internet

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/cert"
)

// Proxy serves the files as a web proxy, under a certificate for their names, until the test ends.
// It returns the environment that makes a program use it and trust it. Nothing is passed on to any other server.
func (f Files) Proxy(t *testing.T, listener net.Listener) (environment []string) {
	var names []string
	for location := range f {
		parsed, _ := url.Parse(location) // they are the test's own
		names = append(names, parsed.Host)
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("dl.k8s.io", nil, append(names, "get.helm.sh"))
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		t.Fatal(err)
	}
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(trusted, chain, 0o600); err != nil {
		t.Fatal(err)
	}
	origin := httptest.NewUnstartedServer(f)
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	origin.StartTLS()
	proxy := &http.Server{Handler: tunnelTo(origin.Listener.Addr().String())}
	go proxy.Serve(listener) //nolint:errcheck // It ends when it is closed.
	t.Cleanup(func() {
		proxy.Close()
		origin.Close()
	})
	return []string{"HTTPS_PROXY=http://" + listener.Addr().String(), "SSL_CERT_FILE=" + trusted}
}

func tunnelTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin, err := new(net.Dialer).DialContext(context.WithoutCancel(r.Context()), "tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer origin.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(client, origin) //nolint:errcheck // Either side may hang up.
		_, _ = io.Copy(origin, client)
	}
}
