package facts

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Maintenance is why a node is out of service. Its JSON is stored on the Node, and is a contract with scripts.
type Maintenance struct {
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	// WasCordoned keeps someone else's cordon when the node returns.
	WasCordoned bool `json:"was_cordoned,omitempty"`
}

// Maintenance is nil for a node in service. One that was uncordoned by hand runs pods again, and so counts as in service.
func (s *Site) Maintenance(name string) *Maintenance {
	node, noted := s.Node(name), &Maintenance{}
	if node == nil || !node.Unschedulable || json.Unmarshal([]byte(node.Annotations[spec.MaintenanceNote]), noted) != nil {
		return nil
	}
	return noted
}

// InMaintenance reports whether `node drain` has taken the node out of service.
func (s *Site) InMaintenance(name string) bool { return s.Maintenance(name) != nil }

// Away are the nodes in maintenance, in the order of their names.
func (s *Site) Away() []string {
	if s.API == nil {
		return nil
	}
	return lists.Filter(slices.Sorted(maps.Keys(s.API.Nodes)), s.InMaintenance)
}
