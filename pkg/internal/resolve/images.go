package resolve

import (
	"fmt"
	"path"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

func (r *reader) images(kube spec.Version) spec.Images {
	images := spec.Images{
		Kube:  spec.Image{Repo: strings.TrimRight(r.Text("kubeadm_image_repo"), "/"), Tag: kube.Tag(), Role: spec.KubeRole},
		Pause: r.Image("pod_infra"), CoreDNS: r.Image("coredns"), Etcd: r.Image("etcd"), Extra: r.extraImages(),
	}
	if _, _, err := artifact.Locate(spec.Image{Repo: images.Kube.Repo + "/kube-proxy", Tag: "tag"}); err != nil {
		r.Invalid(r.First("kubeadm_image_repo", "kube_image_repo"), fmt.Sprintf("is %q", images.Kube.Repo), vars.RepoAdvice)
	}
	images.Kube = r.AsKnown(images.Kube)
	return images
}

func (r *reader) extraImages() (images []spec.Image) {
	const name = "kubejet_extra_images"
	for _, written := range r.List(name) {
		image, valid := artifact.ParseImage(written)
		if !valid {
			r.Invalid(name, fmt.Sprintf("lists %q", written), "Write each with its tag or digest, like docker.io/library/busybox:1.37.")
			continue
		}
		images = append(images, image)
	}
	return images
}

func (r *reader) extraFiles() (files []spec.Artifact) {
	const name = "kubejet_extra_files"
	var entries []struct{ URL, Checksum vars.Text }
	r.Decode(name, "a list of url and checksum", &entries)
	for _, entry := range entries {
		file := spec.Artifact{URL: r.AsURL(name, string(entry.URL)), Checksum: vars.WithAlgorithm(string(entry.Checksum)), URLVariable: name, ChecksumVariable: name}
		if file.Name = path.Base(file.TreePath()); file.URL == "" || !vars.ChecksumForm.MatchString(file.Checksum) {
			r.Invalid(name, "has an entry that lacks its url or its checksum", "Give each a url, and as its checksum sha256: and the 64 digits that sha256sum prints.")
			continue
		}
		files = append(files, file)
	}
	return files
}
