package converge

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

func TestRolloutKeepsItsOwnWidth(t *testing.T) {
	for strategy, want := range map[string]int64{
		"{}": 1, "{rollingUpdate: {maxUnavailable: 2}}": 2, "{rollingUpdate: {maxUnavailable: 10%}}": 5, "{rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}": 1,
	} {
		sets, err := kube.Decode([]byte("apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: a}\nspec: {updateStrategy: " + strategy + "}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := atOnce(sets[0], 41); got != want {
			t.Errorf("%s: got %d of 41, want %d", strategy, got, want)
		}
	}
}
