package converge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func compareProgram(want Program, seen facts.Program) []step.Change {
	change := step.Change{Action: step.Update, What: want.Name + " " + want.Version, Digest: want.Checksum}
	switch {
	case want.Replaces != "":
		change.What += ", now " + want.Replaces
	case seen.Checksum == "" && seen.Dir == "":
		change.Action = step.Create
	case !seen.Is(want.Artifact) && seen.Version != want.Version:
		change.What, change.Replaces = change.What+", now "+seen.Version, seen.Version
	case !seen.Is(want.Artifact):
		change.What += ", now another build"
	default:
		var damage []step.Change
		for _, path := range seen.Damaged {
			damage = append(damage, Fault(path+" is missing or damaged"))
		}
		return damage
	}
	return []step.Change{change}
}

func compareFile(want File, t Target) (change step.Change, differs bool) {
	seen, exists := t.Seen.Files[want.Path]
	change = step.Change{Action: step.Update, What: want.Path, Digest: step.Digest(want.Content)}
	switch {
	case !exists || want.Stale:
		change.Action = step.Create
		// On a fresh host every file is new, and the plan would drown in them.
		if !t.Fresh() && !want.Secret && !strings.HasPrefix(want.Path, spec.StateDir) {
			change.Diff = Diff("", string(want.Content))
		}
	case !bytes.Equal(seen.Content, want.Content):
		if !want.Secret {
			change.Diff = Diff(readable(seen.Content, want), readable(want.Content, want))
		}
	case seen.Mode != want.mode():
		change.What += fmt.Sprintf(" has the mode %04o, not %04o", seen.Mode, want.mode())
	default:
		return change, false
	}
	return change, true
}

// readable is a content of the file as its diff shows it. Another tool's JSON may be one long line, in any order.
func readable(content []byte, file File) string {
	if file.Amended && json.Valid(content) {
		return string(render.YAML(json.RawMessage(content)))
	}
	return string(content)
}

// credential finds secrets that someone else put into a file, which kubejet cannot know by value.
var credential = regexp.MustCompile(`(?im)((?:key-data|token|password|secret|auth|authorization)(?:["']?[ \t]*[:=]|\n.?[ \t]*value:)[ \t]*)\S.*$`)

// Diff is the hunks of a unified diff from seen to wanted.
func Diff(seen, wanted string) string {
	_, hunks, found := strings.Cut(udiff.Unified("seen", "wanted", seen, wanted), "+++ wanted\n")
	if !found {
		return ""
	}
	return credential.ReplaceAllStringFunc(hunks, func(found string) string {
		name := credential.FindStringSubmatch(found)[1]
		// A switch such as --anonymous-auth is no secret, and its change has to be seen.
		if value := strings.ToLower(strings.Trim(found[len(name):], `"'`)); value == "true" || value == "false" {
			return found
		}
		return name + "********"
	})
}
