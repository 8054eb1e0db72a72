package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// terminal returns a stream's file descriptor, and whether the stream is a terminal.
func terminal(stream any) (int, bool) {
	if watched, is := stream.(watchedStream); is {
		stream = watched.Writer
	}
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// width returns the terminal's width in columns, or 0 if the stream is not a terminal.
func width(stream any) int {
	descriptor, is := terminal(stream)
	if !is || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if columns, _, err := term.GetSize(descriptor); err == nil && columns > 0 {
		return columns
	}
	return 80
}

func (a *app) interactive() bool {
	_, is := terminal(a.streams.In)
	return is
}

// await reads an answer in the background, so that Ctrl-C ends the question.
func (a *app) await(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	ctx, cancel := a.interruptible(ctx)
	defer cancel()
	type reply struct {
		text []byte
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		text, err := read()
		replies <- reply{text, err}
	}()
	select {
	case reply := <-replies:
		return reply.text, reply.err
	case <-ctx.Done():
		return nil, fail.Default(fail.Refused, context.Cause(ctx))
	}
}

func (a *app) readLine() ([]byte, error) { return bufio.NewReader(a.streams.In).ReadBytes('\n') }

func (a *app) ask(ctx context.Context, question string) string {
	fmt.Fprint(a.streams.Err, question)
	answer, _ := a.await(ctx, a.readLine) // no answer is a no
	return strings.TrimSpace(string(answer))
}

func (a *app) agrees(ctx context.Context, question string) bool {
	answer := strings.ToLower(a.ask(ctx, question+" [y/N] "))
	return answer == "y" || answer == "yes"
}

// awaitEnter asks in the middle of a run, so its question goes above the progress bar.
func (a *app) awaitEnter(ctx context.Context, question string) error {
	a.asking.Lock()
	defer a.asking.Unlock()
	a.emit(event.Event{Kind: event.Note, Text: question})
	_, err := a.await(ctx, a.readLine)
	return err
}

func (a *app) askSecret(ctx context.Context, what string) ([]byte, error) {
	descriptor, is := terminal(a.streams.In)
	if !is {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "no-terminal", Cause: "there is no terminal to ask for the " + what,
			Next: "Use --connection-password-file, --become-password-file or --vault-password-file.",
		}
	}
	// An interrupted read would leave the echo off.
	if state, err := term.GetState(descriptor); err == nil {
		defer term.Restore(descriptor, state) //nolint:errcheck // Nothing more can be done for the terminal.
	}
	fmt.Fprintf(a.streams.Err, "%s: ", what)
	defer fmt.Fprintln(a.streams.Err)
	return a.await(ctx, func() ([]byte, error) { return term.ReadPassword(descriptor) })
}
