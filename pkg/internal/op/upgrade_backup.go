package op

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// backUp is the step that keeps the way back. The backup holds the cluster's keys, so it leaves the control planes only for a folder that the user has named.
func (u Upgrade) backUp(c engine.Command, seen *observe.Snapshot, scope converge.Scope) step.Step {
	planned := step.Step{
		Name: "backup", Title: "keep a backup of etcd and the keys on the control planes", Requires: []step.Condition{step.FilesStaged, step.ImagesPulled, step.TrialsPassed},
		Changes: []step.Change{{Action: step.Create, What: "a file in " + cmp.Or(u.BackupDir, spec.UpgradeBackupDir)}},
	}
	if u.BackupDir != "" {
		planned.Title = "copy a backup of etcd and the keys to this machine"
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if u.BackupDir != "" {
			if err := os.MkdirAll(u.BackupDir, 0o700); err != nil {
				return err
			}
		}
		taken, err := takeBackup(ctx, c, seen, scope, u.BackupDir)
		if err != nil {
			return err
		}
		defer taken.Close()
		where, err := u.keep(ctx, job, scope, taken)
		if err != nil {
			return backupFailed(err)
		}
		noteBackup(ctx, c, seen, taken.Taken)
		job.Emit(event.Event{Kind: event.Note, Text: "The backup is " + where})
		return nil
	}
	return planned
}

func (u Upgrade) keep(ctx context.Context, job *step.Job, scope converge.Scope, taken *backup.Backup) (where string, err error) {
	if u.BackupDir == "" {
		return etcd.KeepOnControlPlanes(ctx, job, scope, taken)
	}
	// What a killed run has left holds the keys too.
	leftovers, _ := filepath.Glob(filepath.Join(u.BackupDir, "."+taken.Identity()+"-*.partial"))
	for _, path := range leftovers {
		_ = os.Remove(path) // the backup does not depend on it
	}
	where = filepath.Join(u.BackupDir, fmt.Sprintf("%s-%s-%s.tar.gz", taken.Identity(), taken.Version.Tag(), taken.Taken.Format("20060102-150405")))
	return where, taken.Save(where)
}

func (u Upgrade) backupNote() string {
	if u.BackupDir != "" {
		return "The backup from before the upgrade is in " + u.BackupDir + ". It holds the cluster's keys: keep it safe, or delete it."
	}
	return "The backup from before the upgrade is on the control planes, in " + spec.UpgradeBackupDir + ". `kubejet etcd restore HOST:PATH` reads it from there."
}
