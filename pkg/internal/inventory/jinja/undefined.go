package jinja

import (
	"errors"
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// ErrLimit is wrapped by the error of a template that takes too much time or memory.
var ErrLimit = errors.New("the template passes a limit")

// Undefined is the value of a name that has none. It can be passed around, indexed and tested; any other use
// makes it the error.
type Undefined struct {
	Name string
	// Owner is the expression that lacks Name as a key, or empty for a variable.
	Owner string
	// Cause is set for a variable that exists but rests on something undefined.
	Cause error

	container any
	// lenient marks what an inline if with no else gives: it counts as undefined, yet prints as nothing.
	lenient bool
}

// Path spells what is missing as a template would.
func (u *Undefined) Path() string {
	if u.Owner == "" {
		return u.Name
	}
	return u.Owner + "." + u.Name
}

// Siblings gives the keys that Owner does have.
func (u *Undefined) Siblings() []string {
	var keys []string
	switch container := u.container.(type) {
	case Mapping:
		keys = container.Keys()
	case *py.Dict:
		for _, key := range container.Keys() {
			keys = append(keys, py.Str(key))
		}
	}
	return keys
}

func (u *Undefined) Error() string { return u.Path() + " is not defined" }

func (u *Undefined) Unwrap() error { return u.Cause }

// UnknownError names a filter, test or lookup that does not exist here.
type UnknownError struct {
	Kind, Name string
	Known      []string
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("the %s %s is not supported", e.Kind, e.Name)
}

// Mapping is a map whose values are computed on demand, such as hostvars. Its type must be comparable.
type Mapping interface {
	Keys() []string
	Get(key string) (value any, found bool, err error)
}

// ErrLookupFailed is wrapped by those errors of a lookup that errors='ignore' may swallow.
var ErrLookupFailed = errors.New("the lookup failed")
