// Package step defines a plan: a graph of steps, each a value that says what it changes and what it waits for.
package step

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Step is one change to one host, or to the cluster when Host is empty.
type Step struct {
	// Name is stable, and the same in the plan, the log and errors.
	Name    string   `json:"name"`
	Host    string   `json:"host,omitempty"`
	Title   string   `json:"title"`
	Changes []Change `json:"changes,omitempty"`
	// Restarts names what the step interrupts on a running node.
	Restarts string `json:"restarts,omitempty"`
	// Disrupts is the kind of restart that the step causes. It is set if the restart needs one of the planner's guards, or can take the API down.
	Disrupts Disruption `json:"-"`
	Effect   Effect     `json:"-"`
	// App is the label of the cluster's own pods that the step replaces, or "".
	App string `json:"-"`
	// Resumes is set for a step that completes what an interrupted run began.
	Resumes bool `json:"-"`
	// Ordered is set by a component that takes its hosts one at a time by itself. The step is then in no wave.
	Ordered bool `json:"-"`

	// A step starts when all steps that provide a condition in Requires have succeeded, and all that provide one in After
	// have ended. A condition that no step of the plan provides is true already.
	Requires []Condition `json:"-"`
	After    []Condition `json:"-"`
	Provides []Condition `json:"-"`
	// Optional turns a failure into a warning.
	Optional bool `json:"-"`
	// Cleanup steps start last, and even when the run has failed or was stopped.
	Cleanup bool `json:"-"`
	// Finishes is for a step that completes what earlier ones began. It runs to its end even when the run was asked to stop.
	Finishes bool `json:"-"`
	// Opens marks the point where work on a node becomes visible to the cluster. --stop-after stops here.
	Opens bool `json:"-"`
	// Downloads and Pulls are checked before any step runs.
	Downloads []spec.Artifact `json:"-"`
	Pulls     []spec.Image    `json:"-"`

	// Conflict is why the step must not run, such as a hand edit that it would undo. It refuses the whole plan.
	Conflict error `json:"-"`

	// Try finds out before the run, and with no change, whether Run can succeed. It may be nil.
	Try func(context.Context, *Job) error `json:"-"`
	Run func(context.Context, *Job) error `json:"-"`
}

// Fetches reports whether the step needs any file or image.
func (s Step) Fetches() bool { return len(s.Downloads)+len(s.Pulls) > 0 }

// Achieves reports whether the step provides any of these conditions, for its own host or for the cluster.
func (s Step) Achieves(conditions ...Condition) bool {
	return slices.ContainsFunc(conditions, func(condition Condition) bool {
		return slices.Contains(s.Provides, condition) || slices.Contains(s.Provides, condition.On(s.Host))
	})
}

// Disruption is a kind of restart that can harm a running cluster.
type Disruption int

// APIServer is the host's own. A step that disrupts APIServers restarts them all, one after the other.
// EtcdPause holds a member up without a restart. WholeControlPlane stops the API however many servers it has.
const (
	Kubelet Disruption = iota + 1
	Runtime
	EtcdMember
	EtcdPause
	APIServer
	APIServers
	WholeControlPlane
	Host
)

// Change is one difference between wanted and seen.
type Change struct {
	Action Action `json:"action"`
	What   string `json:"what"`
	Diff   string `json:"diff,omitempty"`
	// Digest makes content that the plan does not show count in the plan's hash.
	Digest string `json:"-"`
	// Replaces is the version that a program has now, if the change gives it another.
	Replaces string `json:"-"`
	// Shown marks a change that only illustrates another, and may differ from one look to the next. It does not count in the hash.
	Shown bool `json:"-"`
}

// Action is the kind of a change.
type Action string

// The actions. Repair corrects live state, such as a stopped service.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Repair Action = "repair"
)

// Plan is the steps of one run, in reading order.
type Plan []Step

// Hash identifies the plan by all that it changes.
func (p Plan) Hash() string {
	var content []byte
	for _, each := range p {
		each.Changes = lists.Reject(each.Changes, func(change Change) bool { return change.Shown })
		shown, _ := json.Marshal(each) // plain strings cannot fail
		content = append(content, shown...)
		for _, change := range each.Changes {
			content = append(content, change.Digest...)
		}
	}
	return Digest(content)
}

// Digest is a short hash of content.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}

// Require has every step of the plan wait for these conditions too.
func (p Plan) Require(conditions ...Condition) {
	for i := range p {
		p[i].Requires = slices.Concat(p[i].Requires, conditions)
	}
}

// Conflicts joins the Conflict errors of all steps.
func (p Plan) Conflicts() (errs error) {
	for _, each := range p {
		errs = errors.Join(errs, each.Conflict)
	}
	return errs
}

// On is the part of the plan that runs on a host.
func (p Plan) On(host string) Plan {
	var own Plan
	for _, each := range p {
		if each.Host == host {
			own = append(own, each)
		}
	}
	return own
}

// Achieves reports whether any step provides one of these conditions.
func (p Plan) Achieves(conditions ...Condition) bool {
	return slices.ContainsFunc(p, func(each Step) bool { return each.Achieves(conditions...) })
}

// InOwnOrder marks every step as Ordered, and returns the plan.
func (p Plan) InOwnOrder() Plan {
	for i := range p {
		p[i].Ordered = true
	}
	return p
}
