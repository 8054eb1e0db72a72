package kubeadm

import (
	"context"
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file carries a hand edit of a manifest that kubeadm renders through the commands that have to keep it.

// supersededLabel is the line that vacate-pod.sh adds for a moment.
const supersededLabel = "    kubejet.io/superseded: \"true\"\n"

// editedManifest is the pod's manifest if it has been edited by hand, or "". One with another version was written by plain kubeadm.
func editedManifest(t converge.Target, pod string) string {
	seen, rendered := strings.Replace(t.Seen.StaticPod(pod), supersededLabel, "", 1), t.Seen.Rendered(pod)
	if !t.Site.Manages(facts.Manifests) || !t.Cluster.Run.KeepEdits || seen == rendered || facts.ParsePod(seen) == nil || facts.ImageTag(seen) != facts.ImageTag(rendered) {
		return ""
	}
	return seen
}

func (p controlPlanePod) keepsEdit() bool { return editedManifest(p.Target, p.Name) != "" }

func lostEdit(t converge.Target, pod string) error {
	return converge.HandEdit(t.Name, manifestPath(pod), converge.Diff(t.Seen.Rendered(pod), editedManifest(t, pod)))
}

// imageConflict foresees the one change that every upgrade makes.
func (p controlPlanePod) imageConflict() error {
	if !p.keepsEdit() || !p.NewImage {
		return nil
	}
	rendered := p.Target.Seen.Rendered(p.Name)
	upgraded := strings.Replace(rendered, ":"+facts.ImageTag(rendered)+"\n", ":next\n", 1)
	if _, ok := converge.Merge(rendered, editedManifest(p.Target, p.Name), upgraded); ok {
		return nil
	}
	return lostEdit(p.Target, p.Name)
}

// renderWithEdit has kubeadm write where the kubelet does not look, so that the pod never runs without the edit.
func (p controlPlanePod) renderWithEdit(ctx context.Context, job *step.Job) (unchanged bool, err error) {
	t, edited := p.Target, editedManifest(p.Target, p.Name)
	rendered, err := job.Host.Run(ctx, remote.Command{
		Name: "render-pod", Script: render.Script("render-pod"), Args: []string{t.BinDir, p.Name, "aside"}, Stdin: memberConfig(t), Secret: true,
	})
	if err != nil {
		return false, err
	}
	merged, ok := converge.Merge(t.Seen.Rendered(p.Name), edited, rendered)
	if !ok || facts.ParsePod(merged) == nil {
		return false, lostEdit(t, p.Name)
	}
	files := []converge.File{
		{Path: manifestPath(p.Name), Content: []byte(merged), Secret: true},
		{Path: spec.StateDir + "/rendered/" + p.Name + ".yaml", Content: []byte(rendered), Secret: true},
	}
	return merged == edited, job.DoScript(ctx, "change", converge.Archive(files), p.Name, "", "")
}

// EditedManifests are the refusals for a restore, which has kubeadm start each control plane afresh.
func EditedManifests(s converge.Scope) (errs error) {
	for _, t := range s.ControlPlanes() {
		for _, pod := range spec.ControlPlanePods {
			if editedManifest(t, pod) != "" {
				errs = errors.Join(errs, lostEdit(t, pod))
			}
		}
	}
	return errs
}
