package op

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"filippo.io/age"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/authority"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file opens the backup that is to be restored, and settles which keys go onto the hosts with its data.

// OpenBackup is ReadBackup for a restore. A plain snapshot gets the keys that the control planes have, and no backup brings back a CA that has been replaced since.
func OpenBackup(ctx context.Context, c engine.Command, name string, identities ...age.Identity) (*backup.Backup, error) {
	opened, err := ReadBackup(ctx, c, name, identities...)
	if err != nil {
		return nil, err
	}
	if err := settleKeys(ctx, c, opened); err != nil {
		opened.Close()
		return nil, fail.Default(fail.Refused, err)
	}
	return opened, nil
}

// ReadBackup verifies a file of this machine or, written as HOST:PATH, of a host. The command's Fleet may be nil for one of this machine.
func ReadBackup(ctx context.Context, c engine.Command, name string, identities ...age.Identity) (*backup.Backup, error) {
	opened, err := readBackup(ctx, c, name, identities)
	if err == nil && !opened.Data.Installed {
		opened.Close()
		err = &fail.Problem{ID: "backup-empty", Cause: name + " was taken of an empty etcd, and holds no cluster", Next: "Use an older backup."}
	}
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	return opened, nil
}

func readBackup(ctx context.Context, c engine.Command, name string, identities []age.Identity) (*backup.Backup, error) {
	host, path, isRemote := strings.Cut(name, ":")
	if !isRemote || c.Fleet == nil || !c.Inventory.Has(host) {
		return backup.Open(name, identities...)
	}
	seen, err := c.Survey(ctx, observe.Request{Hosts: []string{host}})
	if err = cmp.Or(err, seen.Unreachable[host]); err != nil {
		return nil, err
	}
	content := remote.Open(ctx, seen.Runners[host], path)
	defer content.Close()
	return backup.Read(content, name, "", identities...)
}

func settleKeys(ctx context.Context, c engine.Command, opened *backup.Backup) error {
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Names()})
	if err != nil {
		return err
	}
	if opened.Keys == nil {
		scope, _ := asRunning(c, seen) // the restore reports a broken setting
		if err := etcd.AddKeys(ctx, c.Env(seen), scope, opened); err != nil {
			return &fail.Problem{
				ID: "keys-missing", Cause: opened.Path + " is a plain snapshot, which needs its cluster's keys from a control plane", Detail: err.Error(),
				Next: "Check that the snapshot is of this cluster, and list a control plane that still has " + spec.PKIDir + ". With none left, only a backup of kubejet's helps.",
			}
		}
	}
	for _, name := range lists.Filter(c.Inventory.Names(), seen.Reached) {
		if err := takeNewerKeys(ctx, seen.Runners[name], seen.Hosts[name], opened.Keys); err != nil {
			return err
		}
	}
	if opened.Keys[spec.CAKey] != nil {
		return nil
	}
	key, err := c.Inventory.CompanyKey()
	if _, unfit := pki.Parse(pki.Pair{Certificate: opened.Keys[spec.CACert], Key: key}); unfit != nil {
		return errors.Join(err, &fail.Problem{
			ID: "ca-missing", Cause: "the control planes need new certificates, and neither the backup nor a host nor the inventory has the CA's key",
			Next: "Set kubejet_ca_cert and kubejet_ca_key for this run, or put the key into " + spec.CAKey + " on a control plane.",
		})
	}
	opened.Keys[spec.CAKey] = key
	return nil
}

// takeNewerKeys puts a host's CAs in the place of those among the keys that they have superseded, and adds a CA's key that those lack.
func takeNewerKeys(ctx context.Context, host remote.Runner, seen *facts.Host, keys map[string][]byte) error {
	var wanted []string
	for ca, key := range spec.Authorities {
		held := seen.Files[ca].Content
		sameKey, newer := pki.SameKey(held, keys[ca]), pki.Supersedes(held, keys[ca])
		switch {
		case sameKey && keys[key] == nil && seen.Present[key] && ca == spec.CACert:
			wanted = append(wanted, key)
		case newer && !sameKey && seen.Present[key] && ca == spec.CACert:
			// The service accounts' key was replaced with it.
			wanted = append(wanted, ca, key, spec.PKIDir+"/sa.key", spec.PKIDir+"/sa.pub")
		case newer && !sameKey && seen.Present[key]:
			wanted = append(wanted, ca, key)
		}
		if newer && sameKey {
			keys[ca] = held
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	files, err := probe.Files(ctx, host, wanted...)
	for path, file := range files {
		keys[path] = file.Content
	}
	return err
}

// restoreNewerCA is the stage for data from before the CA that the control planes have. Its objects hold the old CA and its tokens, and its pods start with those.
type restoreNewerCA struct{ Restore }

func (r restoreNewerCA) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := r.surveyAll(ctx, c)
	if err != nil {
		return nil, err
	}
	scope, err := r.resolve(seen, nil, optionsOf(c))
	if err != nil {
		return nil, err
	}
	steps := step.Plan{authority.Publish(scope), authority.ReplacePods(scope)}
	if !pki.SameKey(scope.Site.CA, r.From.Data.Root) {
		steps = append(steps, authority.RevokeTokens())
	}
	proposal := engine.NewProposal(seen, scope)
	proposal.Title = "give the restored objects the present CA"
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	return proposal, nil
}

// outlivesCA reports whether a node has a later CA than the restored control planes, none of which had its key any more. It is left as it is.
func outlivesCA(seen *observe.Snapshot, name string) bool {
	return seen.Reached(name) && facts.LineageOf(seen.Hosts[name].Files[spec.CACert].Content).Generation > facts.LineageOf(seen.CA).Generation
}
