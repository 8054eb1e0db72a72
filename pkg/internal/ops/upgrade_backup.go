package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// backUp is the step that keeps the way back. The backup holds the cluster's keys, so it leaves the control planes only for a folder that the user has named.
func (p *preparation) backUp(scope converge.Scope) step.Step {
	planned := step.Step{
		Name: "backup", Title: "keep a backup of etcd and the keys on the control planes", Needs: []step.Mark{step.FilesStaged, step.ImagesPulled, step.TrialsPassed},
		Changes: []step.Change{{Action: step.Create, What: "a file in " + cmp.Or(p.BackupDir, spec.UpgradeBackupDir)}},
	}
	if p.BackupDir != "" {
		planned.Title = "copy a backup of etcd and the keys to this machine"
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if p.BackupDir != "" {
			if err := os.MkdirAll(p.BackupDir, 0o700); err != nil {
				return err
			}
		}
		taken, err := p.takeBackup(ctx, scope, p.BackupDir)
		if err != nil {
			return err
		}
		defer taken.Close()
		where, err := p.keep(ctx, job, scope, taken)
		if err != nil {
			return backupFailed(err)
		}
		job.Emit(event.Event{Kind: event.Note, Text: "The backup is " + where})
		return nil
	}
	return planned
}

func (p *preparation) keep(ctx context.Context, job *step.Job, scope converge.Scope, taken *backup.Backup) (where string, err error) {
	if p.BackupDir == "" {
		return etcd.KeepOnControlPlanes(ctx, job, scope, taken)
	}
	// What a killed run has left holds the keys too.
	leftovers, _ := filepath.Glob(filepath.Join(p.BackupDir, "."+taken.Identity()+"-*.partial"))
	for _, path := range leftovers {
		_ = os.Remove(path) // the backup does not depend on it
	}
	where = filepath.Join(p.BackupDir, fmt.Sprintf("%s-%s-%s.tar.gz", taken.Identity(), taken.Version.Tag(), taken.Taken.Format("20060102-150405")))
	return where, taken.Save(where)
}

func (p *preparation) backupNote() string {
	if p.BackupDir != "" {
		return "The backup from before the upgrade is in " + p.BackupDir + ". It holds the cluster's keys: keep it safe, or delete it."
	}
	return "The backup from before the upgrade is on the control planes, in " + spec.UpgradeBackupDir + ". `kubejet etcd restore HOST:PATH` reads it from there."
}
