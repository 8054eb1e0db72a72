package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/manual"
)

var anID = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)*$`)

// source is one package's code, as far as it bears on ids.
type source struct {
	constants map[string]ast.Expr
	// takesID has the place of the parameter `id`, by the name of the function.
	takesID map[string]int
	calls   []*ast.CallExpr
	given   []ast.Expr
}

func lastName(expression ast.Expr) string {
	switch named := expression.(type) {
	case *ast.Ident:
		return named.Name
	case *ast.SelectorExpr:
		return named.Sel.Name
	}
	return ""
}

func (s *source) function(name string, signature *ast.FuncType) {
	place := 0
	for _, field := range signature.Params.List {
		for _, parameter := range field.Names {
			if parameter.Name == "id" {
				s.takesID[name] = place
			}
			place++
		}
	}
}

func (s *source) assignment(name string, value ast.Expr) {
	if literal, ok := value.(*ast.FuncLit); ok {
		s.function(name, literal.Type)
	} else if name == "ID" || name == "id" {
		s.given = append(s.given, value)
	}
}

func (s *source) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		s.function(node.Name.Name, node.Type)
	case *ast.CallExpr:
		s.calls = append(s.calls, node)
	case *ast.ValueSpec:
		for i, value := range node.Values {
			s.constants[node.Names[i].Name] = value
		}
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			s.assignment(lastName(node.Lhs[i]), value)
		}
	case *ast.CompositeLit:
		if kind := lastName(node.Type); node.Type == nil || kind == "Problem" {
			for _, element := range node.Elts {
				if field, ok := element.(*ast.KeyValueExpr); ok {
					s.assignment(lastName(field.Key), field.Value)
				}
			}
		}
	}
	return true
}

// idsInTheCode are those that a problem is given, directly or through a function's parameter `id`, each with a place.
func idsInTheCode(t *testing.T) map[string]string {
	files, packages := token.NewFileSet(), map[string]*source{}
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/fake/") {
			return err
		}
		dir := filepath.Dir(path)
		if packages[dir] == nil {
			packages[dir] = &source{constants: map[string]ast.Expr{}, takesID: map[string]int{}}
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, packages[dir].visit)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]string{}
	for dir, s := range packages {
		prefix := map[string]string{"inventory": "inventory-"}[filepath.Base(dir)]
		for _, call := range s.calls {
			if place, takes := s.takesID[lastName(call.Fun)]; takes && place < len(call.Args) {
				s.given = append(s.given, call.Args[place])
			}
		}
		for _, value := range s.given {
			at := files.Position(value.Pos()).String()
			if name, ok := value.(*ast.Ident); ok && s.constants[name.Name] != nil {
				value = s.constants[name.Name]
			}
			if literal, ok := value.(*ast.BasicLit); ok {
				if id, _ := strconv.Unquote(literal.Value); anID.MatchString(id) {
					ids[prefix+id] = at
				}
			}
		}
	}
	return ids
}

func TestEveryIDIsExplained(t *testing.T) {
	ids := idsInTheCode(t)
	// One of each way to give an id shows that the code was understood.
	for _, id := range []string{"timeout", "ssh-unreachable", "name-taken", "variable-different", "inventory-template"} {
		if ids[id] == "" {
			t.Errorf("%s was not found in the code", id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if len(manual.Explain(id)) == 0 {
			t.Errorf("%s: the manual has no row for %s", ids[id], id)
		}
	}
}
