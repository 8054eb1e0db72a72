package containerd

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// modelOf is the host whose containerd one of a foreign cluster should have, or nil for kubejet's own.
func modelOf(t converge.Target) *converge.Target {
	// A package's containerd may have no config at all, and a peer's would not fit it.
	if t.Kept() && t.Seen.Units["containerd.service"].Installed && (t.Peer == nil || !t.Seen.Kubesprayed() || !t.Peer.Seen.Kubesprayed()) {
		return &t
	}
	return t.Model(spec.ContainerdConfig)
}

// likeModel is the parts for a host of a foreign cluster: the model's files, with the settings and mirrors that the inventory spells out.
func likeModel(t converge.Target, model *converge.Target) []converge.Part {
	programs, mirrors, service := tools(t), registries(t), daemon(t)
	if t.Seen.Text(crictlFile) != "" || t.Kept() && !t.Seen.Kubesprayed() {
		programs.Files = nil
	}
	config := readConfig(t.Rehomed(model, model.Seen.Text(spec.ContainerdConfig)))

	// Of our own files for mirrors, those stay that say something new.
	mirrors.Prune = false
	mirrors.Files = slices.DeleteFunc(mirrors.Files, func(file converge.File) bool { return strings.HasPrefix(file.Path, registryDir) })
	for _, registry := range t.Runtime.Registries {
		file := registryFile(registry)
		if config.inline() {
			config.listMirrors(registry)
		} else if file.Path = config.mirrorDir() + strings.TrimPrefix(file.Path, registryDir); !lists(model.Seen.Text(file.Path), registry) {
			mirrors.Files = append(mirrors.Files, file)
		}
	}
	config.take(t.Runtime)

	ownUnit := slices.DeleteFunc(service.Files, func(file converge.File) bool { return file.Path != unitFile && file.Path != proxyFile })
	service.Files = t.Like(model, spec.ContainerdConfig, config.text())
	if len(service.Files) > 0 && credentials.Match(service.Files[0].Content) {
		service.Files[0].Mode = 0o600
	}
	if peer := t.Peer; peer != nil && model == peer {
		service.Files = append(service.Files, peerFiles(t, mirrors.Files)...)
	}
	switch {
	case t.Kept() && t.Seen.Units["containerd.service"].Installed || model.Name == t.Name && t.Seen.Text(unitFile) != "":
	case t.Peer != nil && t.Peer.Seen.Text(unitFile) != "":
		service.Files = append(service.Files, t.PeerFiles(unitFile)...)
	default:
		// A packaged peer has only drop-ins here, such as that for a web proxy.
		if service.Files = append(service.Files, ownUnit...); t.Peer != nil {
			service.Files = append(service.Files, t.PeerFiles(unitFile+".d/")...)
		}
	}
	anchors := trust(t)
	service.Needs = append(service.Needs, trusted.On(t.Name))
	return []converge.Part{programs, plugins(t), mirrors, anchors, service}
}

var certificateSetting = regexp.MustCompile(`(?m)^\s*(?:ca|client|ca_file|cert_file|key_file)\s*=.*`)

// peerFiles are those beside the peer's config, and the certificates that they name elsewhere.
func peerFiles(t converge.Target, replaced []converge.File) []converge.File {
	prefixes := []string{path.Dir(spec.ContainerdConfig) + "/"}
	for name, file := range t.Peer.Seen.Files {
		if strings.HasPrefix(name, prefixes[0]) {
			for _, line := range certificateSetting.FindAllString(string(file.Content), -1) {
				prefixes = append(prefixes, regexp.MustCompile(`/[^'"]+`).FindAllString(line, -1)...)
			}
		}
	}
	return slices.DeleteFunc(t.PeerFiles(prefixes...), func(file converge.File) bool {
		return file.Path == spec.ContainerdConfig || slices.ContainsFunc(replaced, func(own converge.File) bool { return own.Path == file.Path })
	})
}

var trusted = step.Mark{State: "the site's CAs trusted"}

// trust gives a new host the CAs that the site has added on its peer, by which containerd knows the mirror.
func trust(t converge.Target) converge.Part {
	part := converge.Part{Name: "site-cas", Title: "trust the CAs that its peer trusts", Unchecked: true, Gives: t.Marks(trusted)}
	if !t.Fresh() || t.Peer == nil || t.Peer.Seen.Family != t.Seen.Family {
		return part
	}
	part.Files = slices.DeleteFunc(t.PeerFiles("/usr/local/share/ca-certificates/", "/etc/pki/ca-trust/source/anchors/", "/etc/pki/trust/anchors/"), func(file converge.File) bool {
		return t.Seen.Text(file.Path) != "" || path.Base(file.Path) == "etcd-ca.crt"
	})
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.Do(ctx, `if command -v update-ca-trust; then update-ca-trust; elif command -v update-ca-certificates; then update-ca-certificates; fi`)
	}
	return part
}

// lists reports whether a hosts.toml names all of the registry's mirrors.
func lists(hostsFile string, registry spec.Registry) bool {
	var file struct{ Host map[string]any }
	_ = toml.Unmarshal([]byte(hostsFile), &file) // one that is damaged names none
	return namesAll(slices.Collect(maps.Keys(file.Host)), registry)
}

// namesAll passes over the registry's own address, which is containerd's last resort anyway.
func namesAll(hosts []string, registry spec.Registry) bool {
	for i, host := range hosts {
		hosts[i] = artifact.APIRoot(spec.Mirror{Host: host})
	}
	return !slices.ContainsFunc(registry.Mirrors, func(mirror spec.Mirror) bool {
		usual := mirror.Host == artifact.Places(registry.Prefix, nil)[0].Host && len(mirror.CA)+len(mirror.Client)+len(mirror.Header) == 0 && !mirror.SkipVerify
		return !usual && !slices.Contains(hosts, artifact.APIRoot(spec.Mirror{Host: mirror.Host}))
	})
}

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
	var tree map[string]any
	render.Check(kjson.Unmarshal(c.document, &tree))
	return string(toTOML(tree))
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
