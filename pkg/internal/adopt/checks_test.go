package adopt

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestOnlyAClusterThatIsTooNewNeedsANewerKubejet(t *testing.T) {
	for minor, want := range map[uint]string{5: "too old", 12: "too old", 99: "newer kubejet"} {
		problem := Unfit(&facts.Site{Builder: facts.Kubespray, Version: spec.Version{Major: 1, Minor: minor}}, nil)
		if problem == nil || !strings.Contains(problem.Next, want) || minor < 99 && strings.Contains(problem.Next, "newer") {
			t.Errorf("1.%d: %v", minor, problem)
		}
	}
}
