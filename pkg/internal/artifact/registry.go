package artifact

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file requests an image from the mirrors and the registry that containerd would use.

// repository is an image's repository on one mirror or registry.
type repository struct {
	Origin
	mirror         spec.Mirror
	registry, path string
	// challenge is the server's demand for a token, or nil if it has made none.
	challenge *transport.Challenge
}

func (r *repository) url(kind, reference string) string {
	root := APIRoot(r.mirror)
	location := root + "/" + r.path + "/" + kind + "/" + reference
	if !strings.Contains(root, "://"+r.registry+"/") {
		location += "?ns=" + r.registry
	}
	return location
}

// document is an index or a manifest.
type document struct {
	SchemaVersion int              `json:"schemaVersion"`
	MediaType     string           `json:"mediaType"`
	Manifests     []oci.Descriptor `json:"manifests"`
	Config        oci.Descriptor   `json:"config"`
	Layers        []oci.Descriptor `json:"layers"`

	raw []byte
}

func (d document) descriptor() oci.Descriptor { return describe(d.MediaType, d.raw) }

func describe(mediaType string, content []byte) oci.Descriptor {
	return oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
}

func (r *repository) manifest(ctx context.Context, reference string) (document, error) {
	got, err := r.ask(ctx, http.MethodGet, r.url("manifests", reference))
	if err != nil {
		return document{}, err
	}
	return parseManifest(got, reference)
}

func parseManifest(got answer, reference string) (document, error) {
	parsed := document{raw: got.body}
	switch {
	case got.code != http.StatusOK:
		return parsed, StatusFailure(got.code)
	case json.Unmarshal(got.body, &parsed) != nil:
		return parsed, &Failure{WebPage, "a web page came back in place of a manifest; the path prefix is likely wrong"}
	case strings.HasPrefix(reference, "sha256:") && reference != digest.FromBytes(got.body).String():
		return parsed, &Failure{WrongChecksum, "the manifest that came back is not " + reference}
	}
	parsed.MediaType = cmp.Or(parsed.MediaType, got.header.Get("Content-Type"))
	return parsed, nil
}

// entryFor finds an architecture in an index.
func (d document) entryFor(arch string) (oci.Descriptor, error) {
	i := slices.IndexFunc(d.Manifests, func(entry oci.Descriptor) bool { return archOf(entry.Platform) == arch })
	// An entry need not name its platform, and containerd then takes it for any.
	if i < 0 {
		i = slices.IndexFunc(d.Manifests, func(entry oci.Descriptor) bool { return entry.Platform == nil })
	}
	if i < 0 {
		return oci.Descriptor{}, &Failure{WrongPlatform, "it has no build for " + arch}
	}
	return d.Manifests[i], nil
}

// archOf returns a platform's architecture, or "" for an entry that no node can run, such as an attestation.
func archOf(platform *oci.Platform) string {
	if platform == nil || platform.OS != "linux" || platform.Architecture == "amd64" && platform.Variant > "v1" {
		return ""
	}
	return platform.Architecture
}

// firstPlace is like anyPlace, but first fetches the image's manifest or index and passes it to use.
func (o Origin) firstPlace(ctx context.Context, image spec.Image, use func(*repository, document) error) error {
	return o.anyPlace(ctx, image, func(place *repository, reference string) error {
		root, err := place.manifest(ctx, reference)
		if err != nil {
			return err
		}
		return use(place, root)
	})
}

// anyPlace tries each place that containerd would ask for the image, until use succeeds with one.
func (o Origin) anyPlace(ctx context.Context, image spec.Image, use func(place *repository, reference string) error) error {
	registry, path, err := Locate(image)
	if err != nil {
		return err
	}
	reference := image.Tag[strings.Index(image.Tag, "@")+1:]
	var tried []string
	var cause error
	places := Places(registry, o.Registries)
	// A digest needs no mirror that is trusted to resolve tags.
	if reference != image.Tag {
		places = placesThat("pull", registry, o.Registries)
	}
	for _, mirror := range places {
		place := &repository{Origin: o, mirror: mirror, registry: registry, path: path}
		err := twice(ctx, func() error { return use(place, reference) })
		if !fromSource(err) || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		tried = append(tried, fmt.Sprintf("%s: %v", spec.Artifact{URL: place.url("manifests", reference)}.Source(), err))
		cause = mostTelling(cause, err)
	}
	problem := &fail.Problem{
		ID: "image-missing", Cause: fmt.Sprintf("the image %s is not on the mirror", image), Detail: strings.Join(tried, "\n"), Err: cause,
		Next: cmp.Or(adviceOn(cause), "Push the image to the mirror, or correct the *_image_repo and version variables in the inventory."),
	}
	if unanswered(cause) {
		problem.ID, problem.Host, problem.Cause = "registry-unreachable", o.hostName(), "cannot reach the registry "+registry
		if ReasonOf(cause) != BadTLS {
			problem.Next = cmp.Or(adviceOn(cause), "Check that the registry is up and may be reached from there.") +
				" Or name a mirror in containerd_registries_mirrors, or give --bundle."
		}
	} else if ReasonOf(cause) != Missing {
		problem.Cause = fmt.Sprintf("the mirror does not give the image %s", image)
	}
	return problem
}

// tags returns the image's tags from the first mirror or registry that lists them.
func (o Origin) tags(ctx context.Context, image spec.Image) (tags []string, failure error) {
	registry, path, err := Locate(image)
	if err != nil {
		return nil, err
	}
	for _, mirror := range Places(registry, o.Registries) {
		if tags, err = (&repository{Origin: o, mirror: mirror, registry: registry, path: path}).tags(ctx); err == nil {
			return tags, nil
		}
		failure = mostTelling(failure, err)
	}
	return nil, failure
}
