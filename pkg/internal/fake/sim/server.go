package sim

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
)

// listener takes the connections that hosts make, in memory.
type listener struct{ plain, secure *bufconn.Listener }

func (l *listener) dial(secure bool) (net.Conn, error) {
	if secure {
		return l.secure.Dial()
	}
	return l.plain.Dial()
}

// serve starts one server for the health checks, the API and etcd, until the test ends.
func (s *Site) serve(t *testing.T) {
	etcd, members := grpc.NewServer(), &etcdServer{site: s}
	etcdserverpb.RegisterClusterServer(etcd, members)
	etcdserverpb.RegisterKVServer(etcd, members)
	etcdserverpb.RegisterMaintenanceServer(etcd, members)
	server := &http.Server{
		TLSConfig: &tls.Config{NextProtos: []string{"h2"}, Certificates: []tls.Certificate{must(tls.X509KeyPair(s.leaf.Certificate, s.leaf.Key))}},
		ErrorLog:  log.New(handshakeFilter{t}, "", 0),
		Handler: http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			switch path := request.URL.Path; {
			case strings.HasPrefix(path, "/etcdserverpb."):
				etcd.ServeHTTP(response, request)
			case strings.HasPrefix(path, "/api"):
				s.serveAPI(response, request)
			case path == "/metrics":
				_, _ = io.WriteString(response, s.Metrics) // the client reports a lost answer
			}
		}),
	}
	s.servers = &listener{bufconn.Listen(1 << 16), bufconn.Listen(1 << 16)}
	ended := make(chan error, 2)
	go func() { ended <- server.Serve(s.servers.plain) }()
	go func() { ended <- server.ServeTLS(s.servers.secure, "", "") }()
	t.Cleanup(func() {
		etcd.Stop()
		if err := errors.Join(server.Close(), <-ended, <-ended); !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
	})
}

func (s *Site) serveAPI(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer, served := s.API.RoundTrip(request)
	if err = errors.Join(err, served); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	defer answer.Body.Close()
	content := must(io.ReadAll(answer.Body))
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		s.mutex.Lock()
		s.calls = append(s.calls, Call{Name: request.Method, Args: []string{request.URL.Path}, Input: content})
		s.mutex.Unlock()
	}
	response.Header().Set("Content-Type", answer.Header.Get("Content-Type"))
	response.WriteHeader(answer.StatusCode)
	_, _ = response.Write(content) // the client may have hung up
}

// handshakeFilter fails the test for all that the server logs, but for the handshakes that `certs check` ends on purpose.
type handshakeFilter struct{ t *testing.T }

func (f handshakeFilter) Write(line []byte) (int, error) {
	if !bytes.Contains(line, []byte("TLS handshake error")) {
		f.t.Errorf("the simulated server says: %s", line)
	}
	return len(line), nil
}
