package inventory_test

import (
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

func TestDefaultsAreLazyAndWeakest(t *testing.T) {
	host := load(t, allVars+"version: '2'\nunused: '{{ broken'\nleft_out: '{{ omit }}'\nip: '{{ ansible_host }}'\npeer: '{{ hostvars.one.tag | default(0) }}'\n", inventory.Options{
		Defaults: map[string]any{"version": "1", "tag": "v{{ version }}", "list": []string{"{{ tag }}"}, "map": map[string]any{"n": int64(1)}},
	}).Host("one")
	equal(t, get(t, host, "list"), []any{"v2"})
	equal(t, get(t, host, "map"), map[string]any{"n": 1})
	equal(t, get(t, host, "ip"), "one")
	equal(t, get(t, host, "peer"), "0")
	for _, name := range []string{"left_out", "absent", "ansible_host"} {
		if _, found, err := host.Get(name); found || err != nil {
			t.Errorf("%s: found %v, error %v", name, found, err)
		}
	}
}

func TestTemplatesKnowBothSpellingsOfConnectionSettings(t *testing.T) {
	host := load(t, "-- hosts --\none ansible_ssh_host=192.0.2.1 ansible_user=ops login={{ansible_ssh_user}}@{{ansible_host}}\n", inventory.Options{}).Host("one")
	equal(t, get(t, host, "login"), "ops@192.0.2.1")
}

func TestTheCallerOwnsWhatGetGives(t *testing.T) {
	host := load(t, allVars+"list: [1]\n", inventory.Options{}).Host("one")
	get(t, host, "list").([]any)[0] = 2
	equal(t, get(t, host, "list"), []any{1})
}

const factUsers = `
-- hosts --
one
two
-- group_vars/all.yml --
url: "/{{ arch }}"
arch: "{{ ansible_architecture }}"
short: "{{ ansible_facts.architecture }}"
guess: "{{ ansible_architecture | default('?') }}"
all: "{{ groups.all | map('extract', hostvars, 'guess') | join(',') }}"
`

func TestFacts(t *testing.T) {
	inv := load(t, factUsers, inventory.Options{})
	plain := inv.Host("one")
	_, _, err := plain.Get("url")
	equal(t, fail.Is(err, "inventory-needs-facts"), true)
	equal(t, get(t, plain, "all"), "?,?")

	one := plain.WithFacts(map[string]any{"ansible_architecture": "arm"})
	two := inv.Host("two").WithFacts(map[string]any{"ansible_architecture": "{{ x86 }}"})
	equal(t, []any{get(t, one, "url"), get(t, one, "short"), get(t, one, "all")}, []any{"/arm", "arm", "arm,?"})
	equal(t, []any{get(t, two, "url"), get(t, two, "all")}, []any{"/{{ x86 }}", "?,{{ x86 }}"})
	equal(t, get(t, plain, "guess"), "?")
}

func TestAFactInALookupStaysText(t *testing.T) {
	host := load(t, allVars+`a: "{{ lookup('pipe', 'echo ' ~ ansible_fqdn) }}"`, inventory.Options{}).Host("one")
	equal(t, get(t, host.WithFacts(map[string]any{"ansible_fqdn": "{{1+1}}"}), "a"), "{{1+1}}")
}

func TestHostsShareWhatIsMadeOfGroups(t *testing.T) {
	inv := load(t, `
-- hosts --
[a]
n3 other=b
n1 other=c
n2 other=b
[b]
n1
[c]
n2
-- group_vars/all.yml --
rest: "{{ groups.a | difference(groups[other]) | sort + groups.b }}"
`, inventory.Options{})
	for name, want := range map[string][]any{"n3": {"n2", "n3", "n1"}, "n1": {"n1", "n3", "n1"}, "n2": {"n2", "n3", "n1"}} {
		equal(t, get(t, inv.Host(name), "rest"), want)
	}
}

func TestFactsOfOtherHosts(t *testing.T) {
	inv := load(t, factUsers, inventory.Options{})
	equal(t, get(t, inv.Host("two"), "all"), "?,?")
	views := inv.WithFacts(map[string]map[string]any{"one": {"ansible_architecture": "arm"}, "two": {"ansible_architecture": "x86"}})
	equal(t, []any{get(t, views["one"], "all"), get(t, views["two"], "all"), get(t, views["two"], "url")}, []any{"arm,x86", "arm,x86", "/x86"})
}

func TestVaultedValuesAreTracked(t *testing.T) {
	for _, name := range []string{"29-vault-whole-file", "30-vault-inline"} {
		t.Run(name, func(t *testing.T) {
			enter(t, string(must(os.ReadFile("testdata/valid/"+name+".txtar"))))
			options, asked := caseOptions(), 0
			right := must(options.VaultPasswords())
			options.VaultPasswords = func() ([][]byte, error) {
				asked++
				return append([][]byte{[]byte("wrong")}, right...), nil
			}
			probe := must(inventory.Load(t.Context(), options)).Hosts()[0]
			secret := probe.Names()[slices.IndexFunc(probe.Names(), probe.Vaulted)]

			asked = 0
			options.Defaults = map[string]any{"derived": "{{ " + secret + " | length }}"}
			inv := must(inventory.Load(t.Context(), options))
			host := inv.Hosts()[0]
			equal(t, []bool{host.Vaulted("derived"), host.Vaulted("inventory_hostname")}, []bool{true, false})
			equal(t, slices.Contains(inv.Secrets(), get(t, host, secret).(string)), true)
			equal(t, asked, 1)
		})
	}
}

func TestAnUnusedInlineSecretAsksForNoPassword(t *testing.T) {
	inv := load(t, allVars+"a: 1\nb: !vault x\n", inventory.Options{VaultPasswords: func() ([][]byte, error) {
		t.Error("asked for a password")
		return nil, nil
	}})
	equal(t, get(t, inv.Host("one"), "a"), 1)
}

func TestThePasswordLookupWritesNothing(t *testing.T) {
	inv := load(t, `
-- hosts --
one
two
-- group_vars/all.yml --
key: "{{ lookup('password', inventory_dir ~ '/credentials/key length=64 chars=hexdigits') }}"
same: "{{ inventory_hostname[:0] ~ lookup('password', inventory_dir ~ '/credentials/key') }}"
a: "{{ lookup('password', '/dev/null') }}"
b: "{{ lookup('password', '/dev/null') }}"
`, inventory.Options{})
	before, one := filesHere(), inv.Host("one")
	key := get(t, one, "key").(string)
	equal(t, regexp.MustCompile(`^[0-9a-fA-F]{64}$`).MatchString(key), true)
	equal(t, get(t, inv.Host("two"), "same"), key)
	equal(t, inv.Secrets(), []string{key})
	equal(t, get(t, one, "a") == get(t, one, "b"), false)
	equal(t, filesHere(), before)
}

func TestConcurrentGets(t *testing.T) {
	inv := load(t, `
-- hosts --
n[1:20]
-- group_vars/all.yml --
own: "{{ inventory_hostname | upper }}"
all: "{{ groups.all | map('extract', hostvars, 'own') | list }}"
ping: "{{ pong }}"
pong: "{{ ping }}"
`, inventory.Options{})
	var wait sync.WaitGroup
	for _, host := range slices.Concat(inv.Hosts(), inv.Hosts()) {
		for _, name := range []string{"ping", "pong"} {
			wait.Go(func() {
				_, _, err := host.WithFacts(nil).Get(name)
				equal(t, fail.Is(err, "inventory-variable-loop"), true)
				all, _, _ := host.Get("all")
				equal(t, all.([]any)[19], "N20")
			})
		}
	}
	wait.Wait()
}
