package artifact

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const manifestTypes = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"

// Locate parts an image into its registry and the path there, as containerd does.
func Locate(image spec.Image) (registry, path string, err error) {
	named, err := reference.ParseNormalizedNamed(image.String())
	if err != nil {
		return "", "", err
	}
	return reference.Domain(named), reference.Path(named), nil
}

// FullName is the name under which containerd keeps an image that resolve has accepted.
func FullName(image spec.Image) string {
	registry, path, _ := Locate(image)
	return registry + "/" + path + ":" + image.Tag
}

// FindImage asks each place that containerd on the host would ask, in the same order.
func (v Vantage) FindImage(ctx context.Context, image spec.Image, registries []spec.Registry) error {
	registry, path, err := Locate(image)
	if err != nil {
		return err
	}
	var tried []string
	answered := false
	for _, mirror := range places(registry, registries) {
		location := manifestURL(mirror, registry, path, image.Tag)
		got, err := v.getManifest(ctx, location, v.withLogin(mirror, location), path)
		if err == nil {
			answered = true
			if err = judge(got); err == nil {
				return nil
			}
		}
		tried = append(tried, fmt.Sprintf("%s: %v", location, err))
	}
	if !answered {
		return &fail.Problem{
			ID: "registry-unreachable", Host: v.Host.Name(), Cause: "cannot reach the registry " + registry, Detail: strings.Join(tried, "\n"),
			Next: "Check that the registry is up and that this host may reach it, or name a mirror in containerd_registries_mirrors.",
		}
	}
	return &fail.Problem{
		ID: "image-missing", Cause: fmt.Sprintf("the image %s is not on the mirror", image), Detail: strings.Join(tried, "\n"),
		Next: "Push the image to the mirror, or correct the *_image_repo and version variables in the inventory.",
	}
}

func (v Vantage) withLogin(mirror spec.Mirror, location string) spec.Mirror {
	if parsed, err := url.Parse(location); err == nil && v.Logins[parsed.Host] != (spec.RegistryLogin{}) {
		header := map[string][]string{"Authorization": {"Basic " + v.Logins[parsed.Host].Encoded()}}
		maps.Copy(header, mirror.Header)
		mirror.Header = header
	}
	return mirror
}

func places(registry string, registries []spec.Registry) []spec.Mirror {
	var entry spec.Registry
	for _, prefix := range []string{"_default", registry} {
		if i := slices.IndexFunc(registries, func(r spec.Registry) bool { return r.Prefix == prefix }); i >= 0 {
			entry = registries[i]
		}
	}
	mirrors := slices.DeleteFunc(slices.Clone(entry.Mirrors), func(m spec.Mirror) bool {
		return !slices.Contains(m.Capabilities, "resolve")
	})
	upstream := "https://" + registry
	if registry == "docker.io" {
		upstream = "https://registry-1.docker.io"
	}
	return append(mirrors, spec.Mirror{Host: cmp.Or(entry.Server, upstream)})
}

func manifestURL(mirror spec.Mirror, registry, path, tag string) string {
	root := strings.TrimRight(mirror.Host, "/")
	if !strings.Contains(root, "://") {
		root = "https://" + root
	}
	if !mirror.OverridePath && !strings.HasSuffix(root, "/v2") {
		root += "/v2"
	}
	location := root + "/" + path + "/manifests/" + tag
	if !strings.Contains(root, "://"+registry+"/") {
		location += "?ns=" + registry
	}
	return location
}

var challengeField = regexp.MustCompile(`(\w+)="([^"]*)"`)

// getManifest follows the token handshake, which even public registries ask of anonymous clients.
func (v Vantage) getManifest(ctx context.Context, location string, mirror spec.Mirror, path string) (answer, error) {
	header := http.Header{"Accept": {manifestTypes}}
	for name, values := range mirror.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	denied, err := v.get(ctx, location, mirror, header)
	challenge, bearer := strings.CutPrefix(denied.header.Get("WWW-Authenticate"), "Bearer ")
	if err != nil || denied.code != http.StatusUnauthorized || !bearer {
		return denied, err
	}
	fields := map[string]string{"scope": "repository:" + path + ":pull"}
	for _, match := range challengeField.FindAllStringSubmatch(challenge, -1) {
		fields[match[1]] = match[2]
	}
	if !strings.HasPrefix(fields["realm"], "http") {
		return denied, nil
	}
	query := url.Values{"service": {fields["service"]}, "scope": {fields["scope"]}}
	grant, err := v.get(ctx, fields["realm"]+"?"+query.Encode(), mirror, mirror.Header)
	var token struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if err != nil || json.Unmarshal(grant.body, &token) != nil {
		return denied, err
	}
	header.Set("Authorization", "Bearer "+cmp.Or(token.Token, token.AccessToken))
	return v.get(ctx, location, mirror, header)
}

func judge(got answer) error {
	switch {
	case got.code == http.StatusUnauthorized || got.code == http.StatusForbidden:
		return fmt.Errorf("%s (it wants a login, or hides that it lacks the image)", got.status)
	case got.code == http.StatusTemporaryRedirect:
		return nil // registry.k8s.io redirects to a store near the client, which the pull will follow
	case got.code != http.StatusOK:
		return errors.New(got.status)
	case !json.Valid(got.body):
		return errors.New("a web page came back in place of a manifest; the path prefix is likely wrong")
	}
	return nil
}
