package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

type serveFlags struct{ address, certificate, key string }

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use: "serve FILE", Args: arguments,
		Short: "Be a read-only registry and file server for a bundle, until Ctrl-C",
		Long: "Be a read-only registry and file server for a bundle, until Ctrl-C.\n" +
			"With no --tls-cert it makes a CA of its own, keeps it for the next time, and says where.",
		Example: "  kubejet bundle serve site.tar --listen 192.0.2.5:5443",
		RunE:    a.onBundle(func(ctx context.Context, set bundle.Set) error { return a.serve(ctx, set, f) }),
	}
	command.Flags().StringVar(&f.address, "listen", "", "the `address:port` to bind, as hosts will dial it")
	command.Flags().StringVar(&f.certificate, "tls-cert", "", "`file` with the server's certificate")
	command.Flags().StringVar(&f.key, "tls-key", "", "`file` with its key")
	render.Check(command.MarkFlagRequired("listen"))
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return command
}

func (a *app) serve(ctx context.Context, set bundle.Set, f serveFlags) error {
	host, _, err := net.SplitHostPort(f.address)
	if err != nil || f.certificate == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return usage("--listen is "+f.address, "Write an address and a port, like 192.0.2.5:5443. To bind all addresses, give --tls-cert and --tls-key too.")
	}
	pair, caFile, err := a.servingPair(host, f)
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", f.address)
	if err != nil {
		return &fail.Problem{Kind: fail.Refused, ID: "cannot-listen", Cause: err.Error(), Next: "Name an address of this machine, and a port that is free."}
	}
	if !set.Complete() {
		a.warn([]*fail.Problem{set.LeftOut("some of what it lists")})
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // it is TCP
	address := net.JoinHostPort(host, port)
	a.say("An inventory finds the bundle with:\n%s", render.Template("mirror-variables.yaml", struct{ Registry, Files string }{address, "https://" + address + bundle.FilesRoot}))
	if caFile != "" {
		a.report.Files = []string{caFile}
		a.say("  kubejet_mirrors: [{host: %q, ca: %q}]\n", address, caFile)
	}
	a.emit(event.Event{Kind: event.Phase, Text: "Serving at https://" + address})
	server := &http.Server{
		Handler: set.Handler(), TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: log.New(a.streams.Err, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// servingPair returns the TLS key pair from --tls-cert and --tls-key.
// Without those it issues one from kubejet's own CA, and caFile is the path of that CA's certificate.
func (a *app) servingPair(host string, f serveFlags) (pair tls.Certificate, caFile string, err error) {
	if f.certificate != "" {
		text, err := readPEM(f.certificate, f.key)
		if err != nil {
			return pair, "", err
		}
		if pair, err = tls.X509KeyPair([]byte(text), []byte(text)); err != nil {
			return pair, "", usage("--tls-cert and --tls-key are no pair: "+strings.TrimPrefix(err.Error(), "tls: "), "Give a certificate and its key, with no password.")
		}
		return pair, "", nil
	}
	// Hosts in a closed site may have clocks that are days off.
	request := pki.Request{CommonName: "kubejet bundle serve", Now: time.Now().AddDate(0, -1, 0), Life: 10 * 365 * 24 * time.Hour}
	caFile = filepath.Join(a.workDir(), "serve-ca.crt")
	authority, err := keptAuthority(caFile, request)
	if err != nil {
		return pair, "", err
	}
	request.CommonName, request.Names, request.Server = host, []string{host}, true
	issued, err := authority.Issue(request)
	if err != nil {
		return pair, "", err
	}
	pair, err = tls.X509KeyPair(issued.Certificate, issued.Key)
	return pair, caFile, err
}

func keptAuthority(caFile string, request pki.Request) (*pki.Authority, error) {
	keyFile := strings.TrimSuffix(caFile, ".crt") + ".key"
	var kept pki.Pair
	kept.Certificate, _ = os.ReadFile(caFile) // what is missing is made anew
	kept.Key, _ = os.ReadFile(keyFile)
	if authority, err := pki.Parse(kept); err == nil {
		return authority, nil
	}
	made, err := pki.NewAuthority(request)
	if err == nil {
		err = errors.Join(os.WriteFile(keyFile, made.Key, 0o600), os.WriteFile(caFile, made.Certificate, 0o644))
	}
	if err != nil {
		return nil, err
	}
	return pki.Parse(made)
}
