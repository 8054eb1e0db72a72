package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// builder tells from its control planes who built a cluster. One of kubejet's own outweighs any that was joined by hand.
func builder(planes []*facts.Host) (found facts.Builder) {
	for _, host := range planes {
		switch {
		case host.Builder != "":
			found = host.Builder
		case host.Founders != "":
			return ""
		case !isPlane(host):
		case host.Kubesprayed():
			found = facts.Kubespray
		default:
			found = cmp.Or(found, facts.Kubeadm)
		}
	}
	return found
}

func isPlane(host *facts.Host) bool {
	return host.Cluster() != "" && (host.Manifest(spec.APIServer) != "" || host.Present[spec.AdminConf] && host.Present[spec.PKIDir+"/sa.key"])
}

// asMember gives a node that another tool joined the stage that one of ours would have.
func asMember(host *facts.Host) {
	if host.Stage.BeforeKubeadm() && (host.Present[spec.KubeletConf] || host.Present[spec.KubeletClientPEM]) {
		host.Stage = facts.Member
	}
}

// ForeignHost adds to a host's facts what only a foreign cluster needs, and corrects the machine by them.
func ForeignHost(ctx context.Context, host remote.Runner, machine *spec.Machine, seen *facts.Host) error {
	out, err := runScript(ctx, host, "probe-foreign", machine.BinDir, machine.APIEndpoint.String())
	if err == nil {
		err = parseForeign(out, machine, seen)
	}
	if err != nil {
		return unreadable(machine.Name, err)
	}
	return nil
}

func parseForeign(out string, machine *spec.Machine, host *facts.Host) error {
	text, archive, whole := strings.Cut(out, "\n@files\n")
	if !whole {
		return errors.New("the answer was cut short")
	}
	files, err := ReadFiles(archive)
	if err != nil {
		return fmt.Errorf("reading its files: %w", err)
	}
	seen := splitSections(text)
	maps.Copy(host.Files, files)
	maps.Copy(host.Present, seen.set("present"))
	runtime := seen.pairs("runtime")
	host.Runtime = &facts.Runtime{Pause: runtime["sandbox"], Snapshotter: runtime["snapshotter"]}

	health := parseHealth(seen["health"], machine.ControlPlane)
	host.Health.API, host.Health.APIReady, host.Health.Etcd = health.API, health.APIReady, host.Health.Etcd || health.Etcd
	host.Health.EtcdReason = cmp.Or(host.Health.EtcdReason, health.EtcdReason)
	if asMember(host); host.Founders == "" && isPlane(host) {
		host.Founders = machine.Name + "="
	}
	// A host that has yet to join gets its programs as any does. On a member a receipt proves nothing, since the other tool may have run again.
	if host.Joined() || host.Text(spec.EtcdEnv) != "" && host.Text(spec.EtcdStart) == "" && host.Owned["etcd-install"] == nil {
		host.Programs = foundPrograms(seen)
		machine.BinDir = cmp.Or(host.Programs["kubelet"].Dir, host.Programs[spec.Etcd].Dir, machine.BinDir)
	} else if host.Stage == facts.Founding {
		// A restore starts it anew with the programs that it has.
		for name, program := range foundPrograms(seen) {
			if receipt := host.Programs[name]; receipt.Checksum == "" || program.Version != "" && receipt.Version != program.Version {
				host.Programs[name] = program
			}
		}
		machine.BinDir = cmp.Or(host.Programs["kubelet"].Dir, machine.BinDir)
	}
	machine.EtcdDir = cmp.Or(host.EtcdFlags()["data-dir"], machine.EtcdDir)
	return nil
}

func foundPrograms(seen sections) map[string]facts.Program {
	programs := map[string]facts.Program{}
	for name, rest := range seen.pairs("found") {
		program := facts.Program{}
		if program.Dir, program.Version, _ = strings.Cut(rest, " "); name == "cni-plugins" {
			program.Damaged = seen["lacking-plugins"]
		}
		programs[name] = program
	}
	return programs
}
