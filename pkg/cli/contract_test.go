package cli_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubejet/kubejet/pkg/cli"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/test/contract"
)

var update = flag.Bool("update", false, "rewrite the schemas, and add to the recorded contract")

// The Go API, as it was released.
var (
	_ = []func(context.Context, []string, cli.Streams) int{cli.Run}
	_ = cli.Streams(struct {
		In       io.Reader
		Out, Err io.Writer
	}{})
)

func commands(parent *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{parent}
	for _, each := range parent.Commands() {
		if !each.Hidden {
			all = append(all, commands(each)...)
		}
	}
	return all
}

func schemas() map[string]*jsonschema.Schema {
	// Later releases may add fields.
	reflector := jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, ExpandedStruct: true}
	output, listing := reflector.Reflect(cli.Report{}), reflector.Reflect(resolve.Listing{})
	output.Title, output.Required = "What kubejet prints with -o json", []string{"ok", "exit_code", "warnings", "errors"}
	listing.Title = "What kubejet inventory show -o json prints on success"
	return map[string]*jsonschema.Schema{"output": output, "inventory-show": listing}
}

func TestSchemasAreCurrent(t *testing.T) {
	for name, schema := range schemas() {
		path := "../../docs/schemas/" + name + ".json"
		want, err := json.MarshalIndent(schema, "", "  ")
		if want = append(want, '\n'); err == nil && *update {
			err = os.WriteFile(path, want, 0o644)
		}
		if got, _ := os.ReadFile(path); err != nil || string(got) != string(want) {
			t.Errorf("%s is out of date; run go test ./pkg/cli -run 'Schemas|Contract' -update (%v)", path, err)
		}
	}
}

// fields has a line for each path in a document. It goes into no type twice on one path, since findings hold findings.
func fields(root, at *jsonschema.Schema, path string, inside []string) (lines []string) {
	if name, isReference := strings.CutPrefix(at.Ref, "#/$defs/"); isReference {
		if slices.Contains(inside, name) {
			return nil
		}
		return fields(root, root.Definitions[name], path, append(inside, name))
	}
	if len(at.OneOf) > 0 {
		return fields(root, at.OneOf[0], path, inside)
	}
	lines = []string{strings.TrimSpace(path + " " + at.Type)}
	if at.Items != nil {
		lines = append(lines, fields(root, at.Items, path+"[]", inside)...)
	}
	for field := at.Properties.Oldest(); field != nil; field = field.Next() {
		lines = append(lines, fields(root, field.Value, path+"."+field.Key, inside)...)
	}
	return lines
}

func TestContract(t *testing.T) {
	var offered []string
	add := func(kind string, names ...string) {
		for _, name := range names {
			offered = append(offered, kind+" "+name)
		}
	}
	for _, command := range commands(cli.Root()) {
		add("command", command.CommandPath())
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if add("flag", command.CommandPath()+" --"+f.Name+" "+f.Value.Type()); f.Shorthand != "" {
				add("flag", command.CommandPath()+" -"+f.Shorthand+" is --"+f.Name)
			}
		})
	}
	for name, kind := range map[string]fail.Kind{"midway": fail.Midway, "usage": fail.Usage, "refused": fail.Refused, "pending": fail.Pending, "locked": fail.Locked, "paused": fail.Paused} {
		add("exit", fmt.Sprint(fail.ExitCode(&fail.Problem{Kind: kind}), " ", name))
	}
	for name, schema := range schemas() {
		add("json", fields(schema, schema, name, nil)...)
	}
	for _, rule := range spec.Variables().Rules {
		if rule.Class == spec.Honoured {
			add("variable", rule.Members()...)
		}
	}
	add("check", preflight.Waivable()...)
	for _, kind := range doctor.Kinds {
		add("finding", kind.ID)
	}
	if err := contract.Keep("testdata/contract.txt", offered, *update); err != nil {
		t.Error(err)
	}
}
