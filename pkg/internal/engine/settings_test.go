package engine

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func TestOldAndNewValuesAreReadFromADiff(t *testing.T) {
	for _, test := range []struct{ old, wanted, texts string }{
		{"kind: Kubelet\nmaxPods: 110\n", "kind: Kubelet\nmaxPods: 50\n", "it: maxPods 110 -> 50"},
		{"args:\n- name: a\n  value: 1m\n- name: b\n  value: x\n", "args:\n- name: a\n  value: 2m\n- name: c\n  value: x\n", "it: a 1m -> 2m|it: add c x|it: remove b x"},
		{"[plugins]\n  oom_score = 0\n", "[plugins]\n  oom_score = -5\n", "it: oom_score 0 -> -5"},
		{"    - --profiling=false\n", "    - --profiling=true\n    - --v\n", "it: --profiling false -> true|it: add --v"},
		{"{\n  \"mtu\": 1450,\n}", "{\n  \"mtu\": 1400,\n}", "it: mtu 1450 -> 1400"},
		{"ExecStart=kubelet --a --b\n", "ExecStart=kubelet --a --b --v=4\n", "it: ExecStart gets --v=4"},
		{"- mirror:5000/proxy:v1\n", "- mirror:5000/proxy:v2\n", "it: mirror:5000/proxy v1 -> v2"},
		{"password: old\n", "password: new\n", ""},
	} {
		changed := step.Step{Name: "it", Changes: []step.Change{{Action: step.Update, Diff: converge.Diff(test.old, test.wanted)}}}
		if got := strings.Join(settingsOf(changed), "|"); got != test.texts {
			t.Errorf("from %q to %q: got %q, want %q", test.old, test.wanted, got, test.texts)
		}
	}
}
