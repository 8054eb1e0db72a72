// Package probe reads hosts and the API into facts. It changes nothing.
package probe

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Limit bounds one look at a host or at the API.
const Limit = 90 * time.Second

// ReferenceSysctls are the sysctls that kubespray sets and kubejet does not. With protectKernelDefaults the kubelet does not start without the
// first six. They are read on every host, since it is known only later which hosts take them from a reference node.
var ReferenceSysctls = strings.Fields(`kernel.panic kernel.panic_on_oops vm.overcommit_memory vm.panic_on_oom kernel.keys.root_maxkeys kernel.keys.root_maxbytes
	net.ipv4.ip_local_reserved_ports fs.inotify.max_user_instances`)

// Host learns a host's state. That takes one round trip, unless its etcd has to be asked.
func Host(ctx context.Context, host remote.Runner, machine *spec.Machine) (*facts.Host, error) {
	args := []string{machine.BinDir, machine.ProxyDir, machine.EtcdDir, machine.StorageDir, machine.APIEndpoint.String()}
	for _, key := range slices.AppendSeq(slices.Clone(ReferenceSysctls), maps.Keys(machine.Sysctls)) {
		args = append(args, spec.SysctlPath(key))
	}
	asked := time.Now()
	out, err := runScript(ctx, host, "probe", args...)
	if err == nil {
		var seen *facts.Host
		if seen, err = parse(out, machine.ControlPlane, asked, time.Now()); err == nil {
			askEtcd(ctx, host, seen)
			return seen, nil
		}
	}
	return nil, unreadable(machine.Name, err)
}

// runScript runs a probe script, and keeps its output out of the log, since that holds the host's files and logs.
func runScript(ctx context.Context, host remote.Runner, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	return host.Run(ctx, remote.Command{Name: name, Script: render.Script(name), Args: args, Secret: true})
}

func unreadable(name string, err error) error {
	return &fail.Problem{
		ID: "probe-failed", Host: name, Cause: "cannot read the host's state", Detail: err.Error(), Err: err,
		Next: "Log in and check that the host responds: a hung mount or systemd is the usual cause.",
	}
}

// splitAnswer parts a probe's answer into its sections of text and the archive of files that follows them.
func splitAnswer(out string) (sections, map[string]facts.File, error) {
	text, archive, whole := strings.Cut(out, "\n@files\n")
	if !whole {
		return nil, nil, errors.New("the answer was cut short")
	}
	seen := splitSections(text)
	if failed := seen["failed"]; len(failed) > 0 {
		return nil, nil, errors.New(strings.Join(failed, "; "))
	}
	files, err := ReadFiles(archive)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the managed files: %w", err)
	}
	return seen, files, nil
}

func parse(out string, controlPlane bool, asked, answered time.Time) (*facts.Host, error) {
	seen, files, err := splitAnswer(out)
	if err != nil {
		return nil, err
	}
	system := seen.pairs("system")
	host := &facts.Host{
		System: parseSystem(seen, asked, answered), Network: parseNetwork(seen),
		Format: number(system["format"]), Stage: facts.Stage(system["stage"]), InitialMembers: system["founders"], LockHolder: system["lock"], LockUsed: system["lock-used"],
		Builder: facts.Builder(system["builder"]), EtcdRecord: facts.ParseEtcdRecord(system["etcd-record"]), FailedTimers: seen["failed-timers"],
		Pending: seen.set("owed"), Owned: parseOwned(seen["owned"]), Files: files, Present: seen.set("present"),
		Programs: parsePrograms(seen["programs"]), Images: seen.set("images"), Units: parseUnits(seen["units"]),
		Health: parseHealth(seen["health"], controlPlane), Staged: seen.set("staged"), Processes: parseProcesses(seen["processes"]),
		Certificates: parseCertificates(files, seen["certificates"], seen["named-certificates"]),
	}
	host.ImagesUnknown = system["images"] == "unknown"
	if _, claimed := system["format"]; claimed {
		// These files can be empty after a power cut just as they were created, so assume the first format and stage.
		host.Format, host.Stage = max(host.Format, 1), cmp.Or(host.Stage, facts.Prepared)
	}
	return host, nil
}

// parseHealth tells the three health URLs apart by their paths.
func parseHealth(lines []string, controlPlane bool) facts.Health {
	has := func(suffix string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, suffix) })
	}
	health := facts.Health{APIReady: has("/readyz 200"), Kubelet: has("/healthz 200"), Etcd: has("/health 200"), Masquerade: has("masquerade")}
	health.API = health.APIReady || !controlPlane && slices.ContainsFunc(lines, anyAnswer.MatchString)
	if match := etcdReason.FindStringSubmatch(strings.Join(lines, "\n")); match != nil {
		health.EtcdReason = match[1]
	}
	return health
}

var (
	etcdReason = regexp.MustCompile(`"reason":"([^"]*)"`)
	anyAnswer  = regexp.MustCompile(`/readyz [1-5]\d\d$`)
)

// parseProcesses reads one line per process, with tabs between the words. It skips processes with --version, which another probe started.
func parseProcesses(lines []string) map[string][][]string {
	processes := map[string][][]string{}
	for _, line := range lines {
		if words := strings.Split(strings.TrimSuffix(line, "\t"), "\t"); !slices.Contains(words, "--version") {
			processes[path.Base(words[0])] = append(processes[path.Base(words[0])], words[1:])
		}
	}
	return processes
}

// Processes reads only the command lines of the kubelet and the control plane's programs, keyed by program.
func Processes(ctx context.Context, host remote.Runner) (map[string][][]string, error) {
	out, err := runScript(ctx, host, "processes")
	return parseProcesses(splitSections(out)[""]), err
}

func number(text string) int {
	value, _ := strconv.Atoi(text)
	return value
}

// Files reads the given paths from a host, and skips missing ones. The content may hold keys, so it stays out of the log.
func Files(ctx context.Context, host remote.Runner, paths ...string) (map[string]facts.File, error) {
	archive, err := runScript(ctx, host, "files", paths...)
	if err != nil {
		return nil, err
	}
	return ReadFiles(archive)
}

// ReadFiles unpacks a tar archive into a map keyed by each entry's full path.
func ReadFiles(archive string) (map[string]facts.File, error) {
	files := map[string]facts.File{}
	reader := tar.NewReader(strings.NewReader(archive))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		files[header.Name] = facts.File{Content: content, Mode: fs.FileMode(header.Mode).Perm()}
	}
}

func parseOwned(lines []string) map[string][]string {
	owned := map[string][]string{}
	for _, line := range lines {
		list, file, _ := strings.Cut(line, ":")
		owned[path.Base(list)] = append(owned[path.Base(list)], file)
	}
	return owned
}

func parsePrograms(lines []string) map[string]facts.Program {
	programs := map[string]facts.Program{}
	for _, line := range lines {
		words := slices.Concat(strings.Fields(line), make([]string, 4))
		program := programs[words[0]]
		if words[1] == "damaged" {
			program.Damaged = append(program.Damaged, words[2])
		} else {
			program.Checksum, program.Version = words[2], words[3]
		}
		programs[words[0]] = program
	}
	return programs
}

// parseUnits takes three properties a unit, in whatever order systemd prints them.
func parseUnits(lines []string) map[string]facts.Unit {
	units := map[string]facts.Unit{}
	properties := map[string]string{}
	store := func() {
		units[properties["Id"]] = facts.Unit{
			Installed: properties["UnitFileState"] != "",
			Active:    properties["ActiveState"] == "active",
			Enabled:   properties["UnitFileState"] == "enabled",
			Masked:    properties["UnitFileState"] == "masked",
		}
	}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		if _, repeated := properties[key]; repeated {
			store()
			properties = map[string]string{}
		}
		properties[key] = value
	}
	store()
	return units
}
