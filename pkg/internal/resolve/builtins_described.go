package resolve

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file reads the built-in add-ons that are a file in ./builtins, which is a template of a builtinFile.

//go:embed builtins
var builtinFiles embed.FS

type builtinFile struct {
	Namespace, Version string
	// Sign is the object by which kubespray's own install shows. It is in the add-on's namespace, unless it is a CRD.
	Sign                       spec.ObjectName
	Warning, Advice            string
	Privileged, InEveryPodsWay bool
	Chart                      struct{ Repository, Name, Version string }
	// MoreValues are the user's own, and are laid over the Values.
	Values     tree
	MoreValues json.RawMessage
	// Objects stand in for a chart where the project has none.
	Objects []tree
}

// fromFile gives the releases of the add-on with this name.
func fromFile(name string) func(*reader) []spec.Addon {
	return func(r *reader) []spec.Addon {
		var text bytes.Buffer
		var file builtinFile
		source, err := template.New(name+".yaml").Funcs(r.asJSON()).ParseFS(builtinFiles, "builtins/"+name+".yaml")
		render.Check(err)
		render.Check(source.Execute(&text, r))
		render.Check(yaml.UnmarshalStrict(text.Bytes(), &file))

		if string(file.MoreValues) == "null" {
			file.MoreValues = nil
		}
		for i, object := range file.Objects {
			file.Objects[i] = withoutNulls(object)
		}
		chart := spec.Chart{Name: name, Version: "1.0.0", Objects: string(render.Documents(lists.Map(file.Objects, func(object tree) any { return object })...))}
		if len(file.Objects) == 0 {
			// The repository's index has the chart's checksum.
			chart = spec.Chart{Name: file.Chart.Name, Version: file.Chart.Version, Repository: spec.Repository{URL: file.Chart.Repository}}
			chart.Checksum = r.chartChecksum(chart.Name, "")
		}
		if file.Sign.Kind != "CustomResourceDefinition" {
			file.Sign.Namespace = file.Namespace
		}
		var warning error
		if file.Warning != "" {
			warning = &fail.Problem{ID: "addon-advice", Cause: file.Warning, Next: file.Advice}
		}
		return []spec.Addon{{
			AddonID: spec.AddonID{Namespace: file.Namespace, Name: name}, Chart: chart,
			Release: spec.Release{Name: name, Namespace: file.Namespace, Values: render.Overlay(render.JSON(withoutNulls(file.Values)), file.MoreValues)},
			Builtin: &spec.Builtin{Version: file.Version, Sign: file.Sign, Privileged: file.Privileged, InEveryPodsWay: file.InEveryPodsWay, Warning: warning, StaysKubesprays: true},
		}}
	}
}

// withoutNulls drops the values of unset variables. Helm would read a null as an instruction to delete the chart's default.
func withoutNulls(values tree) tree {
	kept := tree{}
	for key, value := range values {
		if inner, isTree := value.(tree); isTree {
			kept[key] = withoutNulls(inner)
		} else if items, isList := value.([]any); isList {
			kept[key] = lists.Map(items, func(item any) any {
				if inner, isTree := item.(tree); isTree {
					return withoutNulls(inner)
				}
				return item
			})
		} else if value != nil {
			kept[key] = value
		}
	}
	return kept
}

// asJSON are the templates' functions. Each gives a variable as JSON, so that text stays text, and null if it is unset or empty.
func (r *reader) asJSON() template.FuncMap {
	encode := func(value any) string {
		if written := strings.TrimSpace(string(render.JSON(value))); written != `""` && written != "[]" && written != "{}" {
			return written
		}
		return "null"
	}
	number := func(least, most int) func(string) string {
		return func(name string) string {
			if r.Text(name) == "" {
				return "null"
			}
			return encode(r.Number(name, least, most))
		}
	}
	return template.FuncMap{
		"json": encode, "number": number(0, 1<<30), "port": number(1, 65535), "nodePort": number(r.nodePorts()), "flag": r.Flag,
		"text":        func(name string) string { return encode(r.Text(name)) },
		"label":       func(name string) string { return encode(r.Matching(name, label, "kube-system")) },
		"quantity":    func(name string) string { return encode(r.Quantity(name)) },
		"list":        func(name string) string { return encode(r.List(name)) },
		"table":       func(name string) string { return encode(r.Table(name)) },
		"object":      func(name string) string { return encode(r.Object(name)) },
		"tolerations": func(name string) string { return encode(r.Tolerations(name)) },
		"image":       func(role string) string { return encode(r.Repo(role) + ":" + r.Text(role+"_image_tag")) },
		"repo":        func(role string) string { return encode(r.Repo(role)) },
		"flags":       func(name, flag, value string) string { return encode(flagTable(r.List(name), flag, value)) },
		"digest":      func(content json.RawMessage) string { return encode(step.Digest(content)) },
		"refuse":      func(name, cause, next string) string { r.Invalid(name, cause, next); return "" },
	}
}

// flagTable turns a list of --flag=value into the map that charts take. It also has the one further flag, if that has a value.
func flagTable(written []string, flag, value string) map[string]string {
	table := map[string]string{}
	for _, each := range lists.NonZero(written) {
		name, given, _ := strings.Cut(strings.TrimLeft(each, "-"), "=")
		table[name] = given
	}
	if value != "" {
		table[flag] = value
	}
	return table
}

// nodePorts are the first and the last port that a Service can have on the nodes.
func (r *reader) nodePorts() (first, last int) {
	// The cluster's own reading reports a fault in these.
	quiet := r.Quiet()
	written := cmp.Or(quiet.Table("kube_kubeadm_apiserver_extra_args")["service-node-port-range"], quiet.Text("kube_apiserver_node_port_range"))
	_, _ = fmt.Sscanf(written, "%d-%d", &first, &last)
	return first, cmp.Or(last, 65535)
}
