package op

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/cni/calico"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const sent = "download_run_once: true\n"

func TestHostsThatCannotPullGetImagesBeforeThePodsThatNeedThem(t *testing.T) {
	w := running(t, 3, 2, sent)
	same(t, "steps", labels(w.plan(), anyStep), nil)
	contains(t, shown(blank(t, 1, 1, sent).plan(), "w1 images"), "cluster-proportional-autoscaler")

	// The new containerd setting makes waves, which the images must not wait for.
	w.configure(sent + "coredns_version: 1.12.4\ncontainerd_snapshotter: native\n")
	plan := w.plan()
	same(t, "hosts that get it", len(labels(plan, named("images"))), 5)
	same(t, "CoreDNS after a host has failed to", labels(rehearse(t, plan, "w2 images"), named("coredns")), nil)

	w.limit = "kube_control_plane"
	limited := w.apply()
	same(t, "CoreDNS with the workers left out", labels(w.accepted(limited), named("coredns")), nil)
	contains(t, strings.Join(ids(limited.Warnings), " "), "images-held-back")

	w.limit = ""
	w.configure(sent + "kube_apiserver_enable_admission_plugins: [AlwaysPullImages]\n")
	same(t, "refusals", ids(w.apply().Refusals), []string{"always-pull"})
}

func TestImagesThatMoveKeepTheirNames(t *testing.T) {
	const moved = "kube_image_repo: harbor.example/k8s\nquay_image_repo: harbor.example/k8s\ndocker_image_repo: harbor.example/k8s\n"
	w := running(t, 1, 1, "")
	w.configure(moved)
	plan := w.plan()
	same(t, "changes", labels(plan, changing), []string{"cp1 registries", "w1 registries"})
	same(t, "restarts", labels(plan, restarting), nil)
	contains(t, shown(plan, "w1 registries"), "certs.d/registry.k8s.io/hosts.toml", "https://harbor.example/v2/k8s", "override_path = true")

	w.add("w2")
	for _, each := range w.accepted(w.join("w2")) {
		for _, image := range each.Pulls {
			if !strings.HasPrefix(image.Source().Repo, "harbor.example/k8s/") || strings.HasPrefix(image.Repo, "harbor") {
				t.Errorf("%s comes from %s", image, image.Source())
			}
		}
	}
	w.configure(moved + "kubejet_rename_images: true\n")
	contains(t, shown(w.plan(), "kube-proxy"), "+- harbor.example/k8s/kube-proxy")
}

func TestAMirrorsCAAsPeopleSaveIt(t *testing.T) {
	clean := string(ownCA.Content)
	shownWith := func(content string) (string, error) {
		w := running(t, 1, 0, "")
		w.write("ca.crt", content)
		w.configure("kubejet_mirrors: [{host: 'Harbor.example:443', ca: ca.crt}]\n")
		proposal := w.apply()
		return shown(proposal.Steps(), "cp1 registries"), proposal.Err()
	}
	want := must(shownWith(clean))
	contains(t, want, "certs.d/harbor.example/hosts.toml", "ca = ['/etc/kubejet/mirrors/harbor.example/ca.crt']")
	same(t, "the plan", must(shownWith("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n")+"  \r\n")), want)
	if _, err := shownWith("\x30\x82\x01"); !fail.Is(err, "variable-invalid") || !strings.Contains(err.Error(), "not PEM") {
		t.Errorf("a binary certificate: %v", err)
	}
}

func TestCalicoSettingsThatCannotWork(t *testing.T) {
	for variables, text := range map[string]string{
		"calico_ipip_mode: Always":                    "only one encapsulation",
		"calico_vxlan_mode: Never":                    "only BGP",
		"calico_pool_cidr: 10.99.0.0/24":              "not inside",
		"calico_advertise_cluster_ips: true":          "speaks no BGP",
		"calico_datastore: etcd":                      "Kubernetes as its datastore",
		"typha_enabled: true\ncalico_version: 3.33.0": "Typha",
	} {
		err := blank(t, 1, 0, "kube_network_plugin: calico\n"+variables).apply().Err()
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: %v", variables, err)
		}
	}
}

func TestCalicoPatch(t *testing.T) {
	cluster := blank(t, 1, 0, "kube_network_plugin: calico\nquay_image_repo: mirror.example\n").apply().Scope.Cluster
	same(t, "ports", cluster.Network.Ports, []spec.Port{{Number: "4789", Protocol: "udp"}})
	if _, err := calico.Plugin(cluster).Build(must(os.ReadFile("../../../test/lab/files/kube-flannel.yml"))); err == nil {
		t.Error("flannel's manifest passes as Calico's")
	}
	var digests []string
	for _, name := range []string{"calico-v3.31.7.yaml", "calico-vxlan-v3.31.7.yaml"} {
		manifest, err := os.ReadFile("../../../../shared/upstream/" + name)
		if err != nil {
			t.Skip("Calico's manifests are not beside the checkout")
		}
		objects := must(calico.Plugin(cluster).Build(manifest))
		same(t, "images", kube.ImagesIn(objects), []string{
			"mirror.example/calico/cni:v3.31.7", "mirror.example/calico/kube-controllers:v3.31.7", "mirror.example/calico/node:v3.31.7",
		})
		digests = append(digests, step.Digest(must(json.Marshal(objects))))
	}
	same(t, "the objects from either manifest", digests[0], digests[1])
}

// oneImageCalico is model-written after Calico 3.33's manifest, which has one image for the plugin and the controllers, and probes with two dashes.
const oneImageCalico = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: calico-config, namespace: kube-system}, data: {calico_backend: bird}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: calico-node, namespace: kube-system}
spec:
  template:
    spec:
      initContainers: [{name: install-cni, image: "quay.io/calico/calico:v3.33.0"}]
      containers:
        - name: calico-node
          image: quay.io/calico/node:v3.33.0
          readinessProbe: {exec: {command: [/usr/bin/calico, component, node, health, --felix-ready, --bird-ready]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: calico-kube-controllers, namespace: kube-system}
spec: {template: {spec: {containers: [{name: calico-kube-controllers, image: "quay.io/calico/calico:v3.33.0"}]}}}`

func TestCalicoWithOneImage(t *testing.T) {
	variables := "kube_network_plugin: calico\nquay_image_repo: mirror.example\nkubejet_cni_manifest_checksum: " + strings.Repeat("a", 64) + "\n"
	proposal := blank(t, 1, 0, variables+"calico_version: 3.33.0").apply()
	objects := must(calico.Plugin(proposal.Scope.Cluster).Build([]byte(oneImageCalico)))
	same(t, "images", kube.ImagesIn(objects), []string{"mirror.example/calico/calico:v3.33.0", "mirror.example/calico/node:v3.33.0"})
	contains(t, shown(proposal.Steps(), "cp1 images"), "mirror.example/calico/calico:v3.33.0", "mirror.example/calico/node:v3.33.0")
	contains(t, string(must(json.Marshal(objects))), `"health","--felix-ready"]`)

	_, err := calico.Plugin(blank(t, 1, 0, variables).apply().Scope.Cluster).Build([]byte(oneImageCalico))
	contains(t, fmt.Sprint(err), "calico_version must be that of the manifest")
}
