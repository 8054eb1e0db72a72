package artifact

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"

	registry "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// This file runs go-containerregistry's challenges, tokens and paging over our transport, which may be a host's curl.
// The library knows nothing of containerd's mirrors and their path prefixes, so it is given a placeholder, and our transport supplies the real address.

var placeholder = name.MustParseReference("mirror.invalid/image").Context()

const manifestTypes = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"

// sender is a transport whose answers are read whole.
type sender func(*http.Request) (answer, error)

func (send sender) RoundTrip(in *http.Request) (*http.Response, error) {
	got, err := send(in)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: got.code, Header: got.header, Body: io.NopCloser(bytes.NewReader(got.body)), Request: in}, nil
}

// ask follows redirects, since registry.k8s.io sends each client on to a store near it.
func (r *repository) ask(ctx context.Context, method, location string) (answer, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, location, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := (&http.Client{Transport: sender(r.send)}).Do(outgoing)
	if err != nil {
		return answer{}, protocolFailure(err)
	}
	return readAnswer(response)
}

// send makes one request. The login and the token go only to the mirror itself, never to a server that it redirects to.
// It reads the auth challenge from a 401 response, since the library would first request /v2/, which not every mirror serves.
func (r *repository) send(in *http.Request) (got answer, err error) {
	asked := request{url: in.URL.String(), header: http.Header{}}
	own := dialled(asked.url) == dialled(APIRoot(r.mirror))
	if own {
		if asked, err = r.request(in.Context(), asked.url); err != nil {
			return got, err
		}
	}
	asked.header.Set("Accept", manifestTypes)
	asked.head = in.Method == http.MethodHead
	if got, err = r.get(in.Context(), asked); got.code != http.StatusUnauthorized || !own || r.challenge != nil {
		return got, err
	}
	// The library reads the first challenge that it knows. containerd prefers a token wherever one is offered.
	offered := got.header.Values("WWW-Authenticate")
	if i := slices.IndexFunc(offered, func(c string) bool { return strings.HasPrefix(strings.ToLower(c), "bearer") }); i > 0 {
		got.header.Set("WWW-Authenticate", offered[i])
	}
	challenge, err := transport.Ping(in.Context(), placeholder.Registry, sender(func(*http.Request) (answer, error) { return got, nil }))
	if err != nil || !strings.EqualFold(challenge.Scheme, "bearer") {
		return got, err
	}
	// Like containerd, this accepts a token server that has no TLS.
	challenge.Insecure = true
	r.challenge = challenge
	return r.send(in)
}

// request prepares an authenticated request. It gets a new token each time, since a token lasts only minutes.
// Even public registries require one from anonymous clients.
func (r *repository) request(ctx context.Context, location string) (request, error) {
	asked := r.withLogin(location, r.mirror)
	if r.DockerLogins && asked.header.Get("Authorization") == "" {
		if login := dockerLogin(dialled(location)); login != (spec.RegistryLogin{}) {
			asked.header.Set("Authorization", "Basic "+login.Encoded())
		}
	}
	if r.challenge == nil {
		return asked, nil
	}
	// The library refuses a token server at a private address unless that is the registry itself.
	// A closed site has no other addresses, so the token server is named as the registry.
	_, realm, _ := strings.Cut(r.challenge.Parameters["realm"], "://")
	host, _, _ := strings.Cut(realm, "/")
	issuer, _ := name.NewRegistry(host) // Exchange reports a realm that is no URL
	scope := cmp.Or(r.challenge.Parameters["scope"], "repository:"+r.path+":pull")
	token, err := transport.Exchange(ctx, issuer, authn.Anonymous, sender(func(in *http.Request) (answer, error) {
		if in.URL.Host != host {
			return r.get(ctx, request{url: in.URL.String(), header: http.Header{}})
		}
		return r.get(ctx, request{url: in.URL.String(), mirror: r.mirror, header: asked.header})
	}), []string{scope}, r.challenge)
	if err != nil {
		return asked, protocolFailure(err)
	}
	asked.header.Set("Authorization", "Bearer "+cmp.Or(token.Token, token.AccessToken))
	return asked, nil
}

// dockerLogins holds each registry's, since asking may run a credential helper.
var dockerLogins sync.Map

// dockerLogin is what `docker login` has stored for a registry, or the zero value.
func dockerLogin(host string) spec.RegistryLogin {
	ask, _ := dockerLogins.LoadOrStore(host, sync.OnceValue(func() (login spec.RegistryLogin) {
		known, err := name.NewRegistry(strings.Replace(host, spec.ServedBy("docker.io"), name.DefaultRegistry, 1))
		if err != nil {
			return login
		}
		if found, err := authn.DefaultKeychain.Resolve(known); err == nil {
			if stored, err := found.Authorization(); err == nil {
				login = spec.RegistryLogin{User: stored.Username, Password: stored.Password}
			}
		}
		return login
	}))
	return ask.(func() spec.RegistryLogin)()
}

// tags lists the repository's tags as chart versions. Each _ is turned back into +, which a tag cannot hold.
func (r *repository) tags(ctx context.Context) ([]string, error) {
	pages, _ := transport.FromToken(placeholder.Registry, authn.Anonymous, sender(r.page), &transport.Challenge{}, nil) // only a token's challenge can fail
	tags, err := registry.List(placeholder, registry.WithContext(ctx), registry.WithTransport(pages))
	if err != nil {
		return nil, protocolFailure(err)
	}
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	return tags, nil
}

// page fetches one page of tags.
// It keeps only the query of the link to the next page, since a registry behind a proxy may put its internal address there.
func (r *repository) page(in *http.Request) (answer, error) {
	location, namespace, _ := strings.Cut(r.url("tags", "list"), "?")
	got, err := r.ask(in.Context(), http.MethodGet, location+"?"+strings.Trim(in.URL.RawQuery+"&"+namespace, "&"))
	if _, query, more := strings.Cut(got.header.Get("Link"), "?"); more {
		got.header.Set("Link", "<?"+query)
	}
	return got, err
}

// protocolFailure classes an error of the library or of Go's client. It leaves the URL out, which may hold a token.
func protocolFailure(err error) error {
	if refusal, answered := errors.AsType[*transport.Error](err); answered {
		return StatusFailure(refusal.StatusCode)
	}
	if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON {
		return &Failure{WebPage, "a web page came back in place of the registry's answer"}
	}
	if wrapped, is := errors.AsType[*url.Error](err); is {
		err = wrapped.Err
	}
	if fromSource(err) || remote.IsLost(err) {
		return err
	}
	return &Failure{ServerError, err.Error()}
}
