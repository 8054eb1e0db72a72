package resolve

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (r *reader) runtime() spec.Runtime {
	return spec.Runtime{
		Version: r.version("containerd_version"), StorageDir: r.path("containerd_storage_dir"),
		Snapshotter: r.matching("containerd_snapshotter", word, "overlayfs"), SELinux: r.flag("containerd_enable_selinux"),
		OpenFiles:        r.number("containerd_base_runtime_spec_rlimit_nofile", 1, 1<<30),
		ExtraRuntimeArgs: r.object("containerd_extra_runtime_args"), Registries: r.registries(),
	}
}

var registryHost = regexp.MustCompile(`^\w[\w.-]*(:\d+)?$`)

func (r *reader) registries() (registries []spec.Registry) {
	const name = "containerd_registries_mirrors"
	var entries []struct {
		Prefix, Server string
		Mirrors        []struct {
			Host             string
			Capabilities, CA texts
			SkipVerify       flag `json:"skip_verify"`
			OverridePath     flag `json:"override_path"`
			Client           []texts
			Header           map[string]texts
		}
	}
	r.decode(name, "a list of prefix and mirrors, each mirror with a host", &entries)
	for _, entry := range entries {
		if !registryHost.MatchString(entry.Prefix) {
			r.invalid(name, fmt.Sprintf("has the prefix %q", entry.Prefix), "Write a registry's host and port only, like docker.io or 192.0.2.5:5000.")
		} else if slices.ContainsFunc(registries, func(other spec.Registry) bool { return other.Prefix == entry.Prefix }) {
			r.invalid(name, fmt.Sprintf("has the prefix %s twice", entry.Prefix), "List all its mirrors under one entry.")
		}
		registry := spec.Registry{Prefix: entry.Prefix, Server: entry.Server}
		for _, written := range entry.Mirrors {
			mirror := spec.Mirror{
				Host: r.oneLine(name, written.Host), Capabilities: written.Capabilities, CA: written.CA,
				SkipVerify: bool(written.SkipVerify), OverridePath: bool(written.OverridePath), Header: map[string][]string{},
			}
			if mirror.Host == "" || slices.ContainsFunc(registry.Mirrors, func(other spec.Mirror) bool { return other.Host == mirror.Host }) {
				r.invalid(name, "has a mirror of "+entry.Prefix+" with no host, or with the same host as another", "Give each its own URL in host.")
			}
			if len(mirror.Capabilities) == 0 {
				mirror.Capabilities = []string{"pull", "resolve"}
			}
			for _, pair := range written.Client {
				if len(pair) > 0 {
					mirror.Client = append(mirror.Client, pair)
				}
			}
			for header, values := range written.Header {
				mirror.Header[header] = values
				if strings.EqualFold(header, "Authorization") {
					r.inv.hide(values...)
				}
			}
			registry.Mirrors = append(registry.Mirrors, mirror)
		}
		registries = append(registries, registry)
	}
	return registries
}

// httpProxy leaves the workers out of no_proxy: containerd never dials one, and adding a node would restart it everywhere.
func (r *reader) httpProxy(cluster *spec.Cluster, node *spec.Node) spec.HTTPProxy {
	proxy := spec.HTTPProxy{HTTP: r.url("http_proxy"), HTTPS: r.url("https_proxy")}
	if proxy == (spec.HTTPProxy{}) {
		return proxy
	}
	direct := r.list("no_proxy")
	if len(direct) == 0 {
		direct = []string{
			"localhost", "127.0.0.1", node.Address.String(), cluster.Network.Pods.String(), cluster.Network.Services.String(), ".svc", "." + cluster.DNS.Domain,
		}
		for _, registry := range node.Runtime.Registries {
			for _, mirror := range registry.Mirrors {
				if parsed, err := url.Parse(mirror.Host); err == nil && isPrivate(parsed.Hostname()) {
					direct = append(direct, parsed.Hostname())
				}
			}
		}
		direct = append(direct, r.list("additional_no_proxy")...)
	}
	proxy.NoProxy = strings.Join(direct, ",")
	return proxy
}

func isPrivate(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsPrivate()
}
