package inventory_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

// seeds makes every run of a property test try the same examples.
const seeds = 100

type membership struct {
	Group, Host string
	Value       int
}

var memberships = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) membership {
	return membership{
		Group: rapid.SampledFrom([]string{"etcd", "kube_node", "kube-master"}).Draw(t, "group"),
		Host:  rapid.StringMatching(`h[0-5]`).Draw(t, "host"),
		Value: rapid.IntRange(0, 3).Draw(t, "value"),
	}
}), 1, 12)

func TestINIAndYAMLAgree(t *testing.T) {
	enter(t, "")
	for seed := range seeds {
		var ini, yaml strings.Builder
		for i, each := range memberships.Example(seed) {
			fmt.Fprintf(&ini, "[p%d:children]\n%s\n[%[2]s]\n%s v=%d\n", i, each.Group, each.Host, each.Value)
			fmt.Fprintf(&yaml, "p%d: {children: {%s: {hosts: {%s: {v: %d}}}}}\n", i, each.Group, each.Host, each.Value)
		}
		write(t, "hosts.ini", ini.String())
		write(t, "hosts.yml", yaml.String())
		read := func(source string) any {
			return must(resolveAll(t, inventory.Options{Sources: []string{source}, Implied: kubesprayGroups}))
		}
		if diff := cmp.Diff(read("hosts.ini"), read("hosts.yml")); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

func TestSharingResultsBetweenHostsChangesNothing(t *testing.T) {
	enter(t, `
-- group_vars/all.yml --
a: "{{ b if v > 1 else c | default(group_names) }}"
b: "{{ v }}{{ hostvars[groups.all[0]].v }}"
-- group_vars/etcd.yml --
c: "{{ b }}-{{ inventory_hostname if v else '' }}"
`)
	for seed := range seeds {
		var ini strings.Builder
		ini.WriteString("[all:vars]\nv=1\n")
		for _, each := range memberships.Example(seed) {
			fmt.Fprintf(&ini, "[%s]\n%s\n[%[1]s:vars]\nv=%[3]d\n", each.Group, each.Host, each.Value)
		}
		write(t, "hosts", ini.String())
		for _, host := range must(inventory.Load(t.Context(), caseOptions())).Hosts() {
			alone := must(inventory.Load(t.Context(), caseOptions())).Host(host.Name())
			equal(t, get(t, host, "a"), get(t, alone, "a"))
		}
	}
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int().AsAny(), rapid.String().AsAny()}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestValuesSurvivePrintingAndReading(t *testing.T) {
	templates := map[string]any{
		"python": "[{{ data | first }}]",
		"json":   "{{ data | to_nice_json | from_json }}",
		"yaml":   "{{ data | to_yaml | from_yaml }}",
		"folded": "{{ data | to_nice_yaml(width=10) | from_yaml }}",
	}
	host := must(inventory.Load(t.Context(), inventory.Options{Sources: []string{"one,"}, Defaults: templates})).Host("one")
	for seed := range seeds {
		data := []any{[]any{values(2).Example(seed)}}
		view := host.WithFacts(map[string]any{"data": data})
		for name := range templates {
			if got, want := must(json.Marshal(get(t, view, name))), must(json.Marshal(data)); string(got) != string(want) {
				t.Errorf("seed %d through %s: %s became %s", seed, name, want, got)
			}
		}
	}
}

// FuzzLoad checks that any input gives values or a problem fit for a user.
func FuzzLoad(f *testing.F) {
	f.Add("[a]\nn[01:03]:22 x='[1, {\"a\": 2}]' # c\n[b:children]\na\n[b:vars]\ny=1e3\n", "a: &a {b: 0x1}\nc: {<<: *a}\n", "a=1 b='c d'", "a[0:1]:!n01,~n.*")
	f.Add("all:\n  hosts:\n    '[::1]:22': {a: 1:30}\n", `{"a": [1.5, {"__ansible_unsafe": "x"}]}`, "{a: 1}", "all:&*")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, hosts, vars, extra, limit string) {
		if all := hosts + vars + extra + limit; strings.HasPrefix(hosts, "#!") || reachesOutside(all) || strings.Contains(extra+limit, "@") {
			t.Skip()
		}
		write(t, folder+"/hosts", hosts)
		write(t, folder+"/group_vars/all", strings.TrimPrefix(vars, "#!"))
		inv, err := inventory.Load(t.Context(), inventory.Options{Sources: []string{folder + "/hosts"}, ExtraVars: []string{extra}})
		if err == nil {
			_, err = inv.Match(limit)
		}
		if err != nil {
			expectProblem(t, err, "")
		}
	})
}

// reachesOutside keeps a fuzzer from templates that could run a command or read a file.
func reachesOutside(text string) bool {
	return strings.Contains(text, "lookup") || strings.Contains(text, "q") || strings.Contains(text, "glob")
}

func FuzzTemplate(f *testing.F) {
	for _, each := range templateCases() {
		if !reachesOutside(each.Template) {
			f.Add(each.Template)
		}
	}
	vars := string(must(os.ReadFile("testdata/templates/vars.yml")))
	hosts := f.TempDir() + "/hosts"
	write(f, hosts, "all:\n  hosts: one\n  vars:\n    "+strings.ReplaceAll(vars, "\n", "\n    "))
	f.Fuzz(func(t *testing.T, template string) {
		if reachesOutside(template) {
			t.Skip()
		}
		inv := must(inventory.Load(t.Context(), inventory.Options{Sources: []string{hosts}, Defaults: map[string]any{"result": template}}))
		if _, _, err := inv.Host("one").Get("result"); err != nil && len(fail.List(err)) != 1 {
			t.Errorf("not one problem: %v", err)
		} else if err != nil {
			expectProblem(t, err, "")
		}
	})
}

func FuzzYAMLReadsWhatToYAMLWrites(f *testing.F) {
	f.Add("key", "a: 'b' #c\n\nd", 12)
	f.Add("two\nlines", "", 0)
	f.Add("- k", "\ttwo  words, and more ", 80)
	templates := map[string]any{
		"block": "{{ data | to_nice_yaml(width=width) | from_yaml }}",
		"flow":  "{{ data | to_yaml(width=width) | from_yaml }}",
	}
	host := must(inventory.Load(f.Context(), inventory.Options{Sources: []string{"one,"}, Defaults: templates})).Host("one")
	f.Fuzz(func(t *testing.T, key, text string, width int) {
		if !utf8.ValidString(key) || !utf8.ValidString(text) || len(key) > 100 {
			t.Skip()
		}
		data := map[string]any{key: []any{text, map[string]any{key: text}}}
		view := host.WithFacts(map[string]any{"data": data, "width": width})
		for name := range templates {
			equal(t, get(t, view, name), data)
		}
	})
}
