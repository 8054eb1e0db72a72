package inventory_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

const (
	oneHost = "-- hosts --\n[web]\none\n"
	allVars = oneHost + "-- group_vars/all.yml --\n"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// repeated gives count lines, each formatted with its number and the one before.
func repeated(format string, count int) string {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&text, format+"\n", i, i-1)
	}
	return text.String()
}

func TestFaultsAreExplained(t *testing.T) {
	for _, each := range []struct{ name, archive, id, words string }{
		{"no such file", "", "unreadable", "hosts"},
		{"two INI files in a folder", "-- hosts/inventory.ini --\none\n-- hosts/old.ini --\ntwo\n", "no-host-list", "hosts/inventory.ini"},
		{"a broken host list in a folder", "-- hosts/a --\none\n-- hosts/b --\n[web]\ntwo oops\n", "syntax", "hosts/b:2|oops"},
		{"Latin-1", oneHost + "# caf\xe9\n", "encoding", "hosts:3|UTF-8"},
		{"UTF-16", "-- hosts --\no\x00n\x00e\x00\n", "encoding", "hosts:1|UTF-8"},
		{"all faults at once", "-- hosts --\n[web:child]\n[db]\none 'a\ntwo b\n", "syntax", "hosts:1|hosts:3|hosts:4"},
		{"vars of no group", oneHost + "[wab:vars]\na=1\n", "undefined-group", "hosts:3|Did you mean web?"},
		{"a loop of groups", "-- hosts --\n[a:children]\nb\n[b:children]\na\n", "group-loop", "hosts:4"},
		{"a range of uneven width", "-- hosts --\nn[01:100]\n", "host-range", "hosts:1"},
		{"hosts as a list", "-- hosts --\nall:\n  hosts:\n    - one\n", "syntax", "hosts:2|no dash"},
		{"a plugin", "-- hosts --\nplugin: amazon.aws.aws_ec2\n", "unsupported", "aws_ec2"},
		{"a tab", allVars + "a:\n\t- 1\n", "syntax", "all.yml:2|tab"},
		{"half a quote", allVars + "a: 1\nb: \"{{ a }}\"/x\n", "syntax", "all.yml:2|whole value"},
		{"no space after the colon", allVars + "a: 1\nb:2\nc: 3\n", "syntax", "all.yml:2|name: value"},
		{"a no-break space", allVars + "a: 1\nb:\u00a02\nc: 3\n", "syntax", "all.yml:2|no-break"},
		{"merge conflict", allVars + "a: 1\n<<<<<<< HEAD\nb: 1\n=======\n", "syntax", "all.yml:2|conflict"},
		{"a Markdown fence", allVars + "```yaml\na: 1\n```\n", "syntax", "all.yml:1|Markdown"},
		{"a line before a vault", allVars + "---\n$ANSIBLE_VAULT;1.1;AES256\n00\n", "vault-damaged", "all.yml:2|first line"},
		{"an open header", oneHost + "[etcd\n", "syntax", "hosts:3|section header"},
		{"a ; after a header", oneHost + "[web:vars] ; note\n", "syntax", "hosts:3|# comment"},
		{"a host as a child", oneHost + "[db:children]\none\n", "undefined-group", "hosts:4|list it under [db]"},
		{"an address beside a password", oneHost + "two 192.0.2.2 ansible_password=x\n", "syntax", "hosts:3|192.0.2.2"},
		{"no quotes", allVars + "a: 1\nb: 2\nc: {{ a }}/x\n", "syntax", "all.yml:3|quotes"},
		{"no quotes around a whole value", allVars + "a: 1\nc: {{ a }}\n", "syntax", "all.yml:2|quotes"},
		{"bad indentation far down", allVars + repeated("a%d: %d", 50) + "b:\n  - 1\n c: 2\nd: 3\n", "syntax", "all.yml:53"},
		{"two documents", allVars + "a: 1\n---\nb: 2\n", "syntax", "all.yml:2"},
		{"INI among the YAML", allVars + "a=1\n", "syntax", "all.yml:1|name: value"},
		{"an alias in itself", allVars + "a: &a [*a]\n", "syntax", "all.yml:1"},
		{"a failing script", "-- hosts --\n#!/bin/sh\necho no state >&2\nexit 1\n", "script", "no state"},
		{"a chatty script", "-- hosts --\n#!/bin/sh\necho hello\n", "script", "JSON"},
		{"a word as -e", oneHost + "-- args --\n-e oops\n", "syntax", "-e on the command line"},
		{"a file as -e", oneHost + "-- args --\n-e ./x.yml\n", "syntax", "@./x.yml"},
		{"no vault password", allVars + "$ANSIBLE_VAULT;1.1;AES256\n00\n", "vault-password", "all.yml|--ask-vault-pass"},
		{"a damaged vault", allVars + "$ANSIBLE_VAULT;1.1;AES256\n00\n-- args --\n--vault-password-file hosts\n", "vault-damaged", "all.yml"},
		{"a misspelt name", allVars + "a: '{{ b }}'\nb: '{{ miror }}'\nmirror: x\n", "undefined-variable", "all.yml:2|b uses miror|Did you mean mirror?|a (group_vars/all.yml:1)"},
		{"a misspelt key", allVars + "a: '{{ groups.wab }}'\n", "undefined-variable", "groups.wab|Did you mean web?"},
		{"a misspelt setting", allVars + "ansible_host: x\nip: '{{ ansible_hosr }}'\n", "undefined-variable", "Did you mean ansible_host?"},
		{"a doubled letter", allVars + "ansible_host: x\nip: '{{ ansible_hostt }}'\n", "undefined-variable", "Did you mean ansible_host?"},
		{"a hash as a number", allVars + "a: '{{ 1 | md5 | int(base=16) }}'\n", "template", "64 bits"},
		{"a missing setting", allVars + "a: '{{ ansible_user }}'\n", "undefined-variable", "ansible_user"},
		{"a fact", allVars + "a: '{{ ansible_default_ipv4.address }}'\n", "needs-facts", "all.yml:1|ansible_default_ipv4"},
		{"a fact of a peer", allVars + "a: '{{ hostvars.one.ansible_fqdn }}'\n", "needs-facts", "ansible_fqdn"},
		{"a misspelt filter", allVars + "a: '{{ 1 | lowr }}'\n", "template", "all.yml:1|Did you mean lower?"},
		{"an unknown option", allVars + "a: '{{ 1 | to_json(vault_to_text=true) }}'\n", "template", "vault_to_text"},
		{"an unknown lookup", allVars + "a: '{{ lookup(\"nosuch\", errors=\"ignore\") }}'\n", "template", "nosuch"},
		{"a loop of variables", allVars + "a: '{{ b }}'\nb: '{{ a }}'\n", "variable-loop", "a -> b -> a"},

		{"a huge range", "-- hosts --\nn[1:999][1:999]\n", "limit", "hosts:1"},
		{"deep groups", "-- hosts --\n[g0]\n" + repeated("[g%d:children]\ng%d", 300), "limit", "groups nest"},
		{"an alias bomb", allVars + "a0: &a0 x\n" + repeated("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]", 60), "limit", "aliases"},
		{"deep YAML", allVars + "a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500) + "\n", "limit", "nest"},
		{"a deep template", allVars + "a: '{{ " + strings.Repeat("(", 500) + " }}'\n", "limit", "nests"},
		{"a long chain", allVars + "a: '{{ v500 }}'\nv0: x\n" + repeated("v%d: '{{ v%d }}'", 500), "limit", "wait on one another"},
		{"a doubling text", allVars + "v0: x\n" + repeated("v%[1]d: '{{ v%[2]d }}{{ v%[2]d }}'", 60), "limit", "MiB"},
		{"a long count", allVars + "a: '{{ range(10 ** 12) }}'\n", "limit", "values"},
		{"a list in itself", allVars + "a: '{% set l = [] %}{{ l.append(l) }}'\n", "limit", "nests"},
		{"an endless macro", allVars + "a: '{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}'\n", "limit", "nest"},
		{"a template in itself", allVars + "a: '{{ lookup(\"template\", \"t\") }}'\n-- t --\n{{ lookup('template', 't') }}\n", "limit", "nest"},
	} {
		t.Run(each.name, func(t *testing.T) {
			enter(t, each.archive)
			_, err := resolveAll(t, caseOptions())
			expectProblem(t, err, each.id, strings.Split(each.words, "|")...)
		})
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	enter(t, oneHost)
	equal(t, os.Truncate("hosts", 65<<20), nil)
	_, err := inventory.Load(t.Context(), caseOptions())
	expectProblem(t, err, "limit", "64 MiB")
}

func TestAPasswordWithASpaceIsNotQuoted(t *testing.T) {
	enter(t, "-- hosts --\none ansible_password=first second\n")
	_, err := inventory.Load(t.Context(), caseOptions())
	expectProblem(t, err, "syntax", "hosts:1")
	equal(t, strings.Contains(err.Error(), "second"), false)
}

func TestWarnings(t *testing.T) {
	inv := load(t, `
-- hosts/README.md --
Two words.
-- hosts/list.yml --
web:
  hosts: {one: }
  var: {a: 1}
-- hosts/group_vars/web/a.yml --
a: 1
a: 2
-- hosts/group_vars/web.yml --
b: 1
`, inventory.Options{})
	var got []string
	for _, warning := range inv.Warnings() {
		got = append(got, warning.ID+" "+warning.Where)
	}
	equal(t, got, []string{
		"inventory-skipped-file hosts/README.md",
		"inventory-skipped-key hosts/list.yml:3",
		"inventory-duplicate-key hosts/group_vars/web/a.yml:2",
		"inventory-skipped-file hosts/group_vars/web.yml",
	})
	equal(t, inv.Files(), []string{"hosts/list.yml"})
}

func TestWhatAnsibleMisreadsInSilenceGetsAWarning(t *testing.T) {
	inv := load(t, "-- hosts --\n[k8s_cluster]\none a=1\u00a0b=2\n-- group_vars/k8s-cluster/a.yml --\n-- group_vars/other.yml --\n"+
		"-- group_vars/all.yml --\nmap:\n\u00a0\u00a0key: 1\n-- host_vars/One.yml --\n", inventory.Options{})
	var got []string
	for _, warning := range inv.Warnings() {
		got = append(got, warning.ID+" "+warning.Where)
	}
	equal(t, got, []string{
		"inventory-no-break-space hosts:2",
		"inventory-no-break-space group_vars/all.yml:2",
		"inventory-skipped-file group_vars/k8s-cluster",
		"inventory-skipped-file host_vars/One.yml",
	})
}

func TestTabsThatNobodySeesAreHarmless(t *testing.T) {
	host := load(t, allVars+"a: 1\n\t\nb:\n  - x\n  \t\n\t# note\n  - z\n-- host_vars/one --\nc: |\n  x\n  \t# kept\n", inventory.Options{}).Host("one")
	equal(t, []any{get(t, host, "a"), get(t, host, "b"), get(t, host, "c")}, []any{1, []any{"x", "z"}, "x\n\t# kept\n"})
}

func TestPositions(t *testing.T) {
	inv := load(t, allVars+"\nfrom_file: 1\n", inventory.Options{ExtraVars: []string{"flag=1"}, Defaults: map[string]any{"stock": 1}})
	host := inv.Host("one")
	origins := map[string]string{}
	for _, name := range []string{"from_file", "flag", "stock", "groups"} {
		if at, defined := host.Origin(name); defined {
			origins[name] = at.String()
		}
	}
	equal(t, origins, map[string]string{"from_file": "group_vars/all.yml:2", "flag": "-e on the command line"})
	equal(t, host.Names(), []string{"flag", "from_file"})
	equal(t, host.Position().String(), "hosts:2")
	equal(t, inv.GroupPosition("web").String(), "hosts:1")
	equal(t, inv.GroupNames(), []string{"all", "ungrouped", "web"})
}

func TestScripts(t *testing.T) {
	for name, answers := range map[string]string{
		"with _meta":  `echo '{"web": {"children": ["a"], "vars": {"v": 1}}, "a": ["two", "one"], "_meta": {"hostvars": {"one": {"ip": "x"}}}}'`,
		"with --host": `case $2 in "") echo '{"web": {"hosts": ["two", "one"], "vars": {"v": 1}}}';; one) echo '{"ip": "x"}';; esac`,
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, "-- hosts --\n#!/bin/sh\n"+answers+"\n-- group_vars/web --\nw: 2\n", inventory.Options{})
			one := inv.Host("one")
			equal(t, names(inv.Group("web")), []string{"two", "one"})
			equal(t, []any{get(t, one, "v"), get(t, one, "w"), get(t, one, "ip")}, []any{1, 2, "x"})
		})
	}
}

func TestAnExecutableBitAloneMakesNoScript(t *testing.T) {
	enter(t, oneHost)
	equal(t, os.Chmod("hosts", 0o700), nil)
	equal(t, names(must(inventory.Load(t.Context(), caseOptions())).Hosts()), []string{"one"})
}

func TestCommaList(t *testing.T) {
	inv := load(t, "", inventory.Options{Sources: []string{"b:2222, a,"}})
	equal(t, names(inv.Hosts()), []string{"b", "a"})
	equal(t, get(t, inv.Host("b"), "ansible_port"), 2222)
}

func TestMatch(t *testing.T) {
	inv := load(t, "-- hosts --\n[web]\nw[1:3]\n[db]\nd1\nw3\nfd00::1\n-- retry --\nd1\nw1\n", inventory.Options{})
	for pattern, want := range map[string]string{
		"": "w1 w2 w3 d1 fd00::1", "d1,w2": "w2 d1", "web:db": "w1 w2 w3 d1 fd00::1", "web:&db": "w3", "!db:web": "w1 w2",
		"!web": "d1 fd00::1", "w*": "w1 w2 w3", "?1": "w1 d1", "~[wd]1": "w1 d1", "web[0]": "w1", "web[-1]": "w3",
		"web[0:1]": "w1 w2", "web[1:]": "w2 w3", "fd00::1": "fd00::1", "@retry": "w1 d1", "w1,x*": "w1", "w1 d1": "w1 d1",
	} {
		hosts, err := inv.Match(pattern)
		if got := strings.Join(names(hosts), " "); got != want || err != nil {
			t.Errorf("%q gives %q and %v, not %q", pattern, got, err, want)
		}
	}
	for _, pattern := range []string{"all,!wab", "web[7]", "web:!web", ",", "!"} {
		if _, err := inv.Match(pattern); !fail.Is(err, "inventory-no-match") {
			t.Errorf("%q gives %v", pattern, err)
		}
	}
}

func TestALoneINIFileIsTheFoldersHostList(t *testing.T) {
	inv := load(t, "-- site/inventory.ini --\none\n-- site/group_vars/all.yml --\na: 1\n", inventory.Options{Sources: []string{"site"}})
	equal(t, get(t, inv.Host("one"), "a"), 1)
}
