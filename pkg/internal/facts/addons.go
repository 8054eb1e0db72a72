package facts

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// AddonPart begins the name of an add-on's record.
const AddonPart = "addon-"

// Addon is what kubejet records of one, beside what Helm does. That of the plain manifests has only Images.
type Addon struct {
	spec.AddonID
	Release string `json:"release,omitempty"`
	// Switch and Version are those of a built-in one. A version that the inventory does not set comes from here.
	Switch  string `json:"switch,omitempty"`
	Version string `json:"version,omitempty"`
	// Images are for a new node that cannot pull.
	Images []string `json:"images,omitempty"`
}

// Addons are those that kubejet has installed, or begun to.
func (s *Site) Addons() (addons []Addon) {
	if s.API == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.API.Parts)) {
		var addon Addon
		if strings.HasPrefix(name, AddonPart) && json.Unmarshal([]byte(s.API.Parts[name].Inputs), &addon) == nil {
			addons = append(addons, addon)
		}
	}
	return addons
}
