//go:build lab

package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/kubejet/kubejet/test/internet"
)

// TestCatalogue upgrades a closed site to a release that kubejet has no checksums of. They come from the projects' servers, and travel in the bundle.
func TestCatalogue(t *testing.T) {
	w := emptyWorld(t, []string{"cp1"}, []string{"w1"})
	w.boot(w.nodes()...)
	w.usePath("1.36")
	w.useCalico()
	w.write("group_vars/k8s_cluster/cluster.yml", newEtcd+"kubelet_fail_cgroup_v1: false\n")
	w.kubejet("apply", "--yes")

	w.usePath("1.36", "1.37")
	runtime, err := site.Runtime(running, "2.4")
	w.check(err)
	w.write("group_vars/k8s_cluster/cluster.yml", newestStack+runtime)
	published := w.moveChecksumsToTheInternet()
	w.exits(2, words("upgrade --yes"), "knows no checksum of kubelet 1.37.2", "kubejet catalogue update")

	catalogue, bundle := w.file("inventory/kubejet-catalogue.cfg"), w.file("upgrade.tar")
	w.phase("on the connected machine", func(w *world) {
		listener, err := site.Listen(running, "3128")
		w.check(err)
		update := site.Command(running, program, "catalogue", "update", "-i", w.Inventory())
		update.Env = append(published.Proxy(w.T, listener), "HOME="+w.file("home"))
		if out, err := update.CombinedOutput(); err != nil {
			w.Fatal(err, string(out))
		}
		w.kubejet("bundle", "create", bundle)
	})
	w.phase("at the site, with only the bundle", func(w *world) {
		w.check(os.Remove(catalogue))
		w.forget()
		w.exits(0, []string{"upgrade", "--yes", "--bundle", bundle}, "The network check passed on 2 nodes.")
		w.expectVersion("1.37.2", "3.7.4")
		w.equal("containerd", w.kubectl(`get nodes -o jsonpath='{..containerRuntimeVersion}' | grep -oE '[0-9.]{5}'`), "2.4.2\n2.4.2")
		w.expectWorking(w.nodes()...)
	})
	w.phase("the cluster remembers them", func(w *world) {
		w.forget()
		w.boot("w2")
		w.list(w.planes, []string{"w1", "w2"})
		w.kubejet("node", "add", "w2", "--yes")
		w.expectNoDrift()
	})
}

// moveChecksumsToTheInternet takes those of Kubernetes 1.37 out of the inventory, and publishes them as the project does.
func (w *world) moveChecksumsToTheInternet() internet.Files {
	published, vars := internet.Quiet(), string(w.read(w.file("inventory/group_vars/all/lab.yml")))
	rows := regexp.MustCompile(`(?m)^((kube[a-z]+)_checksums:\n.*\n.*\n) +1\.37\.2: sha256:(\w+)\n`)
	for _, row := range rows.FindAllStringSubmatch(vars, -1) {
		published.Kubernetes("1.37.2", row[2], "amd64", row[3])
	}
	w.write("group_vars/all/lab.yml", rows.ReplaceAllString(vars, "$1"))
	return published
}
