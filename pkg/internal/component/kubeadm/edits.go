package kubeadm

import (
	"errors"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file carries a hand edit of a manifest that kubeadm renders through the commands that have to keep it.

// editedManifest is the pod's manifest if it has been edited by hand, or "". One with another version was written by plain kubeadm.
func editedManifest(t converge.Target, pod string) string {
	seen, rendered := facts.Unmarked(t.Seen.StaticPod(pod)), t.Seen.Rendered(pod)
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

// withEdit lays the hand edit, if there is one to keep, over what kubeadm has rendered.
func (p controlPlanePod) withEdit(rendered string) (string, error) {
	if !p.keepsEdit() {
		return rendered, nil
	}
	merged, ok := converge.Merge(p.Target.Seen.Rendered(p.Name), editedManifest(p.Target, p.Name), rendered)
	if !ok || facts.ParsePod(merged) == nil {
		return "", lostEdit(p.Target, p.Name)
	}
	return merged, nil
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
