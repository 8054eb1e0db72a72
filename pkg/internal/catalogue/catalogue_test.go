package catalogue_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/airgap"
	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var checksum = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

func TestEveryMinorHasTheChecksumsThatItImplies(t *testing.T) {
	var minors []string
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
			}
		}
	}
	if got := catalogue.Minors(); !slices.Equal(got, append(minors, "1.37")) {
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

func TestNoTwoFilesHaveOneChecksum(t *testing.T) {
	owners := map[string]string{}
	for line := range strings.Lines(airgap.Checksums) {
		cells := strings.Fields(line)
		// A manifest that names no image may stay the same from one patch to the next.
		if owner, taken := owners[cells[3]]; taken && cells[2] != "any" {
			t.Errorf("%v has the checksum of %s", cells[:3], owner)
		}
		owners[cells[3]] = line
	}
}

func TestTheDefaultIsTheNewestReleaseWithChecksums(t *testing.T) {
	known := catalogue.Versions("kubeadm")
	if newest := known[len(known)-1]; catalogue.DefaultVersion() != newest {
		t.Errorf("the default is %s, and the catalogue has %s", catalogue.DefaultVersion(), newest)
	}
}

func TestEveryDefaultHasAnEndOfLife(t *testing.T) {
	for _, minor := range catalogue.Minors() {
		for _, variable := range []string{"kube_version", "containerd_version"} {
			version, _ := spec.ParseVersion(catalogue.Release(minor)[variable])
			if catalogue.EndOfLife(variable, version).IsZero() {
				t.Errorf("%s %s has no date", variable, version)
			}
		}
	}
}

var newRow = "kubelet\t1.34.99\tamd64\tsha256:" + strings.Repeat("a", 64)

func TestAFileAsPeopleSaveIt(t *testing.T) {
	want, err := catalogue.Checksums{}.Read("f", strings.NewReader(newRow))
	if err != nil || want.Of("kubelet", "1.34.99", "amd64") != "sha256:"+strings.Repeat("a", 64) || want.Of("kubelet", "1.34.99", "arm64") != "" {
		t.Fatalf("got %v and %v", want, err)
	}
	clean := string(want.File())
	for name, content := range map[string]string{
		"as written": clean, "Windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "blanks for tabs": strings.ReplaceAll(clean, "\t", "    "),
		"twice": clean + "\n\n" + clean, "indented": strings.ReplaceAll(clean, "\n", " \n  "),
		"with a row that is built in": clean + "kubelet 1.34.11 amd64 " + catalogue.Checksum("kubelet", "1.34.11", "amd64"),
	} {
		if got, err := (catalogue.Checksums{}).Read("f", strings.NewReader(content)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}

func TestABadFileIsNamedByItsLine(t *testing.T) {
	other := "sha256:" + strings.Repeat("b", 64)
	for content, want := range map[string]string{
		"format 2\n":                     "f:1: the catalogue is not in format",
		"#\n" + newRow[:60]:              "f:2: this line",
		"<html>":                         "f:1: this line",
		"kubelet 1.34.11 amd64 " + other: "f:1: the catalogue gives kubelet 1.34.11 for amd64 another checksum",
		newRow + "\nkubelet 1.34.99 amd64 " + other: "f:2: the catalogue gives kubelet 1.34.99 for amd64 another checksum",
		strings.Repeat("#\n", 3<<20):                "larger than 4 MiB",
	} {
		if got, err := (catalogue.Checksums{}).Read("f", strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) || len(got) > 0 {
			t.Errorf("want an error with %q and no row, got %v and %v", want, err, got)
		}
	}
}
