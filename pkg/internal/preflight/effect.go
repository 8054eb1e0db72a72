package preflight

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Effect finds what would keep a change from taking effect. It refuses only a plan that makes such a change, and otherwise warns.
func Effect(s converge.Scope, plan step.Plan, waived []string) (findings Findings) {
	findings.Refuse(plan.Conflicts())
	changed := map[string]bool{}
	for _, each := range plan {
		changed[each.Host] = changed[each.Host] || each.Disrupts == step.Kubelet && slices.ContainsFunc(each.Changes, func(change step.Change) bool { return change.Diff != "" })
	}
	for _, t := range s.Targets {
		if problem := kubelet.Overridden(t); problem != nil && changed[t.Name] {
			findings.Waive(problem, waived)
		} else if problem != nil {
			findings.Warnings = append(findings.Warnings, problem)
		}
		if !slices.ContainsFunc(findings.Refusals, func(p *fail.Problem) bool { return p.Host == t.Name && p.ID == "stray-manifest" }) {
			findings.Warnings = append(findings.Warnings, fail.List(converge.StrayManifests(t))...)
		}
		findings.warn("timer-failed", t.Name, failedTimer(t))
	}
	findings.warn("encryption-key-kept", "", otherKey(s))
	return findings
}

func failedTimer(t converge.Target) *finding {
	if len(t.Seen.FailedTimers) == 0 {
		return nil
	}
	unit := t.Seen.FailedTimers[0]
	return &finding{"the last run of its timer " + unit + " failed", "See why with `journalctl -u " + unit + "` there, and run it again with `systemctl start " + unit + "`."}
}

// Images warns of the cluster's own images that a node lacks, and that the plan does not bring.
func Images(s converge.Scope, plan step.Plan) (findings Findings) {
	for _, t := range s.Targets {
		findings.warn("images-missing", t.Name, missingImages(t, plan))
	}
	return findings
}

// missingImages warns of the images that a node's kubelet would have to pull itself, which fails at a site that gets its images from bundles.
func missingImages(t converge.Target, plan step.Plan) *finding {
	// Another tool's nodes have only the images of the pods that have run there.
	if t.Fresh() || !t.Site.Manages(facts.ImageNames) || t.Cluster.Delivery != spec.Pulled || len(t.Seen.Images) == 0 {
		return nil
	}
	var missing []string
	for _, image := range t.Cluster.ImagesOf(t.Node) {
		planned := func(each step.Step) bool { return each.Host == t.Name && slices.Contains(each.Pulls, image) }
		if !t.Seen.Images[artifact.FullName(image)] && !slices.ContainsFunc(plan, planned) {
			missing = append(missing, image.String())
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return &finding{
		"it lacks " + strings.Join(missing, ", ") + ", which its kubelet would have to pull",
		"If the site has a registry, nothing needs to be done. If its images come from bundles, run `kubejet apply --bundle FILE`.",
	}
}

// otherKey warns when kube_encrypt_token differs from the key that the cluster encrypts with.
func otherKey(s converge.Scope) *finding {
	settings := s.Cluster.ControlPlane.Encryption
	if settings == nil || settings.Key == "" {
		return nil
	}
	for _, t := range s.ControlPlanes() {
		if held := t.Seen.Text(spec.EncryptionConfig); held != "" && !strings.Contains(held, base64.StdEncoding.EncodeToString([]byte(settings.Key))) {
			return &finding{
				"kube_encrypt_token is not the key that the cluster encrypts with, and the cluster keeps its own: no Secret could be read with another",
				"Take the variable out, or set it back.",
			}
		}
	}
	return nil
}
