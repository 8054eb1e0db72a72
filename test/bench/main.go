// Command bench times kubejet beside an expert's bare kubeadm script, in turn on the same blank hosts, and judges the ratios.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/kubejet/kubejet/test/cluster"
	"github.com/kubejet/kubejet/test/lab"
)

var (
	planes  = []string{"cp1", "cp2", "cp3"}
	workers = []string{"w1", "w2"}
)

const newWorker = "w3"

// series is one operation's times, a round each.
type series []time.Duration

func (s series) median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) String() string {
	return fmt.Sprintf("%.1f s (%.1f to %.1f)", s.median().Seconds(), slices.Min(s).Seconds(), slices.Max(s).Seconds())
}

type bench struct {
	site                     *lab.Site
	program                  string
	install, add, idle       series
	scriptInstall, scriptAdd series
}

func main() {
	rounds := flag.Int("rounds", 3, "how often to time each operation")
	flag.Parse()
	if err := run(max(1, *rounds)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(rounds int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "kubejet-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{}
	if b.program, err = cluster.Build(ctx, dir); err != nil {
		return err
	}
	if b.site, err = lab.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.site.Close()) }()
	for round := range rounds {
		if err := b.kubejet(ctx, fmt.Sprint(dir, "/", round)); err != nil {
			return err
		}
		if err := b.script(ctx); err != nil {
			return err
		}
	}
	return b.judge()
}

func (b *bench) blankHosts(ctx context.Context) error {
	if err := b.site.Clear(ctx); err != nil {
		return err
	}
	_, err := b.site.Boot(ctx, slices.Concat(planes, workers, []string{newWorker})...)
	return err
}

// measure lets the cluster finish its start-up work first, so that one operation does not pay for the one before.
func measure(ctx context.Context, what string, times *series, settle time.Duration, operation func() error) error {
	select {
	case <-time.After(settle):
	case <-ctx.Done():
		return ctx.Err()
	}
	began := time.Now()
	if err := operation(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	*times = append(*times, time.Since(began))
	fmt.Fprintf(os.Stderr, "%s: %.1f s\n", what, time.Since(began).Seconds())
	return nil
}

const settleTime = 15 * time.Second

// kubejet starts with an empty home, so its downloads are part of the install.
func (b *bench) kubejet(ctx context.Context, dir string) error {
	station := cluster.Workstation{Site: b.site, Program: b.program, Dir: dir}
	vars, err := b.site.Vars(ctx, "")
	err = errors.Join(err, station.Write("group_vars/all.yml", vars+"kube_network_plugin: bridge\n"), station.List(planes, workers), b.blankHosts(ctx))
	command := func(args ...string) func() error {
		return func() error {
			result, err := station.Run(ctx, nil, append(args, "--yes")...)
			if err == nil && result.Code != 0 {
				err = errors.New(result.String())
			}
			return err
		}
	}
	if err == nil {
		err = measure(ctx, "kubejet installs", &b.install, 0, command("apply"))
	}
	if err == nil {
		err = measure(ctx, "kubejet has nothing to do", &b.idle, settleTime, command("apply"))
	}
	if err == nil {
		err = station.List(planes, append(slices.Clone(workers), newWorker))
	}
	if err == nil {
		err = measure(ctx, "kubejet adds a worker", &b.add, 0, command("node", "add", newWorker))
	}
	return err
}

func (b *bench) script(ctx context.Context) error {
	numbers := func(names ...string) (list string) {
		for _, name := range names {
			list += fmt.Sprint(" ", b.site.Host(name).Number)
		}
		return list[1:]
	}
	script := func(args ...string) func() error {
		return func() error {
			if out, err := b.site.Script(ctx, "plain-kubeadm", args...).CombinedOutput(); err != nil {
				return fmt.Errorf("%w\n%s", err, out)
			}
			return nil
		}
	}
	err := b.blankHosts(ctx)
	if err == nil {
		err = measure(ctx, "the script installs", &b.scriptInstall, 0, script("install", numbers(planes...), numbers(workers...)))
	}
	if err == nil {
		err = measure(ctx, "the script adds a worker", &b.scriptAdd, settleTime, script("add", numbers(slices.Concat(planes, workers)...), numbers(newWorker)))
	}
	return err
}

func (b *bench) judge() (missed error) {
	fmt.Printf("Medians of %d round(s) on %d cores, with the least and the most:\n\n", len(b.install), runtime.NumCPU())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "OPERATION\tKUBEJET\tAGAINST\tRATIO\tTARGET")
	for _, row := range []struct {
		operation, against string
		own, other         series
		target             float64
	}{
		{"install", "the script", b.install, b.scriptInstall, 0.8},
		{"add a worker", "the script", b.add, b.scriptAdd, 2.0},
		{"nothing to do", "its own install", b.idle, b.install, 0.02},
	} {
		ratio := row.own.median().Seconds() / row.other.median().Seconds()
		fmt.Fprintf(table, "%s\t%s\t%s, %s\t%.3f\t%g\n", row.operation, row.own, row.against, row.other, ratio, row.target)
		if ratio > row.target {
			missed = errors.Join(missed, fmt.Errorf("%s misses its target", row.operation))
		}
	}
	return errors.Join(table.Flush(), missed)
}
