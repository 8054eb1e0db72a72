package etcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Save has a control plane make a backup, and gives it its name on the operator's machine only once it is whole and verified.
// A file of that name becomes NAME.previous.
func Save(ctx context.Context, env step.Env, s converge.Scope, source converge.Target, path string) (*backup.Backup, error) {
	// A control plane with no member lacks this key.
	var key []byte
	if holder, held := caHolder(s); held && !holdsCA(source) {
		authority, err := pki.Read(ctx, env.Hosts[holder.Name], spec.EtcdCACert, spec.EtcdCAKey)
		if err != nil {
			return nil, err
		}
		key = authority.Key
	}
	snapshot, err := salvage(ctx, env, s, source)
	if err != nil {
		return nil, err
	}
	// The name is fixed, so that the next run takes the place of what a killed one left.
	partial := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	_ = os.Remove(partial) // if it is still there, the next line says so
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer os.Remove(partial)
	_, err = env.Hosts[source.Name].Run(ctx, remote.Command{
		Name: "etcd-backup", Script: render.Script("etcd-backup"), Stdin: bytes.NewReader(key), Stdout: file,
		Args: []string{source.BinDir, source.EtcdDir, cmp.Or(s.Cluster.ControlPlane.SiteKeys(), "none"), snapshot},
	})
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	saved, err := backup.Open(partial)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(path, path+".previous"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	saved.Path = path
	return saved, os.Rename(partial, path)
}

// HasQuorum reports whether a member that was reached is healthy, or says that only its quota is wrong.
func HasQuorum(s converge.Scope) bool {
	return slices.ContainsFunc(s.EtcdHosts(), func(t converge.Target) bool {
		return t.Seen.Health.Etcd || strings.Contains(t.Seen.Health.EtcdReason, "NOSPACE")
	})
}

// salvage copies etcd's data to a source that cannot take a snapshot itself, and gives its path there, or "none".
// That is a member's database if there is no quorum, and its snapshot if the source is of a foreign cluster and has no etcdctl.
func salvage(ctx context.Context, env step.Env, s converge.Scope, source converge.Target) (string, error) {
	const path = spec.StateDir + "/incoming/salvaged.db"
	if members := steady(s); s.Site.Foreign() && s.Site.HostEtcd && !source.Etcd && len(members) > 0 {
		member := members[0]
		return path, relay(ctx, env.Hosts[member.Name], env.Hosts[source.Name], path, remote.Command{
			Name: "etcd-snapshot", Script: render.Script("etcd-snapshot") + `cat "$3"; rm "$3"`, Args: []string{member.BinDir, member.EtcdDir, path},
		})
	} else if HasQuorum(s) {
		return "none", nil
	}
	var member converge.Target
	var newest int64
	for _, t := range s.EtcdHosts() {
		out, _ := env.Hosts[t.Name].Run(ctx, remote.Command{Name: "age of etcd's data", Script: `stat -c %Y "$1/member/snap/db"`, Args: []string{t.EtcdDir}})
		if written, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64); err == nil && written > newest {
			member, newest = t, written
		}
	}
	if member.Node == nil {
		return "", errors.New("no host that was reached has etcd's data")
	}
	return path, relay(ctx, env.Hosts[member.Name], env.Hosts[source.Name], path, remote.Command{Name: "etcd-salvage", Script: render.Script("etcd-salvage"), Args: []string{member.EtcdDir}})
}

// relay writes what a command prints on one host into a file of another.
func relay(ctx context.Context, from, to *remote.Host, path string, command remote.Command) error {
	data, sink := io.Pipe()
	defer data.Close()
	command.Stdout = sink
	go func() {
		_, err := from.Run(ctx, command)
		sink.CloseWithError(err)
	}()
	_, err := to.Run(ctx, remote.Command{Name: "take etcd's data", Script: `umask 077; cat >"$1"`, Args: []string{path}, Stdin: data})
	return err
}
