package resolve

import (
	"fmt"
	"path"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) images(kube spec.Version) spec.Images {
	images := spec.Images{
		Kube:  spec.Image{Repo: strings.TrimRight(r.text("kubeadm_image_repo"), "/"), Tag: kube.Tag(), Role: spec.KubeRole},
		Pause: r.image("pod_infra"), CoreDNS: r.image("coredns"), Etcd: r.image("etcd"), Extra: r.extraImages(),
	}
	for _, image := range []spec.Image{images.CoreDNS, images.Etcd} {
		if _, last := image.Source().Split(); last != image.Role && r.manages(facts.ImageNames) {
			r.invalid(image.Role+"_image_repo", "does not end in /"+image.Role+", which kubeadm requires", "Push the image under a path that does.")
		}
	}
	if _, _, err := artifact.Locate(spec.Image{Repo: images.Kube.Repo + "/kube-proxy", Tag: "tag"}); err != nil {
		r.invalid(r.first("kubeadm_image_repo", "kube_image_repo"), fmt.Sprintf("is %q", images.Kube.Repo), repoAdvice)
	}
	images.Kube = r.asKnown(images.Kube)
	return images
}

const ciliumOperator = "cilium_operator"

const repoAdvice = "Write a registry's host and path in lower case, with no http:// before it and no / after it."

func (r *reader) image(role string) spec.Image {
	image := spec.Image{Repo: r.text(role + "_image_repo"), Tag: r.text(role + "_image_tag"), Role: role}
	if role == ciliumOperator && !strings.HasSuffix(image.Repo, "-generic") {
		image.Repo += "-generic" // as Cilium's chart does
	}
	if _, _, err := artifact.Locate(image); err != nil && !r.broken[role+"_image_tag"] {
		r.invalid(role+"_image_repo", fmt.Sprintf("makes %q, which is not the name of an image", image), repoAdvice)
	}
	return r.asKnown(image)
}

// asKnown keeps the name of an image that has only moved to another registry, since a new name would restart its pods.
func (r *reader) asKnown(image spec.Image) spec.Image {
	if !r.manages(facts.ImageNames) {
		return r.asRunning(image, r.table("_kubejet_images")[image.Role])
	}
	known, sameTag := strings.CutSuffix(r.table("_kubejet_images")[image.Role], ":"+image.Tag)
	sameName := image.Role == spec.KubeRole || path.Base(known) == path.Base(image.Repo)
	if !r.flag("kubejet_rename_images") && sameTag && sameName && known != image.Repo {
		image.Repo, image.MovedTo = known, image.Repo
	}
	return image
}

func (r *reader) extraImages() (images []spec.Image) {
	const name = "kubejet_extra_images"
	for _, written := range r.list(name) {
		image, valid := artifact.ParseImage(written)
		if !valid {
			r.invalid(name, fmt.Sprintf("lists %q", written), "Write each with its tag or digest, like docker.io/library/busybox:1.37.")
			continue
		}
		images = append(images, image)
	}
	return images
}

func (r *reader) extraFiles() (files []spec.Artifact) {
	const name = "kubejet_extra_files"
	var entries []struct{ URL, Checksum text }
	r.decode(name, "a list of url and checksum", &entries)
	for _, entry := range entries {
		file := spec.Artifact{URL: r.asURL(name, string(entry.URL)), Checksum: withAlgorithm(string(entry.Checksum)), URLVariable: name, ChecksumVariable: name}
		if file.Name = path.Base(file.TreePath()); file.URL == "" || !checksumForm.MatchString(file.Checksum) {
			r.invalid(name, "has an entry that lacks its url or its checksum", "Give each a url, and as its checksum sha256: and the 64 digits that sha256sum prints.")
			continue
		}
		files = append(files, file)
	}
	return files
}
