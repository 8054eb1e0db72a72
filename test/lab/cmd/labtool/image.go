package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const nameAnnotation = "org.opencontainers.image.ref.name"

// addImage adds an image with one layer per folder to an OCI layout.
func addImage(args []string) error {
	config := v1.Config{Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}}
	flags := flag.NewFlagSet("image [flags] FOLDER...", flag.ExitOnError)
	layoutDir := flags.String("layout", "", "the OCI layout to add to")
	names := flags.String("names", "", "each NAME:TAG of the image, with spaces between")
	flags.Func("entrypoint", "a JSON list", jsonList(&config.Entrypoint))
	flags.Func("cmd", "a JSON list", jsonList(&config.Cmd))
	flags.StringVar(&config.StopSignal, "stop-signal", "", "the signal that stops a container")
	flags.StringVar(&config.User, "user", "", "the user that a container runs as")
	flags.StringVar(&config.WorkingDir, "workdir", "", "the folder that a container starts in")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *layoutDir == "" || *names == "" || flags.NArg() == 0 {
		return errors.New("give -layout, -names and at least one folder")
	}

	image, err := buildImage(config, flags.Args())
	if err != nil {
		return err
	}
	store, err := layout.FromPath(*layoutDir)
	if errors.Is(err, fs.ErrNotExist) {
		store, err = layout.Write(*layoutDir, empty.Index)
	}
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(*names) {
		if err := store.AppendImage(image, layout.WithAnnotations(map[string]string{nameAnnotation: name})); err != nil {
			return err
		}
	}
	return nil
}

func jsonList(into *[]string) func(string) error {
	return func(text string) error { return json.Unmarshal([]byte(text), into) }
}

func buildImage(config v1.Config, folders []string) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		layer, err := folderLayer(folder)
		if err != nil {
			return nil, fmt.Errorf("layer from %s: %w", folder, err)
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// folderLayer gives equal folders equal digests, so that images share their base layer.
func folderLayer(folder string) (v1.Layer, error) {
	tar := exec.Command("tar", "--sort=name", "--mtime=@0", "--numeric-owner", "-C", folder, "-c", ".")
	tar.Stderr = os.Stderr
	archive, err := tar.Output()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
