package engine

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file reads the old and the new values out of a step's changes. That is only for the summary: the diffs stay the exact record.

// onlyRecords reports whether a step only notes down what other steps change.
func onlyRecords(each step.Step) bool {
	return slices.Contains([]string{facts.KubeadmConfigPart, facts.BootstrapPart, spec.PatchesPart}, each.Name) || each.Changes[0].What == spec.ClusterRecord
}

// titleOf adds the change itself, if the step has only one.
func titleOf(each step.Step) string {
	if len(each.Changes) == 1 && each.Changes[0].What != each.Name {
		return each.Title + ": " + each.Changes[0].What
	}
	return each.Title
}

func versionsOf(each step.Step) (texts []string) {
	for _, change := range each.Changes {
		if change.Replaces != "" {
			name, version, _ := strings.Cut(strings.TrimSuffix(change.What, ", now "+change.Replaces), " ")
			texts = append(texts, name+" "+change.Replaces+" -> "+version)
		}
	}
	return texts
}

func settingsOf(each step.Step) (texts []string) {
	for _, change := range each.Changes {
		if change.Action != step.Update {
			continue
		}
		for _, text := range compareSettings(settingsIn(change.Diff, '+'), settingsIn(change.Diff, '-')) {
			texts = append(texts, each.Name+": "+text)
		}
	}
	return texts
}

// setting is a line of a config file. A line that is no pair has only a key.
type setting struct{ key, value string }

var pair = regexp.MustCompile(`^"?(.+?)"?(?::(?:\s+|$)|\s*=\s*)(.*?),?$`)

// settingsIn reads one side of a diff, by leaving out the lines with the other side's sign.
func settingsIn(diff string, without byte) (found []setting) {
	for line := range strings.Lines(diff) {
		text := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line[1:]), "- "), " {")
		if line[0] == without || line[0] == '@' || line[0] == '\\' || strings.Trim(text, "{}[],") == "" {
			continue
		}
		parts := pair.FindStringSubmatch(text)
		switch last := len(found) - 1; {
		case parts == nil:
			// An image's tag is its value.
			name, tag, _ := strings.Cut(path.Base(text), ":")
			found = append(found, setting{strings.TrimSuffix(text, path.Base(text)) + name, tag})
		case parts[1] == "value" && last >= 0 && found[last].key == "name":
			// kubeadm and pods write a flag or a variable on two lines.
			found[last] = setting{found[last].value, parts[2]}
		case parts[2] != "":
			found = append(found, setting{parts[1], parts[2]})
		}
	}
	return found
}

func compareSettings(old, wanted []setting) (texts []string) {
	old, wanted = lists.Except(old, wanted), lists.Except(wanted, old)
	for _, each := range wanted {
		if i := slices.IndexFunc(old, func(before setting) bool { return before.key == each.key }); i >= 0 {
			texts = append(texts, each.key+" "+difference(old[i].value, each.value))
			old = slices.Delete(old, i, i+1)
		} else {
			texts = append(texts, strings.TrimSpace("add "+each.key+" "+each.value))
		}
	}
	for _, each := range old {
		texts = append(texts, strings.TrimSpace("remove "+each.key+" "+each.value))
	}
	return texts
}

// difference leaves out the words that two command lines share.
func difference(old, wanted string) string {
	before, after := strings.Fields(old), strings.Fields(wanted)
	gone, added := strings.Join(lists.Except(before, after), " "), strings.Join(lists.Except(after, before), " ")
	switch {
	case gone == "" && added == "":
		return old + " -> " + wanted
	case gone == "":
		return "gets " + added
	case added == "":
		return "loses " + gone
	}
	return gone + " -> " + added
}
