package op

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

// Backup saves etcd's data and the cluster's keys in a file. It changes nothing that runs, and so takes no lock.
// With no quorum it gives a salvage, and an error beside it.
func Backup(ctx context.Context, c engine.Command, path string, recipients ...age.Recipient) (*backup.Backup, error) {
	c.Announce("Reading the hosts")
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Core(), Etcd: true})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	scope, _ := asRunning(c, seen) // a broken setting must not stand in the way of a backup
	if problem := preflight.WrongData(seen.Site, seen.EtcdHosts()); problem != nil && !etcd.HasQuorum(scope) {
		return nil, problem
	}
	earlier, err := earlierBackup(path, seen, len(recipients) > 0)
	if err != nil {
		return nil, err
	}
	c.Warn(seen.LeftOut(), preflight.Expiring(seen.Site), restoreWarnings(ctx, c, seen), keyKeptElsewhere(seen))
	c.Announce("Saving the snapshot")
	scratch := filepath.Dir(path)
	if len(recipients) > 0 {
		// The folder of an encrypted backup is not trusted with its data.
		scratch = ""
	}
	taken, err := takeBackup(ctx, c, seen, scope, scratch)
	if err != nil {
		return nil, err
	}
	defer taken.Close()
	taken.Recipients = recipients
	if taken.Salvaged {
		return saveSalvage(taken, path, seen)
	}
	if why := taken.Data.Behind(earlier); why != "" {
		return nil, &fail.Problem{
			Kind: fail.Refused, ID: "backup-better", Cause: fmt.Sprintf("%s holds more than etcd does now, and was left as it is: etcd's data %s", path, why),
			Next: "If the cluster has lost data, restore that file. If not, name another.",
		}
	}
	if err := taken.Save(path); err != nil {
		return nil, backupFailed(err)
	}
	// The backup stands even where a full disk keeps the hosts from noting it.
	if engine.TakeOver(ctx, c, engine.NewProposal(seen, scope)) == nil {
		engine.RecordData(ctx, c, seen, taken.Data.EtcdData)
		noteBackup(ctx, c, seen, taken.Taken)
	}
	return taken, nil
}

func keyKeptElsewhere(seen *observe.Snapshot) []*fail.Problem {
	if seen.CAKeyHeld() {
		return nil
	}
	return []*fail.Problem{{
		ID: "ca-missing", Cause: "no control plane that was reached has the CA's key, so the backup lacks it",
		Next: "Keep that key safe. A restore needs it, on a control plane or as kubejet_ca_key.",
	}}
}

// earlierBackup is the data of the backup that a new one at this path would replace, or the zero value.
// Nothing can be told of an encrypted one, which gives way only to another.
func earlierBackup(path string, seen *observe.Snapshot, encrypting bool) (facts.EtcdData, error) {
	if _, err := os.Lstat(path); err != nil {
		return facts.EtcdData{}, nil // if the folder is at fault, saving says so
	}
	old, err := backup.Open(path)
	if err == nil {
		defer old.Close()
	} else if encrypting && fail.Is(err, "backup-encrypted") {
		return facts.EtcdData{}, nil
	}
	if err != nil || old.Identity() != seen.Identity() {
		return facts.EtcdData{}, &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is no backup of this cluster that kubejet can read", Next: "Choose another name."}
	}
	return old.Data.EtcdData, nil
}

// takeBackup judges the snapshot itself, and not only what etcd said before it was taken.
func takeBackup(ctx context.Context, c engine.Command, seen *observe.Snapshot, scope converge.Scope, dir string) (*backup.Backup, error) {
	taken, err := etcd.Take(ctx, c.Env(seen), scope, dir)
	if err != nil {
		return nil, backupFailed(err)
	}
	why := scope.Site.Misfit(taken.Data.EtcdData)
	// A survivor that is behind may be all that is left, and its salvage says how old it is.
	if why == "" || taken.Salvaged && taken.Data.Installed || c.Waives(preflight.WrongDataID) {
		return taken, nil
	}
	taken.Close()
	return nil, preflight.DataReplaced("", why)
}

func backupFailed(err error) error {
	return &fail.Problem{
		Kind: fail.Midway, ID: "backup-failed", Cause: "cannot make a backup", Detail: err.Error(), Err: err,
		Next: "Correct what the lines above name, then run the same command again.",
	}
}

// saveSalvage replaces no file, since a salvage may be older than any.
func saveSalvage(taken *backup.Backup, path string, seen *observe.Snapshot) (*backup.Backup, error) {
	if _, err := os.Lstat(path); err == nil {
		path += ".salvaged-" + time.Now().UTC().Format("20060102-150405")
	}
	if err := taken.Save(path); err != nil {
		return nil, backupFailed(err)
	}
	problem := &fail.Problem{
		Kind: fail.Pending, ID: "no-quorum",
		Cause: fmt.Sprintf("etcd has no quorum, so %s is only a salvage: one member's data, last written %s", path, taken.Taken.Format(time.DateTime+" UTC")),
		Next:  "Bring the other members back if you can. If they are gone, restore this file or your last backup, whichever is newer.",
	}
	if why := seen.Misfit(taken.Data.EtcdData); why != "" {
		problem.Detail = "its data " + why
	}
	return taken, problem
}

// restoreWarnings name the members that could not be restored as things are: they lack etcd's tools, and the mirror does not give them.
func restoreWarnings(ctx context.Context, c engine.Command, seen *observe.Snapshot) (warnings []*fail.Problem) {
	if !seen.HostEtcd {
		return nil
	}
	scope, _ := membersAsRunning(c, seen, seen.EtcdHosts()) // what is broken shows below
	for _, t := range scope.EtcdTargets() {
		if !etcd.LacksRestoreTool(t) {
			continue
		}
		if err := c.Store.Fetch(ctx, t.Programs.Etcd, t.Origin(c.Env(seen))); err != nil {
			warnings = append(warnings, &fail.Problem{
				ID: "restore-tool-missing", Host: t.Name, Cause: "a restore would fail there, since it has no etcdutl and etcd's release file cannot be had",
				Detail: fail.List(err)[0].Cause, Next: "Put that file on the mirror.",
			})
		}
	}
	return warnings
}
