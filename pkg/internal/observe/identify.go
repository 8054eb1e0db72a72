package observe

import (
	"encoding/json"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Identify fills in what the control planes say of their cluster: its CA, its version, its record and its kind of etcd.
// A cluster that has yet to be installed gets the kind that the inventory asks for.
func Identify(site *facts.Site, inv *resolve.Inventory) {
	reached := lists.Filter(inv.ControlPlanes(), func(name string) bool { return site.Hosts[name] != nil })
	controlPlanes := lists.Map(reached, func(name string) *facts.Host { return site.Hosts[name] })
	// The control planes with another CA are refused later, by name.
	site.CA = majorityCA(controlPlanes)
	own := lists.Filter(controlPlanes, func(host *facts.Host) bool {
		return host.Cluster() == "" || host.Cluster() == facts.Fingerprint(site.CA)
	})
	adopt.Identify(site, own)
	site.Founding, site.HostEtcd = !slices.ContainsFunc(own, (*facts.Host).Joined), inv.HostEtcd()
	for _, host := range own {
		if site.Record.Format == 0 {
			_ = json.Unmarshal(host.Files[spec.ClusterRecord].Content, &site.Record) // a damaged record is written anew
		}
		// The manifest is better evidence than our record: the cluster may have been upgraded with plain kubeadm.
		if version := host.PodVersion(spec.APIServer); version.Compare(site.Version) > 0 {
			site.Version = version
		}
		if site.EtcdCA == nil {
			site.EtcdCA = host.Files[spec.EtcdCACert].Content
		}
		if manifest := site.Intended(host, spec.APIServer); host.Joined() && manifest != "" {
			site.HostEtcd = facts.PodFlags(manifest)["etcd-cafile"] == spec.EtcdCACert
		}
	}
	if site.Version == (spec.Version{}) {
		site.Version, _ = spec.ParseVersion(site.Record.Versions["kube_version"]) // a new cluster has none
	}
}

// majorityCA returns the CA certificate that the most hosts hold, or nil if no host has one.
func majorityCA(hosts []*facts.Host) (ca []byte) {
	votes := map[string]int{}
	for _, host := range hosts {
		if host.Cluster() == "" {
			continue
		}
		votes[host.Cluster()]++
		if votes[host.Cluster()] > votes[facts.Fingerprint(ca)] {
			ca = host.Files[spec.CACert].Content
		}
	}
	return ca
}
