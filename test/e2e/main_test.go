//go:build lab

// Package e2e runs the built kubejet against real hosts in the lab. `make test` runs a few of them, and `make soak` the rest.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/kubejet/kubejet/test/cluster"
	"github.com/kubejet/kubejet/test/lab"
)

var (
	site    *lab.Site
	program string
	// running ends with Ctrl-C, which fails the tests quickly and so lets the lab be taken down.
	running context.Context
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	var stop context.CancelFunc
	running, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "kubejet-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if program, err = cluster.Build(running, dir); err != nil {
		return 0, err
	}
	if site, err = lab.Start(running); err != nil {
		return 0, err
	}
	code := m.Run()
	repeatFailures()
	if code != 0 && os.Getenv("KUBEJET_LAB_KEEP") != "" {
		return code, nil
	}
	return code, site.Close()
}
