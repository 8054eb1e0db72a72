// Package fail holds the one error type that reaches users: what went wrong, where, and what to do next.
package fail

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// Kind is the class of a problem. Its value is the exit code.
type Kind int

// The exit codes are a contract with scripts.
const (
	Midway  Kind = 1 // failed after changes began; the same command continues
	Usage   Kind = 2 // bad flags or inventory
	Refused Kind = 3 // nothing was changed
	Pending Kind = 4 // changes are pending or problems were found
	Locked  Kind = 5 // another run holds the lock
	Paused  Kind = 6 // stopped on request with the cluster healthy
)

// Problem is an error that a non-expert can act on.
type Problem struct {
	// Kind may stay zero: the command then decides by whether it had begun to change things.
	Kind Kind `json:"-"`
	// ID is stable across releases, such as "ssh-unreachable".
	ID   string `json:"id,omitempty"`
	Host string `json:"host,omitempty"`
	// Where is "file:line" for a problem in the inventory.
	Where string `json:"where,omitempty"`
	Cause string `json:"cause"`
	// Detail is evidence, such as the end of a command's output.
	Detail string `json:"detail,omitempty"`
	Next   string `json:"next,omitempty"`
	Err    error  `json:"-"`
	// Variable is the one that could not be read, if that is the problem.
	Variable string `json:"-"`
}

func (p *Problem) Error() string {
	var text strings.Builder
	for _, prefix := range []string{p.Host, p.Where} {
		if prefix != "" {
			fmt.Fprintf(&text, "%s: ", prefix)
		}
	}
	text.WriteString(p.Cause)
	for _, line := range []string{p.Detail, p.Next} {
		if line != "" {
			fmt.Fprintf(&text, "\n%s", line)
		}
	}
	return text.String()
}

func (p *Problem) Unwrap() error { return p.Err }

// List flattens an error, which may be a tree of errors.Join, into its problems.
// An error that holds no Problem becomes one with only a cause.
func List(err error) []*Problem {
	if err == nil {
		return nil
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		switch inner := inner.(type) { //nolint:errorlint // This walks the chain itself, to meet a Join before its first member.
		case *Problem:
			return []*Problem{inner}
		case interface{ Unwrap() []error }:
			var all []*Problem
			for _, each := range inner.Unwrap() {
				all = append(all, List(each)...)
			}
			return all
		}
	}
	return []*Problem{{Cause: err.Error(), Err: err}}
}

// Join makes one error of several problems, or nil of none.
func Join(problems []*Problem) error {
	errs := make([]error, len(problems))
	for i, problem := range problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}

// Default gives the kind to every problem in err that has none yet.
func Default(kind Kind, err error) error {
	problems := List(err)
	for i, problem := range problems {
		if problem.Kind == 0 {
			classed := *problem
			classed.Kind = kind
			problems[i] = &classed
		}
	}
	return Join(problems)
}

// ExitCode is the code for err. Among several problems the lowest code wins, since it asks the most of the user.
func ExitCode(err error) int {
	code := Kind(0)
	for _, problem := range List(Default(Midway, err)) {
		if code == 0 || problem.Kind < code {
			code = problem.Kind
		}
	}
	return int(code)
}

// Is reports whether err holds a problem with this id.
func Is(err error, id string) bool {
	return slices.ContainsFunc(List(err), func(p *Problem) bool { return p.ID == id })
}

// Distinct drops problems that repeat an earlier one, as one mistake in group_vars does for every host.
func Distinct(problems []*Problem) []*Problem {
	seen := map[string]bool{}
	return lists.Reject(problems, func(p *Problem) bool {
		repeated := seen[p.Error()]
		seen[p.Error()] = true
		return repeated
	})
}
