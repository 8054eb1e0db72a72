package resolve

import (
	"encoding/json"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

func (r *reader) runtime() spec.Runtime {
	sources := r.sources()
	version := r.Version("containerd_version")
	// According to containerd's RELEASES.md, 2.7 removes registry.configs, the only place for a login that also works with token authentication.
	if len(sources.Logins) > 0 && version.AtLeast(2, 7) {
		r.Invalid("containerd_version", "is "+version.String()+", and from 2.7 on containerd no longer takes registry logins in its config",
			"Choose an earlier version, or give each login as an Authorization header in containerd_registries_mirrors.")
	}
	return spec.Runtime{
		Version: version, NoAppArmor: r.Flag("containerd_disable_apparmor"),
		Snapshotter: r.Matching("containerd_snapshotter", vars.Word, "overlayfs"), SELinux: r.Flag("containerd_enable_selinux"),
		OpenFiles:        r.Number("containerd_base_runtime_spec_rlimit_nofile", 1, 1<<30),
		ExtraRuntimeArgs: render.Overlay(vars.Fields[containerdFields](r.Reader, "containerd-runtime"), r.otherRuntimes(), r.Object("containerd_extra_runtime_args")),
		ExtraImageArgs:   vars.Fields[containerdFields](r.Reader, "containerd-images"),
		ExtraConfig:      render.Overlay(vars.Fields[containerdFields](r.Reader, "containerd"), r.nri(version), r.toml("containerd_extra_args")),
		Limits:           r.serviceLimits(), Registries: sources.Registries, Logins: sources.Logins, TLS: sources.TLS,
	}
}

// otherRuntimes are the CRI's settings for the runtimes beside runc. The site installs their programs.
func (r *reader) otherRuntimes() json.RawMessage {
	const name, usual = "containerd_additional_runtimes", "containerd_default_runtime"
	var entries []struct {
		Name, Type vars.Text
		BaseSpec   vars.Text `json:"base_runtime_spec"`
		Options    map[string]vars.Text
	}
	r.Decode(name, "a list of name, type and options", &entries)
	runtimes := tree{}
	for _, entry := range entries {
		if !vars.Word.MatchString(string(entry.Name)) || entry.Type == "" {
			r.Invalid(name, "has an entry with no name or no type", "Write each like {name: nvidia, type: io.containerd.runc.v2, options: {BinaryName: /usr/bin/nvidia-container-runtime}}.")
		}
		options := tree{}
		for key, value := range entry.Options {
			if options[key] = value; strings.EqualFold(string(value), "true") || strings.EqualFold(string(value), "false") {
				options[key] = strings.EqualFold(string(value), "true")
			}
		}
		runtime := tree{"runtime_type": entry.Type, "options": options}
		if entry.BaseSpec != "" {
			runtime["base_runtime_spec"] = path.Join(path.Dir(spec.ContainerdConfig), string(entry.BaseSpec))
		}
		runtimes[string(entry.Name)] = runtime
	}
	settings := tree{"runtimes": runtimes, "default_runtime_name": r.Text(usual)}
	// An adopted cluster may have the runtime from elsewhere, as from a GPU operator.
	if chosen := r.Text(usual); chosen != "" && chosen != "runc" && runtimes[chosen] == nil && r.Manages(facts.UnsetSettings) {
		r.Invalid(usual, "is "+chosen+", which is not among "+name, "Add it there, or remove the variable.")
	}
	return render.JSON(withoutUnset(tree{"containerd": settings}))
}

// nri turns containerd's node resource interface on or off. It came with 1.7, where it is off unless it is asked for.
func (r *reader) nri(version spec.Version) json.RawMessage {
	const name = "nri_enabled"
	if on := r.Flag(name); r.Defined(name) && (version.AtLeast(2, 0) || on && version.AtLeast(1, 7)) {
		return render.JSON(tree{"plugins": tree{"io.containerd.nri.v1.nri": tree{"disable": !on}}})
	}
	return nil
}

// containerdFields gives the types of the fields in passed.yaml, which TOML does not convert.
type containerdFields struct {
	Debug struct {
		Address, Format, Level string
		UID, GID               int
	}
	GRPC struct {
		Received int `json:"max_recv_message_size"`
		Sent     int `json:"max_send_message_size"`
	}
	Metrics struct {
		Address   string
		Histogram bool `json:"grpc_histogram"`
	}
	OOMScore          int    `json:"oom_score"`
	NoAppArmor        bool   `json:"disable_apparmor"`
	NoHugeTLB         bool   `json:"disable_hugetlb_controller"`
	OptionalHugeTLB   bool   `json:"tolerate_missing_hugetlb_controller"`
	UnprivilegedICMP  bool   `json:"enable_unprivileged_icmp"`
	UnprivilegedPorts bool   `json:"enable_unprivileged_ports"`
	LogLineSize       int    `json:"max_container_log_line_size"`
	CDI               bool   `json:"enable_cdi"`
	PullTimeout       string `json:"image_pull_progress_timeout"`
}

// toml is a variable that holds a TOML document, as JSON.
func (r *reader) toml(name string) json.RawMessage {
	var written vars.Text
	r.Decode(name, "text", &written)
	document := map[string]any{}
	if err := toml.Unmarshal([]byte(written), &document); err != nil {
		r.Invalid(name, "is not TOML: "+err.Error(), "Write it as it would stand in containerd's config.toml.")
	}
	encoded, err := json.Marshal(document)
	if err != nil {
		r.Invalid(name, "holds a number that containerd does not take", "Remove the inf or nan.")
	}
	return encoded
}

var serviceLimit = regexp.MustCompile(`^(infinity|\d+[KMGT]?)(:(infinity|\d+[KMGT]?))?$`)

func (r *reader) serviceLimits() map[string]string {
	limits := map[string]string{}
	for name, setting := range vars.Passed()["containerd-service"] {
		limits[setting] = r.Matching(name, serviceLimit, "1048576 or infinity")
	}
	return limits
}

// httpProxy resolves the node's web proxy. The default no_proxy leaves out the workers: containerd never dials them, and each new node would
// otherwise restart containerd everywhere.
func (r *reader) httpProxy(cluster *spec.Cluster, node *spec.Node) spec.HTTPProxy {
	proxy := spec.HTTPProxy{HTTP: r.URL("http_proxy"), HTTPS: r.URL("https_proxy")}
	if proxy == (spec.HTTPProxy{}) {
		return proxy
	}
	direct, additional := r.List("no_proxy"), r.List(r.First("additional_no_proxy_list", "additional_no_proxy"))
	if len(direct) == 0 {
		direct = slices.Concat([]string{"localhost", "127.0.0.1", node.NodeIP()}, cluster.Network.Ranges(), []string{".svc", "." + cluster.DNS.Domain})
		if balancer := cluster.API.Balancer; balancer != nil {
			direct = append(direct, distinct([]string{balancer.Name, balancer.Direct().Host})...)
		}
		// Only sources with a private address bypass the proxy. One with a name or a public address may be reachable only through it.
		for _, host := range distinct(cluster.SourcesOf(node)) {
			if address, err := netip.ParseAddr(host); err == nil && address.IsPrivate() {
				direct = append(direct, host)
			}
		}
		direct = append(direct, additional...)
	}
	proxy.NoProxy, proxy.Additional = strings.Join(direct, ","), strings.Join(additional, ",")
	return proxy
}

// addFoundRuntime fits a node to the Docker or CRI-O that it runs, or that its reference node does.
func (s *Resolver) addFoundRuntime(node *spec.Node) {
	seen := s.site.Hosts[node.Name]
	if seen != nil && !seen.OnContainerd() && node.ContainerManager != spec.Containerd {
		node.Programs.Containerd, node.Programs.Runc, node.Programs.Crictl = spec.Artifact{}, spec.Artifact{}, spec.Artifact{}
	}
	if seen != nil && seen.OnContainerd() && !seen.Joined() {
		seen = s.site.Hosts[s.site.References[node.Name]]
	}
	if seen == nil || seen.OnContainerd() {
		return
	}
	for _, found := range seen.Runtime.Registries {
		_, hasTLS := node.Runtime.TLS[found.Prefix]
		if !hasTLS && !slices.ContainsFunc(node.Runtime.Registries, func(named spec.Registry) bool { return named.Prefix == found.Prefix }) {
			node.Runtime.Registries = append(node.Runtime.Registries, found)
		}
	}
}
