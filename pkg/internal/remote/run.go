package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Run runs the command as root and returns exactly its output. A non-zero exit is an *ExitError, and the output
// is returned with it. When ctx ends, Run returns at once and asks the command to stop.
func (h *Host) Run(ctx context.Context, command Command) (string, error) {
	script, err := scriptInput(command)
	if err != nil {
		return "", err
	}
	began := time.Now()
	var stderr tail
	ctx, alive, release := h.supervise(ctx, command, &stderr)
	defer release()
	started, err := h.takeShell(ctx)
	if err != nil {
		return "", orHung(ctx, err)
	}

	var captured capture
	stdout := newValve(&captured)
	if command.Stdout != nil {
		stdout = newValve(command.Stdout)
	}
	if command.Stdin != nil {
		command.Stdin = io.TeeReader(command.Stdin, alive)
	}
	code, err := started.run(ctx, script, command, io.MultiWriter(stdout, alive), io.MultiWriter(&stderr, alive))
	err = orHung(ctx, err)
	stdout.shut()
	if err != nil {
		h.terminate(started)
	}

	record := Record{Host: h.Name(), Name: command.Name, Duration: time.Since(began), Code: code}
	output := ""
	if err == nil {
		output = captured.String()
	}
	if !command.Secret {
		record.Stdout, record.Stderr = output, stderr.String()
	}
	if log := h.pool.options.Log; log != nil {
		log(record)
	}
	if code > 0 {
		err = &ExitError{Host: h.Name(), Name: command.Name, Code: code, Stderr: stderr.String()}
	}
	return output, err
}

// orHung gives the watchdog's error in place of the bare cancellation that it has caused.
func orHung(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errHung) {
		return cause
	}
	return err
}

// run gives the shell its script, and returns the exit code, or -1 and an error.
func (l *launch) run(ctx context.Context, script string, command Command, stdout, stderr io.Writer) (int, error) {
	shell := l.shell
	broken := make(chan error, 2)
	returned := make(chan struct{})
	defer close(returned)
	go func() {
		if err := feed(shell.stdin, script, command.Stdin, returned); err != nil {
			broken <- fmt.Errorf("%s: reading the input of %s: %w", l.link.host, command.Name, err)
		}
	}()
	finished := make(chan struct{})
	go func() {
		var copying sync.WaitGroup
		copying.Go(func() { _, _ = io.Copy(stderr, shell.stderr) })
		if _, err := io.Copy(stdout, shell.stdout); err != nil {
			broken <- fmt.Errorf("%s: writing the output of %s: %w", l.link.host, command.Name, err)
			return
		}
		copying.Wait()
		<-shell.done
		close(finished)
	}()

	select {
	case <-finished:
		return shell.code, shell.err
	case err := <-broken:
		return -1, err
	case <-ctx.Done():
		return -1, ctx.Err()
	case <-l.link.alive.Done():
		return -1, context.Cause(l.link.alive)
	}
}

// feed sends the script and then its input. It returns only read errors, since a script may exit without reading. After a read error stdin stays
// open, so that the script is stopped before it can take partial input for the whole.
func feed(stdin io.WriteCloser, script string, input io.Reader, abandoned <-chan struct{}) error {
	source := &errorTrap{reader: strings.NewReader(script), abandoned: abandoned}
	if input != nil {
		source.reader = io.MultiReader(source.reader, input)
	}
	_, _ = io.Copy(stdin, source)
	if source.err == nil {
		_ = stdin.Close()
	}
	return source.err
}
