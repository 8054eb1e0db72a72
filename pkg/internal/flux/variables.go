package flux

import (
	"errors"
	"maps"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file fills in a layer's ${VARIABLES}.

type postBuild struct {
	Strategy string            `json:"substituteStrategy"`
	Inline   map[string]string `json:"substitute"`
	From     []struct {
		Kind     string `json:"kind"`
		Name     string `json:"name"`
		Optional bool   `json:"optional"`
	} `json:"substituteFrom"`
}

// fills reports whether Flux substitutes at all.
func (p *postBuild) fills() bool {
	return p != nil && (len(p.Inline)+len(p.From) > 0 || p.Strategy == "Always")
}

// variablesOf gives a layer's variables, and names the objects that it needs for them and that the folder lacks.
func (f *folder) variablesOf(l *layer) (values map[string]string, missing []string) {
	values = map[string]string{}
	if l.PostBuild == nil {
		return values, nil
	}
	for _, source := range l.PostBuild.From {
		doc, found := f.find("", source.Kind, spec.AddonID{Namespace: l.name().Namespace, Name: source.Name})
		if !found {
			missing = append(missing, source.Kind+" "+source.Name)
			continue
		}
		data, _ := dataOf(doc) // an object with no readable data gives no variable, and the cluster refuses it
		if maps.Copy(values, data); source.Kind == "Secret" {
			for _, value := range data {
				f.secrets = append(f.secrets, value)
			}
		}
	}
	maps.Copy(values, l.PostBuild.Inline)
	return values, missing
}

// substitution fills the objects of one layer, and notes the names that it has no value for.
type substitution struct {
	layer  *layer
	values map[string]string
	// missing are the objects of substituteFrom that the folder lacks.
	missing, undefined []string
}

func (f *folder) newSubstitution(l *layer) *substitution {
	values, missing := f.variablesOf(l)
	return &substitution{layer: l, values: values, missing: missing}
}

// required reports whether a missing object is one that Flux would find in the cluster, or else fail for.
func (s *substitution) required() bool {
	for _, source := range s.layer.PostBuild.From {
		if !source.Optional && lists.In(s.missing)(source.Kind+" "+source.Name) {
			return true
		}
	}
	return false
}

// fill gives the object as JSON. As in Flux, the variables go into its YAML text, so that "${PORT}" can become a number.
func (s *substitution) fill(object *resource.Resource) ([]byte, error) {
	const instruction = layerGroup + "/substitute"
	if !s.layer.PostBuild.fills() || object.GetLabels()[instruction] == "disabled" || object.GetAnnotations()[instruction] == "disabled" {
		return object.MarshalJSON()
	}
	text, err := object.AsYAML()
	if err != nil {
		return nil, err
	}
	filled, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, known := s.values[name]
		// A name with a default needs no value, unless that may be in an object which kubejet cannot see.
		if !known && (s.required() || strings.Contains(string(text), "${"+name+"}")) {
			s.undefined = append(s.undefined, "${"+name+"}")
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	if err != nil {
		return nil, err
	}
	content, err := yaml.YAMLToJSON([]byte(filled))
	if err != nil {
		// The parser's message may quote a secret.
		return nil, errors.New("with its variables filled in, it is no longer YAML")
	}
	return content, nil
}

func (s *substitution) report(f *folder) {
	switch names := strings.Join(lists.Unique(s.undefined), ", "); {
	case names == "" || s.layer.suspended():
	case s.required():
		f.lacks(s.layer.doc, "needs "+names+", and the folder lacks the "+strings.Join(s.missing, " and the ")+" of its substituteFrom",
			"Put that object into the folder, in the namespace "+s.layer.name().Namespace+", or give the values under postBuild.substitute.")
	default:
		f.notice(s.layer.doc, "has no value for "+names+", which become empty, as in Flux", "Give each a value. Write $${NAME} for text that is to stay as it is.")
	}
}
