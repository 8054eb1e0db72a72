// Package cluster drives the built kubejet against the lab as a user would, for the end-to-end tests and the benchmark.
package cluster

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

// Build compiles kubejet into dir as a release is, and returns its path. KUBEJET names one that is built already.
func Build(ctx context.Context, dir string) (string, error) {
	if built := os.Getenv("KUBEJET"); built != "" {
		return filepath.Abs(built)
	}
	program := filepath.Join(dir, "kubejet")
	build := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/kubejet/kubejet/cmd/kubejet")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building kubejet: %w\n%s", err, out)
	}
	return program, nil
}

// Workstation is an operator's machine: a home folder and an inventory.
type Workstation struct {
	Site    *lab.Site
	Program string
	Dir     string
	// Stdin is what kubejet reads, or nil.
	Stdin *os.File
}

// Inventory is the path for -i.
func (w Workstation) Inventory() string { return filepath.Join(w.Dir, "inventory", "hosts.ini") }

// Write writes a file of the inventory.
func (w Workstation) Write(name, content string) error {
	path := filepath.Join(w.Dir, "inventory", name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// List writes the host list in the shape of kubespray's sample. With no members, etcd is on the control planes.
func (w Workstation) List(controlPlanes, workers []string, members ...string) error {
	section := func(names []string) (lines string) {
		for _, name := range names {
			lines += fmt.Sprintf("%s ansible_host=%s\n", name, w.Site.Host(name).Address)
		}
		return lines
	}
	etcd := "[etcd:children]\nkube_control_plane\n"
	if len(members) > 0 {
		etcd = "[etcd]\n" + section(members)
	}
	return w.Write("hosts.ini", "[kube_control_plane]\n"+section(controlPlanes)+"\n"+etcd+"\n[kube_node]\n"+section(workers))
}

// Result is a command that has ended.
type Result struct {
	Code           int
	Stdout, Stderr string
	Took           time.Duration
	// Memory is the most that the process held, in bytes.
	Memory int64
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d after %s\n%s%s", r.Code, r.Took.Round(time.Millisecond), r.Stdout, r.Stderr)
}

// Run runs kubejet with the inventory. If watch is not nil, it gets each line of progress as it comes.
func (w Workstation) Run(ctx context.Context, watch func(line string, process *os.Process), args ...string) (Result, error) {
	home := filepath.Join(w.Dir, "home")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return Result{}, err
	}
	command := w.Site.Command(ctx, w.Program, append([]string{"-i", w.Inventory()}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	var stdout, stderr bytes.Buffer
	if command.Stdout = &stdout; w.Stdin != nil {
		command.Stdin = w.Stdin
	}
	progress, err := command.StderrPipe()
	if err != nil {
		return Result{}, err
	}
	began := time.Now()
	if err := command.Start(); err != nil {
		return Result{}, err
	}
	for lines := bufio.NewReader(io.TeeReader(progress, &stderr)); err == nil; {
		var line string
		if line, err = lines.ReadString('\n'); watch != nil {
			watch(strings.TrimSpace(line), command.Process)
		}
	}
	if err, exit := command.Wait(), (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		return Result{}, err
	}
	memory := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	return Result{command.ProcessState.ExitCode(), stdout.String(), stderr.String(), time.Since(began), memory}, nil
}
