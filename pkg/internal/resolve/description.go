package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// A site description is an inventory of two made-up hosts, with just the variables that decide what a bundle holds.

const (
	siteVariable = "kubejet_site"
	siteFormat   = 1
)

// Site is what a description says of the running cluster and its hosts.
type Site struct {
	Format int `json:"format"`
	// Running are the cluster's versions, by variable. OldestNode is that of the oldest kubelet or kube-proxy.
	Running    map[string]string `json:"running,omitempty"`
	OldestNode string            `json:"oldest_node,omitempty"`
	Sorts      []Sort            `json:"hosts"`
}

// Site is the zero value for an ordinary inventory.
func (inv *Inventory) Site() (site Site, err error) {
	r := inv.common()
	if r.Decode(siteVariable, "what `kubejet status --describe` wrote", &site); site.Format > siteFormat {
		r.Invalid(siteVariable, fmt.Sprintf("has the format %d, and this kubejet reads up to %d", site.Format, siteFormat), "Use a newer kubejet.")
	}
	return site, r.Err()
}

const descriptionHeading = `# What a closed site needs, written by "kubejet status --describe". It holds no address and no secret.
# On a machine with internet: kubejet bundle create -i THIS_FILE site.tar
# For an upgrade, add -e kube_version=VERSION, and set the same in the site's inventory.
`

// imageSwitches each bring a further image.
var imageSwitches = []string{"typha_enabled", "cilium_enable_hubble", "cilium_enable_hubble_ui", "ingress_nginx_webhook_enabled"}

// Describe writes a description, and warns of what it has to leave out.
func (s *Resolver) Describe(cluster *spec.Cluster, site Site) (description []byte, warnings []*fail.Problem) {
	site.Format = siteFormat
	variables := map[string]any{
		siteVariable: site, "kube_version": cluster.Version.String(), "kube_network_plugin": cluster.Network.Plugin, "etcd_deployment_type": cluster.Etcd.Kind(),
		"enable_nodelocaldns": cluster.DNS.Cache != nil, "enable_dns_autoscaler": cluster.DNS.Autoscaler != nil, "kube_proxy_remove": cluster.KubeProxy.Removed,
		"kube_vip_enabled": cluster.API.VIP != nil, "loadbalancer_apiserver_localhost": cluster.API.Proxy != nil,
	}
	names := slices.Concat(slices.Collect(maps.Keys(cluster.Versions)), []string{"loadbalancer_apiserver_type", "kube_vip_lb_fwdmethod"})
	for role := range cluster.ImageNames() {
		names = append(names, role+"_image_tag")
	}
	for _, name := range names {
		r := s.inv.etcdReader(s.view, name)
		// Leave out an image tag that merely equals one of the versions, so that it follows when that version changes.
		_, isVersion := cluster.Versions[name]
		if r.Defined(name) && (isVersion || !slices.Contains(slices.Collect(maps.Values(cluster.Versions)), strings.TrimPrefix(r.Text(name), "v"))) {
			variables[name] = r.Text(name)
		}
	}
	s.describeAddons(variables)
	first := s.common()
	for _, name := range imageSwitches {
		if first.Defined(name) {
			variables[name] = first.Flag(name)
		}
	}
	for _, name := range first.Host.Names() {
		if rule, _ := spec.Variables().Find(name); rule != nil && rule.Class == spec.Honoured && strings.Contains(name, "_checksum") && first.Defined(name) {
			variables[name] = first.Value(name)
		}
	}
	if waypoints := first.List("kubejet_upgrade_versions"); len(waypoints) > 0 {
		variables["kubejet_upgrade_versions"] = waypoints
	}
	var public, private []string
	for _, image := range cluster.Images.Extra {
		if registry, _, _ := artifact.Locate(image); slices.Contains(vars.PublicRegistries, registry) {
			public = append(public, image.String())
		} else {
			private = append(private, image.String())
		}
	}
	if len(public) > 0 {
		variables["kubejet_extra_images"] = public
	}
	for _, file := range cluster.ExtraFiles {
		private = append(private, file.Name)
	}
	if cluster.Network.SitesOwn {
		variables["kube_network_plugin"], private = spec.OwnCNI, append(private, "the files of "+cluster.Network.Plugin)
	}
	if s.hasAddonsDir() {
		warnings = append(warnings, &fail.Problem{
			ID: "description-partial", Cause: "the description leaves out the add-ons' folder, which may hold secrets", Next: "Carry a copy out too, and put it beside the description as addons.",
		})
	}
	if len(private) > 0 {
		warnings = append(warnings, &fail.Problem{
			ID: "description-partial", Cause: "the description leaves out what may name the site's own servers: " + strings.Join(private, ", "),
			Next: "Add what the bundle should hold to its vars, with an address that can be reached from outside.",
		})
	}
	group := func(host string) any { return map[string]any{"hosts": map[string]any{host: map[string]any{}}} }
	return append([]byte(descriptionHeading), render.YAML(map[string]any{"all": map[string]any{
		"vars": variables, "children": map[string]any{ControlPlanes: group("a-control-plane"), Workers: group("a-worker")},
	}})...), warnings
}
