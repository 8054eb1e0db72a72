package addons

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// missingValues is an entry of valuesFrom whose object is not there.
type missingValues struct{ error }

// wrongValues is an entry of valuesFrom that cannot be used: its key is missing, or its content cannot be merged.
type wrongValues struct{ error }

// values returns the release's values, merged with those of valuesFrom. With a missingValues error, it still returns the values that it found.
func (r *release) values(get func(*kube.Object) (*kube.Object, error)) (json.RawMessage, error) {
	var layers []chart.Layer
	var missing error
	for _, source := range r.ValuesFrom {
		wanted := kube.Reference("v1", source.Kind, r.Namespace, source.Name)
		object, err := get(wanted)
		switch text, has := entry(object, source.Key); {
		case err != nil:
			return nil, err
		case object == nil && !source.Optional:
			missing = missingValues{errors.New("there is no " + kube.Describe(wanted))}
		case object == nil, !has && source.Optional:
		case !has:
			return nil, wrongValues{fmt.Errorf("%s has no key %s", kube.Describe(wanted), source.Key)}
		default:
			if layers = append(layers, chart.Layer{ValuesSource: source, Text: text}); source.Kind == "Secret" {
				r.secrets.learn(text, source.TargetPath == "")
			}
		}
	}
	values, err := chart.Compose(layers, r.Release.Values)
	if err != nil {
		return nil, wrongValues{err}
	}
	if values, err = r.withPassword(values); err != nil {
		return nil, err
	}
	return values, missing
}

func (r *release) valuesProblem(err error) error {
	_, missing := errors.AsType[missingValues](err)
	if _, wrong := errors.AsType[wrongValues](err); !missing && !wrong {
		return err
	}
	return r.invalid("addon-values", "cannot have its valuesFrom: "+err.Error(), "", "Correct that object, or put it into the add-ons' folder, in the HelmRelease's namespace.")
}

// entry reads a key of a ConfigMap or a Secret, which may be nil.
func entry(object *kube.Object, key string) (string, bool) {
	if object == nil {
		return "", false
	}
	if text, has, _ := unstructured.NestedString(object.Object, "stringData", key); has {
		return text, true
	}
	text, has, _ := unstructured.NestedString(object.Object, "data", key)
	if object.GetKind() != "Secret" {
		return text, has
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), has && err == nil
}
