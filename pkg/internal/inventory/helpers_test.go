package inventory_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

// kubesprayGroups are the groups that kubespray adds at run time.
var kubesprayGroups = []inventory.ImpliedGroup{
	{Name: "kube_control_plane", From: []string{"kube-master"}},
	{Name: "kube_node", From: []string{"kube-node"}},
	{Name: "calico_rr", From: []string{"calico-rr"}},
	{Name: "no_floating", From: []string{"no-floating"}},
	{Name: "k8s_cluster", From: []string{"kube_node", "kube_control_plane", "calico_rr"}},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// enter unpacks a txtar archive and makes its folder the working one. Scripts become executable.
func enter(tb testing.TB, archive string) {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	for _, file := range txtar.Parse([]byte(archive)).Files {
		write(tb, file.Name, string(file.Data))
	}
}

func write(tb testing.TB, name, text string) {
	tb.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), mode); err != nil {
		tb.Fatal(err)
	}
}

// load unpacks an archive and reads its file "hosts", unless the options name sources.
func load(tb testing.TB, archive string, options inventory.Options) *inventory.Inventory {
	tb.Helper()
	enter(tb, archive)
	if options.Sources == nil {
		options.Sources = []string{"hosts"}
	}
	inv, err := inventory.Load(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	return inv
}

// caseOptions reads the files "source" and "args" of the case in the working folder.
func caseOptions() inventory.Options {
	options := inventory.Options{Sources: []string{"hosts"}, Implied: kubesprayGroups}
	if source, err := os.ReadFile("source"); err == nil {
		options.Sources = []string{string(bytes.TrimSpace(source))}
	}
	text, _ := os.ReadFile("args") // Most cases have none.
	for args := must(shlex.Split(string(text))); len(args) > 0; args = args[2:] {
		switch value := args[1]; args[0] {
		case "-i":
			options.Sources = append(options.Sources, value)
		case "-e":
			options.ExtraVars = append(options.ExtraVars, value)
		case "--vault-password-file":
			options.VaultPasswords = func() ([][]byte, error) {
				password, err := os.ReadFile(value)
				return [][]byte{bytes.TrimSpace(password)}, err
			}
		}
	}
	return options
}

func names(hosts []*inventory.Host) []string {
	all := []string{}
	for _, host := range hosts {
		all = append(all, host.Name())
	}
	return all
}

// resolveAll gives what a case's expected.json holds.
func resolveAll(tb testing.TB, options inventory.Options) (any, error) {
	inv, err := inventory.Load(tb.Context(), options)
	if err != nil {
		return nil, err
	}
	groups, hosts := map[string]any{}, map[string]any{}
	for _, group := range []string{"kube_control_plane", "kube_node", "etcd"} {
		groups[group] = names(inv.Group(group))
	}
	for _, host := range inv.Hosts() {
		vars := map[string]any{}
		for _, name := range host.Names() {
			if vars[name], _, err = host.Get(name); err != nil {
				return nil, err
			}
		}
		hosts[host.Name()] = vars
	}
	return throughJSON(map[string]any{"groups": groups, "hosts": hosts}), nil
}

func throughJSON(value any) any { return parseJSON(must(json.Marshal(value))) }

func parseJSON(data []byte) (value any) {
	err := json.Unmarshal(data, &value)
	return must(value, err)
}

func get(tb testing.TB, host *inventory.Host, name string) any {
	tb.Helper()
	value, found, err := host.Get(name)
	if err != nil || !found {
		tb.Fatalf("%s: found %v, error %v", name, found, err)
	}
	return value
}
