package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	planes, workers = numbered("cp", 1, 3), numbered("w", 1, 2)
	nodes           = slices.Concat(planes, workers)
	// joiners are the workers that are added, and taken out again so that each operation starts from five nodes.
	joiners = []struct {
		operation string
		hosts     []string
	}{{"add a worker", numbered("w", 3, 3)}, {"add five workers", numbered("w", 4, 8)}}
)

const (
	newPlane = "cp4"
	bridge   = "kube_network_plugin: bridge\n"
	// Both sides move etcd to 3.6 with this minor.
	oldVersion, newVersion, newEtcd = "1.33.4", "1.34.3", "etcd_version: 3.6.17\n"
	byScript                        = " by the script"
)

// operations times kubejet and an expert's bare kubeadm script, in turn on the same blank hosts.
func (b *bench) operations(ctx context.Context) ([]row, error) {
	for range b.rounds {
		for _, side := range []func(context.Context) error{b.withKubejet, b.withScript, b.withBundle} {
			if err := side(ctx); err != nil {
				return nil, err
			}
		}
	}
	if b.picture != "" {
		if err := draw(b.traceOf("install"), b.picture); err != nil {
			return nil, err
		}
	}
	rows := []row{
		b.againstScript("install", 0.6), b.againstScript("add a worker", 1), b.againstScript("add five workers", 1.3), b.againstScript("add a control plane", 0.7),
		b.times("remove a worker", "add a worker", 0.25),
		b.times("change a flag of the API server", "install", 1.2), b.times("certs renew", "install", 1), b.times("etcd restore", "install", 1),
		b.times("idle apply", "install"+byScript, 0.01), b.times("plan", "install"+byScript, 0.01), b.times("status", "install"+byScript, 0.01),
		b.times("install from a bundle", "install", 1.2),
	}
	return append(rows, b.floors("install", "add a worker", "add five workers", "add a control plane")...), nil
}

func (b *bench) againstScript(operation string, target float64) row {
	return b.times(operation, operation+byScript, target)
}

func (b *bench) floors(operations ...string) (rows []row) {
	for _, operation := range operations {
		rows = append(rows, b.floor(operation, operation+byScript), b.floor(operation+byScript, operation+byScript))
	}
	return rows
}

func (b *bench) withKubejet(ctx context.Context) error {
	t := b.newTrial(ctx, nodes...)
	t.use(bridge, oldVersion)
	t.list(planes, workers)
	t.timed("install", "apply", "--yes")
	t.settle()
	t.timed("idle apply", "apply", "--yes")
	t.timed("plan", "plan")
	t.timed("status", "status")
	for _, added := range joiners {
		t.boot(added.hosts...)
		t.list(planes, slices.Concat(workers, added.hosts))
		t.timed(added.operation, slices.Concat([]string{"node", "add", "--yes"}, added.hosts)...)
		t.pause(5 * time.Second)
		t.timed(strings.Replace(added.operation, "add", "remove", 1), slices.Concat([]string{"node", "remove", "--yes"}, added.hosts)...)
		t.discard(added.hosts...)
		t.list(planes, workers)
		t.settle()
	}
	t.restarts()

	t.boot(newPlane)
	t.list(append(slices.Clone(planes), newPlane), workers)
	t.settle()
	t.timed("add a control plane", "node", "add", "--yes", newPlane)
	return t.err
}

// restarts times the operations that restart every API server.
func (t *trial) restarts() {
	t.use(bridge+"event_ttl_duration: 3h\n", oldVersion)
	t.timed("change a flag of the API server", "apply", "--yes")
	t.settle()
	t.timed("certs renew", "certs", "renew", "--yes")
	t.settle()
	backup := filepath.Join(t.Dir, "backup.tgz")
	t.kubejet("etcd", "backup", backup)
	t.timed("etcd restore", "etcd", "restore", backup, "--yes", "--accept-data-loss")
}

func (b *bench) withScript(ctx context.Context) error {
	t := b.newTrial(ctx, nodes...)
	t.script("install", oldVersion, "install", planes, workers)
	t.settle()
	for _, added := range joiners {
		t.boot(added.hosts...)
		t.script(added.operation, oldVersion, "add", nodes, added.hosts)
		t.discard(added.hosts...)
		t.on(planes[0], "kubectl delete node "+strings.Join(added.hosts, " "))
		t.settle()
	}
	t.boot(newPlane)
	t.settle()
	t.script("add a control plane", oldVersion, "add-plane", nodes, []string{newPlane})
	return t.err
}

func (t *trial) script(operation, version, verb string, present, others []string) {
	numbers := func(names []string) (list string) {
		for _, name := range names {
			list += fmt.Sprint(" ", t.site.Host(name).Number)
		}
		return list[1:]
	}
	t.do(func() error {
		command := t.site.Script(t.ctx, "plain-kubeadm", verb, numbers(present), numbers(others))
		command.Env = append(os.Environ(), "KUBE_VERSION="+version)
		began, before := time.Now(), t.worked()
		if out, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("plain-kubeadm %s: %w\n%s", verb, err, out)
		}
		t.record(operation+byScript, time.Since(began), t.worked()-before)
		return t.err
	})
}

func (b *bench) withBundle(ctx context.Context) error {
	t := b.newTrial(ctx, nodes...)
	t.use(bridge, oldVersion)
	t.list(planes, workers)
	bundle := t.bundle()
	t.timed("install from a bundle", "apply", "--yes", "--bundle", bundle)
	return t.err
}

func (t *trial) bundle() string {
	path := filepath.Join(t.Dir, "site.tar")
	t.kubejet("bundle", "create", path)
	return path
}
