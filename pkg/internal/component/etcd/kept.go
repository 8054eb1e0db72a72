package etcd

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file handles the backups that are stored on control planes.

// KeepOnControlPlanes stores an upgrade's backup on the control planes, which hold the cluster's keys anyway, and returns its place as host:path.
// It succeeds if at least one control plane has stored it, and warns of the others.
func KeepOnControlPlanes(ctx context.Context, job *step.Job, s converge.Scope, taken *backup.Backup) (where string, err error) {
	file, err := backup.Scratch("")
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if err := taken.Write(io.MultiWriter(file, sum)); err != nil {
		return "", err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	path := fmt.Sprintf("%s/%s-%s.tar.gz", spec.UpgradeBackupDir, taken.Version.Tag(), taken.Taken.Format("20060102-150405"))
	controlPlanes := slices.DeleteFunc(s.ControlPlanes(), converge.Target.Fresh)
	errs := make([]error, len(controlPlanes))
	var sending sync.WaitGroup
	for i, t := range controlPlanes {
		sending.Go(func() {
			errs[i] = job.On(t.Name).DoScript(ctx, "keep-backup", io.NewSectionReader(file, 0, size), path, strconv.FormatInt(size, 10), hex.EncodeToString(sum.Sum(nil)))
		})
	}
	sending.Wait()
	first := slices.Index(errs, nil)
	if first < 0 {
		return "", errors.Join(errs...)
	}
	if err := errors.Join(errs...); err != nil {
		job.Emit.Warn(&fail.Problem{ID: "backup-failed", Cause: "not every control plane could keep the backup", Detail: err.Error(), Next: "Going on, since " + controlPlanes[first].Name + " has it."})
	}
	return controlPlanes[first].Name + ":" + path, nil
}

// Kept is a folder of a host that holds backups of kubejet's.
type Kept struct {
	Dir   string
	Count int
	// Newest is when the last of them was written, by the operator's clock.
	Newest time.Time
	// SiteMount is set if the folder is on a mount that the site has set up, such as a share of its backup server.
	SiteMount bool
}

// FindKept lists a host's folders that hold backups. It looks in the default folders, and in those that the inventory and the backup timer name.
func FindKept(ctx context.Context, host remote.Runner, t converge.Target) (found []Kept, err error) {
	dirs := []string{spec.BackupDir, spec.UpgradeBackupDir}
	if schedule := t.Cluster.Etcd.Backups; schedule != nil {
		dirs = append(dirs, schedule.Dir)
	}
	// The timer's command ends with the folder and the number to keep.
	if words := facts.CommandIn(t.Seen.Text(spec.UnitDir + "/" + spec.BackupTimer + ".service")); len(words) > 2 {
		dirs = append(dirs, words[len(words)-2])
	}
	out, err := host.Run(ctx, remote.Command{Name: "backups", Script: render.Script("backups"), Args: append([]string{"list"}, dirs...), Patience: time.Minute})
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(out))) {
		if words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4); len(words) == 4 {
			count, _ := strconv.Atoi(words[0]) // the script has counted
			newest, _ := strconv.ParseInt(words[2], 10, 64)
			found = append(found, Kept{Dir: words[3], Count: count, Newest: time.Unix(newest, 0).Add(-t.Seen.ClockOffset).UTC().Round(time.Second), SiteMount: words[1] == "mount"})
		}
	}
	return found, err
}

// PlanHandOver is the step that moves a leaving control plane's backups to one that stays, since they hold the CA's key and the host may be handed on.
func PlanHandOver(t converge.Target, kept []Kept, successor string) step.Plan {
	target := spec.BackupDir + "-from-" + t.Name
	planned := step.Step{Name: "backups", Host: t.Name, Title: "hand over its backups", Requires: t.Conditions(step.Drained), Provides: t.Conditions(step.Retired)}
	for _, each := range kept {
		change := step.Change{Action: step.Update, What: fmt.Sprintf("the backups in %s move to %s:%s", each.Dir, successor, target)}
		if each.SiteMount {
			change.What = fmt.Sprintf("the backups in %s stay, since that is a mount of the site's; they hold the cluster's keys, so unmount it before the host is handed on", each.Dir)
		}
		planned.Changes = append(planned.Changes, change)
	}
	if len(planned.Changes) == 0 {
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		for _, each := range kept {
			if each.SiteMount {
				continue
			}
			if err := move(ctx, job, each.Dir, successor, target); err != nil {
				return err
			}
		}
		return nil
	}
	return step.Plan{planned}
}

// move copies the backups in dir to the successor host, and deletes each file only after the successor has verified its size and checksum.
func move(ctx context.Context, job *step.Job, dir, successor, target string) error {
	list, err := job.Script(ctx, "backups", nil, "sums", dir)
	if err != nil {
		return err
	}
	for line := range strings.Lines(list) {
		var size, sum, name string
		if _, err := fmt.Sscan(line, &size, &sum, &name); err != nil {
			return err
		}
		content := remote.Open(ctx, job.Host, dir+"/"+name)
		err := job.On(successor).DoScript(ctx, "keep-backup", content, target+"/"+name, size, sum)
		if content.Close(); err == nil {
			err = job.Do(ctx, `rm "$1/$2"; rmdir "$1" 2>/dev/null || true`, dir, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
