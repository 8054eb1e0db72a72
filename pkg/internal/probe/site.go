package probe

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Cluster fills in what the control planes say of their cluster. Where they disagree the CA that most of them
// hold counts, and the others are later refused as strangers.
// A cluster that has yet to be installed gets the kind of etcd that hostEtcd asks for.
func Cluster(site *facts.Site, controlPlanes []string, hostEtcd bool) {
	votes := map[string]int{}
	winner := ""
	for _, name := range controlPlanes {
		if host := site.Hosts[name]; host != nil && host.Cluster() != "" {
			if votes[host.Cluster()]++; votes[host.Cluster()] > votes[winner] {
				winner, site.CA = host.Cluster(), host.Files[spec.CACert].Content
			}
		}
	}
	var own []*facts.Host
	for _, name := range controlPlanes {
		if host := site.Hosts[name]; host != nil && cmp.Or(host.Cluster(), winner) == winner {
			own = append(own, host)
		}
	}
	site.Founding, site.Builder = true, builder(own)
	for _, host := range own {
		if site.Foreign() {
			asMember(host)
		}
		site.Founding = site.Founding && !host.Joined()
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
		manifest := host.Rendered(spec.APIServer)
		if site.Foreign() {
			manifest = host.Manifest(spec.APIServer)
		}
		if host.Joined() && manifest != "" {
			hostEtcd = strings.Contains(manifest, spec.EtcdCACert)
		}
	}
	site.HostEtcd = hostEtcd
	if site.Version == (spec.Version{}) {
		site.Version, _ = spec.ParseVersion(site.Record.Versions["kube_version"])
	}
}
