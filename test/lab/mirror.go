package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is a file on the file server.
type File struct {
	URL string
	// Checksum has the form that inventories use, "sha256:HEX".
	Checksum string
}

// Request is one line of the file server's access log.
type Request struct {
	Client, Method, Path string
	Status               int
}

// Vars returns, as YAML, the inventory variables for a Kubernetes minor such as "1.29", or for the
// default if minor is empty. It first puts that version on the mirror.
func (s *Site) Vars(ctx context.Context, minor string) (string, error) {
	return s.output(ctx, "site", "vars", minor)
}

// UpgradeVars is Vars for an upgrade through these minors, with kube_version at the last.
func (s *Site) UpgradeVars(ctx context.Context, minors ...string) (string, error) {
	return s.output(ctx, "site", append([]string{"path"}, minors...)...)
}

// Extras puts the images of HAProxy and the DNS autoscaler on the registry until Close, building them
// if need be. It returns the inventory variables for their tags, as YAML that can follow that of Vars.
func (s *Site) Extras(ctx context.Context) (string, error) {
	return s.output(ctx, "site", "extras")
}

// Addons is Extras for metrics-server's image and the helm command.
func (s *Site) Addons(ctx context.Context) (string, error) { return s.output(ctx, "site", "addons") }

// Multus is Extras for its image.
func (s *Site) Multus(ctx context.Context) (string, error) { return s.output(ctx, "site", "multus") }

// Runtime puts a line of containerd, such as "1.7", on the file server, building it if need be. It returns the inventory variables for it.
func (s *Site) Runtime(ctx context.Context, line string) (string, error) {
	return s.output(ctx, "site", "runtime", line)
}

// Calico is Extras for Calico's images and manifest: its own if ../shared/upstream, beside the checkout, has it, and the lab's small one if not.
func (s *Site) Calico(ctx context.Context) (string, error) { return s.output(ctx, "site", "calico") }

// Stock is UpgradeVars for VM hosts that run kubespray's stock settings: logins, sources, versions and checksums, and nothing else.
func (s *Site) Stock(ctx context.Context, minors ...string) (string, error) {
	return s.output(ctx, "site", append([]string{"stock"}, minors...)...)
}

// Conformance puts the images of Kubernetes' own tests on the registry, and returns the folder with e2e.test and ginkgo.
func (s *Site) Conformance(ctx context.Context) (string, error) {
	folder, err := s.output(ctx, "site", "conformance")
	return strings.TrimSpace(folder), err
}

// Image puts an image on the registry until Close, whose entrypoint is the static program at the path.
func (s *Site) Image(ctx context.Context, name, program string) error {
	return s.call(ctx, "site", "image", name, program)
}

// Publish serves content under name until Close.
func (s *Site) Publish(ctx context.Context, name string, content []byte) (File, error) {
	cmd := s.Script(ctx, "site", "publish", "/dev/stdin", name)
	cmd.Stdin = bytes.NewReader(content)
	url, err := capture(ctx, cmd, "publish "+name)
	if err != nil {
		return File{}, err
	}
	return File{URL: strings.TrimSpace(url), Checksum: fmt.Sprintf("sha256:%x", sha256.Sum256(content))}, nil
}

// FlannelManifest publishes flannel's own release manifest if ../shared/upstream, beside the
// checkout, has it, and the lab's small one if not.
func (s *Site) FlannelManifest(ctx context.Context) (File, error) {
	const release = "kube-flannel-v0.28.4.yml"
	content, err := os.ReadFile(filepath.Join(s.scripts, "..", "..", "..", "shared", "upstream", release))
	if errors.Is(err, fs.ErrNotExist) {
		return s.SmallFlannelManifest(ctx)
	}
	if err != nil {
		return File{}, err
	}
	return s.Publish(ctx, release, content)
}

// SmallFlannelManifest publishes the lab's own manifest for flannel.
func (s *Site) SmallFlannelManifest(ctx context.Context) (File, error) {
	const name = "kube-flannel.yml"
	content, err := os.ReadFile(filepath.Join(liveDir, "files", name))
	if err != nil {
		return File{}, err
	}
	return s.Publish(ctx, name, content)
}

// Requests returns all that the file server has been asked since Start, oldest first.
func (s *Site) Requests() ([]Request, error) {
	log, err := os.ReadFile(filepath.Join(liveDir, "files.log"))
	if err != nil {
		return nil, err
	}
	var requests []Request
	for line := range strings.Lines(string(log)) {
		var r Request
		if _, err := fmt.Sscanln(line, &r.Client, &r.Method, &r.Path, &r.Status); err != nil {
			return nil, fmt.Errorf("the file server logged %q: %w", line, err)
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// StopMirror stops the registry and the file server, until StartMirror.
func (s *Site) StopMirror(ctx context.Context) error { return s.call(ctx, "site", "mirror", "stop") }

// StartMirror starts them again as they were.
func (s *Site) StartMirror(ctx context.Context) error { return s.call(ctx, "site", "mirror", "start") }

// Watch has the gateway note every connection to it or through it, and all of the operator's but SSH to the hosts.
// The function that it returns ends that, and gives a line of source, destination, protocol and port for each.
func (s *Site) Watch(ctx context.Context) (tried func() (string, error), err error) {
	return func() (string, error) { return s.output(ctx, "site", "tried") }, s.call(ctx, "site", "watch")
}

// RegistryProgram is the path of a real docker-registry, for a test that runs one of its own.
func (s *Site) RegistryProgram() (string, error) {
	pid, err := os.ReadFile(filepath.Join(liveDir, "registry.pid"))
	if err != nil {
		return "", err
	}
	return os.Readlink("/proc/" + strings.Fields(string(pid))[0] + "/exe")
}
