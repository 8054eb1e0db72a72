package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func (p Part) apply(ctx context.Context, job *step.Job, t Target, todo work) error {
	var programs []string
	for _, program := range todo.programs {
		programs = append(programs, program.Name)
	}
	if err := todo.fetch(ctx, job); err != nil {
		return err
	}
	if p.Before != nil {
		if err := p.Before(ctx, job); err != nil {
			return err
		}
	}
	if p.inService(t) {
		job = job.Finishing()
	}
	check := spec.CheckPending
	if p.Unchecked {
		check = ""
	}
	args := slices.Concat([]string{p.Name, check, strings.Join(programs, " ")}, todo.obsolete)
	if err := job.DoScript(ctx, "change", Archive(slices.Concat(todo.files, p.copies(t))), args...); err != nil {
		return err
	}
	if p.Activate != nil {
		if err := p.Activate(ctx, job); err != nil {
			return p.undo(ctx, job, t, err)
		}
	}
	return Commit(ctx, job, p.Name)
}

// Commit records that nothing is pending under the name any more.
func Commit(ctx context.Context, job *step.Job, name string) error {
	return job.DoScript(ctx, "commit", nil, name)
}

// undo puts the old files back when a change has broken what worked. After a kill or a lost connection the change stays pending.
// The next run then finds the part down through that very change, and so undoes it too.
func (p Part) undo(ctx context.Context, job *step.Job, t Target, failure error) error {
	worked := p.Running || t.Seen.Pending[p.Name] && p.Restarts != ""
	if !worked || !p.inService(t) || !step.Failed(ctx, failure) || remote.IsLost(failure) {
		return failure
	}
	reactivate := p.Activate
	if p.Reactivate != nil {
		reactivate = p.Reactivate
	}
	err := job.DoScript(ctx, "roll-back", nil, p.Name)
	if err == nil {
		err = reactivate(ctx, job)
	}
	if err == nil {
		err = Commit(ctx, job, p.Name)
	}
	return rolledBack(cmp.Or(p.Restarts, p.Name), "files", failure, err)
}

// rolledBack returns the error for a change that failed and was rolled back. err is the rollback's own error, or nil if it worked.
func rolledBack(what, things string, failure, err error) error {
	if err != nil {
		return errors.Join(failure, &fail.Problem{
			ID: "rollback-failed", Cause: what + " does not work with its old " + things + " either", Detail: evidence(err),
			Next: "Correct the first problem, then run the same command again.",
		})
	}
	return &fail.Problem{
		ID: "rolled-back", Cause: what + " did not come up with the change, so its old " + things + " were put back, and it works again",
		Detail: evidence(failure), Next: "Correct the setting in the inventory, then run the same command again.",
	}
}

func evidence(err error) string {
	first := fail.List(err)[0]
	return strings.TrimSpace(first.Cause + "\n" + first.Detail)
}
