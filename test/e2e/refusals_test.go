//go:build lab

package e2e

import (
	"strings"
)

func refusals(w *world) {
	w.boot("w3")
	// One host that is everything is both a case of its own and the other cluster.
	other := besideWorld(w.T, []string{"cp4"}, []string{"cp4"}, bridge)
	other.exits(0, words("apply --yes"), "The network check passed on 1 node.")
	other.expectWorking("cp4")
	other.expectNoDrift()
	before := w.state(append(w.nodes(), "w3", "cp4")...)

	for _, each := range []struct {
		worker, command string
		code            int
		id, text        string
	}{
		{"w4", "node add w4", 3, "ssh-unreachable", "10.77.0.24"},
		{"w4", "apply", 3, "ssh-unreachable", "10.77.0.24"},
		{"w3", "node add w3 -e runc_binary_checksum=sha256:" + strings.Repeat("0", 64), 3, "file-checksum", "runc"},
		{"w3", "node add w3 -e kubeadm_download_url=http://10.77.0.1:8080/none -e kubeadm_binary_checksum=" + strings.Repeat("1", 64), 3, "file-unavailable", "/none"},
		{"w3", "node add w3 -e nginx_image_tag=0.0.0", 3, "image-missing", "library/nginx:0.0.0"},
		{"cp4", "node add cp4", 3, "other-cluster", "another cluster"},
		{"cp4", "node remove cp4", 3, "other-cluster", "another cluster"},
		{"cp4", "reset --confirm x", 3, "other-cluster", "another cluster"},
		{"w3", "node add w33", 2, "unknown-host", "inventory"},
		{"w3", "node remove w33", 2, "unknown-host", "inventory"},
		{"w3", "node remove cp1 cp2 cp3", 3, "last-control-plane", "last control plane"},
		{"w3", "node remove w1 --dead", 3, "not-dead", "alive"},
		{"w3", "apply -e kube_pods_subnet=10.200.0.0/16", 3, "setting-fixed", "kube_pods_subnet"},
	} {
		w.list(w.planes, []string{"w1", "w2", each.worker})
		errors := w.json(each.code, words(each.command+" --yes")...).Errors
		if len(errors) != 1 || errors[0].ID != each.id || !strings.Contains(errors[0].Cause, each.text) || errors[0].Next == "" {
			w.Errorf("%s: want one error %s that names %q and a next step, got %+v", each.command, each.id, each.text, errors)
		}
	}

	w.list(w.planes, []string{"w1", "w2", "w3", "w4"})
	if doc := w.json(0, "node", "add", "w3", "--dry-run"); len(doc.Warnings) != 1 || doc.Warnings[0].Host != "w4" {
		w.Errorf("want one warning, of the unreachable host that is not needed, got %+v", doc.Warnings)
	}
	w.expectUnchanged(before)
	w.check(site.Host("cp4").Remove(running))
	w.list(w.planes, []string{"w1", "w2"})
}
