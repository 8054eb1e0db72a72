package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module   = "github.com/kubejet/kubejet/"
	internal = module + "pkg/internal/"
)

// layers run from top to bottom. A package may import only from the layers below its own.
var layers = [][]string{
	{"manual"},
	{"ui", "fake"},
	{"op"},
	{"engine", "supply"},
	{"planner", "route"},
	{"observe"},
	{"adopt"},
	{"run", "lock", "preflight", "doctor", "resolve"},
	{"networks"},
	{"component"},
	{"converge"},
	{"vars", "probe"},
	{"step", "configfile", "inventory", "flux", "helm"},
	{"artifact", "relay", "kube", "etcdclient", "pki", "backup", "chart"},
	{"bundle"},
	{"remote", "catalogue", "render"},
	{"facts", "event"},
	{"spec", "fail"},
	{"lists"},
}

func layerOf(pkg string) int {
	top, _, _ := strings.Cut(pkg, "/")
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, top) })
}

// family is a package with its own sub-packages. Each component is a family to itself.
func family(pkg string) string {
	if top, _, _ := strings.Cut(pkg, "/"); top != "component" {
		return top
	}
	return pkg
}

// imports maps each package to what its product code imports.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	found := map[string][]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := filepath.ToSlash(filepath.Dir(path))
		for _, each := range file.Imports {
			if name, _ := strconv.Unquote(each.Path.Value); each.Name == nil || each.Name.Name != "_" {
				found[pkg] = append(found[pkg], name)
			}
		}
		return nil
	})
	if err != nil || len(found["op"]) == 0 {
		t.Fatalf("the sources were not read: %v", err)
	}
	return found
}

func TestImportsPointDownwards(t *testing.T) {
	for pkg, imported := range imports(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, name := range imported {
			other, isInternal := strings.CutPrefix(name, internal)
			if name == module+"pkg/cli" || isInternal && family(other) != family(pkg) && layerOf(other) <= layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", pkg, other)
			}
		}
	}
}

func TestInventoryKnowsNothingOfKubernetes(t *testing.T) {
	for pkg, imported := range imports(t) {
		for _, name := range imported {
			other, isInternal := strings.CutPrefix(name, internal)
			if family(pkg) == "inventory" && (strings.HasPrefix(name, "k8s.io/") || isInternal && other != "fail" && family(other) != "inventory") {
				t.Errorf("%s imports %s", pkg, name)
			}
		}
	}
}

// Outside package adopt, code asks whether a subject is managed, and not who built the cluster.
func TestFewPlacesAskWhoBuiltTheCluster(t *testing.T) {
	var places []string
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "adopt/") {
			return err
		}
		source, err := os.ReadFile(path)
		places = append(places, slices.Repeat([]string{path}, len(regexp.MustCompile(`\.Adopted\(\)|\.Builder [!=]=`).FindAll(source, -1)))...)
		return err
	})
	if err != nil || len(places) == 0 || len(places) >= 10 {
		t.Errorf("it is asked in %v (%v)", places, err)
	}
}
