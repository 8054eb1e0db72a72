// Package authority extends and replaces the cluster's CAs: in the hosts' files, in the cluster's own objects, and in the memory of its pods.
package authority

import (
	"context"
	"errors"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Extended is the condition that a host has the extended CAs.
var Extended = step.Condition{State: "CAs extended"}

// PlanExtension is the steps that give the targets the cluster's CAs with a later end.
// Only its issuer can extend the company's CA, so that one is replaced by what the inventory has.
func PlanExtension(s converge.Scope) (plan step.Plan) {
	// All hosts get the same certificates.
	extended := once(func(ctx context.Context, job *step.Job) (all [][]byte, err error) {
		for _, held := range s.Authorities() {
			if pki.IsIntermediate(held.Certificate) {
				all = append(all, s.Cluster.ControlPlane.CompanyCA)
				continue
			}
			ca, err := held.Read(ctx, job.Hosts)
			if err != nil {
				return nil, err
			}
			certificate, err := ca.Extend(s.Leader().Now(), s.Cluster.ControlPlane.CALife)
			if err != nil {
				return nil, err
			}
			all = append(all, certificate)
		}
		return all, nil
	})
	for _, t := range s.TargetHosts() {
		plan = append(plan, step.Step{
			Name: "extend-ca", Host: t.Name, Title: "extend the CAs", Provides: t.Conditions(Extended),
			Changes: []step.Change{{Action: step.Update, What: "the CAs' certificates, in every file that has them. Their keys stay"}},
			Run: func(ctx context.Context, job *step.Job) error {
				certificates, err := extended(ctx, job)
				if err != nil {
					return err
				}
				return converge.Rewrite{Patterns: t.CredentialFiles(), Edit: func(files pki.Files) (errs error) {
					for _, certificate := range certificates {
						errs = errors.Join(errs, files.ReplaceAuthority(certificate, certificate))
					}
					return errs
				}}.Apply(ctx, job)
			},
		})
	}
	return plan
}

// Unextendable is the refusal for an intermediate CA for which the inventory has no renewed certificate, or nil.
func Unextendable(s converge.Scope) (errs error) {
	given := s.Cluster.ControlPlane.CompanyCA
	for _, held := range s.Authorities() {
		// A run that was interrupted may have put the renewed one in place already.
		if pki.IsIntermediate(held.Certificate) && (!pki.SameKey(given, held.Certificate) || pki.Supersedes(held.Certificate, given)) {
			errs = errors.Join(errs, &fail.Problem{
				ID: "ca-not-ours", Cause: "another CA has issued " + held.Path + ", and only that one can extend it",
				Next: "Have it signed anew for the same key and name, put that into kubejet_ca_cert, and run the same command again.",
			})
		}
	}
	return errs
}

// once has the first step that needs a value work it out for all. After a failure the next step tries again.
func once[T any](find func(context.Context, *step.Job) (T, error)) func(context.Context, *step.Job) (T, error) {
	var mutex sync.Mutex
	var value T
	var found bool
	return func(ctx context.Context, job *step.Job) (_ T, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if !found {
			value, err = find(ctx, job)
			found = err == nil
		}
		return value, err
	}
}
