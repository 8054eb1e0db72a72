//go:build lab

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// here runs a script on this machine, in the workstation's folder.
func (w *world) here(script string) string {
	w.Helper()
	command := exec.CommandContext(running, "bash", "-euc", script)
	command.Dir = w.Dir
	var complaints strings.Builder
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		w.Fatalf("%s\n%v: %s%s", script, err, out, &complaints)
	}
	return strings.TrimSpace(string(out))
}

func (d desk) installCluster(commit string) {
	d.put("site/hosts.ini", d.read(d.Inventory()))
	d.put("site/group_vars/all.yml", append(d.labVariables(), bridge...))
	d.types(0, "kubejet version; kubejet apply -i site; kubejet explain proxy-missing", "commit "+commit, "Kubernetes 1.22 to", "The network check passed on 2 nodes.", "no Service")
	d.expectWorking(d.nodes()...)
}

// TestRelease builds the last commit, not the work tree.
func TestRelease(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	if err != nil || os.Getenv("NFPM") == "" {
		t.Fatal("NFPM must name nfpm's program, as it does in `make soak-Release`", err)
	}
	clone := func(w *world, into string) (commit string) {
		return w.here("git -c safe.directory='*' clone -q " + checkout + " " + into + "; git -C " + into + " rev-parse HEAD")
	}
	t.Run("the packages", func(t *testing.T) {
		w, _, _ := smallWorld(t, "")
		commit := clone(w, "first")
		w.here("umask 077; git clone -q first second")
		w.here("export TARGETS=linux/amd64; first/release/dist dist; TZ=Asia/Tokyo second/release/dist again; diff dist/SHA256SUMS again/SHA256SUMS; cd dist; sha256sum -c SHA256SUMS")
		w.here(`grep -q pkg:golang/helm.sh/helm/v4@ dist/kubejet_*.cdx.json; grep -q '^k8s.io/client-go@.*, LICENSE$' dist/kubejet_*.notices.txt
			grep -q 'Mozilla Public License' dist/terraform-*.notices.txt; ! grep terraform dist/kubejet_*.cdx.json`)

		w.check(site.Script(running, "apt-install", "rpm").Run())
		w.equal("the RPM's commit", w.here(`rpm --root "$PWD/root" --install dist/*.rpm; ls root/usr/share/{man/man1/kubejet-apply.1.gz,zsh/site-functions/_kubejet} >&2
			chroot root /usr/bin/kubejet version | grep ^commit`), "commit "+commit)

		d := newDesk(w)
		d.put("kubejet.deb", w.read(w.here(`echo "$PWD"/dist/*.deb`)))
		d.types(0, `dpkg --path-include '/*' -i kubejet.deb; zcat /usr/share/man/man1/kubejet-node-add.1.gz; cat /usr/share/bash-completion/completions/kubejet`,
			"worker4 worker5", "__start_kubejet")
		d.installCluster(commit)
	})
	t.Run("go install", func(t *testing.T) {
		w, _, _ := smallWorld(t, "")
		commit := clone(w, "repository")
		w.here(`git -C repository checkout -q -B main
			export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD/repository.insteadOf" GIT_CONFIG_VALUE_0=https://github.com/kubejet/kubejet
			GOPRIVATE=github.com/kubejet GOBIN=$PWD go install github.com/kubejet/kubejet/cmd/kubejet@` + commit)
		d := newDesk(w)
		d.put("/usr/local/bin/kubejet", w.read(w.file("kubejet")))
		d.installCluster(cmp.Or(w.here("git -C repository tag --points-at HEAD"), commit[:12]))
	})
}
