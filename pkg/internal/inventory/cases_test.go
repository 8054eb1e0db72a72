package inventory_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

func eachCase(t *testing.T, folder string, test func(*testing.T)) {
	paths := must(filepath.Glob(filepath.Join("testdata", folder, "*.txtar")))
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			enter(t, string(must(os.ReadFile(path))))
			test(t)
		})
	}
}

func filesHere() (paths []string) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return must(paths, err)
}

func expectAnsiblesAnswer(t *testing.T) {
	t.Helper()
	before := filesHere()
	got, err := resolveAll(t, caseOptions())
	if err != nil {
		t.Fatal(err)
	}
	equal(t, filesHere(), before)
	if diff := cmp.Diff(parseJSON(must(os.ReadFile("expected.json"))), got); diff != "" {
		t.Errorf("(-Ansible +ours):\n%s", diff)
	}
}

func TestValidCases(t *testing.T) { eachCase(t, "valid", expectAnsiblesAnswer) }

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	eachCase(t, "valid", func(t *testing.T) {
		for _, path := range filesHere() {
			text := string(must(os.ReadFile(path)))
			// Lookups give a file's bytes as they are, and a script is not ours to read.
			if !strings.HasPrefix(path, "inventory/") || strings.Contains(path, "/files/") || strings.HasSuffix(path, ".creds") ||
				strings.HasPrefix(text, "#!") || strings.Contains(text, "\r") {
				continue
			}
			write(t, path, "\ufeff"+strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\n", "\r\n"))
		}
		expectAnsiblesAnswer(t)
	})
}

func TestInvalidCases(t *testing.T) {
	eachCase(t, "invalid", func(t *testing.T) {
		_, err := resolveAll(t, caseOptions())
		expectProblem(t, err, "", strings.Split(strings.TrimSpace(string(must(os.ReadFile("must-name")))), "\n")...)
	})
}

// expectProblem checks that err is fit for a user, has the id if one is given, and names all the words.
func expectProblem(t *testing.T, err error, id string, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("no error")
	}
	for _, p := range fail.List(err) {
		if p.Kind != fail.Usage || !strings.HasPrefix(p.ID, "inventory-") || p.Where == "" || p.Next == "" {
			t.Errorf("incomplete problem: %#v", p)
		}
	}
	if id != "" && !fail.Is(err, "inventory-"+id) {
		t.Errorf("the id is %s, not inventory-%s: %v", fail.List(err)[0].ID, id, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

type templateCase struct {
	Template string
	Value    any
	Fails    bool
}

func templateCases() (cases []templateCase) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/templates/cases.jsonl")))) {
		var each templateCase
		err := json.Unmarshal([]byte(line), &each)
		cases = append(cases, must(each, err))
	}
	return cases
}

func TestTemplates(t *testing.T) {
	for _, each := range templateCases() {
		inv := must(inventory.Load(t.Context(), inventory.Options{
			Sources:   []string{"one,"},
			ExtraVars: []string{"@testdata/templates/vars.yml"},
			Defaults:  map[string]any{"result": each.Template},
		}))
		got, _, err := inv.Host("one").Get("result")
		if (err != nil) != each.Fails || !cmp.Equal(throughJSON(got), each.Value) {
			t.Errorf("%q\nAnsible: %#v, fails: %v\nours:    %#v, %v", each.Template, each.Value, each.Fails, got, err)
		}
	}
}

func TestKubespraysSamples(t *testing.T) {
	samples := must(filepath.Glob("../../../../shared/upstream/kubespray-sample-*"))
	if len(samples) == 0 {
		t.Skip("kubespray's samples are not beside the checkout")
	}
	hosts := filepath.Join(t.TempDir(), "hosts")
	write(t, hosts, "[kube_control_plane]\none\n[etcd]\none\n")
	for _, sample := range samples {
		inv := must(inventory.Load(t.Context(), inventory.Options{
			Sources:  []string{hosts, filepath.Join(sample, "inventory.ini")},
			Implied:  kubesprayGroups,
			Defaults: map[string]any{"kube_service_subnets": "{{ kube_service_addresses }}"},
		}))
		host := inv.Host("one")
		for _, name := range host.Names() {
			get(t, host, name)
		}
		if got := get(t, host, "skydns_server"); got != "10.233.0.3" {
			t.Errorf("%s: skydns_server is %v", sample, got)
		}
	}
}
