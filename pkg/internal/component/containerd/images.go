package containerd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/relay"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// imagesPending is the name under which a host records that it has images which are not pinned yet.
const imagesPending = "images"

// PlanPulls brings the node those of the images that it lacks, and pins them all: without a registry, one that the kubelet
// deletes under disk pressure would never come back.
func (Runtime) PlanPulls(t converge.Target, images []spec.Image) step.Plan {
	pull := step.Step{Name: "images", Host: t.Name, Title: "pull images", Requires: t.Conditions(step.RuntimeUp), Provides: t.Conditions(step.ImagesPulled, step.Changed)}
	// A member's stopped runtime cannot say what it holds, and repairing it must not depend on the mirror.
	if len(images) == 0 || !t.Fresh() && !t.Seen.RuntimeActive() {
		return nil
	}
	if !t.Fresh() && t.Seen.ImagesUnknown {
		pull.Conflict = &fail.Problem{
			Kind: fail.Refused, ID: "probe-failed", Host: t.Name, Cause: "its " + t.Seen.RuntimeName() + " runs and does not list its images, so it is not known which it needs",
			Next: "Run `kubejet doctor`. If it is only busy, run the same command again.",
		}
	}
	for _, image := range images {
		if !t.Seen.Images[artifact.FullName(image)] && !slices.Contains(pull.Pulls, image) {
			pull.Pulls = append(pull.Pulls, image)
			pull.Changes = append(pull.Changes, step.Change{Action: step.Create, What: image.String()})
		}
	}
	pull.Resumes = t.Seen.Pending[imagesPending]
	if len(pull.Pulls) == 0 && !pull.Resumes {
		return nil
	} else if len(pull.Pulls) == 0 {
		pull.Changes = []step.Change{converge.Fault("an earlier run did not protect its images from the kubelet's clean-up")}
	}
	if t.Cluster.Delivery != spec.Pulled {
		pull.Title = "send images"
	}
	if t.Cluster.Delivery != spec.Pulled && t.Seen.RuntimeName() == spec.CRIO {
		pull.Conflict = &fail.Problem{
			Kind: fail.Refused, ID: "image-import", Host: t.Name, Cause: "it lacks images, and its CRI-O takes them only from a registry",
			Next: "Put them on one with `kubejet bundle push` or `kubejet bundle serve`, and run the command without --bundle.",
		}
	}
	// The cluster's new pods wait for every node's images, so this step must not wait for the node's wave.
	if t.SentLive() {
		pull.Requires = nil
	}
	if t.Cluster.Delivery == spec.Bundled {
		pull.Try = func(ctx context.Context, job *step.Job) error { return tryLayers(ctx, job, t, pull.Pulls) }
	}
	pull.Run = func(ctx context.Context, job *step.Job) error {
		if err := bring(ctx, job, t, pull.Pulls); err != nil {
			return err
		}
		return imagesDo(ctx, job, t, nil, "pin", fullNames(images)...)
	}
	return step.Plan{pull}
}

// PlanUnpin lets the kubelet delete the images that an upgrade has left behind.
func (Runtime) PlanUnpin(t converge.Target) step.Plan {
	return step.Plan{{
		Name: "unpin", Host: t.Name, Title: "let the kubelet delete the old images", Requires: t.Conditions(step.Changed, step.ImagesPulled), Provides: t.Conditions(step.ImagesReleased),
		Run: func(ctx context.Context, job *step.Job) error {
			return imagesDo(ctx, job, t, nil, "unpin", fullNames(t.Cluster.AllImages())...)
		},
	}}
}

func fullNames(images []spec.Image) (names []string) {
	for _, image := range images {
		names = append(names, artifact.FullName(image))
	}
	return lists.Unique(names)
}

func imagesDo(ctx context.Context, job *step.Job, t converge.Target, stdin io.Reader, verb string, args ...string) error {
	return job.DoScript(ctx, "images", stdin, append([]string{t.BinDir, verb}, args...)...)
}

// bring sends what the operator's machine holds for the node, and has it pull the rest.
func bring(ctx context.Context, job *step.Job, t converge.Target, images []spec.Image) error {
	var sent, pulled []spec.Image
	for _, image := range images {
		if t.Cluster.Delivery != spec.Pulled || job.Store.CopiedImage(image, t.Seen.Arch()) {
			sent = append(sent, image)
		} else {
			pulled = append(pulled, image)
		}
	}
	if len(sent) > 0 {
		if err := send(ctx, job, t, sent); err != nil {
			return err
		}
	}
	return pullAll(ctx, job, t, pulled)
}

func pullAll(ctx context.Context, job *step.Job, t converge.Target, images []spec.Image) error {
	errs := make([]error, len(images))
	var pulls sync.WaitGroup
	for i, image := range images {
		pulls.Go(func() {
			errs[i] = explain(imagesDo(ctx, job.Patient(converge.DownloadPatience), t, nil, "pull", artifact.FullName(image.Source()), artifact.FullName(image)), &fail.Problem{
				ID: "image-pull", Cause: "cannot pull the image " + image.Source().String(),
				Next: "Check the mirror and containerd_registries_mirrors, then run the same command again.",
			})
		})
	}
	pulls.Wait()
	return errors.Join(errs...)
}

func explain(err error, problem *fail.Problem) error {
	exit, failed := errors.AsType[*remote.ExitError](err)
	if !failed {
		return err
	}
	lines := strings.Split(strings.TrimSpace(exit.Stderr), "\n")
	problem.Detail, problem.Err = lines[len(lines)-1], err
	// containerd is stricter about certificates than the curl with which the mirror was tried.
	if fault, found := artifact.TLSFaultIn(problem.Detail); found {
		problem.Cause, problem.Next = problem.Cause+": the registry "+fault.Cause, fault.Next
	}
	return problem
}

// held asks which blobs the host's containerd stores.
func held(ctx context.Context, job *step.Job, t converge.Target) (func(digest.Digest) bool, error) {
	out, err := job.Script(ctx, "images", nil, t.BinDir, "held")
	digests := slices.Sorted(strings.FieldsSeq(out))
	return func(blob digest.Digest) bool {
		_, has := slices.BinarySearch(digests, blob.String())
		return has
	}, err
}

// tryLayers checks that the host already has each image layer that the bundles omit because a base bundle holds it.
func tryLayers(ctx context.Context, job *step.Job, t converge.Target, images []spec.Image) (errs error) {
	onHost := sync.OnceValue(func() func(digest.Digest) bool {
		has, _ := held(ctx, job, t) // a host with no containerd holds nothing
		return has
	})
	for _, image := range images {
		platform, _ := job.Store.Image(image, t.Seen.Arch()) // preflight reports an image that the bundles lack
		for _, layer := range platform.Layers {
			if !job.Store.CopiedImage(image, t.Seen.Arch()) && !job.Store.Bundles.Holds(bundle.BlobOf(layer)) && !onHost()(layer.Digest) {
				errs = errors.Join(errs, job.Store.Bundles.LeftOut("a layer of "+image.String()))
				break
			}
		}
	}
	return errs
}

// send streams the images into containerd, with no registry. Layers come from other hosts where they can.
func send(ctx context.Context, job *step.Job, t converge.Target, images []spec.Image) error {
	var named []bundle.Named
	for _, image := range images {
		platform, err := job.Store.Image(image, t.Seen.Arch())
		if err != nil {
			return err
		}
		tag, _, _ := strings.Cut(image.Tag, "@")
		repository := artifact.Qualified(image).Repo
		named = append(named, bundle.Named{Name: repository + ":" + tag, Platform: platform}, bundle.Named{Name: repository + "@" + platform.Upstream.String(), Platform: platform})
	}
	onHost, err := held(ctx, job, t)
	if err != nil {
		return err
	}
	relayed, err := relayLayers(ctx, job, t, named, onHost)
	defer job.Relay.Used(ctx, t.RelayHost(job), relayed...)
	if err != nil {
		return err
	}
	args, names := []string{t.Runtime.Snapshotter}, relay.Names(relayed)
	if len(names) > 0 {
		args = slices.Concat(args, []string{job.Relay.Folder()}, names)
	}
	leftOut := func(layer digest.Digest) bool { return onHost(layer) || slices.Contains(names, layer.Encoded()) }

	archive, to := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := bundle.Archive(ctx, to, named, leftOut, job.Store.OpenBlob)
		to.CloseWithError(err)
		written <- err
	}()
	err = imagesDo(ctx, job.Patient(converge.DownloadPatience), t, archive, "import", args...)
	archive.Close()
	if unread := <-written; unread != nil && !errors.Is(unread, io.ErrClosedPipe) {
		return unread
	}
	return explain(err, &fail.Problem{ID: "image-import", Cause: t.Seen.RuntimeName() + " does not take the images", Next: "Check that its disk has room, then run the same command again."})
}

const (
	// smallLayer is the size below which a layer travels in the archive, as manifests do. A command of its own would cost the link more.
	smallLayer = 32 << 10
	// roomPerByte counts the relay's copy of a layer, the runtime's, and the unpacked files.
	roomPerByte = 5
	// parallelLayers leaves some of a connection's ten sessions to the other steps.
	parallelLayers = 4
)

// relayLayers has the relay put the layers that the host lacks there, and returns those that it has brought.
func relayLayers(ctx context.Context, job *step.Job, t converge.Target, images []bundle.Named, onHost func(digest.Digest) bool) (relayed []bundle.Blob, errs error) {
	var layers []bundle.Blob
	var room int64
	for _, image := range images {
		for _, layer := range image.Layers {
			if blob := bundle.BlobOf(layer); layer.Size >= smallLayer && !onHost(layer.Digest) && !slices.Contains(layers, blob) {
				layers, room = append(layers, blob), room+roomPerByte*blob.Size
			}
		}
	}
	type outcome struct {
		brought bool
		err     error
	}
	for i, result := range lists.InParallel(parallelLayers, layers, func(layer bundle.Blob) outcome {
		brought, err := job.Relay.Bring(ctx, t.RelayHost(job), layer, room, job.Store.OpenBlob)
		return outcome{brought, err}
	}) {
		if errs = cmp.Or(errs, result.err); result.brought {
			relayed = append(relayed, layers[i])
		}
	}
	return relayed, errs
}
