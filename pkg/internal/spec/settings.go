package spec

import "encoding/json"

// Setting is what one variable puts into a component's config file.
type Setting struct {
	// Fields is a JSON object. An empty one sets nothing.
	Fields json.RawMessage
	// Explicit is set if the inventory gives the value, and not a default of kubejet's.
	Explicit bool
}

// Settings are laid over each other in their order.
// kubejet's own files take all of them, and a file that another tool wrote takes the explicit ones.
type Settings []Setting
