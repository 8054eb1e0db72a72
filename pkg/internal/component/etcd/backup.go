package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Take makes a backup on this machine, in memory and in an unnamed file in dir. It writes nothing on the hosts, whose disks may be full.
// If etcd has no quorum, it salvages the database file of the member with the highest revision.
func Take(ctx context.Context, env step.Env, s converge.Scope, dir string) (taken *backup.Backup, err error) {
	taken = &backup.Backup{}
	taken.Taken, taken.Salvaged = time.Now().UTC().Truncate(time.Second), !HasQuorum(s)
	if taken.Salvaged {
		taken.Data, err = salvage(ctx, env, s, dir)
	} else {
		taken.Data, err = stream(ctx, env, s, dir)
	}
	if err != nil {
		return nil, err
	}
	if taken.Salvaged && !taken.Data.LastWrite.IsZero() {
		taken.Taken = taken.Data.LastWrite
	}
	if err := AddKeys(ctx, env, s, taken); err != nil {
		taken.Close()
		return nil, err
	}
	return taken, nil
}

// HasQuorum reports whether etcd has a quorum: a reached member is healthy or reports only NOSPACE, or etcd is a host service and the API works.
func HasQuorum(s converge.Scope) bool {
	return s.Cluster.Etcd.OnHost && s.Site.API != nil || slices.ContainsFunc(s.EtcdHosts(), hasQuorum)
}

func hasQuorum(t converge.Target) bool {
	return t.Seen.Health.Etcd || strings.Contains(t.Seen.Health.EtcdReason, "NOSPACE")
}

// stream downloads a snapshot from the first member that gives one.
// It dials each member from its own host, and then from a control plane, which can reach members whose SSH is down.
func stream(ctx context.Context, env step.Env, s converge.Scope, dir string) (snapshot *backup.Snapshot, errs error) {
	type source struct{ host, address string }
	var sources []source
	for _, t := range s.EtcdHosts() {
		if hasQuorum(t) {
			sources = append(sources, source{t.Name, "127.0.0.1"})
		}
	}
	for _, server := range s.Cluster.Etcd.Servers {
		sources = append(sources, source{s.Leader().Name, server.String()})
	}
	for _, from := range sources {
		err := etcdclient.From(ctx, env.Hosts[from.host], from.address, func(client etcdclient.Client) error {
			return client.Snapshot(ctx, func(data io.Reader) (err error) {
				snapshot, err = backup.ReadSnapshot(data, dir)
				return err
			})
		})
		if _, isLocal := errors.AsType[*fs.PathError](err); err == nil || isLocal {
			return snapshot, err
		}
		errs = errors.Join(errs, err)
	}
	return nil, errs
}

// salvage copies each member's database file and keeps the one with the highest revision; a file's time only says when its host last ran.
// Copying is safe: a member that has restarted without a quorum answers no client and accepts no write, so its file does not change.
func salvage(ctx context.Context, env step.Env, s converge.Scope, dir string) (furthest *backup.Snapshot, errs error) {
	for _, t := range s.EtcdHosts() {
		found, err := readDatabase(ctx, env.Hosts[t.Name], t.EtcdDir+"/member/snap/db", dir)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", t.Name, err))
			continue
		}
		if furthest == nil || found.Installed && !furthest.Installed || found.Installed == furthest.Installed && found.Revision > furthest.Revision {
			furthest, found = found, furthest
		}
		if found != nil {
			found.Close()
		}
	}
	if furthest == nil {
		return nil, errors.Join(errors.New("no host that was reached has a sound copy of etcd's data"), errs)
	}
	return furthest, nil
}

func readDatabase(ctx context.Context, host remote.Runner, path, dir string) (*backup.Snapshot, error) {
	content := remote.Open(ctx, host, path)
	defer content.Close()
	return backup.ReadSnapshot(content, dir)
}

// AddKeys adds the cluster's keys and record to a backup. It takes them from the first control plane that has a complete set of keys for it.
func AddKeys(ctx context.Context, env step.Env, s converge.Scope, to *backup.Backup) error {
	errs := errors.New("no control plane that was reached has all of the cluster's keys")
	for _, t := range s.ControlPlanes() {
		err := addKeysOf(ctx, env, s, t, to)
		if err == nil {
			return nil
		}
		errs = errors.Join(errs, fmt.Errorf("%s: %w", t.Name, err))
	}
	return errs
}

func addKeysOf(ctx context.Context, env step.Env, s converge.Scope, controlPlane converge.Target, to *backup.Backup) error {
	siteKeys, served := cmp.Or(s.Cluster.ControlPlane.SiteKeys(), s.Site.Record.SiteKeys), spec.PKIDir+"/apiserver.crt"
	files, err := probe.Files(ctx, env.Hosts[controlPlane.Name], append(backup.KeyPaths(), siteKeys, served)...)
	if err != nil {
		return err
	}
	// A control plane that runs no etcd member lacks the key of etcd's CA, so read it from a host that has it.
	if holder, held := CAHolder(s); held && !holdsCA(controlPlane) {
		more, err := probe.Files(ctx, env.Hosts[holder.Name], spec.EtcdCAKey)
		if err != nil {
			return err
		}
		maps.Copy(files, more)
	}
	to.Keys, to.SiteKeys, to.Served, to.Record = map[string][]byte{}, files[siteKeys].Content, files[served].Content, s.Site.Record
	for _, path := range backup.KeyPaths() {
		if len(files[path].Content) > 0 && (s.Site.HostEtcd || !strings.HasPrefix(path, spec.EtcdCertDir)) {
			to.Keys[path] = files[path].Content
		}
	}
	if to.Keys[spec.CAKey] == nil && s.Site.CAKeyHeld() {
		return errors.New("pki/ca.key is missing")
	}
	to.Kubernetes, to.Etcd = cmp.Or(to.Kubernetes, s.Site.Version.Tag()), versionOf(s, controlPlane)
	return to.Check()
}

// versionOf returns etcd's version: the image tag for a static pod, or the release version for a host service.
func versionOf(s converge.Scope, controlPlane converge.Target) string {
	if !s.Site.HostEtcd {
		return controlPlane.Seen.PodTag(spec.Etcd)
	}
	for _, t := range s.EtcdHosts() {
		if version := t.Seen.EtcdVersion(); version != (spec.Version{}) {
			return version.String()
		}
	}
	return s.Site.Record.Versions["etcd_version"]
}
