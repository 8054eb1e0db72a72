package op

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// RotateKey replaces the key that the Secrets are encrypted with. The control planes' files show how far it has come.
type RotateKey struct{}

// Propose replaces it. A stage follows that checks the control planes.
func (RotateKey) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	if c.Limit != "" {
		return nil, wholeClusterOnly("the keys")
	}
	proposal, err := lookAtControlPlanes(ctx, c)
	if err != nil || len(proposal.Refusals) > 0 {
		return proposal, err
	}
	scope := proposal.Scope
	rotation := encryption.Rotation{
		Scope: scope, Path: cmp.Or(scope.Cluster.ControlPlane.SiteKeys(), spec.EncryptionConfig), ForKubespray: adopt.KubesprayMayReturn(scope.Site),
		Configs: map[string]configfile.Encryption{},
	}
	for _, t := range scope.Targets {
		if rotation.Configs[t.Name], err = readKeys(ctx, proposal.Seen.Runners[t.Name], t, rotation.Path); err != nil {
			return nil, err
		}
	}
	proposal.Title = "a new key for its Secrets"
	proposal.Plan(scope, planner.Work{Steps: rotation.Plan(), Unchecked: true})
	proposal.Then = []engine.Stage{{Operation: controlPlaneCheck{}, Outlook: "check the control planes", Sketch: sketchChecks(scope)}}
	proposal.Notice = engine.Notice{
		Goals: []string{"encrypt all Secrets with a new key"}, Irreversible: []string{"the old key is deleted"}, WayBack: "None is needed: the Secrets keep their content.",
	}
	proposal.Afterword = []string{"Take a new backup now. An older one holds the old key, and its restore brings that back."}
	return proposal, nil
}

// lookAtControlPlanes makes targets of all control planes, and refuses to go on without one.
func lookAtControlPlanes(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := c.SurveyRunning(ctx, observe.Request{Hosts: c.Inventory.Core()})
	if err != nil {
		return nil, err
	}
	scope, err := everyMemberAsRunning(c, seen)
	scope = scope.Only(func(t converge.Target) bool { return t.ControlPlane })
	proposal := engine.NewProposal(seen, scope)
	proposal.Add(preflight.Membership(scope))
	for _, name := range lists.Except(slices.Sorted(maps.Keys(seen.API.Nodes)), converge.Names(scope.Targets)) {
		if seen.Node(name).ControlPlane {
			proposal.Refuse(&fail.Problem{
				ID: "encryption-needs-all", Host: name, Cause: "it was not reached or is not in the inventory, and without the new key it could read no Secret",
				Next: "Bring it back, or remove it. Then run the same command again.",
			})
		}
	}
	return proposal, err
}

func readKeys(ctx context.Context, host remote.Runner, t converge.Target, path string) (configfile.Encryption, error) {
	files, err := probe.Files(ctx, host, path)
	if err != nil {
		return configfile.Encryption{}, err
	}
	config, err := configfile.ReadEncryption(string(files[path].Content))
	switch {
	case facts.PodFlags(t.Seen.Manifest(spec.APIServer))[spec.EncryptionFlag] == "" || err == nil && !config.Encrypts():
		return config, &fail.Problem{
			ID: "not-encrypted", Host: t.Name, Cause: "its API server does not encrypt the Secrets, so there is no key to replace",
			Next: "Set kube_encrypt_secret_data: true, and run `kubejet apply`.",
		}
	case err != nil || len(config.AllKeys()) == 0:
		return config, &fail.Problem{
			ID: "encryption-not-ours", Host: t.Name, Cause: path + " is missing or damaged, names a KMS, or has several groups of resources",
			Next: "Run `kubejet apply` if it is missing. Otherwise its owner has to replace the key.",
		}
	}
	return config, nil
}

// controlPlaneCheck is the stage that checks the control planes which an earlier one has changed.
type controlPlaneCheck struct{}

func (controlPlaneCheck) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := lookAtControlPlanes(ctx, c)
	if err == nil {
		proposal.Title = "check the control planes"
		proposal.Plan(proposal.Scope, planner.Work{})
	}
	return proposal, err
}
