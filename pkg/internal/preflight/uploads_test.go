package preflight

import (
	"fmt"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestOnlyALongUploadIsAnnounced(t *testing.T) {
	carried := &bundle.Bundle{}
	var pulls []spec.Image
	for _, tag := range []string{"1", "2"} {
		pulls = append(pulls, spec.Image{Repo: "registry.example/app", Tag: tag})
		carried.Images = append(carried.Images, bundle.Image{
			Name: "registry.example/app:" + tag, Platforms: []bundle.Platform{{Arch: "amd64", Layers: []oci.Descriptor{{Digest: "sha256:shared", Size: 1e9}}}},
		})
	}
	for hosts, want := range map[int]string{19: "", 30: "up to 30 GB, which takes 4 minutes at 1 Gbit/s and 40 at 100 Mbit/s"} {
		scope := converge.Scope{Cluster: &spec.Cluster{}}
		var plan step.Plan
		for i := range hosts {
			name := fmt.Sprint("w", i)
			scope.Targets = append(scope.Targets, converge.Target{
				Node: &spec.Node{Machine: &spec.Machine{Name: name}}, Seen: &facts.Host{System: facts.System{Machine: "x86_64"}},
			})
			plan = append(plan, step.Step{Host: name, Pulls: pulls})
		}
		got := ""
		for _, warning := range Uploads(scope, plan, bundle.Set{carried}) {
			got += warning.Cause
		}
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%d hosts: got %q, want %q", hosts, got, want)
		}
	}
}
