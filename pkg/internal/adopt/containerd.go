package adopt

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// runtimeReference is the host whose containerd one of an adopted cluster should have, or nil for kubejet's own.
func runtimeReference(t converge.Target) *converge.Target {
	// A package's containerd may have no config at all, and a reference node's would not fit it.
	if !t.Fresh() && t.Seen.Units["containerd.service"].Installed && (t.Reference == nil || !t.Seen.Kubesprayed() || !t.Reference.Seen.Kubesprayed()) {
		return &t
	}
	// The containerd beneath a reference node's Docker has its CRI turned off.
	if reference := referenceOf(t, spec.ContainerdConfig); reference != nil && reference.Seen.OnContainerd() {
		return reference
	}
	return nil
}

// runtimeParts are the reference's files, with the settings and mirrors that the inventory sets explicitly.
func runtimeParts(t converge.Target, own containerd.Parts) []converge.Part {
	if !t.Seen.OnContainerd() {
		return []converge.Part{own.Plugins, otherRuntime(t)}
	}
	reference := runtimeReference(t)
	if reference == nil {
		own.Daemon.Requires = append(own.Daemon.Requires, trusted.On(t.Name))
		return append(containerd.Own(t, own), trust(t))
	}
	programs, mirrors, service := own.Tools, own.Mirrors, own.Daemon
	if t.Seen.Text(containerd.CrictlFile) != "" || !t.Fresh() && !t.Seen.Kubesprayed() {
		programs.Files = nil
	}
	config := containerd.ReadConfig(withOwnPrograms(t, reference, reference.Seen.Text(spec.ContainerdConfig)))

	// Of our own files for mirrors, those stay that say something new.
	mirrors.Prune = false
	mirrors.Files = slices.DeleteFunc(mirrors.Files, func(file converge.File) bool { return strings.HasPrefix(file.Path, containerd.RegistryDir) })
	for _, registry := range t.Runtime.Registries {
		file := containerd.RegistryFile(registry)
		if config.Inline() {
			config.ListMirrors(registry)
		} else if file.Path = config.MirrorDir() + strings.TrimPrefix(file.Path, containerd.RegistryDir); !containerd.ListsMirrors(reference.Seen.Text(file.Path), registry) {
			mirrors.Files = append(mirrors.Files, file)
		}
	}
	config.Take(t.Runtime)
	if t.Sets.Any("containerd_enable_selinux") && (t.Cluster.Run.AllSettings || t.Fresh()) {
		config.SetSELinux(t.Runtime.SELinux)
	}
	config.Remove(t.Cluster.Removed["containerd"])
	edited := serviceFiles(t, reference, config)

	ownUnit := slices.DeleteFunc(service.Files, func(file converge.File) bool {
		return file.Path != containerd.UnitFile && file.Path != containerd.ProxyFile
	})
	service.Files = fileLike(t, reference, spec.ContainerdConfig, config.Text())
	if len(service.Files) > 0 && containerd.Credentials.Match(service.Files[0].Content) {
		service.Files[0].Mode = 0o600
	}
	if peer := t.Reference; peer != nil && reference == peer {
		service.Files = append(service.Files, filesBesideConfig(t, mirrors.Files)...)
	}
	switch {
	case !t.Fresh() && t.Seen.Units["containerd.service"].Installed || reference.Name == t.Name && t.Seen.Text(containerd.UnitFile) != "":
	case t.Reference != nil && t.Reference.Seen.Text(containerd.UnitFile) != "":
		service.Files = append(service.Files, referenceFiles(t, containerd.UnitFile)...)
	default:
		// A packaged reference node has only drop-ins here, such as that for a web proxy.
		if service.Files = append(service.Files, ownUnit...); t.Reference != nil {
			service.Files = append(service.Files, referenceFiles(t, containerd.UnitFile+".d/")...)
		}
	}
	service.Files = append(lists.Reject(service.Files, func(copied converge.File) bool {
		return slices.ContainsFunc(edited, func(file converge.File) bool { return file.Path == copied.Path })
	}), edited...)
	anchors := trust(t)
	service.Requires = append(service.Requires, trusted.On(t.Name))
	return []converge.Part{programs, own.Plugins, mirrors, anchors, service}
}

// filesBesideConfig are those beside the reference node's config, and the certificates that they name elsewhere.
func filesBesideConfig(t converge.Target, replaced []converge.File) []converge.File {
	prefixes := []string{path.Dir(spec.ContainerdConfig) + "/"}
	for name, file := range t.Reference.Seen.Files {
		if strings.HasPrefix(name, prefixes[0]) {
			prefixes = append(prefixes, lists.Filter(containerd.CertificatesIn(string(file.Content)), path.IsAbs)...)
		}
	}
	return slices.DeleteFunc(referenceFiles(t, prefixes...), func(file converge.File) bool {
		return file.Path == spec.ContainerdConfig || slices.ContainsFunc(replaced, func(own converge.File) bool { return own.Path == file.Path })
	})
}

var trusted = step.Condition{State: "the site's CAs trusted"}

// trust gives a new host the CAs that the site has added on its reference node, by which containerd knows the mirror.
func trust(t converge.Target) converge.Part {
	part := converge.Part{Name: "site-cas", Title: "trust the same CAs as the other nodes", Unchecked: true, Provides: t.Conditions(trusted)}
	if !t.Fresh() || t.Reference == nil || t.Reference.Seen.Family != t.Seen.Family {
		return part
	}
	part.Files = slices.DeleteFunc(referenceFiles(t, "/usr/local/share/ca-certificates/", "/etc/pki/ca-trust/source/anchors/", "/etc/pki/trust/anchors/"), func(file converge.File) bool {
		return t.Seen.Text(file.Path) != "" || path.Base(file.Path) == "etcd-ca.crt"
	})
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.Do(ctx, `if command -v update-ca-trust; then update-ca-trust; elif command -v update-ca-certificates; then update-ca-certificates; fi`)
	}
	return part
}
