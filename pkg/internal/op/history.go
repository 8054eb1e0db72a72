package op

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
)

// History is the changing runs that the control planes remember, oldest first. It needs no API.
func History(ctx context.Context, c engine.Command) ([]engine.PastRun, error) {
	c.Announce("Reading the hosts")
	seen, err := c.SurveyInstalled(ctx, observe.Request{})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	entries, err := engine.History(ctx, c, seen)
	c.Warn(seen.LeftOut(), fail.List(err))
	if locked := seen.Locked(); locked != nil {
		c.Emit.Warn(locked)
	}
	return append([]engine.PastRun{}, entries...), nil
}
