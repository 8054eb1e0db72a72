package planner

import (
	"context"
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// explainDenials has a step that fails on a host with mandatory controls show what they denied, since its own error seldom says so.
func explainDenials(s converge.Scope, plan step.Plan) {
	for i, each := range plan {
		seen := s.Site.Hosts[each.Host]
		if seen == nil || len(seen.Controls()) == 0 {
			continue
		}
		plan[i].Run = func(ctx context.Context, job *step.Job) error {
			err := each.Run(ctx, job)
			if err == nil || errors.Is(err, step.ErrStopped) || ctx.Err() != nil {
				return err
			}
			denials, _ := job.Script(ctx, "denials", nil) // if this fails, the step's own error is still reported
			return errors.Join(err, denied(seen.Controls(), strings.TrimSpace(denials)))
		}
	}
}

func denied(controls []string, denials string) *fail.Problem {
	problem := &fail.Problem{
		ID: "access-control", Cause: "this may be the work of " + strings.Join(controls, " or ") + ", which denied these lately:", Detail: denials,
		Next: "Show this to the security officer. kubejet does not turn such controls off.",
	}
	if denials == "" {
		problem.Cause = "this may be the work of " + strings.Join(controls, " or ") + ", although no denial was logged"
	}
	return problem
}
