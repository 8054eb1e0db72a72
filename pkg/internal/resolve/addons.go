package resolve

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/flux"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

const (
	addonsDir = "kubejet_addons_dir"
	chartsURL = "kubejet_charts_url"
	// builtinSource is the Source of a built-in add-on's chart, wherever the site gets that from.
	builtinSource = "kubejet"
	// Hiding a shorter value of a Secret, such as a port, would hide unrelated text too.
	shortestHidden = 5
)

// Addons returns the add-ons from the add-ons folder and from kubespray's *_enabled switches. They are resolved apart from the cluster, so that
// an error in them does not block other commands.
func (s *Resolver) Addons() (spec.Addons, error) { return s.AddonsAt(nil) }

// AddonsAt is Addons with the versions, by switch, that count where the inventory sets none and kubejet has installed none.
func (s *Resolver) AddonsAt(found map[string]string) (spec.Addons, error) {
	return s.addons(false, found)
}

// addons resolves the add-ons. With public set, the built-in add-ons' images get their upstream names instead of the mirror's.
func (s *Resolver) addons(public bool, found map[string]string) (addons spec.Addons, err error) {
	running := untyped(found)
	for _, addon := range s.site.Addons() {
		running[addon.Switch] = addon.Version
	}
	r := s.inv.reader(s.views[s.inv.names[0]].WithFacts(map[string]any{"_kubejet_addons": running}))
	if dir, exists := r.addonsDir(); exists {
		addons, err = flux.Read(dir, r.fluxRoot())
		s.inv.hide(lists.Filter(addons.Secrets, func(value string) bool { return len(value) >= shortestHidden })...)
	} else if dir != "" && r.Defined(addonsDir) {
		r.Invalid(addonsDir, "is "+dir+", which is not a folder", `Give its path from the inventory's folder, or "" for none.`)
	}
	for _, each := range builtins {
		if !s.inv.turnedOn(r, each.name) {
			continue
		}
		own := s.inv.reader(r.Host)
		if public {
			own = s.inv.reader(r.Host.WithFacts(r.publicImageRoots()))
		}
		releases := each.releases(own)
		for _, addon := range releases {
			addon.Where, addon.Install, addon.Upgrade = r.Where(each.name), spec.DefaultAction, spec.DefaultAction
			addon.Builtin.Switch, addon.Builtin.Problem, addon.Upgrade.UndoLast = each.name, own.Err(), true
			addon.Chart.Source = builtinSource
			if addon.Builtin.InEveryPodsWay {
				addon.Install.UndoLast, addon.Install.Uninstall, addon.Install.Timeout = true, true, 2*time.Minute
			}
			addons.Releases = append(addons.Releases, addon)
		}
	}
	addons.Releases = r.withChartMirror(addons.Releases)
	for _, addon := range addons.Releases {
		s.inv.hide(addon.Chart.Repository.Login.Password)
	}
	for _, rule := range spec.Variables().Rules {
		for _, name := range rule.Members() {
			if !s.site.Manages(facts.KubesprayAddons) && rule.Addon && rule.When == "" && s.inv.reader(r.Host).Flag(name) {
				addons.Unmanaged = append(addons.Unmanaged, name)
			}
		}
	}
	return addons, errors.Join(err, r.Err())
}

// turnedOn reports whether a switch is true and not listed in --ignore-var.
func (inv *Inventory) turnedOn(r *reader, name string) bool {
	return r.Flag(name) && !slices.Contains(inv.options.IgnoredVariables, name)
}

func (r *reader) addonsDir() (dir string, exists bool) {
	if dir = r.Text(addonsDir); dir == "" {
		return "", false
	}
	info, err := os.Stat(r.LocalPath(dir))
	return r.LocalPath(dir), err == nil && info.IsDir()
}

// fluxRoot is the folder of the repository that the add-ons are in, or "" if the inventory does not name it.
func (r *reader) fluxRoot() string {
	const name = "kubejet_flux_root"
	if r.Text(name) == "" {
		return ""
	}
	root := r.LocalPath(r.Text(name))
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		r.Invalid(name, "is "+root+", which is not a folder", "Give its path from the inventory's folder.")
	}
	return root
}

// withChartMirror has every chart come from the site's one repository, if it names one.
func (r *reader) withChartMirror(releases []spec.Addon) []spec.Addon {
	mirror := spec.Repository{URL: r.Text(chartsURL)}
	if folder, inRegistry := mirror.OCI(); inRegistry {
		r.AsURL(chartsURL, "https://"+folder)
	} else if r.AsURL(chartsURL, mirror.URL) == "" {
		return releases
	}
	for i, addon := range releases {
		if chart := &releases[i].Chart; chart.Remote() && !chart.Plain {
			chart.Repository, chart.Checksum, chart.File = mirror, cmp.Or(chart.Checksum, addon.Chart.File.Checksum), spec.Artifact{}
			chart.Ambiguous = slices.ContainsFunc(releases, func(other spec.Addon) bool {
				return other.Chart.Remote() && other.Chart.Name == chart.Name && other.Chart.Source != chart.Source
			})
		}
	}
	return releases
}

// hasAddonsDir reports whether the add-ons folder exists. The answer is cached, since it is needed for every node.
func (s *Resolver) hasAddonsDir() bool {
	s.inv.lookForAddons.Do(func() { _, s.inv.hasAddons = s.common().addonsDir() })
	return s.inv.hasAddons
}

// addHelm adds Helm to the programs if helm_enabled is on, unless another tool has already installed Helm on a control plane.
func (s *Resolver) addHelm(r *reader, programs *spec.Programs) {
	if !s.inv.turnedOn(r, "helm_enabled") || slices.ContainsFunc(s.inv.ControlPlanes(), func(name string) bool {
		return s.site.Hosts[name] != nil && s.site.Hosts[name].Programs["helm"].Dir != ""
	}) {
		return
	}
	programs.Helm = r.Artifact(vars.File{Name: "helm", Version: "helm_version", URL: "helm_download_url", Checksum: "helm_archive_checksum", Table: "helm_archive_checksums"}, r.Text("image_arch"))
}

// AddonArtifacts gives the add-ons with their images' public names, and a node whose settings say how to get those.
func (inv *Inventory) AddonArtifacts(site Site, public bool) (spec.Addons, *spec.Node, error) {
	forced := map[string]string{}
	if public {
		r := inv.common()
		forced[chartsURL], forced["github_url"] = "", r.Text(publicPrefix+"github_url")
	}
	resolver := inv.ResolverAt(&facts.Site{Founding: true}, site.Running, forced)
	addons, err := resolver.addons(true, nil)
	// Listing the cluster's artifacts reports a fault in the network's variables.
	if indexed := resolver.common().network().Indexed; indexed != nil {
		addons.Releases = append(addons.Releases, *indexed)
	}
	node := &spec.Node{Machine: &spec.Machine{}}
	if !public {
		// Errors in these variables are ignored here, since listing the cluster's artifacts reports them.
		r := resolver.common()
		node.Runtime = r.sources()
		r.redirectPublic(&node.Runtime)
	}
	return addons, node, err
}

// describeAddons adds to a site's description the switches that are on, with what decides their charts and images.
func (s *Resolver) describeAddons(variables map[string]any) {
	first := s.common()
	if s.inv.turnedOn(first, "helm_enabled") {
		variables["helm_enabled"], variables["helm_version"] = true, first.Text("helm_version")
	}
	addons, _ := s.Addons() // `apply` reports the error
	for _, addon := range addons.Releases {
		if own := addon.Builtin; own != nil && own.Problem == nil {
			if variables[own.Switch] = true; own.Version != "" {
				variables[strings.TrimPrefix(strings.TrimSuffix(own.Switch, "_enabled"), "kube_network_plugin_")+"_version"] = own.Version
			}
		}
	}
	if variables["gateway_api_enabled"] != nil {
		variables["gateway_api_channel"] = first.Text("gateway_api_channel")
	}
}
