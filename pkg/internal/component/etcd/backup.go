package etcd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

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
	if holder, held := CAHolder(s); held && !holdsCA(source) {
		authority, err := pki.Read(ctx, env.Hosts[holder.Name], spec.EtcdCACert, spec.EtcdCAKey)
		if err != nil {
			return nil, err
		}
		key = authority.Key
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
		Name: "etcd-backup", Script: render.Script("etcd-backup"), Args: []string{source.BinDir, source.EtcdDir}, Stdin: bytes.NewReader(key), Stdout: file,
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
