package op

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Backup saves etcd's data and the cluster's keys in a file. It changes nothing that runs, and so takes no lock.
// With no quorum it gives a salvage, and an error beside it.
func Backup(ctx context.Context, c engine.Command, path string) (*backup.Backup, error) {
	c.Announce("Reading the hosts")
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Core(), Etcd: true})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	scope, _ := asRunning(c, seen) // a broken setting must not stand in the way of a backup
	if problem := preflight.WrongData(seen.Site, seen.EtcdHosts()); problem != nil && !etcd.HasQuorum(scope) {
		return nil, problem
	}
	earlier, err := earlierBackup(path, seen)
	if err != nil {
		return nil, err
	}
	c.Warn(seen.LeftOut(), preflight.Expiring(seen.Site), restoreWarnings(ctx, c, seen))
	c.Announce("Saving the snapshot")
	taken, err := takeBackup(ctx, c, seen, scope, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer taken.Close()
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
	}
	return taken, nil
}

// earlierBackup is the data of the backup that a new one at this path would replace, or the zero value.
func earlierBackup(path string, seen *observe.Snapshot) (facts.EtcdData, error) {
	if _, err := os.Lstat(path); err != nil {
		return facts.EtcdData{}, nil // if the folder is at fault, saving says so
	}
	old, err := backup.Open(path)
	if err == nil {
		defer old.Close()
	}
	if err != nil || old.Identity() != seen.Identity() {
		return facts.EtcdData{}, &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is no backup of this cluster", Next: "Choose another name."}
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

// OpenBackup reads a file of this machine or, written as HOST:PATH, of a host. A plain snapshot gets the keys that the control planes have.
func OpenBackup(ctx context.Context, c engine.Command, name string) (*backup.Backup, error) {
	opened, err := readBackup(ctx, c, name)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if !opened.Data.Installed {
		err = &fail.Problem{ID: "backup-empty", Cause: name + " was taken of an empty etcd, and holds no cluster", Next: "Use an older backup."}
	} else if opened.Keys == nil {
		err = addKeys(ctx, c, opened)
	}
	if err != nil {
		opened.Close()
		return nil, fail.Default(fail.Refused, err)
	}
	return opened, nil
}

func readBackup(ctx context.Context, c engine.Command, name string) (*backup.Backup, error) {
	host, path, isRemote := strings.Cut(name, ":")
	if !isRemote || !c.Inventory.Has(host) {
		return backup.Open(name)
	}
	seen, err := c.Survey(ctx, observe.Request{Hosts: []string{host}})
	if err = cmp.Or(err, seen.Unreachable[host]); err != nil {
		return nil, err
	}
	content := remote.Open(ctx, seen.Runners[host], path)
	defer content.Close()
	return backup.Read(content, name, "")
}

func addKeys(ctx context.Context, c engine.Command, snapshot *backup.Backup) error {
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Core()})
	if err != nil {
		return err
	}
	scope, _ := asRunning(c, seen) // the restore reports a broken setting
	if err := etcd.AddKeys(ctx, c.Env(seen), scope, snapshot); err != nil {
		return &fail.Problem{
			ID: "keys-missing", Cause: snapshot.Path + " is a plain snapshot, which needs its cluster's keys from a control plane", Detail: err.Error(),
			Next: "Check that the snapshot is of this cluster, and list a control plane that still has " + spec.PKIDir + ". With none left, only a backup of kubejet's helps.",
		}
	}
	return nil
}
