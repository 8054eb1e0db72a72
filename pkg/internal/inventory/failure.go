package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
)

var errChainTooLong = fmt.Errorf("more than %d variables wait on one another", maxChain)

// isPrivate reports whether the name is that of a variable which only the built-in defaults use. No message may show such a name.
func isPrivate(name string) bool { return strings.HasPrefix(name, "_kubejet") }

// loopError holds the names that lead from a variable back to itself.
type loopError []string

func (l loopError) Error() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(l), isPrivate), " -> ")
}

// failure names the innermost variable that failed. It is worded only if it reaches the user, since most
// are caught by a default.
type failure struct {
	variable *definition
	err      error
	vaulted  bool
}

func newFailure(variable *definition, err error, vaulted bool) *failure {
	if inner, ok := errors.AsType[*failure](err); ok {
		return inner
	}
	return &failure{variable: variable, err: err, vaulted: vaulted}
}

func (f *failure) Error() string { return f.variable.name + ": " + f.err.Error() }

func (f *failure) isUndefined() bool {
	_, undefined := errors.AsType[*jinja.Undefined](f.err)
	return undefined
}

// cutShort marks failures whose inputs are not all known, so that no other host can reuse them.
func (f *failure) cutShort() bool {
	_, loop := errors.AsType[loopError](f.err)
	return loop || errors.Is(f.err, errChainTooLong)
}

// problem words the failure. It sets no Host, so that the same fault on many hosts can be reported once.
func (f *failure) problem(host *Host, asked string) *fail.Problem {
	name, at := f.variable.name, f.variable.position
	if isPrivate(name) && isPrivate(asked) {
		name = "it"
	} else if isPrivate(name) {
		name = asked
		if own, defined := host.Origin(asked); defined {
			at = own
		}
	}
	p := f.describe(host, name, at)
	if asked != name && !isPrivate(asked) {
		p.Detail = asked + " depends on it."
		if at, defined := host.Origin(asked); defined {
			p.Detail = fmt.Sprintf("%s (%s) depends on it.", asked, at)
		}
	}
	return p
}

func (f *failure) describe(host *Host, name string, at Position) *fail.Problem {
	if p, ok := errors.AsType[*fail.Problem](f.err); ok {
		return new(*p)
	}
	if loop, ok := errors.AsType[loopError](f.err); ok {
		return problem("variable-loop", at, "A variable cannot use its own value, not even through default. Give one of the two another name.",
			"%s refers to itself: %v", name, loop)
	}
	if undefined, ok := errors.AsType[*jinja.Undefined](f.err); ok {
		return describeUndefined(host, name, at, undefined)
	}
	if errors.Is(f.err, errChainTooLong) || errors.Is(f.err, jinja.ErrLimit) {
		return problem("limit", at, "Simplify the template, or write the value out.", "cannot evaluate %s: %v", name, f.err)
	}
	reason := f.err.Error()
	if f.vaulted {
		for _, secret := range host.inventory.Secrets() {
			reason = strings.ReplaceAll(reason, secret, "***")
		}
	}
	next := "Correct the template. If the value is not meant as one, write !unsafe before it."
	if unknown, ok := errors.AsType[*jinja.UnknownError](f.err); ok {
		next = suggest(unknown.Name, unknown.Known, "Use a "+unknown.Kind+" that `kubejet explain inventory` lists, or write the value out.")
	}
	return problem("template", at, next, "cannot evaluate %s: %s", name, reason)
}

func describeUndefined(host *Host, name string, at Position, undefined *jinja.Undefined) *fail.Problem {
	// The private tables hold the versions that go with each release of Kubernetes.
	if isPrivate(undefined.Path()) {
		return problem("undefined-variable", at, "Correct kube_version, or set "+name+" in the inventory.", "%s has no default for this kube_version", name)
	}
	missing, candidates := undefined.Name, undefined.Siblings()
	if undefined.Owner == "" {
		candidates = slices.DeleteFunc(slices.Clone(host.visibleNames(true)), isPrivate)
	}
	// ansible_hots is a slip of the hand, not a fact to wait for.
	nearest := fail.Nearest(missing, candidates)
	misspelt := nearest != "" && connectionVariable.MatchString(nearest) && len(missing) <= len(nearest)+1
	if isFact(missing) && !misspelt || undefined.Owner == "ansible_facts" {
		return problem("needs-facts", at, suggest(missing, candidates, "If the host does not supply it, write the value out."),
			"%s uses %s, a fact that is not known of the host", name, undefined.Path())
	}
	return problem("undefined-variable", at, suggest(missing, candidates, "Define it, or give it a fallback with | default(...)."),
		"%s uses %s, which is not defined", name, undefined.Path())
}
