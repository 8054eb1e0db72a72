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

// ImageRoots are the public registries that kubespray has a variable for. The other images' repositories are made from these by default.
var ImageRoots = []struct{ Variable, Registry string }{
	{"kube_image_repo", "registry.k8s.io"}, {"docker_image_repo", "docker.io"}, {"quay_image_repo", "quay.io"}, {"github_image_repo", "ghcr.io"}, {"gcr_image_repo", "gcr.io"},
}

func (r *Reader) Image(role string) spec.Image {
	return r.AsKnown(spec.Image{Repo: FullRepo(role, r.Repo(role)), Tag: r.tag(role), Role: role})
}

// Repo reads the repository of a role's image. A fault is blamed on the variable that the user has set.
func (r *Reader) Repo(role string) string {
	name := role + "_image_repo"
	repo := r.Text(name)
	// A digest may be split between the two variables.
	if _, _, err := artifact.Locate(spec.Image{Repo: strings.TrimSuffix(repo, "@sha256"), Tag: "tag"}); err == nil {
		return repo
	}
	for _, root := range ImageRoots {
		if !r.Defined(name) && r.Defined(root.Variable) && strings.HasPrefix(repo, r.Text(root.Variable)) {
			name = root.Variable
		}
	}
	r.Invalid(name, fmt.Sprintf("makes %q, which is not the name of an image", repo), RepoAdvice)
	return repo
}

func (r *Reader) tag(role string) string {
	name := role + "_image_tag"
	tag := r.Text(name)
	if _, _, err := artifact.Locate(spec.Image{Repo: "image", Tag: tag}); err != nil {
		r.Invalid(name, fmt.Sprintf("is %q, which is not the tag of an image", tag), "Write it like v1.2.3.")
	}
	return tag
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

// asRunning chooses between the inventory's image and the one that an adopted cluster runs, given as name. The running image stays unless its
// version is to change.
func (r *Reader) asRunning(image spec.Image, name string) spec.Image {
	running := spec.SplitImage(name)
	if running.Repo == "" {
		return image
	}
	running.Role = image.Role
	// For Kubernetes' own images Repo is a folder, possibly a registry's root, so append a dummy image name before parsing it.
	locate := func(image spec.Image) (registry, path string) {
		registry, path, _ = artifact.Locate(spec.Image{Repo: image.Repo + "/image", Tag: "tag"}) // an invalid name has already been refused
		return registry, strings.TrimSuffix(path, "image")
	}
	registry, path := locate(image)
	runsFrom, runningPath := locate(running)
	ownRegistry := !slices.Contains(PublicRegistries, registry)

	switch {
	case !r.moves(image, running) || sameRelease(image.Tag, running.Tag):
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

// sameRelease is true for tags that differ only in their spelling, as 3.5.21-0 and v3.5.21 do.
func sameRelease(a, b string) bool {
	first, firstErr := spec.ParseVersion(a)
	second, secondErr := spec.ParseVersion(b)
	return a == b || firstErr == nil && secondErr == nil && first == second
}

// versionVariables maps image roles to their version variables. In an adopted cluster, these images follow a version that the inventory sets, or
// a newer one that an upgrade brings.
var versionVariables = map[string]string{
	"coredns": "coredns_version", "nodelocaldns": "nodelocaldns_version", "dnsautoscaler": "dnsautoscaler_version", "kube_vip": "kube_vip_version",
	spec.Nginx: "nginx_image_tag", spec.HAProxy: "haproxy_image_tag",
}

// These facts tell a reader that the command only adds nodes (JoiningFact), and that the pod network's images are upgraded (MovingNetworkFact).
const (
	JoiningFact       = "_kubejet_joining"
	MovingNetworkFact = "_kubejet_moving_network"
)

// moves reports whether an adopted cluster's image follows the wanted version. Those of Kubernetes and etcd always do.
func (r *Reader) moves(wanted, running spec.Image) bool {
	variable, may := versionVariables[wanted.Role]
	switch {
	case wanted.Role == spec.KubeRole || wanted.Role == spec.Etcd || r.Value(MovingNetworkFact) == true:
		return true
	// A new node needs the image that the DaemonSet has now.
	case !may || wanted.Role == "nodelocaldns" && r.Value(JoiningFact) != nil:
		return false
	}
	return r.Defined(variable) || r.Defined(wanted.Role+"_image_tag") || spec.IsNewer(wanted.Tag, running.Tag)
}
