package vars

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const RepoAdvice = "Write a registry's host and path in lower case, with no http:// before it and no / after it."

var PublicRegistries = strings.Fields("docker.io quay.io ghcr.io gcr.io registry.k8s.io public.ecr.aws mcr.microsoft.com nvcr.io registry.gitlab.com")

func (r *Reader) Image(role string) spec.Image {
	image := spec.Image{Repo: FullRepo(role, r.Text(role+"_image_repo")), Tag: r.Text(role + "_image_tag"), Role: role}
	if _, _, err := artifact.Locate(image); err != nil && !r.Broken[role+"_image_tag"] {
		r.Invalid(role+"_image_repo", fmt.Sprintf("makes %q, which is not the name of an image", image), RepoAdvice)
	}
	return r.AsKnown(image)
}

// AsKnown keeps the name of an image that has only moved to another registry, since a new name would restart its pods.
func (r *Reader) AsKnown(image spec.Image) spec.Image {
	if !r.Manages(facts.ImageNames) {
		return r.asRunning(image, r.Table("_kubejet_images")[image.Role])
	}
	known, sameTag := strings.CutSuffix(r.Table("_kubejet_images")[image.Role], ":"+image.Tag)
	sameName := image.Role == spec.KubeRole || path.Base(known) == path.Base(image.Repo)
	if !r.Flag("kubejet_rename_images") && sameTag && sameName && known != image.Repo {
		image.Repo, image.MovedTo = known, image.Repo
	}
	return image
}

// frozenRegistry has had no new image since Kubernetes 1.27.
const frozenRegistry = "k8s.gcr.io"

// asRunning is the image that the cluster has in the place of the inventory's. Only those of Kubernetes, etcd and CoreDNS ever get another version.
func (r *Reader) asRunning(image spec.Image, name string) spec.Image {
	running := spec.SplitImage(name)
	if running.Repo == "" {
		return image
	}
	running.Role = image.Role
	// Kubernetes' own is a folder, which may be a registry's root.
	locate := func(image spec.Image) (registry, path string) {
		registry, path, _ = artifact.Locate(spec.Image{Repo: image.Repo + "/image", Tag: "tag"}) // one that is wrong has been refused
		return registry, strings.TrimSuffix(path, "image")
	}
	registry, path := locate(image)
	runsFrom, runningPath := locate(running)
	ownRegistry := !slices.Contains(PublicRegistries, registry)

	wanted, err := spec.ParseVersion(image.Tag)
	has, _ := spec.ParseVersion(running.Tag) // a tag may be any word
	moves := image.Role == spec.KubeRole || image.Role == spec.Etcd || image.Role == "coredns" && (r.Defined("coredns_version") || r.Defined("coredns_image_tag"))
	switch {
	case !moves || err != nil || wanted == has:
		if ownRegistry && registry != runsFrom {
			running.MovedTo = image.Repo
		}
		return running
	case !ownRegistry && runsFrom != frozenRegistry && strings.HasSuffix(runningPath, path):
		image.Repo = running.Repo
	}
	return image
}

// repoSuffixes are what a chart appends to the repository that a role's variable names.
var repoSuffixes = map[string]string{"cilium_operator": "-generic"}

// FullRepo is the repository that the role's image is really pulled from.
func FullRepo(role, repo string) string {
	return strings.TrimSuffix(repo, repoSuffixes[role]) + repoSuffixes[role]
}
