package supply

import (
	"context"
	"errors"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// MirrorItem is one row of `mirror check`. Its JSON is a contract with scripts.
type MirrorItem struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Source string `json:"source"`
	// State is ok, or an artifact.Reason.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	Next   string `json:"next,omitempty"`
}

// Present is the State of an item that the mirror has.
const Present = "ok"

// CheckMirror asks the sources for all of the artifacts, from this machine.
func CheckMirror(ctx context.Context, artifacts Artifacts, emit event.Sink) ([]MirrorItem, error) {
	files, images := artifacts.parted()
	names := artifacts.names()
	rows := make([]MirrorItem, len(names))
	rows = append(rows, artifacts.chartRows()...)
	return rows, inParallel(ctx, emit, names, func(i int) (err error) {
		if i < len(files) {
			rows[i] = MirrorItem{Kind: "file", Name: names[i], Source: files[i].File.Source(), State: Present}
			err = artifact.OriginOf(files[i].For, nil).CheckFile(ctx, files[i].File)
		} else {
			item := images[i-len(files)]
			rows[i] = MirrorItem{Kind: "image", Name: item.Path + ":" + item.Image.Tag, Source: names[i], State: Present}
			err = artifact.OriginOf(item.For, nil).CheckImage(ctx, item.Image, item.archs)
		}
		if _, fromSource := errors.AsType[*artifact.Failure](err); !fromSource {
			return err
		}
		problem := fail.List(err)[0]
		rows[i].State, rows[i].Detail, rows[i].Next = string(artifact.ReasonOf(err)), problem.Detail, problem.Next
		return nil
	})
}

// StaticBuildsBeyond is just the static builds of containerd that another list lacks.
func (c Artifacts) StaticBuildsBeyond(other Artifacts) Artifacts {
	return Artifacts{Items: lists.Reject(c.Items, func(item resolve.Item) bool {
		return !resolve.IsStatic(item.File) || slices.ContainsFunc(other.Items, item.Same)
	})}
}
