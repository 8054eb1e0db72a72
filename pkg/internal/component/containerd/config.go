package containerd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"github.com/pelletier/go-toml/v2"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// The paths of the files that kubejet writes beside config.toml.
const (
	RegistryDir  = "/etc/containerd/certs.d"
	UnitFile     = spec.UnitDir + "/containerd.service"
	ProxyFile    = "/etc/containerd/proxy.env"
	CrictlFile   = "/etc/crictl.yaml"
	baseSpecFile = "/etc/containerd/cri-base.json"
)

type config struct {
	Version int                        `json:"version"`
	Root    string                     `json:"root"`
	Plugins map[string]json.RawMessage `json:"plugins"`
}

// cri holds the CRI plugin's settings, which containerd 2 spreads over two sections.
type cri struct {
	SandboxImage string            `json:"sandbox_image,omitempty"`
	PinnedImages map[string]string `json:"pinned_images,omitempty"`
	Snapshotter  string            `json:"snapshotter,omitempty"`
	Registry     registryPath      `json:"registry,omitzero"`
	SELinux      bool              `json:"enable_selinux,omitempty"`
	Containerd   runtimes          `json:"containerd,omitzero"`
}

type registryPath struct {
	ConfigPath string `json:"config_path"`
	// Configs are deprecated, and still the only logins that containerd also uses to ask for a token.
	Configs map[string]registryLogin `json:"configs,omitempty"`
}

type registryLogin struct {
	Auth spec.RegistryLogin `json:"auth"`
}

type runtimes struct {
	Snapshotter string             `json:"snapshotter,omitempty"`
	Default     string             `json:"default_runtime_name"`
	Runtimes    map[string]runtime `json:"runtimes"`
}

type runtime struct {
	Type     string      `json:"runtime_type"`
	BaseSpec string      `json:"base_runtime_spec"`
	Options  runcOptions `json:"options"`
}

type runcOptions struct {
	BinaryName    string
	SystemdCgroup bool
}

// ownConfig is what kubejet wants in config.toml, in one version of that file's layout.
func ownConfig(t converge.Target, layout int) json.RawMessage {
	settings, pause := t.Runtime, t.Cluster.Images.Pause.String()
	running := cri{SELinux: settings.SELinux, Containerd: runtimes{Default: "runc", Runtimes: map[string]runtime{
		"runc": {Type: "io.containerd.runc.v2", BaseSpec: baseSpecFile, Options: runcOptions{BinaryName: t.Bin("runc"), SystemdCgroup: true}},
	}}}
	file, registry := config{Root: t.StorageDir}, registryPath{RegistryDir, map[string]registryLogin{}}
	for host, login := range settings.Logins {
		registry.Configs[host] = registryLogin{login}
	}
	if layout >= 3 {
		images := cri{Snapshotter: settings.Snapshotter, PinnedImages: map[string]string{"sandbox": pause}, Registry: registry}
		file.Version, file.Plugins = layout, map[string]json.RawMessage{
			"io.containerd.cri.v1.images":  render.Overlay(render.JSON(images), settings.ExtraImageArgs),
			"io.containerd.cri.v1.runtime": render.Overlay(render.JSON(running), settings.ExtraRuntimeArgs),
		}
	} else {
		running.SandboxImage, running.Registry, running.Containerd.Snapshotter = pause, registry, settings.Snapshotter
		file.Version, file.Plugins = 2, map[string]json.RawMessage{
			"io.containerd.grpc.v1.cri": render.Overlay(render.JSON(running), settings.ExtraImageArgs, settings.ExtraRuntimeArgs),
		}
	}
	return render.Overlay(render.JSON(file), settings.ExtraConfig)
}

// asTOML converts JSON to TOML. Its decoder keeps integers as integers, since TOML distinguishes them from floats.
func asTOML(document json.RawMessage) []byte { return toTOML(treeOf(document)) }

func treeOf(document json.RawMessage) (tree map[string]any) {
	render.Check(kjson.Unmarshal(document, &tree))
	return tree
}

func toTOML(value any) []byte {
	content, err := toml.Marshal(value)
	render.Check(err)
	return content
}

type hostEntry struct {
	Capabilities []string            `toml:"capabilities"`
	SkipVerify   bool                `toml:"skip_verify,omitempty"`
	OverridePath bool                `toml:"override_path,omitempty"`
	CA           []string            `toml:"ca,omitempty"`
	Client       [][]string          `toml:"client,omitempty"`
	Header       map[string][]string `toml:"header,omitempty"`
}

// hostsFile writes the mirrors one by one, because containerd tries them in the file's order.
func hostsFile(registry spec.Registry) []byte {
	content := []byte(render.Heading)
	if registry.Server != "" {
		content = append(content, toTOML(map[string]string{"server": registry.Server})...)
	}
	for _, mirror := range registry.Mirrors {
		entry := hostEntry{mirror.Capabilities, mirror.SkipVerify, mirror.OverridePath, mirror.CA, mirror.Client, mirror.Header}
		table := toTOML(map[string]map[string]hostEntry{"host": {mirror.Host: entry}})
		content = append(content, bytes.TrimPrefix(table, []byte("[host]"))...)
	}
	return content
}

func proxyEnvironment(proxy spec.HTTPProxy) []byte {
	content := []byte(render.Heading)
	for _, variable := range [][2]string{{"HTTP_PROXY", proxy.HTTP}, {"HTTPS_PROXY", proxy.HTTPS}, {"NO_PROXY", proxy.NoProxy}} {
		if variable[1] != "" {
			content = fmt.Appendf(content, "%s=%s\n", variable[0], strconv.Quote(variable[1]))
		}
	}
	return content
}

// baseSpec returns containerd's default OCI spec with the limit of open files set. containerd takes only a whole spec, and the limit matters
// because many programs allocate memory in proportion to it.
func baseSpec(settings spec.Runtime) []byte {
	capabilities := []string{
		"CAP_AUDIT_WRITE", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_MKNOD",
		"CAP_NET_BIND_SERVICE", "CAP_NET_RAW", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_CHROOT",
	}
	mount := func(at, kind, source string, options ...string) specs.Mount {
		return specs.Mount{Destination: at, Type: kind, Source: source, Options: append([]string{"nosuid"}, options...)}
	}
	return render.JSON(specs.Spec{
		Version: "1.1.0",
		Root:    &specs.Root{Path: "rootfs"},
		Process: &specs.Process{
			Cwd: "/", NoNewPrivileges: true,
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
			Rlimits:      []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Hard: uint64(settings.OpenFiles), Soft: uint64(settings.OpenFiles)}},
		},
		Mounts: []specs.Mount{
			mount("/proc", "proc", "proc", "noexec", "nodev"),
			mount("/dev", "tmpfs", "tmpfs", "strictatime", "mode=755", "size=65536k"),
			mount("/dev/pts", "devpts", "devpts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
			mount("/dev/shm", "tmpfs", "shm", "noexec", "nodev", "mode=1777", "size=65536k"),
			mount("/dev/mqueue", "mqueue", "mqueue", "noexec", "nodev"),
			mount("/sys", "sysfs", "sysfs", "noexec", "nodev", "ro"),
		},
		Linux: &specs.Linux{
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.MountNamespace}, {Type: specs.NetworkNamespace},
			},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi",
				"/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	})
}
