package resolve

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file finds what an inventory needs from outside the site, with no host to look at.

// Item is a file or an image.
type Item struct {
	File  spec.Artifact
	Image spec.Image
	// Arch is "" for a file that is the same for all.
	Arch string
	// Path is its place on a mirror that is laid out as kubespray's.
	Path string
	// For is a node that needs it, whose settings say how to get it.
	For *spec.Node
}

// Sort is a kind of host.
type Sort struct {
	Arch string `json:"architecture"`
	// Static is for a host whose glibc is too old for the usual build of containerd.
	Static bool `json:"static_containerd,omitempty"`
	// StaticFrom, if set, is the first version of containerd for which the host needs the static build.
	StaticFrom string `json:"static_from,omitempty"`
}

// SortOf is the sort of a host that was seen.
func SortOf(node *spec.Node, seen *facts.Host) Sort {
	sort := Sort{Arch: seen.Arch(), Static: IsStatic(node.Programs.Containerd)}
	// The host runs the usual build today, but its glibc is too old for the usual build of later releases.
	if !sort.Static && !spec.RunsUsualContainerd(seen.Glibc) && node.Runtime.Version.Compare(spec.ContainerdNeedsGlibc) < 0 && !node.Dedicated() {
		sort.Static, sort.StaticFrom = true, spec.ContainerdNeedsGlibc.String()
	}
	return sort
}

// Selection says which items are wanted.
type Selection struct {
	Sort
	// Defaults and Forced are versions, as for ResolverAt.
	Defaults, Forced map[string]string
	// Public takes each item from its project's own servers, whatever mirror the inventory names.
	Public bool
}

// publicRoots are the variables that a site points at its mirror.
var publicRoots = []string{"github_url", "dl_k8s_io_url", "kubejet_cilium_repo_url", "get_helm_url", "kube_image_repo", "docker_image_repo", "quay_image_repo", "github_image_repo"}

const publicPrefix = "_kubejet_public_"

// addPublicDefaults copies each default source to a variable with publicPrefix, so that the upstream location is known even if the inventory
// overrides it.
func addPublicDefaults(values map[string]any) {
	var roots []string
	for _, name := range publicRoots {
		roots = append(roots, "{{ "+name+" }}", values[name].(string))
	}
	public := map[string]any{}
	for name, value := range values {
		if written, isText := value.(string); isText && sourceVariable.MatchString(name) {
			public[publicPrefix+name] = strings.NewReplacer(roots...).Replace(written)
		}
	}
	maps.Copy(values, public)
}

var (
	sourceVariable   = regexp.MustCompile(`_(url|image_repo)$|^(kubejet_mirrors|containerd_(registries_mirrors|registries|insecure_registries))$`)
	artifactVariable = regexp.MustCompile(`_(version|image_tag|checksums?)$|^(kubejet_extra_|custom_cni_|(kube_network_plugin|enable_nodelocaldns|enable_dns_autoscaler|` +
		`kube_vip_enabled|loadbalancer_apiserver_type|loadbalancer_apiserver_localhost|dns_mode|helm_enabled|image_arch)$)`)
)

// Artifacts lists the selected items, some more than once, and gives the cluster that they make. It passes over problems with other settings, such as vaulted ones.
func (inv *Inventory) Artifacts(wanted Selection) (*spec.Cluster, []Item, error) {
	host := &facts.Host{System: facts.System{Machine: map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[wanted.Arch]}}
	forced := map[string]string{"_kubejet_static_from": ""}
	if wanted.Static {
		forced["_kubejet_static_from"] = cmp.Or(wanted.StaticFrom, oldestStatic)
	}
	maps.Copy(forced, wanted.Forced)
	site := &facts.Site{Founding: true, HostEtcd: inv.hostEtcd, Hosts: map[string]*facts.Host{}}
	for _, name := range inv.names {
		site.Hosts[name] = host
	}
	resolver := inv.ResolverAt(site, wanted.Defaults, forced)
	cluster, errs := resolver.Cluster()
	var items []Item
	for i := 0; i < len(inv.names) && len(cluster.Versions) > 0; i++ {
		machine, _ := inv.Machine(inv.names[i]) // errors in the login settings do not matter here
		node, err := resolver.Node(cluster, machine)
		errs = errors.Join(errs, err)
		items = resolver.addItems(items, cluster, node, wanted.Public)
	}
	return cluster, items, fail.Join(fail.Distinct(slices.DeleteFunc(fail.List(errs), func(p *fail.Problem) bool {
		return !artifactVariable.MatchString(p.Variable) && (wanted.Public || !sourceVariable.MatchString(p.Variable))
	})))
}

func (s *Resolver) addItems(items []Item, cluster *spec.Cluster, node *spec.Node, public bool) []Item {
	arch := s.reader(node.Name).Text("image_arch")
	r := s.inv.reader(s.views[node.Name].WithFacts(map[string]any{"etcd_version": s.etcdVersion(), "containerd_static_binary": IsStatic(node.Programs.Containerd)}))
	if public {
		node = &spec.Node{Machine: node.Machine, Programs: node.Programs}
	}
	var wanted []Item
	for _, file := range node.Programs.All() {
		wanted = append(wanted, Item{File: file, Arch: arch})
	}
	for _, file := range slices.Concat(cluster.Network.Downloads(), cluster.ExtraFiles) {
		wanted = append(wanted, Item{File: file})
	}
	// A worker may be added later, so its images count also where there is none.
	for _, image := range cluster.AllImages() {
		wanted = append(wanted, Item{Image: image, Arch: arch})
	}
	for _, item := range wanted {
		if !slices.ContainsFunc(items, func(other Item) bool { return other.Same(item) }) {
			item.For = node
			items = append(items, r.place(item, public))
		}
	}
	return items
}

// Same reports whether two items have the same content, wherever they come from.
func (i Item) Same(other Item) bool {
	_, name := i.Image.Split()
	_, otherName := other.Image.Split()
	return i.File.Checksum == other.File.Checksum && i.Arch == other.Arch && i.Image.Tag == other.Image.Tag &&
		i.Image.Role == other.Image.Role && name == otherName && (i.Image.Role != "" || i.Image.Repo == other.Image.Repo)
}

// IsStatic reports whether the file is containerd's static build.
func IsStatic(containerd spec.Artifact) bool {
	return strings.Contains(path.Base(containerd.URL), "-static-")
}

// publicRepo returns the public repository of a role's image: the inventory's, if that lies in a public registry once the mirror roots are
// reset, and otherwise kubejet's default.
func (r *reader) publicRepo(role string) string {
	roots := map[string]any{}
	for _, name := range publicRoots {
		roots[name] = r.Text(publicPrefix + name)
	}
	if own := r.inv.reader(r.Host.WithFacts(roots)).Text(role + "_image_repo"); slices.Contains(vars.PublicRegistries, hostOf(own)) {
		return own
	}
	return r.Text(publicPrefix + role + "_image_repo")
}

// place sets an item's Path and, with public, replaces its source by the upstream one. The site's own items keep their only source.
func (r *reader) place(item Item, public bool) Item {
	if item.File.Checksum != "" {
		upstream := item.File
		if url := r.Text(publicPrefix + item.File.URLVariable); url != "" && item.File.Name != "cni-chart" {
			upstream.URL = url
		}
		if item.Path = upstream.TreePath(); public {
			item.File = upstream
		}
		return item
	}
	upstream := item.Image
	if repo := r.publicRepo(item.Image.Role); item.Image.Role == spec.KubeRole {
		upstream.Repo = repo + "/" + path.Base(item.Image.Repo)
	} else if repo != "" {
		upstream.Repo = vars.FullRepo(item.Image.Role, repo)
	}
	if _, item.Path, _ = artifact.Locate(upstream); public {
		item.Image = upstream
	}
	return item
}
