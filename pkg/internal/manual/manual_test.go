package manual_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/manual"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestNoNameHidesAPage(t *testing.T) {
	for _, name := range slices.Concat(manual.Runbooks(), manual.References()) {
		if manual.Explain(name) != nil || manual.Variable(name) != nil {
			t.Errorf("%s is also an id or a variable", name)
		}
	}
}

func TestEveryVariableIsExplainedAndItsExampleIsYAML(t *testing.T) {
	for _, rule := range spec.Variables().Rules {
		for _, name := range rule.Members() {
			entries := manual.Variable(strings.ReplaceAll(name, "*", "any"))
			if len(entries) != 1 {
				t.Errorf("%s is not explained", name)
				continue
			}
			// kubejet itself writes kubejet_site, into a site's description.
			needsExample := rule.Class == spec.Honoured && !strings.Contains(name, "*") && name != "kubejet_site"
			if needsExample && !slices.ContainsFunc(entries[0].Parts, func(part manual.Part) bool { return part.Heading == "Example" }) {
				t.Errorf("%s has no example. Add one to examples.yaml", name)
			}
			for _, part := range entries[0].Parts {
				var set map[string]any
				if err := yaml.Unmarshal([]byte(part.Text), &set); part.Heading == "Example" && (err != nil || set[name] == nil) {
					t.Errorf("%s: %q sets %v: %v", name, part.Text, set, err)
				}
			}
		}
	}
	if got := manual.Variable("ansible_become_method")[0].OnScreen(0); !strings.Contains(got, "stops before") || !strings.Contains(got, "Passes with: `sudo` or `ansible.builtin.sudo`\n") {
		t.Error(got)
	}
}

func TestPagesFitAScreenAndKeepTheirCommands(t *testing.T) {
	fenced := regexp.MustCompile("(?s)```.*?```")
	for _, name := range slices.Concat(manual.Runbooks(), manual.References()) {
		for _, locale := range []string{"C", "ru_RU.UTF-8"} {
			page := manual.Page(name, locale)
			shown := manual.OnScreen(page, 80)
			if !slices.Equal(fenced.FindAllString(shown, -1), fenced.FindAllString(page, -1)) {
				t.Errorf("%s: a block of commands has changed", name)
			}
			for line := range strings.SplitSeq(fenced.ReplaceAllString(shown, ""), "\n") {
				if utf8.RuneCountInString(line) > 80 && len(strings.Fields(line)) > 2 {
					t.Errorf("%s: too wide: %s", name, line)
				}
			}
		}
	}
}

func TestSearchPutsTheBestFirst(t *testing.T) {
	for words, want := range map[string]string{"address": "change-an-address", "LEAK": "a-leaked-key", "max pods": "kubelet_max_pods", "добавить узел": "add-a-node"} {
		found := manual.Search(strings.Fields(words), map[bool]string{true: "ru_RU"}[words[0] >= utf8.RuneSelf])
		if !slices.ContainsFunc(found, func(kind manual.Entry) bool { return kind.Parts[0].Heading == want }) {
			t.Errorf("%s: want %s first, got %v", words, want, found)
		}
	}
}
