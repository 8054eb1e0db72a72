package supply

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (c Artifacts) names() (names []string) {
	files, images := c.parted()
	for _, item := range files {
		names = append(names, bundle.File{Name: item.File.Name, Version: item.File.Version, Arch: item.Arch}.String())
	}
	for _, item := range images {
		names = append(names, item.Image.String())
	}
	return names
}

// Collect downloads into the cache the artifacts that the base bundle lacks, and returns a bundle draft that also holds this kubejet binary.
func Collect(ctx context.Context, artifacts Artifacts, store *artifact.Store, base *bundle.Bundle, version string, emit event.Sink) (bundle.Draft, error) {
	files, images := artifacts.parted()
	draft := bundle.Draft{Base: base, Source: store.OpenBlob, Contents: bundle.Contents{
		Kubernetes: artifacts.To.String(), Architectures: artifacts.Architectures, Files: make([]bundle.File, len(files)), Images: make([]bundle.Image, len(images)),
	}}
	if artifacts.From != (spec.Version{}) && artifacts.From != artifacts.To {
		draft.From = artifacts.From.String()
	}
	charts, err := artifacts.chartFiles(ctx, store)
	if err != nil {
		return draft, fail.Default(fail.Midway, err)
	}
	err = inParallel(ctx, emit, artifacts.names(), func(i int) (err error) {
		if i >= len(files) {
			item := images[i-len(files)]
			origin := artifact.OriginOf(item.For, nil)
			origin.DockerLogins = true
			image, err := store.Pull(ctx, item.Image, item.archs, origin, base.Lists)
			image.Path, image.Core = item.Path, item.Image.Role != ""
			draft.Images[i-len(files)] = image
			return err
		}
		item := files[i]
		draft.Files[i] = bundle.File{Name: item.File.Name, Version: item.File.Version, Arch: item.Arch, Path: item.Path, Checksum: item.File.Checksum}
		var listed bool
		if draft.Files[i].Blob, listed = base.BlobOfFile(item.File.Checksum); listed {
			return nil
		}
		if err = store.Fetch(ctx, item.File, artifact.OriginOf(item.For, nil)); err == nil {
			draft.Files[i].Blob, err = store.Blob(ctx, item.File)
		}
		return err
	})
	if err != nil {
		return draft, fail.Default(fail.Midway, err)
	}
	if len(artifacts.Checksums) > 0 {
		file := bundle.File{Name: bundle.CatalogueName, Path: "kubejet/" + catalogue.FileName}
		if file.Blob, err = store.Keep(ctx, artifacts.Checksums.File()); err != nil {
			return draft, fail.Default(fail.Midway, err)
		}
		file.Checksum = file.Digest.String()
		draft.Files = append(draft.Files, file)
	}
	self := bundle.File{Name: bundle.ProgramName, Version: version, Arch: runtime.GOOS + "/" + runtime.GOARCH}
	program, err := os.Executable()
	if err == nil {
		self.Blob, err = store.Adopt(ctx, program)
	}
	self.Path, self.Checksum = fmt.Sprintf("kubejet/%s/kubejet", self.Arch), self.Digest.String()
	draft.Files = append(append(draft.Files, charts...), self)
	return draft, err
}
