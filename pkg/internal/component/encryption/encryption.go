// Package encryption has the API servers encrypt what they store.
//
// The key is the cluster's: it is made once and copied between control planes, and only a rotation replaces it. On a running cluster every
// server first learns to read with it, and only then does any write with it, so that none ever meets data that it cannot read.
package encryption

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const keyPart = spec.EncryptionKeyPart

// Plan is the steps for the control planes among the targets. Preflight has refused the cases in which they would do harm.
// Without wholeCluster, a control plane only gets the key.
func Plan(s converge.Scope, wholeCluster bool) (plan step.Plan) {
	settings := s.Cluster.ControlPlane.Encryption
	// Where another tool made the key, a new control plane gets it with the pods' other files.
	if settings == nil || !s.Site.Manages(facts.Encryption) {
		return nil
	}
	// The key is generated only when a step first needs it, so that the plan holds no random value.
	shared := sync.OnceValue(func() configfile.Encryption {
		for _, t := range s.ControlPlanes() {
			if config, err := configfile.ReadEncryption(t.Seen.Text(spec.EncryptionConfig)); err == nil {
				return config
			}
		}
		config := configfile.NewEncryption(settings, cmp.Or(base64.StdEncoding.EncodeToString([]byte(settings.Key)), newSecret()))
		if s.Site.Founding {
			return config.Writing()
		}
		return config
	})
	for _, t := range s.Targets {
		if t.ControlPlane && (t.Seen.Text(spec.EncryptionConfig) == "" || t.Seen.Pending[keyPart]) {
			plan = append(plan, step.Step{
				Name: keyPart, Host: t.Name, Title: "write the cluster's encryption key", Provides: t.Conditions(step.CAShared), Resumes: t.Seen.Pending[keyPart],
				Changes: []step.Change{{Action: step.Create, What: spec.EncryptionConfig}},
				Run:     func(ctx context.Context, job *step.Job) error { return keyFile(shared()).Apply(ctx, job, t) },
			})
		}
	}
	if wholeCluster {
		for _, each := range switchOn(s, shared).Plan(s) {
			each.Effect.Irreversible = "encryption cannot be turned off again"
			plan = append(plan, each)
		}
	}
	return plan
}

func keyFile(config configfile.Encryption) converge.Part {
	return converge.Part{Name: keyPart, Unchecked: true, Files: []converge.File{{Path: spec.EncryptionConfig, Content: config.YAML(), Secret: true}}}
}

// switchOn has the API servers write encrypted, and rewrites the stored data. It is recorded like a group of objects, so that it runs again
// after an interruption.
func switchOn(s converge.Scope, shared func() configfile.Encryption) converge.Objects {
	settings := s.Cluster.ControlPlane.Encryption
	objects := converge.Objects{
		Name: spec.EncryptionPart, Title: "encrypt what is stored", Inputs: slices.Concat([]string{settings.Algorithm}, settings.Resources),
		Requires: []step.Condition{step.Joinable},
		Install: func(ctx context.Context, job *step.Job) ([]*kube.Object, error) {
			if s.Site.Founding {
				return nil, nil
			}
			for _, t := range s.ControlPlanes() {
				if err := startWriting(ctx, job.On(t.Name), t, shared().Writing()); err != nil {
					return nil, err
				}
			}
			return nil, rewrite(ctx, job, settings.Resources)
		},
	}
	for _, t := range s.ControlPlanes() {
		objects.Requires = append(objects.Requires, t.Conditions(step.CAShared, step.APIReachable)...)
	}
	if !s.Site.Founding {
		objects.Interrupts, objects.Disrupts = "kube-apiserver once more, one control plane at a time", step.APIServers
	}
	return objects
}

func startWriting(ctx context.Context, job *step.Job, t converge.Target, config configfile.Encryption) error {
	part := keyFile(config)
	part.Activate = func(ctx context.Context, job *step.Job) error { return t.APIServer().Restart(ctx, job) }
	return part.Apply(ctx, job, t)
}

func rewrite(ctx context.Context, job *step.Job, resources []string) error {
	return job.Kube(ctx, func(_ context.Context, client *kube.Client) error {
		// Use the step's context: on a large cluster the rewrite takes longer than the time limit of one call.
		return client.Rewrite(ctx, resources)
	})
}
