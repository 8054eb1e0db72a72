package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kubejet/kubejet/pkg/internal/render"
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

// setSyntax matches the characters that have a meaning in Helm's --set.
var setSyntax = regexp.MustCompile(`[][{},\\]`)

func (l Layer) set(values map[string]any) error {
	quoted := func(mark string) bool { return strings.HasPrefix(l.Text, mark) && strings.HasSuffix(l.Text, mark) }
	switch {
	case l.Literal:
		// Helm's own parser of literals knows no escaped dot in the path, and Flux does.
		return strvals.ParseIntoString(l.TargetPath+"="+setSyntax.ReplaceAllString(l.Text, `\$0`), values)
	case quoted(`"`) || quoted(`'`):
		return strvals.ParseIntoString(l.TargetPath+"="+strings.Trim(l.Text, `"'`), values)
	}
	return strvals.ParseInto(l.TargetPath+"="+l.Text, values)
}

// UseValuesFiles makes the chart's defaults of its ValuesFiles, merged in their order.
func (c *Chart) UseValuesFiles(wanted spec.Chart) error {
	const defaults = "values.yaml"
	merged := map[string]any{}
	for _, name := range wanted.ValuesFiles {
		content, err := c.valuesFile(wanted.Path, name)
		if errors.Is(err, fs.ErrNotExist) && wanted.AllowMissing {
			continue
		}
		var values map[string]any
		if err == nil {
			values, err = loader.LoadValues(bytes.NewReader(content))
		}
		if err != nil {
			return fmt.Errorf("%s of its valuesFiles: %w", name, err)
		}
		merged = loader.MergeMaps(merged, values)
	}
	c.files = slices.DeleteFunc(c.files, func(file *archive.BufferedFile) bool { return file.Name == defaults })
	c.files = append(c.files, &archive.BufferedFile{Name: defaults, Data: render.YAML(merged)})
	return nil
}

// valuesFile reads a file of the chart. One in a folder of this machine may also name a file beside it.
func (c *Chart) valuesFile(dir, name string) ([]byte, error) {
	for _, file := range c.files {
		if file.Name == path.Clean(name) {
			return file.Data, nil
		}
	}
	if dir == "" {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(filepath.Join(dir, name))
}
