package converge

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/relay"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// DownloadPatience is for a host that downloads a large file or image over a slow link, and prints nothing meanwhile.
const DownloadPatience = 2 * time.Hour

// Fetch has the host download the file itself, which spares the operator's link, and sends it if that fails.
func Fetch(ctx context.Context, job *step.Job, t Target, program Program) error {
	fetch := func(how string, stdin io.Reader, more ...string) error {
		args := []string{how, program.Name, program.Checksum, program.Version, string(program.Shape), program.Target}
		return job.Patient(DownloadPatience).DoScript(ctx, "fetch", stdin, append(args, more...)...)
	}
	how, open := "uploaded", func() (io.ReadCloser, error) { return job.Store.Open(program.Artifact) }
	if copied, isCopy := job.Store.CopiedFile(program.Artifact); isCopy {
		open = func() (io.ReadCloser, error) { return job.Store.OpenBlob(copied.Blob) }
		if copied.Repacked {
			how = copied.Digest.String()
			if program.Shape != Binary {
				program.Shape = FlatArchive
			}
		}
	} else if t.Cluster.Delivery == spec.Pulled || t.HasStaged(program.Artifact) {
		config, tls := t.Origin(job.Env).DownloadInput(program.URL)
		err := fetch("download", config, tls...)
		if _, failed := errors.AsType[*remote.ExitError](err); !failed {
			return err
		}
		job.Emit(event.Event{Kind: event.Debug, Host: t.Name, Text: "could not download " + program.Name + " itself; sending it"})
	} else if sent, err := relayFile(ctx, job, t, program, func(path string) error { return fetch("relayed", nil, path) }); sent || err != nil {
		return err
	}
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := job.Host.Upload(ctx, spec.StateDir+"/incoming/"+program.Name+".download", 0o600, file); err != nil {
		return err
	}
	return fetch(how, nil)
}

// RelayHost is the job's host as package relay knows it.
func (t Target) RelayHost(job *step.Job) relay.Host {
	return relay.Host{Runner: job.Host, Address: t.Address}
}

// programsRoom is more than all of a node's programs take, packed and unpacked.
const programsRoom = 1 << 30

// relayFile gets the file from another host if it can, and then calls use with its path. It reports false if the host takes no part in that.
func relayFile(ctx context.Context, job *step.Job, t Target, program Program, use func(path string) error) (bool, error) {
	blob := bundle.Blob{Digest: digest.Digest(program.Checksum)}
	open := func(bundle.Blob) (io.ReadCloser, error) { return job.Store.Open(program.Artifact) }
	brought, err := job.Relay.Bring(ctx, t.RelayHost(job), blob, programsRoom, open)
	if !brought {
		return false, err
	}
	defer job.Relay.Used(ctx, t.RelayHost(job), blob)
	return true, use(job.Relay.Folder() + "/" + blob.Digest.Encoded())
}

// fetchOnce returns a function that fetches the programs and does nothing after its first success. A part's early fetch step and its main step
// run one after the other and both call it, since a plan may hold either or both.
func fetchOnce(t Target, programs []Program) func(context.Context, *step.Job) error {
	return func(ctx context.Context, job *step.Job) error {
		var fetching errgroup.Group
		for _, program := range programs {
			fetching.Go(func() error { return Fetch(ctx, job, t, program) })
		}
		err := fetching.Wait()
		if err == nil {
			programs = nil
		}
		return err
	}
}

// Archive is the files as a tar, by their whole paths.
func Archive(files []File) io.Reader {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, file := range files {
		// Writes to memory cannot fail, and resolve has refused paths that tar cannot hold.
		_ = writer.WriteHeader(&tar.Header{Name: "." + file.Path, Mode: int64(file.mode()), Size: int64(len(file.Content))})
		_, _ = writer.Write(file.Content)
	}
	_ = writer.Close()
	return &buffer
}
