package artifact

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	// connectTimeout covers the name's lookup too. A resolver gives each name server that is down five seconds.
	connectTimeout = 20 * time.Second
	// A download fails when it stays below slowestRate, in bytes a second, for stallLimit.
	// At that rate the kubelet binary would take a day to download.
	stallLimit  = time.Minute
	slowestRate = 1 << 10
)

// Transport trusts a private CA beside the system's, and shows the client's certificate if there is one.
func Transport(own spec.MirrorTLS, skipVerify bool) (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: skipVerify}
	if own.CA != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(own.CA)) {
			return nil, errors.New("the CA is not a certificate in PEM")
		}
	}
	if own.Client != "" {
		pair, err := tls.X509KeyPair([]byte(own.Client), []byte(own.Client))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: config,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: stallLimit, IdleConnTimeout: 5 * time.Second,
		DisableCompression: true, // some servers call a .tgz gzip-encoded, and unpacking it would change the checksum
	}, nil
}

// byHost picks the TLS settings anew after a redirect, so that a client's certificate goes to its own mirror only.
type byHost struct {
	Origin
	first request
}

func (b byHost) RoundTrip(r *http.Request) (*http.Response, error) {
	own, mirror := b.TLS[spec.Dialled(r.URL)], spec.Mirror{}
	if spec.Dialled(r.URL) == dialled(b.first.url) {
		mirror = b.first.mirror
	}
	// The mirror's certificate paths name files on the hosts. Use them if this machine has the same files.
	for _, path := range mirror.CA {
		own.CA += localPEM(path)
	}
	if own.Client == "" && len(mirror.Client) > 0 {
		own.Client = localPEM(mirror.Client[0][0]) + localPEM(mirror.Client[0][1])
	}
	transport, err := Transport(own, mirror.SkipVerify)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	return transport.RoundTrip(r)
}

// localPEM returns a file's content with a newline appended, so that PEM files can be concatenated. It returns "" if the file cannot be read.
func localPEM(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return string(content) + "\n"
}

func (o Origin) directGet(ctx context.Context, r request) (*http.Response, error) {
	for try := 1; ; try++ {
		response, err := o.directTry(ctx, r)
		if err != nil || !waitsOut(ctx, try, response.StatusCode, response.Header) {
			return response, err
		}
		response.Body.Close()
	}
}

func (o Origin) directTry(ctx context.Context, r request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	outgoing, err := http.NewRequestWithContext(ctx, r.method(), r.url, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	outgoing.Header = r.header
	response, err := (&http.Client{Transport: byHost{o, r}}).Do(outgoing)
	if err != nil {
		cancel(nil)
		return nil, Diagnose(err)
	}
	response.Body = watch(response.Body, cancel)
	return response, nil
}

// watched is a body that fails when it stalls, or only trickles.
type watched struct {
	body   io.ReadCloser
	stall  *time.Timer
	cancel context.CancelCauseFunc
	// received counts the bytes since the timer was last set.
	received int
}

func watch(body io.ReadCloser, cancel context.CancelCauseFunc) *watched {
	tooSlow := errors.New("the server sent less than a kilobyte a second for a minute")
	return &watched{body: body, stall: time.AfterFunc(stallLimit, func() { cancel(tooSlow) }), cancel: cancel}
}

func (w *watched) Read(data []byte) (int, error) {
	n, err := w.body.Read(data)
	if w.received += n; w.received >= slowestRate*int(stallLimit.Seconds()) {
		w.received = 0
		w.stall.Reset(stallLimit)
	}
	return n, err
}

func (w *watched) Close() error {
	w.stall.Stop()
	defer w.cancel(nil)
	return w.body.Close()
}

func (o Origin) directStream(ctx context.Context, r request, offset int64) (io.ReadCloser, bool, error) {
	ranged := request{url: r.url, mirror: r.mirror, header: r.header.Clone()}
	if offset > 0 {
		ranged.header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := o.directGet(ctx, ranged)
	if err != nil {
		return nil, false, err
	} else if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent && offset > 0 {
		return response.Body, response.StatusCode == http.StatusPartialContent, nil
	}
	if response.Body.Close(); response.StatusCode == http.StatusRequestedRangeNotSatisfiable && offset > 0 {
		return o.directStream(ctx, r, 0)
	}
	return nil, false, StatusFailure(response.StatusCode)
}
