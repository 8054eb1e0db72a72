package converge

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Part is a set of files on a host that change together, and what makes a change take effect.
type Part struct {
	Name, Title string
	Files       []File
	Programs    []Program
	// Faults are differences that the component found itself, in live state. Activate mends them.
	Faults []step.Change
	// FetchEarly gets the programs in a step of its own, which does not wait for Requires.
	FetchEarly bool
	// Prune deletes the files that the part once wrote and no longer wants.
	Prune bool
	// Unchecked spares the node a network check after a change that cannot affect it.
	Unchecked bool

	// Conflict and Try are passed on to the step's fields of the same names. Either may be nil.
	Conflict error
	Try      func(context.Context, *step.Job) error
	// Before runs ahead of any change, to note what runs now. It may be nil.
	Before func(context.Context, *step.Job) error
	// Activate puts the files into effect and returns when the result works. It may be nil.
	Activate func(context.Context, *step.Job) error
	// Restarts names what Activate interrupts on a member.
	Restarts string
	Disrupts step.Disruption
	Effect   step.Effect
	// Gradual has a change go to one node first, as a restart does.
	Gradual bool
	// Running says that the part works now, so that a change which breaks it is worth undoing.
	Running bool
	// Reactivate, if set, runs instead of Activate after a rollback.
	Reactivate func(context.Context, *step.Job) error

	Requires, After, Provides []step.Condition
}

// File is a small file that is compared by content.
type File struct {
	Path    string
	Content []byte
	// Mode is 0644 when left zero.
	Mode fs.FileMode
	// Secret keeps the content out of the plan.
	Secret bool
	// Stale says that an earlier step of this run overwrites the file, so that what was seen does not count.
	Stale bool
	// Own is kubejet's share of the Content, where the component has merged in what others wrote. It is nil otherwise.
	Own []byte
	// Amended marks another tool's file, which is changed in place and so keeps its edits anyway.
	Amended bool
}

func (f File) mode() fs.FileMode {
	switch {
	case f.Mode != 0:
		return f.Mode
	case f.Secret:
		return 0o600
	}
	return 0o644
}

// Shape says how a release file is laid out.
type Shape string

// The shapes of a release file. Program.Target is the file's path for a Binary, and a folder for an archive.
const (
	Binary      Shape = "binary"
	FlatArchive Shape = "flat"
	BinArchive  Shape = "bin" // its programs are in a folder of their own
	// Staged keeps the file as it is, for an upgrade.
	Staged Shape = "staged"
)

// Program is a release file and where it goes.
type Program struct {
	spec.Artifact
	Shape  Shape
	Target string
	// Replaces, if set, names what the host has in the program's place, so that its version does not count.
	Replaces string
}

// Fault is a difference in live state.
func Fault(what string) step.Change { return step.Change{Action: step.Repair, What: what} }

// work is what a part's step has to do.
type work struct {
	files    []File
	programs []Program
	obsolete []string
	// conflicts holds a refusal for each hand edit that the step would undo.
	conflicts error
	// fetch lays the programs out on the host. It does nothing once it has succeeded.
	fetch func(context.Context, *step.Job) error
}

// Plan is the step that brings the part into line on the target, or nothing if it is.
func (p Part) Plan(t Target) step.Plan {
	todo, changes := p.compare(t)
	changes = append(changes, p.Faults...)
	if len(changes) == 0 && t.Seen.Pending[p.Name] {
		changes = append(changes, Fault("an earlier run changed it, and ended before the change was checked"))
	}
	if len(changes) == 0 {
		return nil
	}
	planned := step.Step{
		Name: p.Name, Host: t.Name, Title: p.Title, Changes: changes, Requires: p.Requires, Provides: p.Provides, Opens: p.Gradual,
		Resumes:  t.Seen.Pending[p.Name],
		Conflict: errors.Join(p.Conflict, todo.conflicts), Try: p.Try, Run: func(ctx context.Context, job *step.Job) error { return p.apply(ctx, job, t, todo) },
	}
	if !p.Unchecked {
		planned.Provides = slices.Concat(p.Provides, t.Conditions(step.Changed))
	}
	if p.inService(t) && p.Restarts != "" {
		planned.Restarts, planned.Disrupts, planned.Effect, planned.Opens = p.Restarts, p.Disrupts, p.Effect, true
	}
	for _, program := range todo.programs {
		if !t.HasStaged(program.Artifact) {
			planned.Downloads = append(planned.Downloads, program.Artifact)
		}
		// A new runc or CNI plugin restarts nothing, and can still break every pod that starts after it.
		planned.Opens = planned.Opens || !t.Fresh() && !p.Unchecked && t.Outdated(program.Artifact)
	}
	// The hosts pass files on through a port of the cluster's.
	var fetchAfter []step.Condition
	if t.Fresh() && len(todo.programs) > 0 && t.Cluster.Delivery != spec.Pulled {
		fetchAfter = t.Conditions(step.FirewallOpen)
	}
	planned.After = slices.Concat(p.After, fetchAfter)
	if !p.FetchEarly || len(todo.programs) == 0 {
		return step.Plan{planned}
	}
	fetched := step.Condition{State: p.Name + " fetched"}
	planned.Requires = append(t.Conditions(fetched), p.Requires...)
	early := step.Step{
		Name: p.Name + "-fetch", Host: t.Name, Title: "fetch " + todo.programs[0].Name, Downloads: planned.Downloads,
		After: fetchAfter, Provides: t.Conditions(fetched), Run: todo.fetch,
	}
	return step.Plan{early, planned}
}

// inService reports whether the cluster may rely on the part already. A member of etcd serves also on a host that is no node.
func (p Part) inService(t Target) bool { return !t.Fresh() || p.Disrupts == step.EtcdMember }

// Apply compares and changes the part at once, inside a running step. Use it when the part depends on a value that is not known at planning
// time.
func (p Part) Apply(ctx context.Context, job *step.Job, t Target) error {
	todo, _ := p.compare(t)
	return p.apply(ctx, job, t, todo)
}

func (p Part) compare(t Target) (todo work, changes []step.Change) {
	for _, program := range p.Programs {
		if found := compareProgram(program, t.Seen.Programs[program.Name]); len(found) > 0 {
			todo.programs, changes = append(todo.programs, program), append(changes, found...)
		}
	}
	todo.fetch = fetchOnce(t, todo.programs)
	for _, own := range p.Files {
		file, conflict := own.withEdits(t)
		todo.conflicts = errors.Join(todo.conflicts, conflict)
		if change, differs := compareFile(file, t); differs {
			todo.files, changes = append(todo.files, file), append(changes, change)
		}
	}
	if !p.Prune {
		return todo, changes
	}
	for _, path := range t.Seen.Owned[p.Name] {
		if !slices.ContainsFunc(p.Files, func(f File) bool { return f.Path == path }) {
			todo.obsolete, changes = append(todo.obsolete, path), append(changes, step.Change{Action: step.Delete, What: path})
		}
	}
	return todo, changes
}

// ServiceFaults are what keeps a systemd service from running now and after a reboot.
func ServiceFaults(t Target, name string) []step.Change {
	switch unit := t.Seen.Units[name+".service"]; {
	case t.Fresh() && t.Seen.Stage == "":
		return nil
	case !unit.Active:
		return []step.Change{Fault(name + " is not running")}
	case !unit.Enabled:
		return []step.Change{Fault(name + " would not start after a reboot")}
	}
	return nil
}
