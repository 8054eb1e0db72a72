package addons

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestOnlyABuiltInThatNeedsTheHostLacksALabel(t *testing.T) {
	in := func(namespace string, builtin *spec.Builtin) *release {
		return &release{Addon: spec.Addon{Release: spec.Release{Namespace: namespace}, Builtin: builtin}, state: Current}
	}
	found := &Findings{unlabelled: map[string]bool{"bare": true}, releases: []*release{
		in("bare", &spec.Builtin{Privileged: true}), in("labelled", &spec.Builtin{Privileged: true}), in("bare", &spec.Builtin{}), in("bare", nil),
	}}
	found.compareLabels()
	for i, each := range found.releases {
		if labels := strings.Contains(fmt.Sprint(each.changes), enforceLabel+"=privileged"); labels != (i == 0) || labels != (each.state == Drifted) {
			t.Errorf("release %d is %v, with the changes %v", i, each.state, each.changes)
		}
	}
}
