package addons

import (
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// State is how an add-on stands. Its values are a contract with scripts.
type State string

// Unfinished is for a last revision that failed or was interrupted. Unowned is what kubespray or someone else installed.
const (
	Current    State = "current"
	Absent     State = "absent"
	Changed    State = "changed"
	Drifted    State = "drifted"
	Unfinished State = "unfinished"
	Suspended  State = "suspended"
	Unowned    State = "foreign"
	WithFlux   State = "flux"
	Unlisted   State = "unlisted"
	Invalid    State = "invalid"
)

// release is one add-on, wanted and seen. The objects of its unit leave the hooks out.
type release struct {
	spec.Addon
	unit
	studied chan struct{}
	state   State
	history helm.History

	// chart is nil for a release that has not changed. file is where it was fetched from, if it was.
	chart  *chart.Chart
	file   spec.Artifact
	digest string
	// extras are its hooks and the objects of its crds folder.
	extras []*kube.Object
	// kinds are those that it defines.
	kinds kube.Kinds
	// unrendered says why its objects are known only when its turn comes.
	unrendered error
	// drifted are the objects to put back.
	drifted []*kube.Object
	secrets secrets
}

func (r *release) String() string { return r.AddonID.String() }

func (r *release) at(client *kube.Client) helm.Release {
	return helm.Release{Client: client, Name: r.Release.Name, Storage: r.Namespace, Target: r.Release.Namespace}
}

// revises reports whether the run makes a new revision.
func (r *release) revises() bool {
	return r.state == Absent || r.state == Changed || r.state == Unfinished
}

func (r *release) verb() string {
	if r.history.Good.Revision == 0 {
		return "install"
	}
	return "upgrade"
}

func (r *release) action(history helm.History) spec.Action {
	if history.Good.Revision == 0 || history.Last.Removing() {
		return r.Install
	}
	return r.Upgrade
}

// invalid is a fault in what the inventory asks for. The cause reads on from the add-on's name.
func (r *release) invalid(id, cause, detail, next string) *fail.Problem {
	return &fail.Problem{Kind: fail.Usage, ID: id, Where: r.Where, Cause: fmt.Sprintf("the add-on %s %s", r, cause), Detail: r.secrets.mask(detail), Next: next}
}
