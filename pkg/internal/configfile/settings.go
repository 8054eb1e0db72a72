package configfile

import (
	"encoding/json"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// All is the settings as one JSON object.
func All(settings spec.Settings) json.RawMessage {
	return render.Overlay([]byte("{}"), lists.Map(settings, func(each spec.Setting) json.RawMessage { return each.Fields })...)
}

// Explicit is the settings that the inventory gives, as one JSON object.
func Explicit(settings spec.Settings) json.RawMessage {
	return All(lists.Filter(settings, func(each spec.Setting) bool { return each.Explicit }))
}
