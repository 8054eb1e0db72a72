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

// HandOverPart begins the name of the record that holds kubespray's objects of an add-on, until it has been handed over.
const HandOverPart = "hand-over-"

// Addon is kubejet's record of an add-on, in addition to Helm's. The record of the plain manifests has only Images.
type Addon struct {
	spec.AddonID
	Release string `json:"release,omitempty"`
	// Storage is the namespace of Helm's history, or "" for the add-on's own.
	Storage string `json:"storage,omitempty"`
	// Switch and Version are set for a built-in add-on. Version is used when the inventory sets none.
	Switch  string `json:"switch,omitempty"`
	Version string `json:"version,omitempty"`
	// Images are the add-on's images, recorded so that they can be sent to a new node that cannot pull.
	Images []string `json:"images,omitempty"`
	// Left are the objects that stayed the site's when kubespray's add-on was handed over, as "Kind name". They are no part of the release.
	Left []string `json:"left,omitempty"`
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
