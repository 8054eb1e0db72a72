// Package event holds what a run reports while it works. The terminal and the log file both render it.
package event

import (
	"time"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// Kind says what happened.
type Kind string

// Phase and Note concern the whole run; the others concern one step.
const (
	Phase   Kind = "phase"
	Note    Kind = "note"
	Warning Kind = "warning"
	Debug   Kind = "debug"
	Aside   Kind = "aside" // a Phase that the terminal does not name
	Ran     Kind = "ran"   // a Debug of the command Step, which has just ended on Host
	Began   Kind = "began" // the run of Total steps
	Ended   Kind = "ended"
	Over    Kind = "over" // the last stage of an operation has Ended
	Started Kind = "started"
	Waiting Kind = "waiting"
	Done    Kind = "done"
	Failed  Kind = "failed"
	Skipped Kind = "skipped"
)

// Event is one thing that happened.
type Event struct {
	Kind  Kind
	Host  string
	Step  string
	Text  string
	Took  time.Duration
	Total int
	// Usual is a step's share of an operation's usual time. With Began it is all that is left of that time, and 0 outside an operation.
	Usual   time.Duration
	Problem *fail.Problem
}

// Sink receives events from any goroutine.
type Sink func(Event)

// Warn reports each problem in err as a warning.
func (s Sink) Warn(err error) {
	for _, problem := range fail.List(err) {
		s(Event{Kind: Warning, Host: problem.Host, Problem: problem})
	}
}
