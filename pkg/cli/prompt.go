package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// terminal is the descriptor of a stream that is one.
func terminal(stream any) (int, bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// width is 0 off a terminal.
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

func (a *app) ask(ctx context.Context, question string) string {
	fmt.Fprint(a.streams.Err, question)
	answer, _ := a.await(ctx, func() ([]byte, error) { return bufio.NewReader(a.streams.In).ReadBytes('\n') }) // no answer is a no
	return strings.TrimSpace(string(answer))
}

// awaitEnter asks in the middle of a run, so its question goes above the progress bar.
func (a *app) awaitEnter(ctx context.Context, question string) error {
	a.asking.Lock()
	defer a.asking.Unlock()
	a.emit(event.Event{Kind: event.Note, Text: question})
	_, err := a.await(ctx, func() ([]byte, error) { return bufio.NewReader(a.streams.In).ReadBytes('\n') })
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

// passwordFile reads a password as Ansible does: from the file, or from its output if it is a script.
func (a *app) passwordFile(ctx context.Context, path string) ([]byte, error) {
	var content []byte
	var err error
	if path == "-" {
		content, err = bufio.NewReader(a.streams.In).ReadBytes('\n')
		if len(content) > 0 {
			err = nil
		}
	} else if content, err = os.ReadFile(path); err == nil && bytes.HasPrefix(content, []byte("#!")) && executable(path) {
		absolute, _ := filepath.Abs(path) // it has just been read
		content, err = exec.CommandContext(ctx, absolute).Output()
	}
	if err == nil {
		content, err = unicode.UTF8BOM.NewDecoder().Bytes(content)
	}
	if content = bytes.TrimSpace(content); err == nil && len(content) > 0 {
		return content, nil
	}
	return nil, &fail.Problem{
		Kind: fail.Usage, ID: "password-file", Cause: fmt.Sprintf("cannot read a password from %s: %v", path, cmp.Or(err, errors.New("it is empty"))),
		Next: "Put the password on the file's only line.",
	}
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0
}

func (a *app) password(ctx context.Context, file string, ask bool, what string) (string, error) {
	var secret []byte
	var err error
	if file != "" {
		secret, err = a.passwordFile(ctx, file)
	} else if ask {
		secret, err = a.askSecret(ctx, what)
	}
	return string(secret), err
}

func (a *app) loginPasswords(ctx context.Context) (options resolve.Options, err error) {
	if options.Password, err = a.password(ctx, a.connectionPasswordFile, a.askPassword, "SSH password"); err != nil {
		return options, err
	}
	options.BecomePassword, err = a.password(ctx, a.becomePasswordFile, a.askBecome, "sudo password")
	if a.askBecome {
		// As in Ansible, Enter at the second question means the same password.
		options.BecomePassword = cmp.Or(options.BecomePassword, options.Password)
	}
	return options, err
}

func (a *app) vaultPasswords(ctx context.Context) (passwords [][]byte, err error) {
	files := a.vaultFiles
	if file := os.Getenv("ANSIBLE_VAULT_PASSWORD_FILE"); file != "" {
		files = append(files, file)
	}
	for _, file := range files {
		password, err := a.passwordFile(ctx, file)
		if err != nil {
			return nil, err
		}
		passwords = append(passwords, password)
	}
	if !a.askVault {
		return passwords, nil
	}
	password, err := a.askSecret(ctx, "Vault password")
	return append(passwords, password), err
}
