package sim

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/assets"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const state = spec.StateDir

// Host is a remote.Runner. A test may change its fields while no step runs.
type Host struct {
	Files map[string]facts.File
	// Active are the units that run, and are enabled.
	Active  map[string]bool
	Sysctls map[string]string
	// Failing makes the scripts of these names fail. A name may be followed by one of the script's arguments.
	Failing map[string]bool
	// Answers are what the scripts of these names print.
	Answers map[string]string
	FreeKB  int

	site *Site
	name string
	// programs are where each is installed and its version, whoever put it there.
	programs map[string]facts.Program
	images   map[string]bool
	// boots and restarts give each boot and each container an id of its own.
	boots, restarts int
}

func newHost(site *Site, name string) *Host {
	return &Host{
		site: site, name: name, FreeKB: 20_000_000, Files: map[string]facts.File{}, Active: map[string]bool{}, Sysctls: map[string]string{"net/ipv4/ip_forward": "0"},
		Failing: map[string]bool{}, Answers: map[string]string{}, programs: map[string]facts.Program{}, images: map[string]bool{},
	}
}

// Name is the inventory name.
func (h *Host) Name() string { return h.name }

// Text is a file's content, or "".
func (h *Host) Text(path string) string { return string(h.Files[path].Content) }

// Write makes a file that only root reads.
func (h *Host) Write(path, content string) {
	h.Files[path] = facts.File{Content: []byte(content), Mode: 0o600}
}

// Install gives the host a program, as another tool would.
func (h *Host) Install(name, dir, version string) {
	h.programs[name] = facts.Program{Dir: dir, Version: version}
}

func (h *Host) has(path string) bool {
	_, exists := h.Files[path]
	return exists
}

// matching are the paths that fit one of the shell patterns, sorted. A pattern that ends in a slash takes all below it.
func (h *Host) matching(patterns ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.Files)), func(file string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			return must(path.Match(pattern, file)) || strings.HasSuffix(pattern, "/") && strings.HasPrefix(file, pattern)
		})
	})
}

func (h *Host) remove(patterns ...string) {
	for _, file := range h.matching(patterns...) {
		delete(h.Files, file)
	}
}

func (h *Host) pack(paths []string) string {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range paths {
		_ = writer.WriteHeader(&tar.Header{Name: file, Mode: int64(h.Files[file].Mode), Size: int64(len(h.Files[file].Content))})
		must(writer.Write(h.Files[file].Content))
	}
	_ = writer.Close() // writes to memory cannot fail
	return archive.String()
}

// Unpack gives the files of a tar, by their whole paths. It is empty for any other input.
func Unpack(archive []byte) map[string]facts.File {
	files, reader := map[string]facts.File{}, tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return files
		}
		files[path.Join("/", header.Name)] = facts.File{Content: must(io.ReadAll(reader)), Mode: fs.FileMode(header.Mode)}
	}
}

// Run plays one of assets/host, or a short shell command. Whatever has no effect that a probe could see simply succeeds.
func (h *Host) Run(ctx context.Context, command remote.Command) (string, error) {
	if command.Name == "lock" {
		return holdLock(ctx, command)
	}
	call := Call{Host: h.name, Name: "sh " + command.Script, Args: command.Args}
	if command.Stdin != nil {
		call.Input = must(io.ReadAll(command.Stdin))
	}
	play := shell
	if _, err := fs.Stat(assets.Files, "host/"+command.Name+".sh"); err == nil && command.Script == render.Script(command.Name) {
		call.Name, play = command.Name, scripts[command.Name]
	}
	h.site.mutex.Lock()
	h.site.calls = append(h.site.calls, call)
	output := h.Answers[call.Name]
	failing := h.Failing[call.Name] || slices.ContainsFunc(call.Args, func(verb string) bool { return h.Failing[call.Name+" "+verb] })
	if play != nil && !failing {
		output = play(h, call)
	}
	h.site.mutex.Unlock()
	if failing {
		return "", &remote.ExitError{Host: h.name, Name: command.Name, Code: 1, Stderr: "the test has made it fail"}
	}
	if command.Stdout == nil {
		return output, nil
	}
	_, err := io.WriteString(command.Stdout, output)
	return "", err
}

func holdLock(ctx context.Context, command remote.Command) (string, error) {
	if _, err := io.WriteString(command.Stdout, "held\n"); err != nil {
		return "", err
	}
	_, err := io.Copy(io.Discard, command.Stdin)
	return "", errors.Join(err, ctx.Err())
}

// Upload keeps nothing, since only the programs' versions matter here.
func (h *Host) Upload(_ context.Context, _ string, _ fs.FileMode, content io.Reader) error {
	_, err := io.Copy(io.Discard, content)
	return err
}

// Dial reaches the site's one server, which answers on every port of every host that runs a kubelet or etcd.
func (h *Host) Dial(_ context.Context, _, address string) (net.Conn, error) {
	h.site.mutex.Lock()
	serves := h.Active["kubelet.service"] || h.Active["etcd.service"]
	if strings.HasSuffix(address, ":2379") {
		serves = h.runsEtcd()
	}
	h.site.mutex.Unlock()
	host, port, err := net.SplitHostPort(address)
	if err != nil || (host == "127.0.0.1" || port == "10250") && !serves {
		return nil, errors.New("connection refused")
	}
	return h.site.servers.dial(port != "10248" && port != "2381")
}
