package spec_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestEveryVariableOfKubesprayIsClassed(t *testing.T) {
	list, err := os.ReadFile("../../../../shared/upstream/kubespray-variables.tsv")
	if err != nil {
		t.Skip("the list of kubespray's variables is not beside the checkout")
	}
	for _, row := range strings.Split(strings.TrimSpace(string(list)), "\n")[1:] {
		name, _, _ := strings.Cut(row, "\t")
		if rule, _ := spec.Variables().Find(name); rule == nil {
			t.Errorf("%s has no class", name)
		}
	}
}

func TestVariableRulesAreComplete(t *testing.T) {
	topics := map[string]string{}
	for _, rule := range spec.Variables().Rules {
		objects := len(rule.Accepts) > 0
		switch rule.Class {
		case spec.Refused, spec.Warned:
			objects = true
		case spec.Different:
			// Its warning needs no next step.
			objects = rule.Next != ""
		case spec.Honoured, spec.NoBearing:
		default:
			t.Errorf("%s has the class %q", rule.Topic, rule.Class)
		}
		if rule.Topic == "" || rule.Why == "" && rule.Class != spec.Honoured || objects != (rule.Next != "") {
			t.Errorf("%q needs a topic, a reason, and a next step exactly if it objects to a value", rule.Topic)
		}
		if condition, _, _ := strings.Cut(rule.When, "="); condition != "" {
			if known, family := spec.Variables().Find(condition); known == nil || family != "" {
				t.Errorf("%s depends on %s, which the table does not name", rule.Topic, condition)
			}
		}
		for _, member := range rule.Members() {
			if earlier := topics[member]; earlier != "" {
				t.Errorf("%s is under both %s and %s", member, earlier, rule.Topic)
			}
			topics[member] = rule.Topic
			if strings.Contains(member, "*") && (rule.Class != spec.NoBearing || !strings.HasSuffix(member, "_*")) {
				t.Errorf("%s: a family ends in _* and has no bearing", member)
			}
		}
	}
}

func TestAnExactNameBeatsItsFamily(t *testing.T) {
	for name, want := range map[string]struct {
		class  spec.VariableClass
		family string
	}{
		"docker_image_repo":     {spec.Honoured, ""},
		"docker_log_opts":       {spec.NoBearing, "docker_"},
		"ansible_become_method": {spec.Refused, ""},
	} {
		if rule, family := spec.Variables().Find(name); rule.Class != want.class || family != want.family {
			t.Errorf("%s is %s by the family %q, want %v", name, rule.Class, family, want)
		}
	}
	for _, name := range []string{"site_name", "dockerish", "kube_", "_", ""} {
		if rule, _ := spec.Variables().Find(name); rule != nil {
			t.Errorf("%q is under %s, and should be the user's own", name, rule.Topic)
		}
	}
}
