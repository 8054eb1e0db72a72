package resolve

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// sources is the part of the runtime that says how to reach mirrors, which a host with no containerd needs too.
func (r *reader) sources() spec.Runtime {
	runtime := spec.Runtime{Registries: r.olderRegistries(r.registries()), Logins: r.logins(), TLS: map[string]spec.MirrorTLS{}}
	r.addMirrors(&runtime)
	return runtime
}

func (r *reader) logins() map[string]spec.RegistryLogin {
	const name = "containerd_registry_auth"
	var entries []struct{ Registry, Username, Password, Auth vars.Text }
	r.Decode(name, "a list of registry, username and password", &entries)
	logins := map[string]spec.RegistryLogin{}
	for _, entry := range entries {
		login := spec.RegistryLogin{User: string(entry.Username), Password: string(entry.Password)}
		if pair, err := base64.StdEncoding.DecodeString(string(entry.Auth)); login.User == "" && err == nil {
			login.User, login.Password, _ = strings.Cut(string(pair), ":")
		}
		r.Hide(login.Password, string(entry.Auth), login.Encoded())
		host := hostOf(string(entry.Registry))
		if !registryHost.MatchString(host) || login.User == "" || login.Password == "" {
			r.Invalid(name, fmt.Sprintf("has an entry for %q that is incomplete", host), "Give each a registry, and username and password or their base64 in auth.")
		}
		logins[spec.ServedBy(host)] = login
	}
	return logins
}

func hostOf(location string) string {
	if _, rest, hasScheme := strings.Cut(location, "://"); hasScheme {
		location = rest
	}
	host, _, _ := strings.Cut(location, "/")
	return host
}

// olderRegistries adds the entries of containerd_insecure_registries and containerd_registries (kubespray 2.22 and before), for registries that
// containerd_registries_mirrors does not name.
func (r *reader) olderRegistries(registries []spec.Registry) []spec.Registry {
	for _, name := range []string{"containerd_insecure_registries", "containerd_registries"} {
		entries := map[string]vars.Texts{}
		// In kubespray 2.18, containerd_insecure_registries was a list of hosts.
		if _, isList := r.Value(name).([]any); isList {
			for _, host := range r.List(name) {
				entries[hostOf(host)] = vars.Texts{"https://" + hostOf(host), "http://" + hostOf(host)}
			}
		} else {
			r.Decode(name, "a map of registries to URLs", &entries)
		}
		for _, prefix := range slices.Sorted(maps.Keys(entries)) {
			if !registryHost.MatchString(prefix) {
				r.Invalid(name, fmt.Sprintf("names the registry %q", prefix), "Write a registry's host and port only, like docker.io or 192.0.2.5:5000.")
			}
			if slices.ContainsFunc(registries, func(other spec.Registry) bool { return other.Prefix == prefix }) {
				continue
			}
			registry := spec.Registry{Prefix: prefix}
			for _, host := range distinct(entries[prefix]) {
				registry.Mirrors = append(registry.Mirrors, spec.Mirror{
					Host: r.OneLine(name, host), Capabilities: []string{"pull", "resolve"}, SkipVerify: name == "containerd_insecure_registries",
				})
			}
			registries = append(registries, registry)
		}
	}
	return registries
}

var registryHost = regexp.MustCompile(`^\w[\w.-]*(:\d+)?$`)

func (r *reader) registries() (registries []spec.Registry) {
	const name = "containerd_registries_mirrors"
	var entries []struct {
		Prefix, Server string
		Mirrors        []struct {
			Host             string
			Capabilities, CA vars.Texts
			SkipVerify       vars.Flag `json:"skip_verify"`
			OverridePath     vars.Flag `json:"override_path"`
			Client           []vars.Texts
			Header           map[string]vars.Texts
		}
	}
	r.Decode(name, "a list of prefix and mirrors, each mirror with a host", &entries)
	for _, entry := range entries {
		if !registryHost.MatchString(entry.Prefix) {
			r.Invalid(name, fmt.Sprintf("has the prefix %q", entry.Prefix), "Write a registry's host and port only, like docker.io or 192.0.2.5:5000.")
		} else if slices.ContainsFunc(registries, func(other spec.Registry) bool { return other.Prefix == entry.Prefix }) {
			r.Invalid(name, fmt.Sprintf("has the prefix %s twice", entry.Prefix), "List all its mirrors under one entry.")
		}
		registry := spec.Registry{Prefix: entry.Prefix, Server: entry.Server}
		for _, written := range entry.Mirrors {
			mirror := spec.Mirror{
				Host: r.OneLine(name, written.Host), Capabilities: written.Capabilities, CA: written.CA,
				SkipVerify: bool(written.SkipVerify), OverridePath: bool(written.OverridePath), Header: map[string][]string{},
			}
			if mirror.Host == "" || slices.ContainsFunc(registry.Mirrors, func(other spec.Mirror) bool { return other.Host == mirror.Host }) {
				r.Invalid(name, "has a mirror of "+entry.Prefix+" with no host, or with the same host as another", "Give each its own URL in host.")
			}
			if len(mirror.Capabilities) == 0 {
				mirror.Capabilities = []string{"pull", "resolve"}
			}
			for _, pair := range written.Client {
				if len(pair) > 0 {
					// One file may hold both certificate and key, and containerd then needs it named twice.
					mirror.Client = append(mirror.Client, []string{pair[0], cmp.Or(pair[len(pair)-1], pair[0])})
				}
			}
			for header, values := range written.Header {
				mirror.Header[header] = values
				if strings.EqualFold(header, "Authorization") {
					r.Hide(values...)
				}
			}
			registry.Mirrors = append(registry.Mirrors, mirror)
		}
		registries = append(registries, registry)
	}
	return registries
}
