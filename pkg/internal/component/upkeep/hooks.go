package upkeep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// hookSteps returns the step that runs the site's prompt, pause and hooks for a moment, "before" or "after". It returns nil if there are none.
func hookSteps(t converge.Target, command, moment string, wanted spec.Hooks, requires, provides []step.Condition) step.Plan {
	planned := step.Step{Name: "hooks-" + moment, Host: t.Name, Title: "run the site's hooks " + moment + " the work", Requires: requires, Provides: provides}
	if wanted.Confirm {
		planned.Changes = append(planned.Changes, converge.Fault("wait for Enter"))
	} else if wanted.Pause > 0 {
		planned.Changes, planned.Effect.Pauses = append(planned.Changes, converge.Fault("pause for "+wanted.Pause.String())), wanted.Pause
	}
	// A command may hold a password, so only the summary shows it, which masks that and goes into no log.
	for i, hook := range wanted.Hooks {
		planned.Effect.Commands = append(planned.Effect.Commands, step.Command{Text: hook.Command, Local: hook.Local})
		planned.Changes = append(planned.Changes, step.Change{Action: step.Repair, What: hookName(moment, i, hook), Digest: step.Digest([]byte(hook.Command))})
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	environment := []string{"KUBEJET_COMMAND=" + command, "KUBEJET_NODE=" + t.Name, "KUBEJET_ADDRESS=" + t.Address.String(), "KUBEJET_ROLE=" + t.Role()}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if err := hold(ctx, job, wanted, fmt.Sprintf("%s is waiting %s its %s. Press Enter to go on.", t.Name, moment, command)); err != nil {
			return err
		}
		for i, hook := range wanted.Hooks {
			if err := runHook(ctx, job, hook, environment); err != nil {
				return &fail.Problem{
					ID: "hook-failed", Cause: hookName(moment, i, hook) + " failed", Detail: err.Error(), Err: err,
					Next: "Correct that, then run the same command again.",
				}
			}
		}
		return nil
	}
	return step.Plan{planned}
}

func hookName(moment string, index int, hook spec.Hook) string {
	where := "the node"
	if hook.Local {
		where = "this machine"
	}
	return fmt.Sprintf("command %d of kubejet_hooks.%s, on %s", index+1, moment, where)
}

func hold(ctx context.Context, job *step.Job, wanted spec.Hooks, question string) error {
	ctx, cancel := job.Stoppable(ctx)
	defer cancel()
	if wanted.Confirm {
		return job.Ask(ctx, question)
	}
	select {
	case <-time.After(wanted.Pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func runHook(ctx context.Context, job *step.Job, hook spec.Hook, environment []string) error {
	if !hook.Local {
		_, err := job.Host.Run(ctx, remote.Command{
			Name: "the hook", Script: `export "$@"; hook=$(cat); set +eu; eval "$hook"`, Args: environment, Stdin: strings.NewReader(hook.Command),
			Patience: commandPatience,
		})
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", `hook=$(cat); eval "$hook"`)
	command.Env, command.Stdin, command.WaitDelay = append(os.Environ(), environment...), strings.NewReader(hook.Command), time.Second
	out, err := command.CombinedOutput()
	job.Emit(event.Event{Kind: event.Debug, Host: job.Step.Host, Text: "ran a hook on this machine:\n" + string(out)})
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out[max(0, len(out)-1000):])))
}
