// Command bench times kubejet in the lab, and judges ratios from the one run against their targets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/kubejet/kubejet/test/cluster"
	"github.com/kubejet/kubejet/test/lab"
)

var parts = map[string]func(*bench, context.Context) ([]row, error){
	"operations": (*bench).operations, "upgrade": (*bench).upgrades, "commands": (*bench).otherCommands,
	"big": (*bench).bigCluster, "many": (*bench).manyHosts, "far": (*bench).farHosts, "bundle": (*bench).bundleForMany,
}

func main() {
	b := &bench{seconds: map[string]series{}, work: map[string]series{}, megabytes: map[string]series{}}
	flag.IntVar(&b.rounds, "rounds", 3, "how often to time each operation")
	flag.StringVar(&b.picture, "picture", "", "where to draw the timeline of an install")
	flag.StringVar(&b.traces, "traces", "", "a folder for the trace of each timed command")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q: give some of %v", name, slices.Sorted(maps.Keys(parts)))
		}
	}
	if len(names) == 0 || b.rounds < 1 {
		return errors.New("give at least one part, and at least one round")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "kubejet-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.traces == "" {
		b.traces = b.dir
	}
	if b.program, err = cluster.Build(ctx, b.dir); err != nil {
		return err
	}
	var missed []string
	for _, name := range names {
		rows, err := b.inLab(ctx, name)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s: medians of %d round(s) on %d cores, with the least and the most\n", name, b.rounds, runtime.NumCPU())
		missed = append(missed, judge(os.Stdout, rows)...)
	}
	if len(missed) > 0 {
		return errors.New("these miss their targets: " + strings.Join(missed, "; "))
	}
	return nil
}

// inLab runs a part in a lab of its own.
func (b *bench) inLab(ctx context.Context, part string) (rows []row, err error) {
	if err := os.Setenv("KUBEJET_LAB_DISK", diskFor[part]); err != nil {
		return nil, err
	}
	if b.site, err = lab.Start(ctx); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.site.Close()) }()
	return parts[part](b, ctx)
}

// diskFor has the parts whose hosts' disks do not fit into memory.
var diskFor = map[string]string{"bundle": "48G"}
