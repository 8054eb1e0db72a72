package converge

import (
	"bytes"
	"errors"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file keeps hand edits through the commands that are not meant to undo them. A host has a copy of each file as kubejet last wrote it,
// which tells an edit from a change in the inventory.

// HandEditID is the ID of the refusal to undo a hand edit. Waiving it lets the command undo edits, as `apply` does.
const HandEditID = "hand-edit"

const (
	writtenDir = spec.StateDir + "/written"
	// pendingDir is the path prefix under which change.sh receives the new copies. They replace the old copies only once the change works.
	pendingDir = "/.written"
)

// HandEdit is the refusal for an edit that cannot be kept.
func HandEdit(host, what, diff string) *fail.Problem {
	return &fail.Problem{
		Kind: fail.Refused, ID: HandEditID, Host: host, Cause: what + " differs from what kubejet would write, and this command would undo that", Detail: diff,
		Next: "If it was edited by hand and is wanted, put it into the inventory. To have it undone, add --ignore-check " + HandEditID + ".",
	}
}

// WrittenCopy is the path at which a host has its copy of a file.
func WrittenCopy(path string) string { return writtenDir + path }

// Written is kubejet's own content of a file when it last wrote it, and false if the host has no copy.
func (t Target) Written(path string) (string, bool) {
	copied, has := t.Seen.Files[writtenDir+path]
	return string(copied.Content), has
}

// copy returns what the host keeps as the record of a written file: the content, or only its digest if the file is secret.
func (f File) copy(content []byte) string {
	if f.Secret {
		return step.Digest(content)
	}
	return string(content)
}

// copies returns the records of the part's files that are missing or out of date on the host.
func (p Part) copies(t Target) (files []File) {
	for _, file := range p.Files {
		own := file.Content
		if file.Own != nil {
			own = file.Own
		}
		if written, has := t.Written(file.Path); !file.Amended && !strings.HasPrefix(file.Path, spec.StateDir) && (!has || written != file.copy(own)) {
			files = append(files, File{Path: pendingDir + file.Path, Content: []byte(file.copy(own)), Secret: true})
		}
	}
	return files
}

// withEdits is the file with what was edited on the host since kubejet wrote it.
func (f File) withEdits(t Target) (File, error) {
	seen, exists := t.Seen.Files[f.Path]
	written, known := t.Written(f.Path)
	if !t.Cluster.Run.KeepEdits || t.Fresh() || !exists || !known || f.Own != nil || f.Amended {
		return f, nil
	}
	f.Mode = seen.Mode
	switch {
	case f.copy(seen.Content) == written || bytes.Equal(seen.Content, f.Content):
		return f, nil
	case f.copy(f.Content) == written:
		f.Content = seen.Content
		return f, nil
	case f.Secret:
		return f, HandEdit(t.Name, f.Path, "")
	}
	merged, ok := Merge(written, string(seen.Content), string(f.Content))
	if !ok {
		return f, HandEdit(t.Name, f.Path, Diff(written, string(seen.Content)))
	}
	f.Content = []byte(merged)
	return f, nil
}

// Merge does a three-way merge of theirs and ours, which both derive from base. It returns false if both change the same line.
func Merge(base, theirs, ours string) (string, bool) {
	edits, ok := udiff.Merge(udiff.Lines(base, ours), udiff.Lines(base, theirs))
	if !ok {
		return "", false
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}

// Unexplained refuses each change that replaces lines in a file for which the host has no copy of what kubejet last wrote, because the change
// might undo a hand edit. Such files come from another tool, or from a kubejet version that kept no copies. The plan must not change any
// version.
func Unexplained(t Target, plan step.Plan) (errs error) {
	for _, each := range plan {
		for _, change := range each.Changes {
			_, known := t.Written(change.What)
			isFile := path.IsAbs(change.What) && !strings.HasPrefix(change.What, spec.StateDir)
			if isFile && !known && !each.Resumes && change.Action == step.Update && strings.Contains(change.Diff, "\n-") {
				problem := HandEdit(t.Name, change.What, change.Diff)
				problem.Next += " That also lets a change of the inventory through."
				errs = errors.Join(errs, problem)
			}
		}
	}
	return errs
}
