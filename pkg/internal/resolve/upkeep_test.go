package resolve

import (
	"fmt"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func TestHooksAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		"{}":                    "[] []",
		"{before: , after: []}": "[] []",
		"{after: echo done}":    "[] [{echo done false}]",
		"{before: [a, {run: b, local: yes}], after: {run: true}}": "[{a false} {b true}] [{true false}]",
		"\n  before: |\n    one\n    two\n":                       "[{one\ntwo false}] []",
	} {
		upkeep := must(load(t, "kubejet_hooks: "+written).Resolver(seenSite("x86_64"), false).Upkeep("w1"))
		expectEqual(t, written, fmt.Sprint(upkeep.Before.Hooks, upkeep.After.Hooks), want)
	}
	for _, written := range []string{"echo", "{befor: a}", "{before: {command: a}}", "{after: {local: true}}"} {
		_, _, err := load(t, "kubejet_hooks: "+written).Check()
		expectOne(t, fail.List(err), "variable-invalid", varsFile+":1", "kubejet_hooks")
	}
}

func TestADrainHasTheTimeOfAllItsRetries(t *testing.T) {
	upkeep := must(load(t, "drain_timeout: 1m\ndrain_retries: 2\ndrain_fallback_enabled: true").Resolver(seenSite("x86_64"), false).Upkeep("w1"))
	expectEqual(t, "limits", fmt.Sprint(upkeep.Drain.Limit(), upkeep.Drain.Fallback.Limit()), "3m20s 6m0s")
}

func TestAStageHasItsOwnVersionWhateverTheInventorySays(t *testing.T) {
	inv := load(t, "kubeadm_download_url: https://mirror.example/{{ kube_version }}/kubeadm")
	inv.options.ExtraVars = []string{"kube_version=v1.34.11"}
	inv = must(Read(t.Context(), inv.options))
	cluster, node := wanted(t, inv.ResolverAt(seenSite("x86_64"), nil, map[string]string{"kube_version": "1.32.11"}), "w1")
	expectEqual(t, "version and URL", fmt.Sprint(cluster.Version, " ", node.Programs.Kubeadm.URL), "1.32.11 https://mirror.example/v1.32.11/kubeadm")
}
