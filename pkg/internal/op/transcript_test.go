//go:build !race

package op

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// The race detector of Go 1.26 crashes in the timers of a simulated site on the false clock, so these tests are built without it.

// cluster is a simulated site with its inventory.
type cluster struct {
	t           *testing.T
	layout, dir string
	site        *sim.Site
	store       *artifact.Store
	names       []string
	limit       string
	// changes counts the files of variables, each of which wins over the one before.
	changes int
}

func newCluster(t *testing.T, layout, variables string) *cluster {
	c := &cluster{t: t, layout: layout, dir: t.TempDir(), store: artifact.NewStore(t.TempDir())}
	c.list("cp1", "cp2", "cp3", "w1", "w2")
	c.site = sim.New(t, c.names...)
	c.set(variables)
	return c
}

func (c *cluster) write(name, content string) {
	path := filepath.Join(c.dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), 0o644))
}

func (c *cluster) set(variables string) {
	c.changes++
	c.write(fmt.Sprintf("group_vars/all/%02d.yml", c.changes), variables+"\n")
}

func (c *cluster) list(names ...string) {
	c.names = names
	c.write("hosts.ini", hostsFile(names))
}

func (c *cluster) add(name string) {
	c.site.Blank(name)
	c.list(append(c.names, name)...)
}

func (c *cluster) inventory() *resolve.Inventory {
	return must(resolve.Read(c.t.Context(), resolve.Options{Sources: []string{filepath.Join(c.dir, "hosts.ini")}}))
}

func ignore(event.Event) {}

func (c *cluster) command() engine.Command {
	return engine.Command{Fleet: observe.NewFleet(c.inventory(), c.site.Connect, 10, nil), Store: c.store, Emit: ignore, Holder: "this run", Limit: c.limit}
}

// stages has each stage of an operation proposed, in the engine's order, and lets visit carry it out.
// It also shows that neither the planning nor the steps write to the snapshot.
func (c *cluster) stages(first engine.Operation, visit func(*engine.Proposal, step.Env)) {
	c.t.Helper()
	command := c.command()
	for queue := []engine.Stage{{Operation: first}}; len(queue) > 0; {
		proposal, err := queue[0].Propose(c.t.Context(), command)
		if err == nil {
			err = proposal.Err()
		}
		if err != nil {
			c.t.Fatal(err)
		}
		seen := command.Latest()
		untouched := factsOf(must(c.command().Survey(c.t.Context(), seen.Request)))
		if len(proposal.Steps()) > 0 {
			must(0, engine.TakeOver(c.t.Context(), command, proposal))
		}
		visit(proposal, command.Env(proposal.Seen))
		same(c.t, "the snapshot after its stage", factsOf(seen), untouched)
		queue = slices.Concat(proposal.Then, queue[1:])
	}
}

func factsOf(seen *observe.Snapshot) string {
	return string(render.JSON([]any{seen.Site, seen.Machines}))
}

func (c *cluster) expectIdle() {
	c.t.Helper()
	c.stages(Apply{}, func(stage *engine.Proposal, _ step.Env) {
		for _, each := range stage.Steps() {
			c.t.Errorf("an idle apply has the step %s: %+v", label(each), each.Changes)
		}
	})
}

// run compares all that an operation planned and did with the golden file.
func (c *cluster) run(name string, start engine.Operation) {
	c.t.Helper()
	golden(c.t, "plans/"+c.layout+"/"+name, steady(strings.ReplaceAll(c.carryOut(name, start), c.dir, "")))
}

// carryOut runs an operation one step at a time, and gives its transcript.
func (c *cluster) carryOut(name string, start engine.Operation) string {
	c.t.Helper()
	var out strings.Builder
	// Most steps are the same on several hosts.
	first := map[string]string{}
	once := func(each step.Step, verb, text string) string {
		if earlier := first[text]; earlier != "" && strings.Count(text, "\n") > 1 {
			return "  " + verb + " the same as " + earlier + "\n"
		}
		first[text] = label(each)
		return text
	}
	var stages []*engine.Proposal
	defer func() { c.expectForetold(name, stages) }()
	c.stages(start, func(stage *engine.Proposal, env step.Env) {
		stages = append(stages, stage)
		fmt.Fprintf(&out, "==== %s\n", stage.Title)
		for _, problem := range slices.Concat(stage.Warnings, fail.List(stage.Incomplete)) {
			fmt.Fprintf(&out, "[%s] %s %s\n", problem.ID, problem.Host, problem.Cause)
		}
		for _, line := range slices.Concat(stage.Outlook(), stage.Afterword) {
			fmt.Fprintf(&out, "then: %s\n", line)
		}
		// Only the conditions order the steps, and not their place in the list.
		steps := slices.SortedStableFunc(slices.Values(stage.Steps()), func(a, b step.Step) int { return strings.Compare(label(a), label(b)) })
		did := make([]string, len(steps))
		env.Lock = noLock{}
		for _, i := range must(run.Order(steps)) {
			did[i] = c.do(name, &steps[i], env)
		}
		for i, waits := range waitsOf(steps) {
			each := steps[i]
			out.WriteString(headline(each) + once(each, "changes", changesOf(each)) + waits + once(each, "runs", did[i]))
		}
	})
	return out.String()
}

type noLock struct{}

func (noLock) Drop(string)                               {}
func (noLock) Take(context.Context, remote.Runner) error { return nil }

func headline(each step.Step) string {
	text := label(each) + ": " + each.Title
	if restarts := fmt.Sprint(each.Restarts); restarts != "" {
		text += " (restarts " + restarts + ")"
	}
	traits := map[string]bool{"opens": each.Opens, "optional": each.Optional, "cleanup": each.Cleanup, "finishes": each.Finishes, "tried": each.Try != nil}
	for _, trait := range slices.Sorted(maps.Keys(traits)) {
		if traits[trait] {
			text += " [" + trait + "]"
		}
	}
	return text + "\n"
}

func changesOf(each step.Step) (text string) {
	for _, change := range each.Changes {
		text += fmt.Sprintf("  %s %s\n", change.Action, change.What)
		for line := range strings.Lines(change.Diff) {
			if line[0] == '+' || line[0] == '-' {
				text += "      " + strings.TrimSuffix(line, "\n") + "\n"
			}
		}
	}
	return text
}

// waitsOf names the steps that each step needs, and those that it only follows, less any that another already implies.
func waitsOf(plan step.Plan) []string {
	givers := func(marks []step.Condition) (found []int) {
		for i, each := range plan {
			if slices.ContainsFunc(each.Provides, func(mark step.Condition) bool {
				return slices.Contains(marks, mark) || slices.Contains(marks, mark.On(""))
			}) {
				found = append(found, i)
			}
		}
		return found
	}
	ancestors, texts := make([][]int, len(plan)), make([]string, len(plan))
	for _, i := range must(run.Order(plan)) {
		needed := givers(plan[i].Requires)
		var implied []int
		for _, other := range needed {
			implied = append(implied, ancestors[other]...)
		}
		ancestors[i] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(implied, needed))))
		list := func(verb string, others, implied []int) {
			var names []string
			for _, other := range others {
				if !slices.Contains(implied, other) {
					names = append(names, label(plan[other]))
				}
			}
			if len(names) > 0 {
				texts[i] += "  " + verb + " " + strings.Join(names, ", ") + "\n"
			}
		}
		list("needs", needed, implied)
		list("follows", givers(plan[i].After), ancestors[i])
	}
	return texts
}

// do runs a step, and lists what it has done. The simulation has no pods, so the network check passes without running.
func (c *cluster) do(operation string, each *step.Step, env step.Env) string {
	c.site.Calls()
	switch each.Name {
	case "check":
		delete(c.site.Host(each.Host).Files, spec.StateDir+"/owed/check")
		c.site.Host(each.Host).StartKubelet()
		return ""
	case "services", "check-setup", "check-pod", "check-again":
		return ""
	}
	if err := each.Run(c.t.Context(), &step.Job{Env: env, Step: each, Host: env.Hosts[each.Host]}); err != nil {
		c.t.Fatalf("%s: %s failed: %v", operation, label(*each), err)
	}
	var lines []string
	for _, call := range c.site.Calls() {
		if line := shownCall(call, each.Host); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	// These go in parallel.
	if slices.Contains([]string{"runtime-tools", spec.RuntimeMove, "kubeadm", "images", "backup", "reopen"}, each.Name) {
		slices.Sort(lines)
	}
	return strings.Join(lines, "")
}

// shownCall gives what a command was sent as a digest, and each file of a tar by its name too.
func shownCall(call sim.Call, own string) string {
	short := func(content string) string { return " #" + step.Digest([]byte(steady(content)))[:6] }
	// A script's comments are no part of what it does.
	name := regexp.MustCompile(`(?m)^\s*#.*$`).ReplaceAllString(call.Name, "")
	words := strings.Join(strings.Fields(steady(name+" "+strings.Join(call.Args, " "))), " ")
	if len(words) > 90 {
		words = words[:80] + "..." + short(words)
	}
	if call.Host != own && call.Host != "" {
		words = "on " + call.Host + ": " + words
	}
	files := sim.Unpack(call.Input)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(path, "/.written/") {
			words += fmt.Sprintf("\n      %s %o%s", path, files[path].Mode, short(string(files[path].Content)))
		}
	}
	isBinary := slices.Contains(call.Input, 0)
	if len(call.Input) > 0 && !isBinary {
		words += short(string(call.Input))
	}
	return "  $ " + words + "\n"
}

// random matches keys, certificates, tokens and the checksums of backups.
var random = regexp.MustCompile(`(?s)-----BEGIN [^-]+-----.*?-----END|LS0t[\w+/=]+|secret: \S+|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|kubejet-[A-Z2-7]{26}|bootstrap-token-\w{6}|"token-(id|secret)":"[^"]*"| [0-9a-f]{64}\b|tar\.gz \d+`)

// steady takes out of a text what differs from one run to the next.
func steady(text string) string { return random.ReplaceAllString(text, "...") }
