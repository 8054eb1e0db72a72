package inventory

import (
	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

type variables map[string]*definition

// definition is a variable as it was written. All hosts to which it applies share it.
type definition struct {
	name     string
	raw      any
	position Position
	vaulted  bool
	// fixed is the result of a definition that needs no evaluation.
	fixed *result
}

func define(name string, raw any, at Position, vaulted bool) *definition {
	d := &definition{name: name, raw: raw, position: at, vaulted: vaulted}
	if !py.Any(raw, needsEvaluation) {
		d.fixed = &result{value: raw, written: true, vaulted: d.vaulted}
	}
	return d
}

func constant(name string, value any) *definition {
	return &definition{name: name, raw: value, fixed: &result{value: value, written: true}}
}

func needsEvaluation(leaf any) bool {
	switch leaf := leaf.(type) {
	case string:
		return jinja.IsTemplate(leaf)
	case yaml11.Vaulted, yaml11.Unsafe:
		return true
	}
	return false
}

func fromGo(values map[string]any, at Position, literal bool) variables {
	vars := make(variables, len(values))
	for name, value := range values {
		if literal {
			vars[name] = constant(name, py.FromGo(value))
		} else {
			vars[name] = define(name, py.FromGo(value), at, false)
		}
	}
	return vars
}
