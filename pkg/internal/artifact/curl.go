package artifact

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// curlConfig goes to curl's standard input, because URLs and headers may hold passwords.
type curlConfig struct{ strings.Builder }

var curlEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

func (c *curlConfig) set(option, value string) {
	if value != "" {
		fmt.Fprintf(c, "%s = \"%s\"\n", option, curlEscapes.Replace(value))
	}
}

const (
	curlStreaming = "fail\nlocation\n"
	curlWhole     = "include\nraw\nhttp1.1\nsuppress-connect-headers\nmax-time = 60\n"
)

// curlInput is curl's config, and the two arguments of the hosts' function mirror_curl.
func (o Origin) curlInput(r request, options string) (io.Reader, []string) {
	config := &curlConfig{}
	fmt.Fprintf(config, "silent\nshow-error\ngloboff\nspeed-limit = %d\nspeed-time = %.0f\n%s", slowestRate, stallLimit.Seconds(), options)
	config.set("connect-timeout", fmt.Sprint(connectTimeout.Seconds()))
	config.set("url", r.url)
	if strings.HasPrefix(r.url, "https:") {
		config.set("proxy", o.Proxy.HTTPS)
	} else {
		config.set("proxy", o.Proxy.HTTP)
	}
	config.set("noproxy", o.Proxy.NoProxy)
	if r.head {
		config.WriteString("head\n")
	}
	if r.mirror.SkipVerify {
		config.WriteString("insecure\n")
	}
	// Name a certificate file only if the site put it on the host.
	// Files that kubejet writes from the inventory (spec.MirrorDir) are not on a host that has yet to be set up.
	own := o.TLS[dialled(r.url)]
	if len(r.mirror.CA) > 0 && own.CA == "" && !strings.HasPrefix(r.mirror.CA[0], spec.MirrorDir) {
		config.set("cacert", r.mirror.CA[0])
	}
	if len(r.mirror.Client) > 0 && own.Client == "" && !strings.HasPrefix(r.mirror.Client[0][0], spec.MirrorDir) {
		config.set("cert", r.mirror.Client[0][0])
		config.set("key", r.mirror.Client[0][1])
	}
	for name, values := range r.header {
		config.set("header", name+": "+strings.Join(values, ", "))
	}
	return strings.NewReader(config.String()), []string{own.CA, own.Client}
}

// DownloadInput is what mirror_curl needs to download the URL.
func (o Origin) DownloadInput(url string) (config io.Reader, args []string) {
	return o.curlInput(o.withLogin(url, spec.Mirror{}), curlStreaming)
}

func (o Origin) curl(ctx context.Context, r request, options string, to io.Writer) (string, error) {
	config, args := o.curlInput(r, options)
	out, err := o.Host.Run(ctx, remote.Command{Name: "curl", Script: render.Script("curl"), Args: args, Stdin: config, Stdout: to, Secret: true})
	if exit, failed := errors.AsType[*remote.ExitError](err); failed {
		message, _, _ := strings.Cut(strings.TrimSpace(exit.Stderr), "\n")
		err = curlFailure(exit.Code, message)
	}
	return out, err
}

func (o Origin) curlGet(ctx context.Context, r request) (answer, error) {
	out, err := o.curl(ctx, r, curlWhole, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(out)), &http.Request{Method: r.method()})
	if err != nil {
		return answer{}, err
	}
	return readAnswer(response)
}

// curlStream streams a download through the host's curl, without writing a file on the host.
func (o Origin) curlStream(ctx context.Context, r request) io.ReadCloser {
	content, to := io.Pipe()
	go func() {
		_, err := o.curl(ctx, r, curlStreaming, to)
		to.CloseWithError(err)
	}()
	return content
}
