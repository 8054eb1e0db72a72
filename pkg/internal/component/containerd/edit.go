package containerd

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"github.com/pelletier/go-toml/v2"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Config is a config.toml that another tool wrote, and what is to change in it.
type Config struct {
	written  string
	document json.RawMessage
	changed  bool
	version  int
}

// ReadConfig takes the text of a config.toml, or "" for a containerd that has none.
func ReadConfig(written string) *Config {
	tree := map[string]any{}
	if toml.Unmarshal([]byte(cmp.Or(written, "version = 2")), &tree) != nil {
		// Leave a file that is not valid TOML unchanged. containerd reports what is wrong with it.
		return &Config{written: written}
	}
	version, _ := tree["version"].(int64)
	return &Config{written: written, document: render.JSON(tree), version: int(version)}
}

// Text is the file as it was written, unless something in it has changed.
func (c *Config) Text() string {
	if !c.changed {
		return c.written
	}
	return editTOML(c.written, treeOf(c.document))
}

// plugin names the section with the CRI's settings for images or for the runtime.
func (c *Config) plugin(side string) string {
	if c.version < 3 {
		return "io.containerd.grpc.v1.cri"
	}
	return "io.containerd.cri.v1." + side
}

func (c *Config) set(side string, fields any) {
	c.amend(render.JSON(map[string]any{"plugins": map[string]any{c.plugin(side): fields}}))
}

func (c *Config) amend(explicit json.RawMessage) {
	if patch := configfile.Unmet(c.document, explicit); patch != nil && c.version >= 2 {
		c.document, c.changed = render.Overlay(c.document, patch), true
	}
}

type foundRegistry struct {
	ConfigPath string `json:"config_path"`
	Mirrors    map[string]struct{ Endpoint []string }
	Configs    map[string]struct{ Auth struct{ Auth string } }
}

func (c *Config) registry() foundRegistry {
	var file struct {
		Plugins map[string]json.RawMessage
	}
	var section struct{ Registry foundRegistry }
	_ = json.Unmarshal(c.document, &file)                          // fields of another shape count as absent
	_ = json.Unmarshal(file.Plugins[c.plugin("images")], &section) // a missing section gives the zero value
	return section.Registry
}

// Inline reports whether the mirrors are in the file itself, as up to kubespray 2.26.
func (c *Config) Inline() bool {
	return c.registry().ConfigPath == "" && (c.version < 3 || len(c.registry().Mirrors) > 0)
}

// MirrorDir is the folder in which containerd looks for each registry's hosts.toml.
func (c *Config) MirrorDir() string {
	first, _, _ := strings.Cut(cmp.Or(c.registry().ConfigPath, RegistryDir), ":")
	return path.Clean(first)
}

// ListMirrors puts a registry's mirrors into the file itself.
func (c *Config) ListMirrors(registry spec.Registry) {
	if namesAll(c.registry().Mirrors[registry.Prefix].Endpoint, registry) {
		return
	}
	type fields = map[string]any
	var endpoints []string
	configs := fields{}
	for _, mirror := range registry.Mirrors {
		endpoints = append(endpoints, artifact.APIRoot(mirror))
		tls := fields{"insecure_skip_verify": mirror.SkipVerify}
		if len(mirror.CA) > 0 {
			tls["ca_file"] = mirror.CA[0]
		}
		if len(mirror.Client) > 0 {
			tls["cert_file"], tls["key_file"] = mirror.Client[0][0], mirror.Client[0][1]
		}
		if root, err := url.Parse(artifact.APIRoot(mirror)); err == nil {
			configs[root.Host] = fields{"tls": tls}
		}
	}
	c.set("images", fields{"registry": fields{"mirrors": fields{registry.Prefix: fields{"endpoint": endpoints}}, "configs": configs}})
}

// Take lays the inventory's extra settings and registry logins over the file.
func (c *Config) Take(settings spec.Runtime) {
	c.set("runtime", settings.ExtraRuntimeArgs)
	c.set("images", settings.ExtraImageArgs)
	whole := settings.ExtraConfig
	if c.version >= 4 {
		// From config version 4 on, the grpc, metrics and debug settings belong to plugins, so leave the top-level sections out.
		whole = render.Overlay(whole, []byte(`{"grpc": null, "metrics": null, "debug": null}`))
	}
	c.amend(whole)
	for host, login := range settings.Logins {
		if c.registry().Configs[host].Auth.Auth != login.Encoded() {
			c.set("images", map[string]any{"registry": map[string]any{"configs": map[string]registryLogin{host: {login}}}})
		}
	}
}

// ListsMirrors reports whether a hosts.toml names all of the registry's mirrors.
func ListsMirrors(hostsFile string, registry spec.Registry) bool {
	var file struct{ Host map[string]any }
	_ = toml.Unmarshal([]byte(hostsFile), &file) // a damaged file names no mirror
	return namesAll(slices.Collect(maps.Keys(file.Host)), registry)
}

// namesAll reports whether hosts includes all of the registry's mirrors. The registry's own address may be missing, since containerd falls back
// to it anyway.
func namesAll(hosts []string, registry spec.Registry) bool {
	for i, host := range hosts {
		hosts[i] = artifact.APIRoot(spec.Mirror{Host: host})
	}
	return !slices.ContainsFunc(registry.Mirrors, func(mirror spec.Mirror) bool {
		usual := mirror.Host == artifact.Places(registry.Prefix, nil)[0].Host && len(mirror.CA)+len(mirror.Client)+len(mirror.Header) == 0 && !mirror.SkipVerify
		return !usual && !slices.Contains(hosts, artifact.APIRoot(spec.Mirror{Host: mirror.Host}))
	})
}

// CertificatesIn gives the paths of the certificates and keys that a config.toml or a hosts.toml names.
func CertificatesIn(written string) []string {
	var tree any
	_ = toml.Unmarshal([]byte(written), &tree) // a file that is no TOML names none
	return render.Texts(tree, func(key string) bool {
		return slices.Contains([]string{"ca", "client", "ca_file", "cert_file", "key_file"}, key)
	})
}

// SetSELinux has containerd give containers their labels, or not.
func (c *Config) SetSELinux(enabled bool) {
	c.set("runtime", map[string]bool{"enable_selinux": enabled})
}

// Remove takes out the settings at these dotted paths.
func (c *Config) Remove(paths []string) {
	if rest, had := configfile.Without(c.document, paths); had {
		c.document, c.changed = rest, true
	}
}

// BaseSpec is the path of the OCI spec that runc's containers start from. A config that names none gets kubejet's.
func (c *Config) BaseSpec() string {
	if c.document == nil {
		return baseSpecFile
	}
	file := kube.Text(runtimesOf(c, c.document), "runc", "base_runtime_spec")
	if file == "" {
		// containerd 1.x forgets its default type for a runtime that the file names.
		kind := cmp.Or(kube.Text(runtimesOf(c, c.document), "runc", "runtime_type"), "io.containerd.runc.v2")
		c.set("runtime", map[string]any{"containerd": map[string]any{"runtimes": map[string]any{"runc": map[string]string{"base_runtime_spec": baseSpecFile, "runtime_type": kind}}}})
	}
	return cmp.Or(file, baseSpecFile)
}

// WithOpenFiles is a base spec with the limit of open files, and its other limits as they are. Where there is none, it is kubejet's own.
func WithOpenFiles(written string, settings spec.Runtime) string {
	var has specs.Spec
	if json.Unmarshal([]byte(written), &has) != nil || has.Process == nil {
		return string(baseSpec(settings))
	}
	wanted := specs.POSIXRlimit{Type: "RLIMIT_NOFILE", Hard: uint64(settings.OpenFiles), Soft: uint64(settings.OpenFiles)}
	if slices.Contains(has.Process.Rlimits, wanted) {
		return written
	}
	limits := append(lists.Reject(has.Process.Rlimits, func(limit specs.POSIXRlimit) bool { return limit.Type == wanted.Type }), wanted)
	return string(render.Overlay([]byte(written), render.JSON(map[string]any{"process": map[string]any{"rlimits": limits}})))
}
