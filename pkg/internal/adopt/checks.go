package adopt

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Unfit is the refusal for an adopted cluster that kubejet would not understand, or nil.
func Unfit(site *facts.Site, controlPlanes []string) *fail.Problem {
	if !site.Adopted() {
		return nil
	}
	if site.Version != (spec.Version{}) && catalogue.Release(site.Version.Line()) == nil {
		next := "Get a newer kubejet. Until then, manage the cluster with the tool that built it."
		if catalogue.TooOld(site.Version) {
			next = "That is too old. First upgrade the cluster to " + catalogue.Minors()[0] + " with the tool that built it."
		}
		return &fail.Problem{
			Kind: fail.Refused, ID: "cluster-unfit", Next: next,
			Cause: fmt.Sprintf("the cluster runs Kubernetes %s, and this kubejet knows %s", site.Version, catalogue.Range()),
		}
	}
	for _, name := range controlPlanes {
		host := site.Hosts[name]
		if host == nil || host.Cluster() != facts.Fingerprint(site.CA) {
			continue
		}
		if bound, err := netip.ParseAddr(facts.PodFlags(host.Manifest(spec.APIServer))["bind-address"]); err == nil && !bound.IsUnspecified() && !bound.IsLoopback() {
			return &fail.Problem{
				Kind: fail.Refused, ID: "cluster-unfit", Host: name, Cause: "its API server listens only on " + bound.String() + ", and kubejet reaches it on loopback",
				Next: "On one control plane at a time, set --bind-address=0.0.0.0 in " + spec.ManifestDir + "/kube-apiserver.yaml. Limit who reaches the port in the firewall.",
			}
		}
		if usesUnknownEtcd(site, host) {
			return &fail.Problem{
				Kind: fail.Refused, ID: "cluster-unfit", Host: name, Next: "Go on managing this cluster with the tool that built it.",
				Cause: "its API server uses an etcd that neither kubeadm nor kubespray set up, whose members kubejet could not change or back up",
			}
		}
	}
	return nil
}

func usesUnknownEtcd(site *facts.Site, controlPlane *facts.Host) bool {
	flags := facts.PodFlags(controlPlane.Manifest(spec.APIServer))
	ca, servers := flags["etcd-cafile"], strings.Split(flags["etcd-servers"], ",")
	knownCA := ca == spec.EtcdCACert || strings.HasSuffix(ca, "/etcd/ca.crt")
	return ca != "" && (!knownCA || !site.HostEtcd && !slices.Contains(servers, "https://127.0.0.1:2379"))
}

// Indispensable is the refusal to remove the control plane whose address every node dials, or nil.
// Plain kubeadm sets a cluster up so when it is given no balancer.
func Indispensable(s converge.Scope, name string, addresses ...netip.Addr) error {
	api := s.Cluster.API
	if !s.Site.Adopted() || api.Proxy != nil || api.Balancer == nil || !slices.Contains(addresses, api.Balancer.Address) {
		return nil
	}
	return &fail.Problem{
		ID: "endpoint-tied", Host: name,
		Cause: "every node reaches the API at its address, " + api.Endpoint().String() + ", and would be cut off without it",
		Next:  "Have the third line put a balancer in front of the control planes first.",
	}
}

// eventsFlag is how an API server names the members of a second etcd.
const eventsFlag = "etcd-servers-overrides"

// EventsEtcd is the refusal to remove the host at these addresses, or to replace its etcd, while it serves kubespray's second etcd. It may be nil.
func EventsEtcd(site *facts.Site, name string, addresses ...netip.Addr) error {
	for _, host := range site.Hosts {
		if host == nil || !site.HostEtcd {
			continue
		}
		servers := facts.PodFlags(host.Manifest(spec.APIServer))[eventsFlag]
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return strings.Contains(servers, "//"+address.String()+":") }) {
			return &fail.Problem{
				Kind: fail.Refused, ID: "events-etcd", Host: name, Cause: "it is a member of a second etcd, for events, whose members and version kubejet cannot change",
				Next: "Have the events stored in the main etcd, which loses only those of the last hour: set etcd_events_cluster_enabled: false and kubejet_remove_settings: {kube-apiserver: [" + eventsFlag +
					"]}, run `kubejet apply`, and then `systemctl disable --now etcd-events` on each host of etcd.",
			}
		}
	}
	return nil
}

// Downgrade is the refusal to restore a backup from before an upgrade that took settings away which the backup's version needs, or nil.
// Up to 1.26 the kubelet has to be told of its runtime, and up to 1.24 the scheduler knows only a beta of its config.
func Downgrade(site *facts.Site, backup spec.Version) error {
	if !site.Adopted() || backup.AtLeast(1, 25) || site.Version.Minor <= backup.Minor {
		return nil
	}
	return &fail.Problem{
		ID: "downgrade",
		Cause: fmt.Sprintf("the backup is of Kubernetes %s, which would not start with the flags and configs that the hosts have had since %s",
			backup.Line(), site.Version.Line()),
		Next: "Use a backup from after the upgrade. To go back all the same, reinstall every host, and restore onto the blank ones.",
	}
}

// KubesprayMayReturn reports whether a site may run kubespray on the cluster again, which would rewrite its files in its own way.
func KubesprayMayReturn(site *facts.Site) bool { return site.Builder == facts.Kubespray }

// UpgradeWarnings name what an upgrade of an adopted cluster does not move, and what it takes over from the system's packages.
func UpgradeWarnings(s converge.Scope) []*fail.Problem {
	if !s.Site.Adopted() {
		return nil
	}
	kept := "its add-ons and the workers' proxy keep their versions"
	if s.Site.Record.Settings[facts.FixedNetworkSetting] != "" || !s.Cluster.Network.MovesInPlace {
		kept = "its pod network, " + kept
	}
	images := lists.Map(s.Cluster.Network.Agents, func(image spec.Image) string { return path.Base(image.String()) })
	warnings := []*fail.Problem{{
		ID: "left-alone", Cause: string(s.Site.Builder) + " built this cluster, so " + kept + "; containerd is upgraded only if the inventory sets containerd_version",
		Next: "Check that they support Kubernetes " + s.Cluster.Version.Line() + ".",
	}}
	if len(images) > 0 {
		warnings[0].Detail = "its network will run " + strings.Join(images, ", ")
	}
	// Kubespray 2.18 brought Kubernetes 1.22, and each release since has brought the next minor.
	if minor := s.Cluster.Version.Minor; s.Site.Builder == facts.Kubespray && minor > s.Site.Version.Minor {
		warnings = append(warnings, &fail.Problem{
			ID: "kubespray-outgrown", Cause: fmt.Sprintf("kubespray before 2.%d does not know Kubernetes %s, and can no longer run on this cluster", minor-4, s.Cluster.Version.Line()),
			Next: "If you may want to use kubespray on it again, get that release or a later one.",
		})
	}
	if slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.Seen.Programs["kubelet"].Dir == "/usr/bin" }) {
		warnings = append(warnings, &fail.Problem{
			ID: "packages-replaced", Cause: "kubelet, kubeadm and kubectl are replaced in /usr/bin, where a package put them",
			Next: "Keep those packages on hold, or an update of the system brings the old programs back.",
		})
	}
	return warnings
}
