package containerd

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// foundConfig is a config.toml that another tool wrote, and what is to change in it.
type foundConfig struct {
	written  string
	document json.RawMessage
	changed  bool
	version  int
}

func readConfig(written string) *foundConfig {
	tree := map[string]any{}
	if toml.Unmarshal([]byte(cmp.Or(written, "version = 2")), &tree) != nil {
		// It stays as it is, and containerd says what is wrong with it.
		return &foundConfig{written: written}
	}
	version, _ := tree["version"].(int64)
	return &foundConfig{written: written, document: render.JSON(tree), version: int(version)}
}

func (c *foundConfig) text() string {
	if !c.changed {
		return c.written
	}
	return string(asTOML(c.document))
}

// plugin names the section with the CRI's settings for images or for the runtime.
func (c *foundConfig) plugin(side string) string {
	if c.version < 3 {
		return "io.containerd.grpc.v1.cri"
	}
	return "io.containerd.cri.v1." + side
}

func (c *foundConfig) set(side string, fields any) {
	c.amend(render.JSON(map[string]any{"plugins": map[string]any{c.plugin(side): fields}}))
}

func (c *foundConfig) amend(said json.RawMessage) {
	if patch := configfile.Unmet(c.document, said); patch != nil && c.version >= 2 {
		c.document, c.changed = render.Overlay(c.document, patch), true
	}
}

type foundRegistry struct {
	ConfigPath string `json:"config_path"`
	Mirrors    map[string]struct{ Endpoint []string }
	Configs    map[string]struct{ Auth struct{ Auth string } }
}

func (c *foundConfig) registry() foundRegistry {
	var file struct {
		Plugins map[string]json.RawMessage
	}
	var section struct{ Registry foundRegistry }
	_ = json.Unmarshal(c.document, &file)                          // what does not fit is not there
	_ = json.Unmarshal(file.Plugins[c.plugin("images")], &section) // the same
	return section.Registry
}

// inline reports whether the mirrors are in the file itself, as up to kubespray 2.26.
func (c *foundConfig) inline() bool {
	return c.registry().ConfigPath == "" && (c.version < 3 || len(c.registry().Mirrors) > 0)
}

func (c *foundConfig) mirrorDir() string {
	first, _, _ := strings.Cut(cmp.Or(c.registry().ConfigPath, registryDir), ":")
	return path.Clean(first)
}

func (c *foundConfig) listMirrors(registry spec.Registry) {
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

// take lays the inventory's own settings over the file.
func (c *foundConfig) take(settings spec.Runtime) {
	c.set("runtime", settings.ExtraRuntimeArgs)
	c.set("images", settings.ExtraImageArgs)
	whole := settings.ExtraConfig
	if c.version >= 4 {
		// These have moved among the plugins.
		whole = render.Overlay(whole, []byte(`{"grpc": null, "metrics": null, "debug": null}`))
	}
	c.amend(whole)
	for host, login := range settings.Logins {
		if c.registry().Configs[host].Auth.Auth != login.Encoded() {
			c.set("images", map[string]any{"registry": map[string]any{"configs": map[string]registryLogin{host: {login}}}})
		}
	}
}
