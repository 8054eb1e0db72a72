package authority

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file has the steps of a rotation that change the hosts' files. Package pki says why they go as they do.

var keysKept = step.Condition{State: "new keys kept"}

// Rotator makes the steps of one stage of a rotation.
type Rotator struct {
	converge.Scope
	keys func(context.Context, *step.Job) (pki.Rotation, error)
}

// NewRotator takes a scope whose targets are all of the cluster's hosts.
func NewRotator(s converge.Scope) Rotator {
	return Rotator{s, once(func(ctx context.Context, job *step.Job) (pki.Rotation, error) { return newKeys(ctx, job, s) })}
}

// newKeys are those that a control plane has kept from an earlier run, or else fresh ones.
func newKeys(ctx context.Context, job *step.Job, s converge.Scope) (rotation pki.Rotation, err error) {
	const signingKey = spec.PKIDir + "/sa.key"
	var present []byte
	for _, t := range s.ControlPlanes() {
		files, err := probe.Files(ctx, job.Hosts[t.Name], spec.RotationKeys, signingKey)
		if err != nil {
			return rotation, err
		}
		if kept := files[spec.RotationKeys].Content; kept != nil {
			return rotation, json.Unmarshal(kept, &rotation)
		}
		if present == nil {
			present = files[signingKey].Content
		}
	}
	if s.Site.Rotation() != facts.NotRotating {
		return rotation, errors.New("a rotation has begun, and no control plane has its keys in " + spec.RotationKeys)
	}
	var authorities []*pki.Authority
	for _, held := range s.Authorities() {
		ca, err := held.Read(ctx, job.Hosts)
		if err != nil {
			return rotation, err
		}
		authorities = append(authorities, ca)
	}
	return pki.NewRotation(authorities, present, s.Leader().Now(), s.Cluster.ControlPlane.CALife)
}

// KeepKeys is the step that puts the new keys on every control plane, before any host relies on them.
func (r Rotator) KeepKeys() step.Step {
	return step.Step{
		Name: "new-keys", Title: "make new CAs, and a new key for the service accounts", Provides: []step.Condition{keysKept},
		Changes: []step.Change{{Action: step.Create, What: spec.RotationKeys + " on the control planes, until the rotation is over"}},
		Run: func(ctx context.Context, job *step.Job) error {
			rotation, err := r.keys(ctx, job)
			for _, t := range r.ControlPlanes() {
				if err == nil {
					err = converge.WriteFiles(ctx, job.On(t.Name), nil, converge.File{Path: spec.RotationKeys, Content: render.JSON(rotation), Secret: true})
				}
			}
			return err
		},
	}
}

// Unbridged reports whether a host has yet to get certificates that are valid under both CAs. Between two runs it may have been issued another of the old CA's.
func (r Rotator) Unbridged(t converge.Target) bool {
	authorities := r.Authorities()
	return t.Seen.Rotation() < facts.Bridged || slices.ContainsFunc(t.Seen.Certificates, func(certificate facts.Certificate) bool {
		return !certificate.CA && slices.ContainsFunc(authorities, func(old converge.HeldAuthority) bool { return certificate.IssuedBy(old.Certificate) })
	})
}

// Bridge is the step that gives a host certificates which are valid under both the old CAs and the new ones.
func (r Rotator) Bridge(t converge.Target) step.Step {
	planned := r.rewrite(t, facts.Bridged, pki.Rotation.Bridge, owed(t, spec.KubeletRestart, spec.ControlPlaneRestart))
	planned.Name, planned.Title = "reissue", "issue certificates that both the old CAs and the new ones vouch for"
	planned.Changes = []step.Change{{Action: step.Update, What: "each of its certificates, with a new key"}}
	return planned
}

// Switch is the step that has a host trust only the new CAs, and sign with the new keys.
func (r Rotator) Switch(t converge.Target) step.Step {
	planned := r.rewrite(t, facts.Switched, pki.Rotation.Switch, owed(t, spec.KubeletRestart, spec.ControlPlaneRestart, spec.EtcdRestart))
	planned.Name, planned.Title = "switch-ca", "put the new CAs in the place of the old ones"
	planned.Changes = []step.Change{{Action: step.Update, What: "the CAs and the service accounts' key, in every file that has them"}}
	return planned
}

func (r Rotator) rewrite(t converge.Target, phase facts.Rotation, edit func(pki.Rotation, pki.Files, time.Time) error, pending []string) step.Step {
	return step.Step{
		Host: t.Name, Requires: []step.Condition{keysKept}, Provides: t.Conditions(step.Renewed),
		Run: func(ctx context.Context, job *step.Job) error {
			rotation, err := r.keys(ctx, job)
			if err != nil {
				return err
			}
			return converge.Rewrite{
				Patterns: t.CredentialFiles(), Pending: pending, Mark: mark(phase),
				Edit: func(files pki.Files) error { return edit(rotation, files, t.Now()) },
			}.Apply(ctx, job)
		},
	}
}

// Drop is the step that takes what is left of the old CAs and keys out of a host's files.
func Drop(t converge.Target) step.Step {
	return step.Step{
		Name: "drop-ca", Host: t.Name, Title: "drop the old CAs and the old key of the service accounts", Provides: t.Conditions(step.Renewed),
		Changes: []step.Change{{Action: step.Delete, What: "the old CAs' signatures, and the key that old tokens are checked with"}},
		Run:     converge.Rewrite{Patterns: t.CredentialFiles(), Edit: pki.DropOld, Pending: owed(t, spec.ControlPlaneRestart), Mark: mark(facts.Dropped)}.Apply,
	}
}

// owed are those of the restarts that concern the host.
func owed(t converge.Target, restarts ...string) []string {
	runs := map[string]bool{spec.KubeletRestart: !t.Dedicated(), spec.ControlPlaneRestart: t.ControlPlane, spec.EtcdRestart: t.Cluster.Etcd.OnHost && t.Etcd}
	return lists.Filter(restarts, func(restart string) bool { return runs[restart] })
}

func mark(phase facts.Rotation) converge.File {
	return converge.File{Path: spec.RotationMark, Content: fmt.Appendln(nil, int(phase))}
}

// NotePodsRestarted is the step that spares a later run the restart of the pods.
func NotePodsRestarted(s converge.Scope) step.Step {
	return step.Step{
		Name: "pods-restarted", Title: "note that the pods have restarted", Requires: []step.Condition{podsRestarted},
		Run: func(ctx context.Context, job *step.Job) error {
			return converge.WriteFiles(ctx, job.On(s.Leader().Name), nil, mark(facts.PodsRestarted))
		},
	}
}

// End is the step that deletes the rotation's records. The control planes go last, so that an interrupted run is found by any command.
// The keys go before the marks, or the next rotation would take them for its own.
func End(s converge.Scope) step.Step {
	const remove = `rm -f "$1"; sync "${1%/*}"`
	return step.Step{
		Name: "rotation-over", Title: "note that the rotation is over", Requires: []step.Condition{step.Verified, step.Changed, Published},
		Changes: []step.Change{{Action: step.Delete, What: spec.RotationKeys + " and " + spec.RotationMark}},
		Run: func(ctx context.Context, job *step.Job) error {
			others := lists.Reject(s.TargetHosts(), func(t converge.Target) bool { return t.ControlPlane })
			for _, round := range []struct {
				path  string
				hosts []converge.Target
			}{{spec.RotationKeys, s.ControlPlanes()}, {spec.RotationMark, others}, {spec.RotationMark, s.ControlPlanes()}} {
				err := errors.Join(lists.InParallel(atOnce, round.hosts, func(t converge.Target) error { return job.On(t.Name).Do(ctx, remove, round.path) })...)
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
