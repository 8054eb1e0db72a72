package nodes

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestTheMasterTaintIsRenamedInTwoReleases(t *testing.T) {
	const prefix = "node-role.kubernetes.io/"
	for _, test := range []struct {
		minor     uint
		has, want string
	}{
		{24, "master gpu", "master gpu control-plane"},
		{25, "master gpu control-plane", "gpu control-plane"},
		{25, "master", "control-plane"},
		// A control plane that also works has no taint, and must not get one.
		{24, "gpu", "gpu"},
	} {
		taints := lists.Map(strings.Fields(test.has), func(key string) corev1.Taint {
			return corev1.Taint{Key: prefix + key, Effect: corev1.TaintEffectNoSchedule}
		})
		taints, changes := migrated(taints, spec.Version{Major: 1, Minor: test.minor})
		got := strings.Join(lists.Map(taints, func(taint corev1.Taint) string { return strings.TrimPrefix(taint.Key, prefix) }), " ")
		if got != test.want || (len(changes) == 0) != (test.has == test.want) {
			t.Errorf("%s at 1.%d: got %s with the changes %v", test.has, test.minor, got, changes)
		}
	}
}
