package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/kubejet/kubejet/test/cluster"
	"github.com/kubejet/kubejet/test/lab"
)

type bench struct {
	site                          *lab.Site
	program, dir, picture, traces string
	rounds                        int
	// These hold each measurement under its name. work is the processor time of the whole machine, and so of all hosts.
	seconds, work, megabytes map[string]series
}

// trial is a list of actions by one operator. After the first failure the rest do nothing.
type trial struct {
	*bench
	cluster.Workstation
	ctx context.Context
	err error
}

// newTrial starts with blank hosts and an empty home, so that downloads are part of what is timed.
func (b *bench) newTrial(ctx context.Context, hosts ...string) *trial {
	t := &trial{bench: b, ctx: ctx, Workstation: cluster.Workstation{Site: b.site, Program: b.program}}
	t.Dir, t.err = os.MkdirTemp(b.dir, "")
	t.do(func() error { return b.site.Clear(ctx) })
	t.boot(hosts...)
	return t
}

func (t *trial) do(action func() error) {
	if t.err == nil {
		t.err = action()
	}
}

func (t *trial) boot(hosts ...string) {
	t.do(func() error {
		_, err := t.site.Boot(t.ctx, hosts...)
		return err
	})
}

func (t *trial) discard(hosts ...string) {
	for _, name := range hosts {
		t.do(func() error { return t.site.Host(name).Remove(t.ctx) })
	}
}

func (t *trial) on(host, script string) (out string) {
	t.do(func() (err error) {
		out, err = t.site.Host(host).Run(t.ctx, "export KUBECONFIG=/etc/kubernetes/admin.conf\n"+script)
		return err
	})
	return strings.TrimSpace(out)
}

func (t *trial) write(name, content string) { t.do(func() error { return t.Write(name, content) }) }

func (t *trial) list(planes, workers []string) {
	t.do(func() error { return t.List(planes, workers) })
}

// use points the inventory at the mirror, with kube_version at the last of the minors.
func (t *trial) use(more string, minors ...string) {
	t.do(func() error {
		vars, err := t.site.UpgradeVars(t.ctx, minors...)
		return errors.Join(err, t.Write("group_vars/all.yml", vars), t.Write("group_vars/k8s_cluster.yml", more))
	})
}

// settle lets the cluster finish its work, so that one operation does not pay for the one before.
func (t *trial) settle() { t.pause(15 * time.Second) }

func (t *trial) pause(length time.Duration) {
	t.do(func() error {
		select {
		case <-time.After(length):
		case <-t.ctx.Done():
		}
		return t.ctx.Err()
	})
}

func (t *trial) kubejet(args ...string) (result cluster.Result) {
	t.do(func() (err error) {
		if result, err = t.Run(t.ctx, nil, args...); err == nil && result.Code != 0 {
			err = fmt.Errorf("kubejet %s: %s", strings.Join(args, " "), result)
		}
		return err
	})
	return result
}

func (b *bench) traceOf(name string) string {
	return filepath.Join(b.traces, strings.ReplaceAll(name, " ", "-")+".json")
}

// timed runs kubejet, and keeps its time and memory under the name.
func (t *trial) timed(name string, args ...string) cluster.Result {
	before := t.worked()
	result := t.kubejet(append(args, "--trace", t.traceOf(name))...)
	if t.err == nil {
		t.record(name, result.Took, t.worked()-before)
		t.megabytes[name] = append(t.megabytes[name], float64(result.Memory)/1e6)
	}
	return result
}

// worked is the seconds for which the machine's cores have been busy.
func (t *trial) worked() (seconds float64) {
	t.do(func() error {
		proc, err := procfs.NewDefaultFS()
		if err != nil {
			return err
		}
		stat, err := proc.Stat()
		cores := stat.CPUTotal
		seconds = cores.User + cores.Nice + cores.System + cores.IRQ + cores.SoftIRQ
		return err
	})
	return seconds
}

func (b *bench) record(name string, took time.Duration, work float64) {
	b.seconds[name], b.work[name] = append(b.seconds[name], took.Seconds()), append(b.work[name], work)
	fmt.Fprintf(os.Stderr, "%s: %.2f s, and %.1f s of processor time\n", name, took.Seconds(), work)
}

// floor is the least time in which the machine's cores could do an operation's work, against the time of another.
func (b *bench) floor(own, other string) row {
	var least series
	for _, work := range b.work[own] {
		least = append(least, work/float64(runtime.NumCPU()))
	}
	return row{own + ", with no core ever idle", other, "s", least, b.seconds[other], noTarget}
}

// times compares two of the measured times.
func (b *bench) times(own, other string, target float64) row {
	return row{own, other, "s", b.seconds[own], b.seconds[other], target}
}

// numbered gives the hosts of a family, from one number to another.
func numbered(family string, from, to int) (names []string) {
	for n := from; n <= to; n++ {
		names = append(names, fmt.Sprint(family, n))
	}
	return names
}
