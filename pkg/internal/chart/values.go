package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Values decodes a release's values into a fresh map, which Helm may change.
func Values(written json.RawMessage) (map[string]any, error) {
	values := map[string]any{}
	if len(written) == 0 || string(written) == "null" {
		return values, nil
	}
	return values, json.Unmarshal(written, &values)
}

// Layer is an entry of valuesFrom with the text that it names.
type Layer struct {
	spec.ValuesSource
	Text string
}

// Compose merges values as Flux does: later layers beat earlier ones, inline values beat those, and a targetPath beats all.
// Its errors quote no text, which may be secret.
func Compose(layers []Layer, inline json.RawMessage) (json.RawMessage, error) {
	merged := map[string]any{}
	for _, layer := range layers {
		if layer.TargetPath != "" {
			continue
		}
		values, err := loader.LoadValues(strings.NewReader(layer.Text))
		if err != nil {
			return nil, fmt.Errorf("%s of the %s %s is not a map in YAML", layer.Key, layer.Kind, layer.Name)
		}
		merged = loader.MergeMaps(merged, values)
	}
	own, err := Values(inline)
	if err != nil {
		return nil, err
	}
	merged = loader.MergeMaps(merged, own)
	for _, layer := range layers {
		if layer.TargetPath != "" && layer.set(merged) != nil {
			return nil, errors.New(layer.Key + " of the " + layer.Kind + " " + layer.Name + " cannot be set at " + layer.TargetPath + "; for text with a comma, add literal: true")
		}
	}
	return json.Marshal(merged)
}

func (l Layer) set(values map[string]any) error {
	quoted := func(mark string) bool { return strings.HasPrefix(l.Text, mark) && strings.HasSuffix(l.Text, mark) }
	switch {
	case l.Literal:
		return strvals.ParseLiteralInto(l.TargetPath+"="+l.Text, values)
	case quoted(`"`) || quoted(`'`):
		return strvals.ParseIntoString(l.TargetPath+"="+strings.Trim(l.Text, `"'`), values)
	}
	return strvals.ParseInto(l.TargetPath+"="+l.Text, values)
}
