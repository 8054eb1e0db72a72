package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file keeps the cluster's history on its control planes. Each changing run adds a line when it begins and one when it ends,
// so that a run which was killed shows too. The history is only a record, so no failure to write it stops a run.

const (
	// historyLines is what each control plane keeps: at least 500 runs.
	historyLines = 1000
	// mostNamed bounds each list in an entry.
	mostNamed = 20
)

// PastRun is one run. Its JSON is stored on the control planes, and is a contract with scripts. It holds no flag's value and no error's text, since those may be secret.
type PastRun struct {
	ID    string    `json:"id"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	// Operator is the user and their machine, as in alice@desk.
	Operator string `json:"operator"`
	Command  string `json:"command"`
	Kubejet  string `json:"kubejet"`
	PlanHash string `json:"plan_hash,omitempty"`
	// Hosts and Steps are the first of those that it has changed, and of those that did so.
	Hosts []string `json:"hosts,omitempty"`
	Steps []string `json:"steps,omitempty"`
	// Result is done, incomplete, paused, failed or, for a run that has noted no end, unfinished.
	Result string `json:"result"`
	// Errors are the ids of what went wrong.
	Errors []string `json:"errors,omitempty"`
}

// recorder writes one run's entry.
type recorder struct {
	c Command
	PastRun
	seen *observe.Snapshot
}

func beginEntry(ctx context.Context, c Command, proposal *Proposal) *recorder {
	r := &recorder{c: c, seen: proposal.Seen, PastRun: PastRun{
		ID: rand.Text()[:12], Began: time.Now().UTC(), Operator: c.Operator, Command: c.Line, Kubejet: c.Version, Result: "unfinished",
	}}
	if !proposal.Idle() {
		r.PlanHash = proposal.Hash()
	}
	// The run's own steps report a failure of this.
	_ = TakeOver(ctx, c, proposal)
	r.write(ctx)
	return r
}

// Remember is for a command that changes something with no plan. The function that it returns notes how that has ended.
func Remember(ctx context.Context, c Command, proposal *Proposal) func(*error) {
	r := beginEntry(ctx, c, proposal)
	return func(err *error) { r.end(ctx, Result{}, *err) }
}

func (r *recorder) end(ctx context.Context, result Result, err error) {
	var changing step.Plan
	for i, each := range result.Ran {
		if len(each.Changes) > 0 && result.Outcomes[i].Result != event.Skipped {
			changing = append(changing, each)
		}
	}
	firstOf := func(names []string) []string {
		names = lists.Unique(lists.NonZero(names))
		return names[:min(len(names), mostNamed)]
	}
	r.Hosts, r.Steps = firstOf(hostsOf(changing)), firstOf(lists.Map(changing, func(each step.Step) string { return each.Name }))
	r.Errors = firstOf(lists.Map(fail.List(err), func(problem *fail.Problem) string { return problem.ID }))
	r.Ended, r.Result = time.Now().UTC(), cmp.Or(map[fail.Kind]string{0: "done", fail.Pending: "incomplete", fail.Paused: "paused"}[fail.Kind(fail.ExitCode(err))], "failed")
	r.write(context.WithoutCancel(ctx))
}

func (r *recorder) write(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	add := func(name string, entries ...PastRun) (isFirst bool) {
		var lines bytes.Buffer
		for _, entry := range entries {
			_ = json.NewEncoder(&lines).Encode(entry) // plain values cannot fail
		}
		out, _ := r.seen.Runners[name].Run(ctx, remote.Command{Name: "history", Script: render.Script("history"), Args: []string{"add", strconv.Itoa(historyLines)}, Stdin: &lines})
		return strings.TrimSpace(out) == "first"
	}
	names := r.seen.ControlPlanes()
	firsts := lists.InParallel(r.c.Forks, names, func(name string) bool { return add(name, r.PastRun) })
	if !slices.Contains(firsts, true) || !slices.Contains(firsts, false) {
		return
	}
	// A new control plane gets what the others have, so that the history outlives them.
	earlier, _ := History(ctx, r.c, r.seen)
	for i, name := range names {
		if firsts[i] {
			add(name, earlier...)
		}
	}
}

// History joins what the control planes have noted, oldest first. One that was off for a run lacks that run.
func History(ctx context.Context, c Command, seen *observe.Snapshot) ([]PastRun, error) {
	var mutex sync.Mutex
	byID := map[string]PastRun{}
	errs := lists.InParallel(c.Forks, seen.ControlPlanes(), func(name string) error {
		out, err := seen.Runners[name].Run(ctx, remote.Command{Name: "history", Script: render.Script("history"), Args: []string{"read"}, Secret: true})
		mutex.Lock()
		defer mutex.Unlock()
		for line := range strings.Lines(out) {
			var entry PastRun
			if json.Unmarshal([]byte(line), &entry) == nil && byID[entry.ID].Ended.IsZero() {
				byID[entry.ID] = entry
			}
		}
		return err
	})
	return slices.SortedFunc(maps.Values(byID), func(a, b PastRun) int { return a.Began.Compare(b.Began) }), errors.Join(errs...)
}
