package addons

import (
	"cmp"
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/chart"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// State is the status of an add-on in the cluster, compared with the inventory. Scripts rely on its values, so they must not change.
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

// release is one add-on, with its wanted and its observed state. The objects of its unit do not include Helm hooks.
type release struct {
	spec.Addon
	unit
	studied chan struct{}
	state   State
	history helm.History

	// chart may be nil for a release that has not changed. file is the downloaded file of a remote chart.
	chart *chart.Chart
	file  spec.Artifact
	// source tells this chart from any other: its exact version, or else a checksum.
	source string
	// extras are its hooks and the objects of its crds folder.
	extras []*kube.Object
	// kinds are the kinds that the release's CRDs define.
	kinds kube.Kinds
	// unrendered is why the chart cannot be rendered at planning time, or nil. It is then rendered when its step runs.
	unrendered error
	// drifted are the objects to put back.
	drifted []*kube.Object
	secrets secrets
	// left are the objects that stay the site's, and handing is set if the run takes the add-on over from kubespray.
	left    []string
	handing *handOver
}

func (r *release) String() string { return r.AddonID.String() }

func (r *release) at(client *kube.Client) helm.Release {
	return helm.Release{Client: client, Name: r.Release.Name, Storage: cmp.Or(r.Storage, r.Namespace), Target: r.Release.Namespace}
}

// revises reports whether the run makes a new revision.
func (r *release) revises() bool {
	return r.state == Absent || r.state == Changed || r.state == Unfinished
}

func (r *release) verb() string {
	if r.handing != nil {
		return "take over"
	} else if r.history.Good.Revision == 0 {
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

// invalid returns a usage error about the add-on. cause continues the sentence "the add-on NAME ...".
func (r *release) invalid(id, cause, detail, next string) *fail.Problem {
	return &fail.Problem{Kind: fail.Usage, ID: id, Where: r.Where, Cause: fmt.Sprintf("the add-on %s %s", r, cause), Detail: r.secrets.mask(detail), Next: next}
}
