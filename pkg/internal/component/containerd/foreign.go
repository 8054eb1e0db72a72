package containerd

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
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
