// Package timers gives control planes the systemd timers that the inventory asks for: etcd backups, and the renewal of certificates.
package timers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// timer is a systemd timer that runs a script from assets/host. It is turned off if Calendar is empty.
type timer struct {
	Description, Calendar string
	// Spread keeps the control planes from all starting at once.
	Spread  string
	Command []string

	unit, script, variable string
}

// Plan is the steps for one node.
func Plan(t converge.Target) step.Plan {
	if !t.ControlPlane {
		return nil
	}
	backups := timer{
		Description: "etcd backups", Spread: "1min", unit: spec.BackupTimer, script: "etcd-backup", variable: "kubejet_etcd_backup_schedule",
	}
	if schedule := t.Cluster.Etcd.Backups; schedule != nil {
		backups.Calendar, backups.Command = schedule.Calendar, []string{
			t.BinDir, t.EtcdDir, cmp.Or(t.Cluster.ControlPlane.SiteKeys(), "none"), schedule.Dir, strconv.Itoa(schedule.Keep),
		}
	}
	renewal := timer{
		Description: "certificate renewal", Calendar: t.Cluster.ControlPlane.RenewAt, Spread: "30min", Command: []string{t.BinDir, strconv.Itoa(t.APIPort)},
		unit: spec.RenewalTimer, script: "renew-on-timer", variable: "auto_renew_certificates_systemd_calendar",
	}
	return slices.Concat(backups.plan(t), renewal.plan(t))
}

func (m timer) plan(t converge.Target) step.Plan {
	unit := m.unit + ".timer"
	part := converge.Part{Name: m.unit, Title: "schedule " + m.Description, Prune: true, Unchecked: true, Requires: t.Conditions(step.APIReachable)}
	if m.Calendar == "" {
		part.Title = "stop the timer for " + m.Description
		part.Before = func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `systemctl -q disable --now "$1" 2>/dev/null || true`, unit)
		}
		return part.Plan(t)
	}
	// If kubespray's timer of the same name is active on an adopted node, leave it: it does the same job.
	if t.Keeps(facts.HostSetup) && t.Seen.Owned[m.unit] == nil && t.Seen.Units[unit].Active {
		return nil
	}
	script := "/etc/kubejet/" + m.script + ".sh"
	for i, word := range m.Command {
		m.Command[i] = render.UnitWord(word)
	}
	m.Command = append([]string{"/bin/sh", "-eu", script}, m.Command...)
	part.Files = []converge.File{
		{Path: script, Content: []byte(render.Script(m.script)), Secret: true},
		{Path: spec.UnitDir + "/" + m.unit + ".service", Content: render.Template("timer.service", m)},
		{Path: spec.UnitDir + "/" + unit, Content: render.Template("timer.timer", m)},
	}
	if seen := t.Seen.Units[unit]; seen.Installed && (!seen.Active || !seen.Enabled) {
		part.Faults = []step.Change{converge.Fault(unit + " is off")}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.Do(ctx, `systemctl daemon-reload; systemctl -q enable "$1"; systemctl restart "$1"`, unit)
	}
	part.Try = m.tryCalendar
	return part.Plan(t)
}

func (m timer) tryCalendar(ctx context.Context, job *step.Job) error {
	err := job.Do(ctx, `systemd-analyze calendar -- "$1"`, m.Calendar)
	exit, failed := errors.AsType[*remote.ExitError](err)
	if !failed {
		return err
	}
	return &fail.Problem{
		Kind: fail.Usage, ID: "variable-invalid", Cause: m.variable + " is " + strconv.Quote(m.Calendar) + ", which systemd does not understand",
		Detail: strings.TrimSpace(exit.Stderr), Next: "Write it like daily, or *-*-* 02:30.",
	}
}
