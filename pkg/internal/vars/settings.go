package vars

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Field reads a variable into the setting at a dotted path. A variable with no value sets nothing.
func Field[T any](r *Reader, variable, path string, read func(string) T) spec.Setting {
	value := read(variable)
	if r.Value(variable) == "" || slices.Contains([]string{`""`, "{}", "[]", "null"}, strings.TrimSpace(string(render.JSON(value)))) {
		return spec.Setting{}
	}
	return spec.Setting{Fields: Nested(path, value), Explicit: r.Defined(variable)}
}

// SwitchSetting reads a boolean setting. In kubejet's own files it is left out while it equals the component's default, usual. In an adopted
// cluster it is always given, since the other tool's file may hold the opposite.
func (r *Reader) SwitchSetting(variable, path string, usual bool) spec.Setting {
	if r.Flag(variable) == usual && r.Manages(facts.UnsetSettings) {
		return spec.Setting{}
	}
	return Field(r, variable, path, r.Flag)
}

// GateSetting returns the feature gates as a setting. It always counts as explicit, since kubejet sets no gates by default.
func (r *Reader) GateSetting(variable string) spec.Setting {
	if gates := r.Gates(variable); len(gates) > 0 {
		return Explicit(Nested("featureGates", gates))
	}
	return spec.Setting{}
}

func Explicit(fields json.RawMessage) spec.Setting {
	return spec.Setting{Fields: fields, Explicit: true}
}

// Between reads whole numbers of a range.
func (r *Reader) Between(least, most int) func(string) int {
	return func(name string) int { return r.Number(name, least, most) }
}

func Nested(path string, value any) json.RawMessage {
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = map[string]any{key: value}
	}
	return render.JSON(value)
}

// Gates are a component's own feature gates or, as in kubespray, the common ones if it has none.
func (r *Reader) Gates(name string) map[string]bool {
	list := r.List(name)
	if len(list) == 0 {
		name = "kube_feature_gates"
		list = r.List(name)
	}
	gates := map[string]bool{}
	for _, item := range list {
		gate, value, _ := strings.Cut(item, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			r.Invalid(name, fmt.Sprintf("lists %q", item), "Write each like SomeFeature=true.")
		}
		gates[strings.TrimSpace(gate)] = on
	}
	return gates
}
