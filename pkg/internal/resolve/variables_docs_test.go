package resolve

import (
	"encoding/json"
	goflag "flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var update = goflag.Bool("update", false, "rewrite docs/variables.md")

func TestVariablesPageIsCurrent(t *testing.T) {
	const path = "../../../docs/variables.md"
	page := variablesPage(t)
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(must(os.ReadFile(path))) != page {
		t.Error("docs/variables.md is out of date; run go test ./pkg/internal/resolve -run VariablesPage -update")
	}
}

func variablesPage(t *testing.T) string {
	var page strings.Builder
	page.Write(must(os.ReadFile("testdata/variables-head.md")))
	writeHonoured(t, &page)
	for _, section := range []struct {
		class       spec.VariableClass
		title, head string
	}{
		{spec.Different, "Deliberately different", "| Topic | Variables | What kubejet does | For another value |\n|---|---|---|---|"},
		{spec.Warned, "Warned of", "| Topic | Variables | Why | What to do |\n|---|---|---|---|"},
		{spec.Refused, "Refused", "| Topic | Variables | Why | What to do |\n|---|---|---|---|"},
		{spec.NoBearing, "Of no bearing", "| Topic | Variables | Why |\n|---|---|---|"},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", section.title, section.head)
		for _, rule := range spec.Variables().Rules {
			if rule.Class == section.class {
				fmt.Fprintf(&page, "| %s |\n", strings.Join(ruleCells(rule), " | "))
			}
		}
	}
	return page.String()
}

func writeHonoured(t *testing.T, page *strings.Builder) {
	written, host := defaults(), load(t, "-- group_vars/all.yml --\n").source.Host("w1").WithFacts(assumedFacts())
	page.WriteString("\n## Honoured\n\nDefaults are shown as they come out for a new cluster on amd64.\n")
	for _, rule := range spec.Variables().Rules {
		if rule.Class != spec.Honoured {
			continue
		}
		fmt.Fprintf(page, "\n### %s\n\n", rule.Topic)
		if rule.When != "" {
			fmt.Fprintf(page, "Only with `%s`.\n\n", strings.Replace(rule.When, "=", ": ", 1))
		}
		if rule.Why != "" {
			fmt.Fprintf(page, "%s\n\n", sentence(rule.Why))
		}
		var rows, unset []string
		for _, name := range rule.Members() {
			source, has := written[name]
			if !has {
				unset = append(unset, code(name))
				continue
			}
			value, _, err := host.Get(name)
			if err != nil {
				t.Fatal(err)
			}
			// A plain reference says more than its result.
			if text, _ := source.(string); strings.Count(text, "{{") == 1 && !strings.ContainsAny(text, "(|") && !strings.Contains(text, "_kubejet") {
				value = text
			}
			rows = append(rows, fmt.Sprintf("| %s | %s |\n", code(name), code(value)))
		}
		if unset != nil {
			rows = append(rows, fmt.Sprintf("| %s | Unset |\n", strings.Join(unset, ", ")))
		}
		page.WriteString("| Variable | Default |\n|---|---|\n" + strings.Join(rows, ""))
	}
}

func ruleCells(rule *spec.VariableRule) []string {
	topic := rule.Topic
	if rule.When != "" {
		topic += fmt.Sprintf(", with `%s`", strings.Replace(rule.When, "=", ": ", 1))
	}
	if rule.Workers {
		topic += " †"
	}
	var members []string
	for _, name := range rule.Members() {
		var values []string
		for _, value := range rule.Accepts[name] {
			values = append(values, code(value))
		}
		if member := code(name); values == nil {
			members = append(members, member)
		} else {
			members = append(members, fmt.Sprintf("%s (%s)", member, strings.Join(values, " or ")))
		}
	}
	cells := []string{topic, strings.Join(members, ", "), sentence(rule.Why)}
	if rule.Class != spec.NoBearing {
		cells = append(cells, rule.Next)
	}
	for i := 2; i < len(cells); i++ {
		cells[i] = strings.ReplaceAll(cells[i], "*", `\*`)
	}
	return cells
}

func code(value any) string {
	if text, isText := value.(string); isText && text != "" {
		return "`" + strings.ReplaceAll(text, "|", `\|`) + "`"
	} else if isText {
		return "empty"
	}
	return "`" + string(must(json.Marshal(value))) + "`"
}

// sentence leaves the names of programs in lower case.
func sentence(clause string) string {
	for _, program := range []string{"kube", "containerd", "etcd"} {
		if strings.HasPrefix(clause, program) {
			return clause + "."
		}
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}
