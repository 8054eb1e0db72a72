package spec

import (
	"cmp"
	"time"
)

// Drain holds kubespray's drain_* variables.
type Drain struct {
	// GracePeriod is negative to give each pod the time that it asks for.
	GracePeriod time.Duration
	// Timeout includes all retries.
	Timeout time.Duration
	// Selector limits the pods that are evicted.
	Selector string
	// Fallback deletes the pods that could not be evicted. It is nil unless the inventory asks for it.
	Fallback *Drain
}

// Limit returns the Timeout, or a year if that is zero, which means no timeout, as for kubectl.
func (d Drain) Limit() time.Duration { return cmp.Or(d.Timeout, 365*24*time.Hour) }

// Upkeep says how a node is taken out of service and back, for an upgrade or a reboot.
type Upkeep struct {
	Drain Drain
	// SkipDrain only cordons.
	SkipDrain bool
	// AlwaysDrain drains a node even if it is not Ready.
	AlwaysDrain bool
	// After a failed drain, StayCordoned keeps the cordon and GoOnUndrained goes on.
	StayCordoned, GoOnUndrained bool
	Before, After               Hooks
}

// Hooks are what comes before or after the work on a node.
type Hooks struct {
	Confirm bool
	Pause   time.Duration
	Hooks   []Hook
}

// Hook is a shell command of the site's.
type Hook struct {
	Command string
	// Local runs it on the operator's machine, and not on the node.
	Local bool
}
