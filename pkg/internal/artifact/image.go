package artifact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file names images, and finds the places that serve them, as containerd does.

// Locate splits an image name into its registry and the repository path in that registry.
func Locate(image spec.Image) (registry, path string, err error) {
	named, err := reference.ParseNormalizedNamed(image.String())
	if err != nil {
		return "", "", err
	}
	return reference.Domain(named), reference.Path(named), nil
}

// Qualified spells out the registry of an image that resolve has accepted.
func Qualified(image spec.Image) spec.Image {
	registry, path, _ := Locate(image)
	return spec.Image{Repo: registry + "/" + path, Tag: image.Tag, Role: image.Role}
}

// FullName is the name under which containerd keeps an image.
func FullName(image spec.Image) string {
	if _, pinned, has := strings.Cut(image.Tag, "@"); has {
		return Qualified(image).Repo + "@" + pinned
	}
	return Qualified(image).String()
}

// Places returns the mirrors that containerd would ask for a registry's images, in the order it asks them. The registry itself comes last.
func Places(registry string, registries []spec.Registry) []spec.Mirror {
	return placesThat("resolve", registry, registries)
}

// placesThat are the Places with this capability.
func placesThat(capability, registry string, registries []spec.Registry) []spec.Mirror {
	var entry spec.Registry
	for _, prefix := range []string{"_default", registry} {
		if i := slices.IndexFunc(registries, func(r spec.Registry) bool { return r.Prefix == prefix }); i >= 0 {
			entry = registries[i]
		}
	}
	mirrors := lists.Reject(entry.Mirrors, func(m spec.Mirror) bool {
		return !slices.Contains(m.Capabilities, capability)
	})
	upstream := "https://" + spec.ServedBy(registry)
	return append(mirrors, spec.Mirror{Host: cmp.Or(entry.Server, upstream), Capabilities: []string{"pull", "resolve"}})
}

// APIRoot is the URL below which a mirror has its repositories.
func APIRoot(mirror spec.Mirror) string {
	root := strings.TrimRight(mirror.Host, "/")
	if !strings.Contains(root, "://") {
		root = "https://" + root
	}
	if !mirror.OverridePath && !strings.HasSuffix(root, "/v2") {
		root += "/v2"
	}
	return root
}

// ParseImage reads a reference that has a tag or a digest. One with only a digest gets a tag, since registries drop what has none.
func ParseImage(written string) (spec.Image, bool) {
	named, err := reference.ParseNormalizedNamed(written)
	if err != nil {
		return spec.Image{}, false
	}
	image := spec.Image{Repo: named.Name()}
	if tagged, has := named.(reference.Tagged); has {
		image.Tag = tagged.Tag()
	}
	if pinned, has := named.(reference.Digested); has {
		if image.Tag == "" {
			image.Tag = strings.Replace(pinned.Digest().String(), ":", "-", 1)
		}
		image.Tag += "@" + pinned.Digest().String()
	}
	return image, image.Tag != ""
}

// PodImage is ParseImage for what a pod names, where no tag means latest.
func PodImage(written string) (spec.Image, bool) {
	if image, valid := ParseImage(written); valid {
		return image, true
	}
	return ParseImage(written + ":latest")
}
