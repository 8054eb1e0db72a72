package artifact

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Runner is the part of a remote.Runner that requests need.
type Runner interface {
	Name() string
	Run(context.Context, remote.Command) (string, error)
}

// Origin makes requests from a host, with its resolver, its trusted CAs and its web proxy. With no Host, it does so from this machine.
type Origin struct {
	Host       Runner
	Proxy      spec.HTTPProxy
	Registries []spec.Registry
	// Logins and TLS are keyed by the host and port that is dialled.
	Logins map[string]spec.RegistryLogin
	TLS    map[string]spec.MirrorTLS
	// DockerLogins lets those of `docker login` count for a registry that has none in Logins. No node has them, so they prove nothing about a node.
	DockerLogins bool
}

// OriginOf returns an Origin with a node's proxy, mirrors, logins and TLS settings. If host is nil, requests come from this machine.
func OriginOf(node *spec.Node, host Runner) Origin {
	return Origin{Host: host, Proxy: node.HTTPProxy, Registries: node.Runtime.Registries, Logins: node.Runtime.Logins, TLS: node.Runtime.TLS}
}

func (o Origin) here() Origin {
	o.Host = nil
	return o
}

func (o Origin) hostName() string {
	if o.Host == nil {
		return ""
	}
	return o.Host.Name()
}

// request is a GET, or with head a HEAD. The mirror is the zero value for a file.
type request struct {
	url    string
	mirror spec.Mirror
	header http.Header
	head   bool
}

func (r request) method() string {
	if r.head {
		return http.MethodHead
	}
	return http.MethodGet
}

// dialled is the key of Logins and TLS.
func dialled(location string) string {
	parsed, err := url.Parse(location)
	if err != nil {
		return ""
	}
	return spec.Dialled(parsed)
}

// withLogin adds the inventory's login for the URL's host, unless the URL or the mirror has one of its own.
func (o Origin) withLogin(location string, mirror spec.Mirror) request {
	header := http.Header{}
	if parsed, err := url.Parse(location); err == nil && parsed.User == nil && o.Logins[spec.Dialled(parsed)] != (spec.RegistryLogin{}) {
		header.Set("Authorization", "Basic "+o.Logins[spec.Dialled(parsed)].Encoded())
	}
	for name, values := range mirror.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return request{url: location, mirror: mirror, header: header}
}

// answer is a response, read whole.
type answer struct {
	code   int
	header http.Header
	body   []byte
}

// maxAnswer is the limit that registries put on a manifest.
const maxAnswer = 4 << 20

func readAnswer(response *http.Response) (answer, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return answer{response.StatusCode, response.Header, body}, asFailure(err)
}

// get makes a request and reads the whole response into memory, up to maxAnswer. Its error is a Failure, or a lost connection to the host.
func (o Origin) get(ctx context.Context, r request) (answer, error) {
	for try := 1; o.Host != nil; try++ {
		if got, err := o.curlGet(ctx, r); err != nil || !waitsOut(ctx, try, got.code, got.header) {
			return got, err
		}
	}
	response, err := o.directGet(ctx, r)
	if err != nil {
		return answer{}, err
	}
	return readAnswer(response)
}

// stream gives the content from the offset on or, where resumed is false, from its start.
func (o Origin) stream(ctx context.Context, r request, offset int64) (content io.ReadCloser, resumed bool, err error) {
	if o.Host != nil {
		return o.curlStream(ctx, r), false, nil
	}
	return o.directStream(ctx, r, offset)
}

// with returns the origin with a chart repository's own login, TLS and plain-HTTP settings added to the inventory's mirror settings.
func (o Origin) with(repository spec.Repository) Origin {
	host := spec.ServedBy(dialled(repository.URL))
	if repository.Login.User != "" {
		logins := map[string]spec.RegistryLogin{}
		maps.Copy(logins, o.Logins)
		o.Logins, logins[host] = logins, repository.Login
	}
	if repository.TLS != (spec.MirrorTLS{}) {
		known := map[string]spec.MirrorTLS{}
		maps.Copy(known, o.TLS)
		o.TLS, known[host] = known, repository.TLS
	}
	if repository.PlainHTTP {
		o.Registries = append(slices.Clone(o.Registries), spec.Registry{Prefix: host, Server: "http://" + host})
	}
	return o
}
