package preflight

import (
	"fmt"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestWorkersAreTriedOnlyAgainstTheControlPlanes(t *testing.T) {
	const controlPlanes = 3
	for _, workers := range []int{20, 200} {
		scope := converge.Scope{Cluster: &spec.Cluster{API: spec.API{Port: 6443}}}
		for i := range controlPlanes + workers {
			scope.Targets = append(scope.Targets, converge.Target{
				Node:    &spec.Node{Machine: &spec.Machine{Name: fmt.Sprint("h", i), ControlPlane: i < controlPlanes}},
				Seen:    &facts.Host{System: facts.System{Tools: map[string]bool{"systemd-socket-activate": true}}},
				Cluster: scope.Cluster,
			})
		}
		// A worker and a control plane try one port of each other. Two control planes try the kubelet, the API and etcd's two.
		if got, want := len(passages(scope)), workers*controlPlanes*2+controlPlanes*(controlPlanes-1)*4; got != want {
			t.Errorf("%d workers: %d connections are tried, want %d", workers, got, want)
		}
	}
}
