package vars

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

//go:embed passed.yaml
var passedFile []byte

// Passed maps, for each component, variables to what the component calls them.
var Passed = sync.OnceValue(func() (table map[string]map[string]string) {
	render.Check(yaml.UnmarshalStrict(passedFile, &table))
	return table
})

// Flags are the variables of a section of passed.yaml that have a value, under the component's names.
func (r *Reader) Flags(section string) map[string]string {
	flags := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(Passed()[section])) {
		value := strings.Join(r.List(name), ",")
		// An INI file or -e gives a boolean as text, in spellings that Go's flags do not take.
		switch strings.ToLower(value) {
		case "":
			continue
		case "true", "yes", "on":
			value = "true"
		case "false", "no", "off":
			value = "false"
		}
		flags[Passed()[section][name]] = value
	}
	return flags
}

// ExplicitFlags are the Flags whose variables the inventory sets.
func (r *Reader) ExplicitFlags(section string) map[string]string {
	flags := r.Flags(section)
	for variable, flag := range Passed()[section] {
		if !r.Defined(variable) {
			delete(flags, flag)
		}
	}
	return flags
}

// Fields are the variables of a section of passed.yaml that have a value, as a JSON object that fits the type Config.
func Fields[Config any](r *Reader, section string) json.RawMessage {
	paths := Passed()[section]
	object := json.RawMessage("{}")
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		readings := r.readings(name)
		if len(readings) == 0 {
			continue
		}
		for path := range strings.FieldsSeq(paths[name]) {
			fitting := slices.IndexFunc(readings, func(value any) bool { return json.Unmarshal(Nested(path, value), new(Config)) == nil })
			if fitting < 0 {
				r.Invalid(name, "has a value that does not fit "+path, "Give it a value of the type that this field has in the component's own config.")
				break
			}
			object = render.Overlay(object, Nested(path, readings[fitting]))
		}
	}
	return object
}

// readings returns the possible typed interpretations of a value, since an inventory's types are loose: "10" may be a number, and "a,b" a list.
func (r *Reader) readings(name string) []any {
	if _, isMap := r.Value(name).(map[string]any); isMap {
		if table := r.Table(name); len(table) > 0 {
			return []any{table}
		}
		return nil
	}
	items := r.List(name)
	// Kubespray writes an empty list as a pair of quotes.
	if len(items) == 0 || items[0] == `""` {
		return nil
	}
	if len(items) > 1 {
		return []any{items}
	}
	readings := []any{items[0], strings.Fields(strings.ReplaceAll(items[0], ",", " "))}
	if _, err := strconv.ParseFloat(items[0], 64); err == nil && json.Valid([]byte(items[0])) {
		readings = append(readings, json.Number(items[0]))
	}
	if on := new(Flag); on.UnmarshalJSON([]byte(items[0])) == nil {
		readings = append(readings, *on)
	}
	return readings
}
