package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/lists"

	appsv1 "k8s.io/api/apps/v1"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Donor is a working member that a node's programs and images can be copied from.
type Donor struct {
	*spec.Machine
	Seen *facts.Host
	Host artifact.Runner
}

func (n need) copied(store *artifact.Store) bool {
	_, isCopy := store.CopiedFile(n.file)
	return isCopy || store.CopiedImage(n.image, n.Seen.Arch())
}

func (n need) String() string {
	if n.file.Name != "" {
		return n.file.Name + " " + n.file.Version
	}
	return n.image.String()
}

// holds reports whether the donor has the very release or image.
func (p Donor) holds(n need) bool {
	if p.Name == n.Name || p.Seen.Arch() != n.Seen.Arch() {
		return false
	} else if n.file.Name == "" {
		return p.Seen.OnContainerd() && p.Seen.Images[artifact.FullName(n.image)]
	}
	program := p.Seen.Programs[n.file.Name]
	return program.Is(n.file) && len(program.Damaged) == 0
}

func mayCopy(n need, lack error) bool {
	// A wrong checksum needs investigating, so a copy must not hide it. Copies go only to new or broken nodes, never to a working one.
	return n.onHost && !n.Site.Founding && !fail.Is(lack, "file-checksum") && (n.Fresh() || !n.Working())
}

// outcome is how the copy from the last donor that was tried has ended.
type outcome struct {
	from     Donor
	verified bool
	err      error
}

// copyLacking takes from the donors what the mirror lacks. The outcomes are by the keys of the needs.
func copyLacking(ctx context.Context, q *inquiry, needs []need, env step.Env, donors func() []Donor) map[string]*outcome {
	outcomes := map[string]*outcome{}
	var group errgroup.Group
	group.SetLimit(3)
	for _, n := range needs {
		if lack := q.lack(n); lack != nil && mayCopy(n, lack) && outcomes[n.key] == nil {
			holders := lists.Filter(donors(), func(donor Donor) bool { return donor.holds(n) })
			if len(holders) == 0 {
				continue
			}
			if len(outcomes) == 0 {
				env.Emit(event.Event{Kind: event.Phase, Text: "Copying what the mirror lacks from other nodes"})
			}
			result := &outcome{}
			outcomes[n.key] = result
			group.Go(func() error {
				for _, result.from = range holders {
					if result.verified, result.err = copyOne(ctx, n, result.from, env.Store); result.err == nil {
						break
					}
				}
				return nil
			})
		}
	}
	_ = group.Wait() // the errors are in the outcomes
	return outcomes
}

// reportCopies gives the problems that are left once the donors have helped. It warns of all that came from them.
func reportCopies(q *inquiry, needs []need, outcomes map[string]*outcome, env step.Env) (problems []*fail.Problem) {
	const advice = "Put it on the mirror, or into a bundle."
	copied, why := map[string][]string{}, map[string]error{}
	var fromWorkers []string
	for _, n := range needs {
		switch lack, result := q.lack(n), outcomes[n.key]; {
		case lack == nil:
		case result == nil || !mayCopy(n, lack):
			if problems = append(problems, fail.List(lack)...); mayCopy(n, lack) && len(outcomes) > 0 {
				problems = append(problems, refusal("copy-failed", "", "cannot copy "+n.String()+" either: no node that was reached has it", advice))
			}
		case result.err != nil:
			problem := refusal("copy-failed", "", fmt.Sprintf("cannot copy %s from %s", n, result.from.Name), advice)
			problem.Detail = strings.TrimSpace(result.err.Error())
			problems = append(problems, append(fail.List(lack), problem)...)
		case !slices.Contains(copied[result.from.Name], n.String()):
			copied[result.from.Name], why[result.from.Name] = append(copied[result.from.Name], n.String()), cmp.Or(why[result.from.Name], lack)
			if !result.verified && !result.from.ControlPlane {
				fromWorkers = append(fromWorkers, n.String())
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(copied)) {
		env.Emit.Warn(&fail.Problem{
			ID: "copied-from-peer", Cause: fail.List(why[name])[0].Cause + ", so these are copied from " + name + ":", Detail: strings.Join(copied[name], "\n"),
			Next: "The node's applications still need a registry for their own images.",
		})
	}
	if len(fromWorkers) > 0 {
		env.Emit.Warn(&fail.Problem{
			ID: "copied-unverified", Cause: "no control plane has these and kubejet knows no checksum of them, so they can be trusted only as far as the worker that they come from:",
			Detail: strings.Join(fromWorkers, "\n"), Next: "If that worker may have been tampered with, put them on the mirror instead.",
		})
	}
	return problems
}

// copyOne copies one file or image from the donor into the store, and reports whether a checksum verifies the copy.
func copyOne(ctx context.Context, n need, from Donor, store *artifact.Store) (verified bool, err error) {
	source := artifact.Donor{Host: from.Host, BinDir: from.BinDir, Snapshotter: cmp.Or(n.Runtime.Snapshotter, "overlayfs")}
	if n.file.Name != "" {
		usual := from.BinDir
		if n.file.Name == "cni-plugins" {
			usual = spec.CNIBinDir
		}
		copied, err := store.CopyFile(ctx, n.file, source, cmp.Or(from.Seen.Programs[n.file.Name].Dir, usual))
		return !copied.Repacked, err
	}
	if alwaysPulled(n) {
		return false, errors.New("its pods have imagePullPolicy: Always, and would ask the registry anyway")
	}
	rebuilt, err := store.CopyImage(ctx, n.image, n.Seen.Arch(), source)
	return !rebuilt && strings.Contains(n.image.Tag, "@"), err
}

func alwaysPulled(n need) bool {
	if n.Site.API == nil || n.Site.Manages(facts.PodNetwork) {
		return false
	}
	return slices.ContainsFunc(n.Site.API.Adopted.DaemonSets, func(set appsv1.DaemonSet) bool {
		return slices.ContainsFunc(slices.Concat(set.Spec.Template.Spec.InitContainers, set.Spec.Template.Spec.Containers), func(container corev1.Container) bool {
			return container.ImagePullPolicy == corev1.PullAlways && strings.HasSuffix(n.image.String(), container.Image)
		})
	})
}
