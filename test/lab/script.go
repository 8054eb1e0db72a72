package lab

import (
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
)

// findScripts looks for test/lab from the working folder upwards.
func findScripts() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		scripts := filepath.Join(dir, "test", "lab")
		if _, err := os.Stat(filepath.Join(scripts, "site")); err == nil {
			return scripts, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("test/lab not found: run this inside kubejet's checkout")
		}
		dir = filepath.Dir(dir)
	}
}

// Script returns a command for one of the lab's scripts, such as plain-kubeadm. When ctx ends, the
// script is killed along with its children; hosts and servers that it started live on.
func (s *Site) Script(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.scripts, name), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (s *Site) call(ctx context.Context, name string, args ...string) error {
	_, err := s.output(ctx, name, args...)
	return err
}

func (s *Site) output(ctx context.Context, name string, args ...string) (string, error) {
	return capture(ctx, s.Script(ctx, name, args...), name+" "+strings.Join(args, " "))
}

// capture returns cmd's stdout. An error holds the label, stderr and the *exec.ExitError.
func capture(ctx context.Context, cmd *exec.Cmd, label string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	if cmd.Stderr == nil {
		cmd.Stderr = io.Discard
	}
	cmd.Stderr = io.MultiWriter(cmd.Stderr, &stderr)
	err := cmd.Run()
	if err == nil {
		return stdout.String(), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return stdout.String(), fmt.Errorf("%s: %w: %s", label, err, bytes.TrimSpace(stderr.Bytes()))
}
