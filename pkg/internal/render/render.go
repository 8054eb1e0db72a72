// Package render turns embedded templates and typed objects into file content.
//
// Its inputs are our own templates and types, so a failure is a bug in kubejet and panics.
package render

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"text/template"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/assets"
)

// Heading is the first line of a file that kubejet owns.
const Heading = "# Written by kubejet, which undoes any edit. Change the inventory instead.\n"

// Check panics on an error that only a bug can cause.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	Check(err)
	return value
}

var templates = sync.OnceValue(func() *template.Template {
	return must(template.New("").Option("missingkey=error").ParseFS(assets.Files, "templates/*"))
})

// Template fills one of assets/templates.
func Template(name string, data any) []byte {
	var out bytes.Buffer
	Check(templates().ExecuteTemplate(&out, name, data))
	return out.Bytes()
}

// Script is one of assets/host, with the shared functions of lib.sh and runtime.sh in place of the lines that source them.
func Script(name string) string {
	read := func(name string) string { return string(must(assets.Files.ReadFile("host/" + name + ".sh"))) }
	script := read(name)
	for _, shared := range []string{"lib", "runtime"} {
		script = strings.Replace(script, "\n. ./"+shared+".sh\n", "\n"+read(shared), 1)
	}
	return script
}

// JSON is the indented form of a value.
func JSON(value any) []byte {
	return append(must(json.MarshalIndent(value, "", "  ")), '\n')
}

// YAML is a value in YAML, with keys sorted.
func YAML(value any) []byte { return must(yaml.Marshal(value)) }

// Sparse is the JSON of a Kubernetes config struct with only the fields that were set, and then each overlay
// merged in. The structs know fields that older releases refuse, and would print them as empty.
func Sparse(config any, overlays ...json.RawMessage) json.RawMessage {
	zero := reflect.New(reflect.TypeOf(config)).Interface()
	return Overlay(MergePatch(must(json.Marshal(zero)), must(json.Marshal(config))), overlays...)
}

// Overlay merges JSON objects into a document; empty ones are passed over.
func Overlay(document json.RawMessage, overlays ...json.RawMessage) json.RawMessage {
	for _, overlay := range overlays {
		if len(overlay) > 0 {
			document = must(jsonpatch.MergePatch(document, overlay))
		}
	}
	return document
}

// MergePatch is the JSON merge patch that turns one document into another.
func MergePatch(from, to json.RawMessage) json.RawMessage {
	return must(jsonpatch.CreateMergePatch(from, to))
}

// Documents joins values into one YAML stream.
func Documents(values ...any) []byte {
	documents := make([][]byte, len(values))
	for i, value := range values {
		documents[i] = YAML(value)
	}
	return bytes.Join(documents, []byte("---\n"))
}

// UnitWord quotes a value as one argument of a systemd unit's command line.
func UnitWord(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$", "\n", `\n`).Replace(value) + `"`
}

// Texts gives the strings anywhere in decoded JSON, YAML or TOML whose nearest key is a wanted one. Outside any map, the key is "".
func Texts(tree any, wanted func(key string) bool) []string { return textsUnder("", tree, wanted) }

func textsUnder(key string, tree any, wanted func(string) bool) (texts []string) {
	switch tree := tree.(type) {
	case map[string]any:
		for inner, value := range tree {
			texts = append(texts, textsUnder(inner, value, wanted)...)
		}
	case []any:
		for _, value := range tree {
			texts = append(texts, textsUnder(key, value, wanted)...)
		}
	case string:
		if wanted(key) {
			return []string{tree}
		}
	}
	return texts
}
