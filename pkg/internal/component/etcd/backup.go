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

// Take makes a backup in this machine's memory and in a file with no name in dir. It writes nothing on any host, whose disks may be full.
// With no quorum it is a salvage: the database of the member that had come furthest.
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

// HasQuorum reports whether a member that was reached is healthy or says that only its quota is wrong, or the API works without one.
func HasQuorum(s converge.Scope) bool {
	return s.Cluster.Etcd.OnHost && s.Site.API != nil || slices.ContainsFunc(s.EtcdHosts(), hasQuorum)
}

func hasQuorum(t converge.Target) bool {
	return t.Seen.Health.Etcd || strings.Contains(t.Seen.Health.EtcdReason, "NOSPACE")
}

// stream tries each member from its own host, and then from the control planes, which reach those whose SSH is down.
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

// salvage goes by the revision. A file's time says only when its host last ran. A member that has restarted with no quorum
// answers no client, and takes no write either, so its file is at rest.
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

// AddKeys gives a snapshot the keys and the record of the first control plane that has all which belong to it.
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
	// A control plane with no member lacks this key.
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
	to.Kubernetes, to.Etcd = cmp.Or(to.Kubernetes, s.Site.Version.Tag()), versionOf(s, controlPlane)
	return to.Check()
}

// versionOf is etcd's, as its image's tag or its release has it.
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
