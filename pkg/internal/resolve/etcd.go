package resolve

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// findEtcd notes the hosts that run a member if etcd is a service of the host. As in kubespray, they may be no nodes.
func (inv *Inventory) findEtcd() {
	if len(inv.controlPlanes) == 0 {
		return
	}
	const kind = "etcd_deployment_type"
	r := inv.etcdReader(inv.source.Host, kind)
	onHost := r.Text(kind) == "host" || r.Text(kind) == spec.Docker || r.Text(kind) == "" && inv.etcdIsApart()
	inv.hostEtcd = onHost && !r.Flag("etcd_kubeadm_enabled")
	for _, host := range inv.source.Group(Etcd) {
		switch name := host.Name(); {
		case inv.Has(name):
			inv.etcd[name] = true
		case inv.hostEtcd:
			inv.etcd[name], inv.names = true, slices.Insert(inv.names, len(inv.names)-len(inv.workersOnly()), name)
		}
	}
	if len(inv.etcd) == 0 {
		inv.etcd = inv.controlPlanes
	}
}

// etcdIsApart reports whether the group etcd asks for a layout that kubeadm, with a member on each control plane, cannot give.
func (inv *Inventory) etcdIsApart() bool {
	members := inv.source.Group(Etcd)
	if len(members) == 0 || slices.Contains(inv.options.IgnoredVariables, Etcd) {
		return false
	}
	return len(members) != len(inv.controlPlanes) || slices.ContainsFunc(members, func(host *inventory.Host) bool { return !inv.controlPlanes[host.Name()] })
}

func (inv *Inventory) workersOnly() []string {
	return slices.DeleteFunc(inv.Names(), func(name string) bool { return inv.controlPlanes[name] || !inv.workers[name] })
}

// etcdReader returns the reader for a cluster-wide variable: the first etcd host's if that host defines the etcd_* variable, and otherwise the
// first control plane's.
func (inv *Inventory) etcdReader(view func(name string) *inventory.Host, variable string) *reader {
	if members := inv.source.Group(Etcd); len(members) > 0 && strings.HasPrefix(variable, "etcd_") {
		if r := inv.reader(view(members[0].Name())); r.Defined(variable) {
			return r
		}
	}
	return inv.reader(view(inv.names[0]))
}

// HostEtcd reports whether the inventory asks for etcd as a service of the host.
func (inv *Inventory) HostEtcd() bool { return inv.hostEtcd }

// EtcdHosts returns the hosts that should run a member: the etcd group if onHost is set, and otherwise the control planes.
func (inv *Inventory) EtcdHosts(onHost bool) []string {
	if !onHost {
		return inv.ControlPlanes()
	}
	return slices.DeleteFunc(inv.Names(), func(name string) bool { return !inv.etcd[name] })
}

// etcdVersion returns etcd_version as the inventory spells it, with any leading "v".
func (s *Resolver) etcdVersion() string {
	return s.inv.etcdReader(s.view, "etcd_version").Text("etcd_version")
}

func (s *Resolver) etcd(r *reader, cluster *spec.Cluster) spec.EtcdCluster {
	etcd := spec.EtcdCluster{OnHost: s.site.HostEtcd, Backups: r.backups()}
	if !etcd.OnHost {
		etcd.Version, _ = spec.ParseVersion(cluster.Images.Etcd.Tag) // a tag may be any word
		return etcd
	}
	cluster.Versions["etcd_version"] = strings.TrimPrefix(s.etcdVersion(), "v")
	etcd.Version, _ = spec.ParseVersion(s.etcdVersion()) // addEtcd reports an invalid version for each host
	etcd.Servers = s.etcdServers()
	return etcd
}

// etcdServers returns the addresses of etcd's voting members. Without a member list it falls back to an API server's --etcd-servers, and then to
// the inventory.
func (s *Resolver) etcdServers() (servers []netip.Addr) {
	for _, member := range s.site.Etcd.Voters() {
		servers = append(servers, member.Address)
	}
	for _, name := range s.inv.ControlPlanes() {
		if seen := s.site.Hosts[name]; len(servers) == 0 && seen != nil && !s.site.Founding {
			if dialled := facts.PodFlags(s.site.Intended(seen, spec.APIServer))["etcd-servers"]; dialled != "" {
				for url := range strings.SplitSeq(dialled, ",") {
					address, _ := netip.ParseAddr(spec.HostIn(url)) // kubespray also writes addresses here, not names
					servers = append(servers, address)
				}
			}
		}
	}
	if len(servers) == 0 {
		for _, name := range s.inv.EtcdHosts(true) {
			own, _ := s.addresses(s.reader(name))
			servers = append(servers, own)
		}
	}
	return slices.SortedFunc(slices.Values(servers), netip.Addr.Compare)
}

// addEtcd gives a host what it needs of etcd as a service. A control plane with no member gets the programs for its backups.
func (s *Resolver) addEtcd(r *reader, node *spec.Node) {
	if !s.site.HostEtcd || !node.Etcd && !node.ControlPlane {
		return
	}
	// A dedicated etcd host may not have kube_version, on which the default etcd_version depends, so pass it the cluster's value.
	versioned := s.inv.reader(r.Host.WithFacts(map[string]any{"etcd_version": s.etcdVersion()}))
	node.Programs.Etcd = versioned.Artifact(vars.File{Name: spec.Etcd, Version: "etcd_version", URL: "etcd_download_url", Checksum: "etcd_binary_checksum", Table: "etcd_binary_checksums"}, r.Text("image_arch"))
	r.Problems = append(r.Problems, versioned.Problems...)
	if node.Etcd {
		node.EtcdFlags = r.etcdFlags()
	}
}

func (r *reader) backups() *spec.BackupSchedule {
	calendar := r.Text("kubejet_etcd_backup_schedule")
	if calendar == "" {
		return nil
	}
	return &spec.BackupSchedule{Calendar: calendar, Dir: r.Path("kubejet_etcd_backup_dir"), Keep: r.Number("kubejet_etcd_backup_keep", 1, 10000)}
}

// memberFlags matches the flags that define a member's identity, data and addresses, which etcd_extra_vars must not set.
var memberFlags = regexp.MustCompile(`^(name|data-dir|wal-dir|force-new-cluster|initial-(cluster|advertise).*|(listen|advertise)-(client|peer)-urls)$`)

func (r *reader) etcdFlags() map[string]string {
	flags := r.Flags(spec.Etcd)
	for name, value := range r.Table("etcd_extra_vars") {
		flag := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, "ETCD_")), "_", "-")
		if flags[flag] = value; memberFlags.MatchString(flag) {
			r.Invalid("etcd_extra_vars", "sets "+name+", with which etcd could start empty or as another cluster", "Remove it. etcd_data_dir and ip say where etcd is.")
		}
	}
	r.addEtcdTimings(flags)
	urls := strings.Join(r.List("etcd_listen_metrics_urls"), ",")
	if urls = cmp.Or(flags["listen-metrics-urls"], urls); urls == "" {
		return flags
	}
	// Health checks go to this port of loopback.
	if !spec.ServesEtcdHealth(urls) {
		urls = "http://127.0.0.1:2381," + urls
	}
	flags["listen-metrics-urls"] = urls
	return flags
}
