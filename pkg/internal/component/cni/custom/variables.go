package custom

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// options are kubespray's custom_cni_* variables. They give either manifests or a release of the network's chart.
// Their digest is on record in the cluster, so a change to a tag restarts the network there.
type options struct {
	Manifests string        `json:"Manifests"`
	Release   *spec.Release `json:"Release"`
}

func read(r *vars.Reader, network *spec.Network) {
	network.SitesOwn = true
	if r.Text("custom_cni_chart_release_name") == "" {
		network.Options = options{Manifests: readManifests(r, network)}
		return
	}
	release := &spec.Release{
		Name: r.Matching("custom_cni_chart_release_name", vars.DNSName, "my-network"), Namespace: r.Matching("custom_cni_chart_namespace", vars.DNSName, "kube-system"),
		Values: r.Object("custom_cni_chart_values"),
	}
	if release.Values == nil {
		release.Values = json.RawMessage("{}")
	}
	network.Options = options{Release: release}
	readChart(r, network, *release)
}

func readChart(r *vars.Reader, network *spec.Network, release spec.Release) {
	const url, checksum, version = "kubejet_cni_manifest_url", "kubejet_cni_manifest_checksum", "custom_cni_chart_version"
	name := path.Base(r.Text("custom_cni_chart_ref"))
	// The catalogue knows Cilium's chart, which is the usual one here.
	file := vars.File{Name: "cni-chart", Version: version, URL: url, Checksum: checksum, Known: name + "-chart"}
	if r.Defined(url) || r.Quiet().Artifact(file, "any").Checksum != vars.WithAlgorithm("") {
		network.Manifest = r.Artifact(file, "any")
		return
	}
	const repositoryURL = "custom_cni_chart_repository_url"
	repository := spec.Repository{URL: r.URL(repositoryURL)}
	if repository.URL == "" {
		r.Invalid(repositoryURL, "is empty", "Give the URL of the Helm repository that has the chart.")
	}
	network.Manifest.Version = r.Version(version).String()
	network.Indexed = &spec.Addon{
		AddonID: spec.AddonID{Namespace: release.Namespace, Name: release.Name}, Where: r.Where(version),
		Chart:   spec.Chart{Name: name, Version: r.Text(version), Repository: repository, Source: repository.Source()},
		Release: release, Install: spec.DefaultAction, Upgrade: spec.DefaultAction,
	}
}

// readManifests renders the files as templates, as kubespray does, and finds their images.
func readManifests(r *vars.Reader, network *spec.Network) (manifests string) {
	const name = "custom_cni_manifests"
	paths := r.List(name)
	if len(paths) == 0 {
		r.Invalid(name, "is empty, and so is custom_cni_chart_release_name", "List the network's manifest files, or name its chart.")
	}
	for _, written := range paths {
		manifest, unreadable := r.Rendered(written)
		objects, err := kube.Decode([]byte(manifest))
		if err = cmp.Or(unreadable, err); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.Invalid(name, "lists "+written+", which cannot be used: "+cause,
				"Name a file of Kubernetes objects, by its path from the inventory's folder. playbook_dir is "+r.Text("playbook_dir")+" here, and -e playbook_dir=DIR changes it.")
		}
		manifests += "\n---\n" + manifest
		for _, reference := range kube.ImagesIn(objects) {
			if image, valid := artifact.PodImage(reference); valid && !slices.Contains(network.Controllers, image) {
				network.Controllers = append(network.Controllers, image)
			}
		}
	}
	return manifests
}
