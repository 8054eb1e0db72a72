// Package fake has a host and an API server for tests. Neither opens a socket, so both work on the false clock of testing/synctest.
package fake

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Reply plays a command.
type Reply func(context.Context, remote.Command) (string, error)

// Host is a remote.Runner that goes by a script. A command that the script does not know fails.
type Host struct {
	name    string
	mutex   sync.Mutex
	replies map[string]Reply
	ran     []string
}

// NewHost knows no command yet.
func NewHost(name string) *Host { return &Host{name: name, replies: map[string]Reply{}} }

// On sets the reply to the commands with these names.
func (h *Host) On(names string, reply Reply) *Host {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for name := range strings.FieldsSeq(names) {
		h.replies[name] = reply
	}
	return h
}

// Says is the reply of a command that succeeds.
func Says(output string) Reply {
	return func(context.Context, remote.Command) (string, error) { return output, nil }
}

// Fails is the reply of one that does not.
func Fails(err error) Reply {
	return func(context.Context, remote.Command) (string, error) { return "", err }
}

// Ran names the commands so far.
func (h *Host) Ran() []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.ran)
}

// Name is the inventory name.
func (h *Host) Name() string { return h.name }

// Run streams the reply's output if the command asks for that.
func (h *Host) Run(ctx context.Context, command remote.Command) (string, error) {
	h.mutex.Lock()
	reply := h.replies[command.Name]
	h.ran = append(h.ran, command.Name)
	h.mutex.Unlock()
	if reply == nil {
		return "", &remote.ExitError{Host: h.name, Name: command.Name, Code: 127, Stderr: "the fake host has no such command"}
	}
	output, err := reply(ctx, command)
	if command.Stdout == nil || err != nil || output == "" {
		return output, err
	}
	_, err = io.WriteString(command.Stdout, output)
	return "", err
}

// Dial finds nothing listening.
func (h *Host) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("connection refused")
}

// Upload is the command "upload".
func (h *Host) Upload(ctx context.Context, path string, _ fs.FileMode, content io.Reader) error {
	_, err := h.Run(ctx, remote.Command{Name: "upload", Args: []string{path}, Stdin: content})
	return err
}
