package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Backup saves etcd's data and the cluster's keys in a file. It changes nothing that runs, and so takes no lock.
// With no quorum it gives a salvage, and an error beside it.
func (s *Session) Backup(ctx context.Context, path string) (*backup.Backup, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	site, err := s.surveyInstalled(ctx, s.core())
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	s.readEtcd(ctx, site)
	scope, _ := s.scope(site, s.Inventory.Resolver(site, true), nil) // a broken setting must not stand in the way of a backup
	if problem := preflight.WrongData(site, s.etcdHosts(site)); problem != nil && !etcd.HasQuorum(scope) {
		return nil, problem
	}
	earlier, err := earlierBackup(path, site)
	if err != nil {
		return nil, err
	}
	s.warn(slices.Concat(leftOut(site), expiring(site), s.restoreWarnings(ctx, site)))
	s.Emit(event.Event{Kind: event.Phase, Text: "Saving the snapshot"})
	taken, err := s.takeBackup(ctx, scope, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer taken.Close()
	if taken.Salvaged {
		return saveSalvage(taken, path, site)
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
	if s.takeOver(ctx, scope, nil) == nil {
		s.recordData(ctx, site, taken.Data.EtcdData)
	}
	return taken, nil
}

// earlierBackup is the data of the backup that a new one at this path would replace, or the zero value.
func earlierBackup(path string, site *facts.Site) (facts.EtcdData, error) {
	if _, err := os.Lstat(path); err != nil {
		return facts.EtcdData{}, nil // if the folder is at fault, saving says so
	}
	old, err := backup.Open(path)
	if err == nil {
		defer old.Close()
	}
	if err != nil || old.Identity() != site.Identity() {
		return facts.EtcdData{}, &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is no backup of this cluster", Next: "Choose another name."}
	}
	return old.Data.EtcdData, nil
}

// takeBackup judges the snapshot itself, and not only what etcd said before it was taken.
func (s *Session) takeBackup(ctx context.Context, scope converge.Scope, dir string) (*backup.Backup, error) {
	taken, err := etcd.Take(ctx, s.env(), scope, dir)
	if err != nil {
		return nil, backupFailed(err)
	}
	why := scope.Site.Misfit(taken.Data.EtcdData)
	// A survivor that is behind may be all that is left, and its salvage says how old it is.
	if why == "" || taken.Salvaged && taken.Data.Installed || slices.Contains(s.Waived, preflight.WrongDataID) {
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
func saveSalvage(taken *backup.Backup, path string, site *facts.Site) (*backup.Backup, error) {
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
	if why := site.Misfit(taken.Data.EtcdData); why != "" {
		problem.Detail = "its data " + why
	}
	return taken, problem
}

// restoreWarnings name the members that could not be restored as things are: they lack etcd's tools, and the mirror does not give them.
func (s *Session) restoreWarnings(ctx context.Context, site *facts.Site) (warnings []*fail.Problem) {
	if !site.HostEtcd {
		return nil
	}
	scope, _ := s.scope(site, s.Inventory.Resolver(site, true).WithControlPlanes(), s.joined(site, s.etcdHosts(site))) // what is broken shows below
	for _, t := range scope.EtcdTargets() {
		if !etcd.LacksRestoreTool(t) {
			continue
		}
		if err := s.Store.Fetch(ctx, t.Programs.Etcd, t.Vantage(s.env())); err != nil {
			warnings = append(warnings, &fail.Problem{
				ID: "restore-tool-missing", Host: t.Name, Cause: "a restore would fail there, since it has no etcdutl and etcd's release file cannot be had",
				Detail: fail.List(err)[0].Cause, Next: "Put that file on the mirror.",
			})
		}
	}
	return warnings
}

// OpenBackup reads a file of this machine or, written as HOST:PATH, of a host. A plain snapshot gets the keys that the control planes have.
func (s *Session) OpenBackup(ctx context.Context, name string) (*backup.Backup, error) {
	opened, err := s.readBackup(ctx, name)
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if !opened.Data.Installed {
		err = &fail.Problem{ID: "backup-empty", Cause: name + " was taken of an empty etcd, and holds no cluster", Next: "Use an older backup."}
	} else if opened.Keys == nil {
		err = s.addKeys(ctx, opened)
	}
	if err != nil {
		opened.Close()
		return nil, fail.Default(fail.Refused, err)
	}
	return opened, nil
}

func (s *Session) readBackup(ctx context.Context, name string) (*backup.Backup, error) {
	host, path, isRemote := strings.Cut(name, ":")
	if !isRemote || !s.Inventory.Has(host) {
		return backup.Open(name)
	}
	site, err := s.survey(ctx, []string{host})
	if err = cmp.Or(err, site.Unreachable[host]); err != nil {
		return nil, err
	}
	content := remote.Open(ctx, s.hosts[host], path)
	defer content.Close()
	return backup.Read(content, name, "")
}

func (s *Session) addKeys(ctx context.Context, snapshot *backup.Backup) error {
	site, err := s.survey(ctx, s.core())
	if err != nil {
		return err
	}
	scope, _ := s.scope(site, s.Inventory.Resolver(site, true), nil) // the restore reports a broken setting
	if err := etcd.AddKeys(ctx, s.env(), scope, snapshot); err != nil {
		return &fail.Problem{
			ID: "keys-missing", Cause: snapshot.Path + " is a plain snapshot, which needs its cluster's keys from a control plane", Detail: err.Error(),
			Next: "Check that the snapshot is of this cluster, and list a control plane that still has " + spec.PKIDir + ". With none left, only a backup of kubejet's helps.",
		}
	}
	return nil
}
