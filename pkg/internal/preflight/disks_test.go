package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// disk answers as disk-sync does, with the nanoseconds of all its writes.
type disk struct {
	remote.Runner
	answer string
}

func (d disk) Run(context.Context, remote.Command) (string, error) { return d.answer, nil }

func TestOnlyASlowDiskIsWarnedOf(t *testing.T) {
	host := converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: "cp1", ControlPlane: true, Etcd: true}}, Seen: &facts.Host{}, Cluster: &spec.Cluster{}}
	for answer, want := range map[string]string{"100000000\n": "", "": "", "1500000000\n": "takes 30ms"} {
		got := fmt.Sprint(Disks(t.Context(), converge.Scope{Targets: []converge.Target{host}}, step.Env{Hosts: map[string]remote.Runner{"cp1": disk{answer: answer}}}))
		if !strings.Contains(got, cmp.Or(want, "[]")) {
			t.Errorf("%q gave %s", answer, got)
		}
	}
}
