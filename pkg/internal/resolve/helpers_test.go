package resolve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

const (
	twoHosts = "[kube_control_plane]\ncp1 ansible_host=192.0.2.11\n[etcd]\ncp1\n[kube_node]\nw1 ansible_host=192.0.2.21\n"
	// varsFile is where a test's variables go.
	varsFile = "group_vars/k8s_cluster.yml"
	// broken is a template that no default filter can rescue.
	broken = `"{{ 1 | no_such_filter }}"`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load reads two hosts on flannel with these variables. Further files, "hosts" among them, may follow as in a txtar archive.
func load(tb testing.TB, variables string, ignored ...string) *Inventory {
	tb.Helper()
	dir := tb.TempDir()
	archive := "-- hosts --\n" + twoHosts + "-- group_vars/all.yml --\nkube_network_plugin: flannel\n-- " + varsFile + " --\n" + variables
	for _, file := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	inv, err := Read(tb.Context(), Options{Sources: []string{filepath.Join(dir, "hosts")}, IgnoredVariables: ignored})
	if err != nil {
		tb.Fatal(err)
	}
	return inv
}

// seenSite is two hosts of this architecture that have no cluster yet.
func seenSite(machine string) *facts.Site {
	host := &facts.Host{System: facts.System{Machine: machine, Glibc: spec.Version{Major: 2, Minor: 36}}}
	return &facts.Site{Founding: true, Hosts: map[string]*facts.Host{"cp1": host, "w1": host}}
}

func wanted(t *testing.T, resolver *Resolver, name string) (*spec.Cluster, *spec.Node) {
	t.Helper()
	cluster, err := resolver.Cluster()
	if err != nil {
		t.Fatal(err)
	}
	node, err := resolver.Node(cluster, must(resolver.inv.Machine(name)))
	if err != nil {
		t.Fatal(err)
	}
	return cluster, node
}

func wantedNew(t *testing.T, variables, name string) (*spec.Cluster, *spec.Node) {
	t.Helper()
	return wanted(t, load(t, variables).Resolver(seenSite("x86_64"), false), name)
}

// expectOne checks that there is one problem, with this id, at this place, and with all the words.
func expectOne(t *testing.T, problems []*fail.Problem, id, where string, words ...string) {
	t.Helper()
	if problems = fail.Distinct(problems); len(problems) != 1 {
		t.Fatalf("got %d problems, want one %s: %v", len(problems), id, problems)
	}
	p := problems[0]
	if p.ID != id || !strings.HasSuffix(p.Where, where) || p.Next == "" {
		t.Errorf("got %s at %q, want %s at %q with a next step: %v", p.ID, p.Where, id, where, p)
	}
	for _, word := range words {
		if !strings.Contains(p.Error(), word) {
			t.Errorf("%q is missing from: %v", vars.Word, p)
		}
	}
}
