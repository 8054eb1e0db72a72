package resolve

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file reads, for a node of an adopted cluster, variables that a cluster of kubejet's own refuses.

func (s *Resolver) extras(r *reader, cluster *spec.Cluster, name string) (extras spec.Extras) {
	read := r.Reader
	// A member has all this already, so a value that kubejet cannot read is no reason to stop.
	if s.site.Node(name) != nil {
		read = r.Quiet()
	}
	if !s.site.Manages(facts.KubesprayAddons) && read.Flag("local_volume_provisioner_enabled") {
		extras.VolumeFolders, extras.VolumeMode = volumeFolders(read), "0700"
		if read.Defined("local_volume_provisioner_directory_mode") {
			extras.VolumeMode = read.Matching("local_volume_provisioner_directory_mode", regexp.MustCompile(`^0?[0-7]{3}$`), `"0700"`)
		}
	}
	if s.site.Manages(facts.PodNetwork) || cluster.Network.Plugin != spec.Calico {
		return extras
	}
	if read.Flag("peer_with_calico_rr") {
		extras.ReflectorGroup = read.Text("calico_group_id")
	}
	if read.Flag("peer_with_router") {
		extras.Routers, extras.LocalAS = routers(read), read.Number(read.IfDefined("local_as"), 0, 1<<32-1)
	}
	return extras
}

func volumeFolders(r *vars.Reader) (folders []string) {
	const name = "local_volume_provisioner_storage_classes"
	if !r.Defined(name) {
		return []string{cmp.Or(r.Text("local_volume_provisioner_base_dir"), "/mnt/disks")}
	}
	var classes map[string]struct {
		Folder string `json:"host_dir"`
	}
	r.Decode(name, "a map of storage classes, each with a host_dir", &classes)
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		if folders = append(folders, classes[class].Folder); !strings.HasPrefix(classes[class].Folder, "/") {
			r.Invalid(name, "has a class whose host_dir is no absolute path", "Write it like /mnt/disks.")
		}
	}
	return folders
}

func routers(r *vars.Reader) (all []spec.Router) {
	var entries []struct {
		Name, Scope, SourceAddress   vars.Text
		Address                      vars.Text `json:"router_id"`
		AS, NumAllowedLocalASNumbers vars.Number
		Filters                      vars.Texts
	}
	r.Decode("peers", "a list of router_id and as", &entries)
	for _, entry := range entries {
		address, err := netip.ParseAddr(string(entry.Address))
		if err != nil || entry.AS == 0 {
			r.Invalid("peers", "has an entry with no address as its router_id, or with no as", "Write each like {router_id: 192.0.2.1, as: 64512}.")
			continue
		}
		router := spec.Router{
			Name: cmp.Or(string(entry.Name), strings.ReplaceAll(string(entry.Address), ":", "-")), Address: address, AS: int(entry.AS), Global: entry.Scope == "global",
			Options: map[string]any{"sourceAddress": cmp.Or(entry.SourceAddress, "UseNodeIP")},
		}
		if len(entry.Filters) > 0 {
			router.Options["filters"] = entry.Filters
		}
		if entry.NumAllowedLocalASNumbers > 0 {
			router.Options["numAllowedLocalASNumbers"] = entry.NumAllowedLocalASNumbers
		}
		all = append(all, router)
	}
	return all
}

// typha is the image that an upgrade needs for kubespray's Typha, if the inventory has that on.
func (r *reader) typha(network spec.Network) []spec.Image {
	if network.Plugin != spec.Calico || !network.MovesInPlace || len(network.Agents) == 0 || !r.Flag("typha_enabled") {
		return nil
	}
	return []spec.Image{{Repo: r.Text(facts.TyphaRole + "_image_repo"), Tag: network.Agents[0].Tag, Role: facts.TyphaRole}}
}
