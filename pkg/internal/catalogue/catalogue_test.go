package catalogue_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
)

var checksum = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

func TestEveryMinorHasTheChecksumsThatItImplies(t *testing.T) {
	var minors []string
	owners := map[string]string{}
	for number := 22; number <= 36; number++ {
		minor := fmt.Sprintf("1.%d", number)
		release := catalogue.Release(minor)
		minors = append(minors, minor)
		for _, variable := range []string{"kube_version", "crictl_version"} {
			if !strings.HasPrefix(release[variable], minor+".") {
				t.Errorf("%s has the %s %q", minor, variable, release[variable])
			}
		}
		files := [][3]string{
			{"flannel-manifest", release["flannel_version"], "any"}, {"calico-manifest", release["calico_version"], "any"}, {"cilium-chart", release["cilium_version"], "any"},
		}
		for component, variable := range map[string]string{
			"kubelet": "kube_version", "kubeadm": "kube_version", "kubectl": "kube_version", "crictl": "crictl_version", "runc": "runc_version",
			"containerd": "containerd_version", "containerd-static": "containerd_version", "cni-plugins": "cni_version",
		} {
			if component == "containerd-static" && strings.HasPrefix(release[variable], "1.6.") {
				continue // its usual build serves old hosts too
			}
			files = append(files, [3]string{component, release[variable], "amd64"}, [3]string{component, release[variable], "arm64"})
		}
		for _, file := range files {
			sum, name := catalogue.Checksum(file[0], file[1], file[2]), strings.Join(file[:], " ")
			if !checksum.MatchString(sum) {
				t.Errorf("%s: %s has the checksum %q", minor, name, sum)
			} else if owner, taken := owners[sum]; taken && owner != name {
				t.Errorf("%s has the checksum of %s", name, owner)
			}
			owners[sum] = name
		}
	}
	if got := catalogue.Minors(); !slices.Equal(got, minors) {
		t.Errorf("the minors are %v", got)
	}
}

func TestNothingIsInventedOrShared(t *testing.T) {
	if release, sum := catalogue.Release("1.99"), catalogue.Checksum("kubelet", "1.34.99", "amd64"); release != nil || sum != "" {
		t.Errorf("got %v and %q for what does not exist", release, sum)
	}
	catalogue.Release("1.34")["kube_version"] = "edited"
	if got := catalogue.Release("1.34")["kube_version"]; got == "edited" {
		t.Error("a caller changed the catalogue")
	}
}
