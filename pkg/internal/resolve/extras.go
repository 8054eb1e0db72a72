package resolve

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file reads what a new node needs for its role: folders for local volumes and, in an adopted cluster, BGP peers.

func (s *Resolver) extras(r *reader, cluster *spec.Cluster, name string) (extras spec.Extras) {
	read := r.Reader
	// A member has all this already, so a value that kubejet cannot read is no reason to stop.
	if s.site.Node(name) != nil {
		read = r.Quiet()
	}
	if read.Flag("local_volume_provisioner_enabled") {
		extras.VolumeFolders, extras.VolumeMode = (&reader{Reader: read, inv: s.inv}).volumeFolders()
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
