package op

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file writes the kubeconfig that kubeconfig_localhost asks for.

// planLocalKubeconfig is the step that writes it, unless the file that is there works for this cluster.
func planLocalKubeconfig(c engine.Command, seen *observe.Snapshot) (step.Plan, error) {
	path, err := c.Inventory.LocalKubeconfig()
	if path == "" || err != nil || !seen.Founding && seen.API == nil {
		return nil, err
	}
	if !seen.Founding && !seen.CAKeyHeld() {
		c.Emit.Warn(&fail.Problem{ID: "ca-missing", Cause: "the file of kubeconfig_localhost is left as it is, since no control plane has the CA's key"})
		return nil, nil
	}
	existing, err := os.ReadFile(path)
	change := step.Change{Action: step.Create, What: path + " on this machine"}
	if err == nil {
		if opensCluster(existing, seen) {
			return nil, nil
		}
		change = step.Change{Action: step.Update, What: change.What + ", whose present content moves to admin.conf.old"}
	}
	return step.Plan{{
		Name: "local-kubeconfig", Title: "write an administrator's kubeconfig", Changes: []step.Change{change},
		Requires: []step.Condition{step.APIUp, step.Verified},
		Run: func(ctx context.Context, _ *step.Job) error {
			running, err := surveyAPI(ctx, c)
			if err != nil {
				return err
			}
			kubeconfig, err := issueAdmin(ctx, c, running, 0)
			if err != nil {
				return err
			}
			if err := replaceKubeconfig(path, kubeconfig); err != nil {
				return &fail.Problem{
					ID: "kubeconfig-unwritten", Cause: "cannot write the kubeconfig that kubeconfig_localhost asks for: " + err.Error(),
					Next: "Set artifacts_dir to a folder that you may write to, then run the same command again.",
				}
			}
			return nil
		},
	}}, nil
}

// opensCluster reports whether a kubeconfig is for this cluster, and has not run out before the cluster's own.
func opensCluster(kubeconfig []byte, seen *observe.Snapshot) bool {
	credentials, err := kube.Credentials(kubeconfig)
	if err != nil || seen.Founding || !bytes.Equal(bytes.TrimSpace(credentials.CAData), bytes.TrimSpace(seen.CA)) {
		return false
	}
	if ours, err := kube.Credentials([]byte(seen.Hosts[seen.ControlPlanes()[0]].Text(spec.AdminConf))); err == nil && bytes.Equal(ours.CertData, credentials.CertData) {
		return true
	}
	certificates, err := cert.ParseCertsPEM(credentials.CertData)
	return err == nil && !probe.Certificate("", certificates[0]).Lapsing(time.Now())
}

// replaceKubeconfig keeps the file that was there, which may be the only way into another cluster.
func replaceKubeconfig(path string, kubeconfig []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if existing, err := os.ReadFile(path); err == nil && bytes.Equal(existing, kubeconfig) {
		return nil
	}
	if err := os.Rename(path, path+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, kubeconfig, 0o600)
}
