package probe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func parseRuntime(seen sections, files map[string]facts.File) facts.Runtime {
	settings := seen.pairs("runtime")
	runtime := facts.Runtime{Name: settings["name"], Pause: settings["sandbox"], Snapshotter: settings["snapshotter"], EtcdInDocker: settings["etcd"] == spec.Docker}
	switch runtime.Name {
	case spec.Docker:
		runtime.Registries, runtime.Users = dockerRegistries(seen["docker-registries"]), lists.Unique(lists.NonZero(seen["docker-users"]))
	case spec.CRIO:
		runtime.Registries = crioRegistries(files)
	}
	return runtime
}

// mirrorsAt are the ways to a registry's host. An insecure one is asked with TLS first, as Docker and CRI-O do.
func mirrorsAt(host string, insecure bool) []spec.Mirror {
	pulls := []string{"pull", "resolve"}
	mirrors := []spec.Mirror{{Host: "https://" + host, Capabilities: pulls, SkipVerify: insecure}}
	if insecure {
		mirrors = append(mirrors, spec.Mirror{Host: "http://" + host, Capabilities: pulls})
	}
	return mirrors
}

func byPrefix(mirrors map[string][]spec.Mirror) []spec.Registry {
	return lists.Map(slices.Sorted(maps.Keys(mirrors)), func(prefix string) spec.Registry {
		return spec.Registry{Prefix: prefix, Mirrors: mirrors[prefix], Found: true}
	})
}

func dockerRegistries(lines []string) []spec.Registry {
	mirrors := map[string][]spec.Mirror{}
	for _, line := range lines {
		switch kind, where, _ := strings.Cut(line, " "); {
		case kind == "mirror":
			mirrors["docker.io"] = append(mirrors["docker.io"], spec.Mirror{Host: strings.TrimSuffix(where, "/"), Capabilities: []string{"pull", "resolve"}})
		case where != "" && mirrors[where] == nil:
			mirrors[where] = mirrorsAt(where, kind == "insecure")
		}
	}
	return byPrefix(mirrors)
}

func crioRegistries(files map[string]facts.File) []spec.Registry {
	type place struct {
		Location string
		Insecure bool
	}
	mirrors := map[string][]spec.Mirror{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		var config struct {
			Registry []struct {
				place
				Prefix string
				Mirror []place
			}
		}
		if !strings.HasPrefix(path, "/etc/containers/registries.conf") || toml.Unmarshal(files[path].Content, &config) != nil {
			continue
		}
		for _, registry := range config.Registry {
			prefix, _, _ := strings.Cut(cmp.Or(registry.Prefix, registry.Location), "/")
			places := registry.Mirror
			if registry.Insecure || !slices.Contains([]string{"", prefix, spec.ServedBy(prefix)}, registry.Location) {
				places = append(places, place{cmp.Or(registry.Location, prefix), registry.Insecure})
			}
			for _, each := range places {
				mirrors[prefix] = append(mirrors[prefix], mirrorsAt(each.Location, each.Insecure)...)
			}
		}
	}
	return byPrefix(mirrors)
}
