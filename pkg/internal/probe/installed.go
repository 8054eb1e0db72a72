package probe

import (
	"context"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Installed is what a second probe finds of another tool's installation on a host.
type Installed struct {
	Files   map[string]facts.File
	Present map[string]bool
	// Programs are found by their paths, since kubejet has no record of installing them.
	Programs map[string]facts.Program
	Runtime  facts.Runtime
	Health   facts.Health
}

// Installation probes a host of an adopted cluster for the files and programs that the other tool installed.
func Installation(ctx context.Context, host remote.Runner, machine *spec.Machine) (Installed, error) {
	out, err := runScript(ctx, host, "probe-adopted", machine.BinDir, machine.APIEndpoint.String())
	if err != nil {
		return Installed{}, unreadable(machine.Name, err)
	}
	seen, files, err := splitAnswer(out)
	if err != nil {
		return Installed{}, unreadable(machine.Name, err)
	}
	found := Installed{
		Files: files, Present: seen.set("present"), Programs: map[string]facts.Program{},
		Runtime: parseRuntime(seen, files), Health: parseHealth(seen["health"], machine.ControlPlane),
	}
	found.Runtime.Others = seen["other-runtimes"]
	for name, rest := range seen.pairs("found") {
		program := facts.Program{}
		program.Dir, program.Version, _ = strings.Cut(rest, " ")
		if name == "cni-plugins" {
			program.Damaged = seen["lacking-plugins"]
		}
		found.Programs[name] = program
	}
	return found, nil
}
