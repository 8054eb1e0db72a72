package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/helm"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func partName(id spec.AddonID) string { return facts.AddonPart + step.Digest([]byte(id.String())) }

func saveRecord(ctx context.Context, job *step.Job, record facts.Addon) error {
	return job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		return client.SaveRecord(ctx, partName(record.AddonID), kube.Record{Inputs: string(render.JSON(record))})
	})
}

func (r *release) record() facts.Addon {
	record := facts.Addon{AddonID: r.AddonID, Release: r.Release.Name, Storage: r.Storage, Images: r.images(), Left: r.left}
	if r.Builtin != nil {
		record.Switch, record.Version = r.Builtin.Switch, r.Builtin.Version
	}
	return record
}

func (u *unit) makeNamespaces(ctx context.Context, job *step.Job) error {
	for _, name := range u.namespaces {
		namespace := kube.Reference("v1", "Namespace", "", name)
		// A namespace that the chart itself renders must exist first, since Helm stores the release's history there.
		// Mark it as owned by the release.
		if u.release != nil && lookUp(u.objects, refOf(namespace)) != nil {
			u.release.at(nil).Claim(namespace)
		}
		if err := apply(ctx, job, namespace, kube.Manager, spec.DefaultAction.Timeout); err != nil {
			return err
		}
	}
	return nil
}

func (f *Findings) mend(ctx context.Context, job *step.Job, r *release) error {
	if err := r.labelNamespace(ctx, job); err != nil {
		return r.failure("could not be mended", err)
	}
	for _, object := range r.drifted {
		if err := apply(ctx, job, object, helm.Manager, r.Upgrade.Timeout); err != nil {
			return r.failure("could not be mended", err)
		}
	}
	if r.Upgrade.Wait {
		if err := (waits{ctx, job, r.secrets}).Ready(r.drifted, false, r.Upgrade.Timeout); err != nil {
			return r.failure("was put back, and is not ready", err)
		}
	}
	if _, has := f.recorded(r.AddonID); has {
		return nil
	}
	return saveRecord(ctx, job, r.record())
}

func (r *release) failure(cause string, err error) error {
	if errors.Is(err, step.ErrStopped) {
		return step.ErrStopped
	}
	return &fail.Problem{
		ID: "addon-failed", Where: r.Where, Cause: fmt.Sprintf("the add-on %s %s", r, cause), Detail: r.secrets.mask(err.Error()),
		Next: "Correct what the lines above name, or give it a longer timeout. Then run the same command again.",
	}
}

// revise installs or upgrades. It reads the values and renders once more, since the releases before it have now run.
func (f *Findings) revise(ctx context.Context, job *step.Job, planned *release) error {
	client, err := job.API.Client(ctx)
	if err != nil {
		return err
	}
	r, subject := planned.working(), f.Subject
	subject.Client = client
	values, err := r.values(func(wanted *kube.Object) (*kube.Object, error) { return stored(ctx, client, wanted) })
	if err != nil {
		return r.valuesProblem(err)
	}
	at := r.at(client)
	at.Waits = waits{ctx, job, r.secrets}
	if r.history, err = resume(at, r.Install); err != nil {
		return r.failure("was interrupted, and cannot be taken up again", err)
	}
	kinds, err := client.Kinds()
	if err != nil {
		return err
	}
	if err := r.render(subject, kinds, r.history, values); err != nil {
		return r.renderProblem(err)
	}
	if err := r.checkOwners(ctx, client, kinds); err != nil {
		return err
	}
	// Until the new revision works, pods of the old or the new one may start, so the record lists the images of both.
	meanwhile := r.record()
	if before, has := f.recorded(r.AddonID); has {
		meanwhile.Version, meanwhile.Images = before.Version, lists.Unique(slices.Concat(before.Images, meanwhile.Images))
	}
	if err := errors.Join(saveRecord(ctx, job, meanwhile), r.prepare(ctx, job, client)); err != nil {
		return r.failure("could not be prepared", err)
	}
	revision := helm.Revision{Chart: r.chart, Values: values, Digest: r.digest(), PostRender: func(manifest []byte) ([]byte, error) { return r.postRender(manifest, f.Sent) }}
	if err := r.attempt(ctx, job, at, revision); err != nil {
		return err
	}
	return saveRecord(ctx, job, r.record())
}

// working returns a copy of the release that a running step can modify without changing the planned one.
func (r *release) working() *release {
	own := *r
	own.release, own.absent, own.secrets = &own, map[ref]bool{}, slices.Clone(r.secrets)
	return &own
}

// resume cleans up after a killed run: it abandons an unfinished revision, or completes an interrupted uninstall. It returns the release's history.
func resume(at helm.Release, how spec.Action) (helm.History, error) {
	history, err := at.History()
	switch {
	case err != nil:
	case history.Last.Unfinished():
		err = at.Abandon(history.Last)
	case history.Last.Removing():
		history, err = helm.History{}, at.Uninstall(how)
	}
	return history, err
}

// prepare does what Flux does before it calls Helm: it creates the namespaces and the CRDs, and waits for the new kinds and their webhooks.
func (r *release) prepare(ctx context.Context, job *step.Job, client *kube.Client) error {
	if err := r.makeNamespaces(ctx, job); err != nil {
		return err
	}
	if err := r.labelNamespace(ctx, job); err != nil {
		return err
	}
	how, definitions := r.action(r.history), r.definitions()
	for _, definition := range definitions {
		definition.SetNamespace("")
		live, err := stored(ctx, client, definition)
		if err == nil && (live == nil || how.CRDs == spec.ReplaceCRDs) {
			err = apply(ctx, job, definition, helm.Manager, how.Timeout)
		}
		if err != nil {
			return err
		}
	}
	if err := (waits{ctx, job, r.secrets}).Ready(definitions, false, how.Timeout); err != nil {
		return err
	}
	// A kind shows in discovery a moment after its definition is established.
	for _, object := range r.objects {
		if !kube.DefinedBy(definitions).Has(object) {
			continue
		}
		if err := job.WaitKube(ctx, "the kind "+object.GetKind(), how.Timeout, func(context.Context, *kube.Client) error {
			if kinds, err := client.Kinds(); err != nil || kinds.Has(object) {
				return err
			}
			return errUnready
		}); err != nil {
			return err
		}
	}
	return awaitWebhooks(ctx, job, r.objects, how.Timeout)
}

// attempt installs or upgrades the release, with retries as in Flux's remediation. A failed try is rolled back or uninstalled before the next.
// The last failure is undone only if the release asks for that.
func (r *release) attempt(ctx context.Context, job *step.Job, at helm.Release, revision helm.Revision) error {
	good, how := r.history.Good, r.action(r.history)
	for retries := how.Retries; ; retries-- {
		verb, do := "upgraded", at.Upgrade
		if good.Revision == 0 {
			verb, do = "installed", at.Install
		}
		before, err := at.History()
		if err != nil {
			return err
		}
		failure := do(ctx, revision, how)
		if failure == nil {
			return nil
		}
		cause := "could not be " + verb
		after, err := at.History()
		// With no new revision nothing has changed, and a second try would fail alike.
		if err != nil || !step.Failed(ctx, failure) || after.Last.Revision == before.Last.Revision || retries == 0 && !how.UndoLast {
			return r.failure(cause, failure)
		}
		if good.Revision == 0 || how.Uninstall {
			cause, good, err = cause+", and was uninstalled", helm.Stored{}, at.Uninstall(how)
		} else {
			cause, err = fmt.Sprintf("%s, and was rolled back to revision %d", cause, r.history.Good.Revision), at.Rollback(after.Good, how)
		}
		if err != nil {
			return r.failure("could not be "+verb+", nor could that be undone", errors.Join(failure, err))
		} else if retries == 0 {
			return r.failure(cause, failure)
		}
		job.Emit(event.Event{Kind: event.Note, Step: job.Step.Name, Text: "it " + cause + "; trying again"})
	}
}
