package ops

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Backup saves etcd's data and the cluster's keys in a file. It changes nothing that runs, and so takes no lock. It needs no quorum.
func (s *Session) Backup(ctx context.Context, path string) (*backup.Backup, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	site, err := s.surveyInstalled(ctx, s.core())
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if _, err := os.Lstat(path); err == nil {
		if old, err := backup.Open(path); err != nil || old.Identity() != site.Identity() {
			return nil, &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: path + " exists, and is no backup of this cluster", Next: "Choose another name."}
		}
	}
	scope, _ := s.scope(site, s.Inventory.Resolver(site, true), nil) // a broken setting must not stand in the way of a backup
	s.warn(slices.Concat(leftOut(site), expiring(site)))
	if !etcd.HasQuorum(scope) {
		s.warn([]*fail.Problem{{ID: "no-quorum", Cause: "etcd has no quorum, so the backup is one member's copy, and may lack the last writes"}})
	}
	s.Emit(event.Event{Kind: event.Phase, Text: "Saving the snapshot"})
	if err := s.takeOver(ctx, scope, s.joined(site, s.core())); err != nil {
		return nil, fail.Default(fail.Midway, err)
	}
	saved, err := save(ctx, s.env(), scope, path)
	return saved, fail.Default(fail.Midway, err)
}

// save tries each control plane, those with a healthy member first.
func save(ctx context.Context, env step.Env, scope converge.Scope, path string) (*backup.Backup, error) {
	planes := slices.DeleteFunc(scope.ControlPlanes(), converge.Target.Fresh)
	ailing := func(t converge.Target) int { return map[bool]int{true: 1}[t.RunsEtcd() && !t.Seen.Health.Etcd] }
	slices.SortStableFunc(planes, func(a, b converge.Target) int { return ailing(a) - ailing(b) })
	var errs error
	if len(planes) == 0 {
		errs = errors.New("no control plane that this version of kubejet may use was reached")
	}
	for _, t := range planes {
		saved, err := etcd.Save(ctx, env, scope, t, path)
		if err == nil {
			return saved, nil
		}
		if errs = errors.Join(errs, err); errors.As(err, new(*os.PathError)) {
			break
		}
	}
	return nil, &fail.Problem{
		ID: "backup-failed", Cause: "cannot save a backup in " + path, Detail: errs.Error(), Err: errs,
		Next: "Correct what the lines above name, then run the same command again.",
	}
}
