//go:build !race

package timers_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/timers"
	"github.com/kubejet/kubejet/pkg/internal/fake/bench"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const service = spec.UnitDir + "/" + spec.BackupTimer + ".service"

func TestSimulatedATimerIsStartedAndLaterStoppedBeforeItsFilesGo(t *testing.T) {
	bench.With(t, "", func(t *testing.T, c *bench.Cluster) {
		c.Set("{kubejet_etcd_backup_schedule: daily, kubejet_etcd_backup_dir: /srv/backups}")
		c.Idle(timers.Plan(c.Target("w1")))
		c.Holds(c.Do(timers.Plan(c.Target("cp1"))), "cp1 change", "systemctl restart", spec.BackupTimer+".timer")
		c.Holds(c.Host("cp1").Text(service), "ExecStart=/bin/sh -eu /etc/kubejet/etcd-backup.sh", "/srv/backups")

		c.Set(`kubejet_etcd_backup_schedule: ""`)
		c.Holds(c.Do(timers.Plan(c.Target("cp1"))), "disable --now", "cp1 change")
		c.Holds(c.Host("cp1").Text(service), "!ExecStart")
		c.Idle(timers.Plan(c.Target("cp1")))
	})
}
