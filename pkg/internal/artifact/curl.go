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
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Runner runs commands on one host.
type Runner interface {
	Name() string
	Run(context.Context, remote.Command) (string, error)
}

// Vantage makes requests from a host, with its resolver, its trusted CAs and its web proxy.
type Vantage struct {
	Host  Runner
	Proxy spec.HTTPProxy
	// Logins are for registries, by their host.
	Logins map[string]spec.RegistryLogin
}

// curlConfig goes to curl's standard input, because URLs and headers may hold passwords.
type curlConfig struct{ strings.Builder }

var curlEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

func (c *curlConfig) set(option, value string) {
	if value != "" {
		fmt.Fprintf(c, "%s = \"%s\"\n", option, curlEscapes.Replace(value))
	}
}

func (v Vantage) config(url string) *curlConfig {
	config := &curlConfig{}
	config.WriteString("silent\nshow-error\ngloboff\nspeed-limit = 1\nspeed-time = 60\n")
	config.set("connect-timeout", fmt.Sprint(connectTimeout.Seconds()))
	config.set("url", url)
	if strings.HasPrefix(url, "https:") {
		config.set("proxy", v.Proxy.HTTPS)
	} else {
		config.set("proxy", v.Proxy.HTTP)
	}
	config.set("noproxy", v.Proxy.NoProxy)
	return config
}

// DownloadConfig is a curl config file that downloads the URL.
func (v Vantage) DownloadConfig(url string) io.Reader {
	return strings.NewReader(v.config(url).String() + "fail\nlocation\n")
}

// Download streams a URL through the host, which stores none of it.
func (v Vantage) Download(ctx context.Context, url string, to io.Writer) error {
	_, err := v.curl(ctx, v.DownloadConfig(url), to)
	return err
}

func (v Vantage) curl(ctx context.Context, config io.Reader, to io.Writer) (string, error) {
	out, err := v.Host.Run(ctx, remote.Command{Name: "curl", Script: "exec curl -q -K -", Stdin: config, Stdout: to, Secret: true})
	var exit *remote.ExitError
	if errors.As(err, &exit) {
		message, _, _ := strings.Cut(strings.TrimSpace(exit.Stderr), "\n")
		err = errors.New(message)
	}
	return out, err
}

// answer is a response, read whole.
type answer struct {
	code   int
	status string
	header http.Header
	body   []byte
}

func (v Vantage) get(ctx context.Context, url string, mirror spec.Mirror, header http.Header) (answer, error) {
	config := v.config(url)
	config.WriteString("include\nraw\nhttp1.1\nsuppress-connect-headers\nmax-time = 60\n")
	if mirror.SkipVerify {
		config.WriteString("insecure\n")
	}
	if len(mirror.CA) > 0 {
		config.set("cacert", mirror.CA[0])
	}
	if len(mirror.Client) > 0 {
		config.set("cert", mirror.Client[0][0])
		config.set("key", mirror.Client[0][len(mirror.Client[0])-1])
	}
	for name, values := range header {
		config.set("header", name+": "+strings.Join(values, ", "))
	}
	out, err := v.curl(ctx, strings.NewReader(config.String()), nil)
	if err != nil {
		return answer{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(out)), nil)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Status, response.Header, body}, err
}
