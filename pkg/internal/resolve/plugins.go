package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) addPlugin(network *spec.Network) {
	manifest := func(name, version string) spec.Artifact {
		return r.artifact(file{name: name, version: version, url: "kubejet_cni_manifest_url", checksum: "kubejet_cni_manifest_checksum"}, "any")
	}
	switch network.Plugin {
	case spec.Flannel:
		network.Manifest, network.Agents = manifest("flannel-manifest", "flannel_version"), []spec.Image{r.image("flannel"), r.image("flannel_init")}
		network.Flannel = spec.FlannelOptions{
			Backend: r.choice("flannel_backend_type", "vxlan", "host-gw", "wireguard"), VNI: r.number("flannel_vxlan_vni", 1, 1<<24-1),
			Port: r.port("flannel_vxlan_port"), DirectRouting: r.flag("flannel_vxlan_direct_routing"),
			Interface: r.text("flannel_interface"), InterfaceRegex: r.text("flannel_interface_regexp"),
		}
	case spec.Calico:
		network.Manifest, network.Calico = manifest("calico-manifest", "calico_version"), r.calico(*network)
		r.addCalicoImages(network)
	case spec.Cilium:
		network.Manifest, network.Cilium = manifest("cilium-chart", "cilium_version"), r.cilium(*network)
		network.Agents, network.Controllers = []spec.Image{r.image("cilium")}, []spec.Image{r.image("cilium_operator")}
	case spec.CustomCNI:
		if r.text("custom_cni_chart_release_name") == "" {
			r.addCustomManifests(network)
			return
		}
		network.Manifest = manifest("cni-chart", "custom_cni_chart_version")
		network.Custom.Release = &spec.Release{
			Name: r.matching("custom_cni_chart_release_name", dnsName, "my-network"), Namespace: r.matching("custom_cni_chart_namespace", dnsName, "kube-system"),
			Values: orEmpty(r.object("custom_cni_chart_values")),
		}
	}
}

func orEmpty(object json.RawMessage) json.RawMessage {
	if object == nil {
		return json.RawMessage("{}")
	}
	return object
}

// within reads a pool, which kube-proxy would take for the outside world if it were not a part of the pods' range.
func (r *reader) within(name string, pods netip.Prefix) netip.Prefix {
	if r.text(name) == "" {
		return pods
	}
	read := r.prefix
	if pods.Addr().Is6() {
		read = r.prefix6
	}
	pool := read(name)
	if pool.IsValid() && (!pods.Contains(pool.Addr()) || pool.Bits() < pods.Bits()) {
		r.invalid(name, fmt.Sprintf("is %s, which is not inside the pods' range %s", pool, pods), "Use that range or a part of it.")
	}
	return pool
}

// addCustomManifests renders the files as templates, as kubespray does, and finds their images.
func (r *reader) addCustomManifests(network *spec.Network) {
	const name = "custom_cni_manifests"
	paths := r.list(name)
	if len(paths) == 0 {
		r.invalid(name, "is empty, and so is custom_cni_chart_release_name", "List the network's manifest files, or name its chart.")
	}
	for _, written := range paths {
		file := r.inv.reader(r.host.WithFacts(map[string]any{"_kubejet_template": r.localPath(written)}))
		var manifest text
		file.decode("_kubejet_rendered", "text", &manifest)
		objects, err := kube.Decode([]byte(manifest))
		if err = cmp.Or(file.err(), err); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.invalid(name, "lists "+written+", which cannot be used: "+cause, "Name a file of Kubernetes objects, by its path from the inventory's folder.")
		}
		network.Custom.Manifests += "\n---\n" + string(manifest)
		for _, reference := range kube.ImagesIn(objects) {
			if image, valid := artifact.PodImage(reference); valid && !slices.Contains(network.Controllers, image) {
				network.Controllers = append(network.Controllers, image)
			}
		}
	}
}
