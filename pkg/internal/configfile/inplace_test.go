package configfile

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

func TestAnEditLeavesTheRestOfADocumentAsItWasWritten(t *testing.T) {
	const written = `# The site's own.
kind: KubeletConfiguration
failSwapOn: True
maxPods: 110 # ticket 12
address: "10.0.0.1"
# For the database.
evictionHard:
  memory.available: "5%"
clusterDNS:
- 10.233.0.3
`
	got := YAMLWithout(AmendYAML(written, json.RawMessage(`{"maxPods": 1200000, "evictionHard": {"nodefs.available": "yes"}}`)), []string{"clusterDNS"})
	want := strings.NewReplacer("110", "1200000", "clusterDNS:\n- 10.233.0.3", `  nodefs.available: "yes"`).Replace(written)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditedPodKeepsItsCommentsAndTheFieldsThatAreUnknownHere(t *testing.T) {
	const written = `kind: Pod
spec:
  fieldOfTomorrow: true
  containers:
  - name: server
    command:
    - server
    - --old=1
    # Needed by the backup.
    - --ttl=2h
    - --kept=1 # ticket 12
`
	got := AmendPod(written, func(pod *corev1.Pod) {
		SetFlag(&pod.Spec.Containers[0], "ttl", "3h")
		SetFlag(&pod.Spec.Containers[0], "old", "2")
		SetFlag(&pod.Spec.Containers[0], "new", "1")
	})
	if diff := cmp.Diff(strings.NewReplacer("2h", "3h", "old=1", "old=2").Replace(written)+"    - --new=1\n", got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditShowsInOnePlaceOnly(t *testing.T) {
	for _, written := range []string{"a: &both {x: 1}\nb: *both\n", "a: {x: 3}\nb: {x: 1}\na: {x: 1}\n", `{"a": {"x": 1}, "b": {"x": 1}}`} {
		got, _ := yaml.YAMLToJSON([]byte(AmendYAML(written, json.RawMessage(`{"a": {"x": 2}}`))))
		if string(got) != `{"a":{"x":2},"b":{"x":1}}` {
			t.Errorf("%q has become %s", written, got)
		}
	}
}

func randomValue(random *rand.Rand, depth int) any {
	scalars := []any{nil, true, "no", "", "1e3", "two\nlines\n", "# a: b", 7, 1 << 40, 0.5}
	switch kind := random.IntN(3); {
	case depth > 0 && kind == 0:
		items := []any{}
		for range random.IntN(4) {
			items = append(items, randomValue(random, depth-1))
		}
		return items
	case depth > 0 && kind == 1:
		fields := map[string]any{}
		for range random.IntN(4) {
			fields[[]string{"a", "on", "1", "b.c"}[random.IntN(4)]] = randomValue(random, depth-1)
		}
		return fields
	}
	return scalars[random.IntN(len(scalars))]
}

func TestAnyEditGivesWhatIsWanted(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		before, after := map[string]any{"top": randomValue(random, 3)}, map[string]any{"top": randomValue(random, 3)}
		written := string(render.YAML(before))
		if seed%2 == 0 {
			written = strings.ReplaceAll(written, ":\n", ": # ticket 12\n")
		}
		edited := editYAML(written, before, after)
		got, err := yaml.YAMLToJSON([]byte(edited))
		if err != nil || !cmp.Equal(decoded(json.RawMessage(got)), decoded(after)) {
			t.Fatalf("seed %d: %v\n%s\nis not\n%s", seed, err, edited, render.YAML(after))
		}
	}
}
