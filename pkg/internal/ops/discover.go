package ops

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Discovery is what a foreign cluster tells of itself, enough to write its inventory.
type Discovery struct {
	Builder facts.Builder
	// Hosts are sorted by name.
	Hosts     []DiscoveredHost
	Variables map[string]string
}

// DiscoveredHost is a node, or a host that only runs etcd.
type DiscoveredHost struct {
	Name                       string
	Address                    netip.Addr
	ControlPlane, Worker, Etcd bool
}

// Discover reads the cluster of the inventory's only host, which has to be one of its control planes.
func (s *Session) Discover(ctx context.Context) (*Discovery, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the cluster"})
	name := s.Inventory.Names()[0]
	site, err := s.survey(ctx, nil)
	if err = cmp.Or(err, site.Unreachable[name]); err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if problem := undiscoverable(site, name); problem != nil {
		return nil, problem
	}
	hosts := map[netip.Addr]*DiscoveredHost{}
	for _, node := range site.API.Nodes {
		reserved := slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
			return strings.HasPrefix(taint.Key, "node-role.kubernetes.io/") && taint.Effect == corev1.TaintEffectNoSchedule
		})
		hosts[node.Address] = &DiscoveredHost{node.Name, node.Address, node.ControlPlane, !node.ControlPlane || !reserved, node.ControlPlane && !site.HostEtcd}
	}
	for server := range strings.SplitSeq(facts.PodFlags(site.Hosts[name].Manifest(spec.APIServer))["etcd-servers"], ",") {
		address, err := netip.ParseAddr(spec.HostIn(server))
		if err != nil || !site.HostEtcd {
			continue
		}
		if hosts[address] == nil {
			if hosts[address], err = s.discoverMember(ctx, address); err != nil {
				return nil, fail.Default(fail.Refused, err)
			}
		}
		hosts[address].Etcd = true
	}
	found := &Discovery{Builder: site.Builder, Variables: discoveredVariables(site)}
	for _, host := range hosts {
		found.Hosts = append(found.Hosts, *host)
	}
	slices.SortFunc(found.Hosts, func(a, b DiscoveredHost) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func undiscoverable(site *facts.Site, name string) *fail.Problem {
	problem := &fail.Problem{Kind: fail.Refused, ID: "no-cluster", Host: name}
	switch seen := site.Hosts[name]; {
	case !site.Foreign() && seen.Founders != "":
		problem.Cause, problem.Next = "kubejet built its cluster, which has settings that only its inventory holds", "Use that inventory."
	case !site.Foreign():
		problem.Cause, problem.Next = "it is no control plane of a cluster", "Name one with --from. On a worker, `grep server /etc/nginx/nginx.conf /etc/kubernetes/kubelet.conf` shows them."
	case site.API == nil:
		problem.ID, problem.Cause, problem.Detail, problem.Next = "api-down", "its API server does not answer", site.APIError.Error(), "Name another control plane with --from."
	default:
		return preflight.Ownership(site, []string{name})
	}
	return problem
}

// discoverMember asks a host that only runs etcd for the name that its certificates have.
func (s *Session) discoverMember(ctx context.Context, address netip.Addr) (*DiscoveredHost, error) {
	name := address.String()
	machine, err := s.Inventory.Stranger(spec.Machine{Name: name, Etcd: true}, name)
	if err != nil {
		return nil, err
	}
	s.machines[name] = machine
	seen, err := s.visit(ctx, name)
	if err != nil {
		return nil, err
	}
	return &DiscoveredHost{Name: cmp.Or(facts.Submatch(`/member-(\S+)\.pem$`, seen.EtcdFlags()["cert-file"]), seen.Hostname), Address: address}, nil
}

func discoveredVariables(site *facts.Site) map[string]string {
	variables := maps.Clone(site.Record.Settings)
	// The first two are no variables, and the others follow from the rest or are never changed.
	for _, name := range []string{facts.EndpointSetting, facts.DNSSetting, "enable_dns_autoscaler", "kube_oidc_auth", "kubernetes_audit"} {
		delete(variables, name)
	}
	variables["kube_version"] = site.Version.String()
	if repo := facts.Submatch(`^(.+):[^/]+$`, site.Record.Images[spec.KubeRole]); repo != "" && repo != "k8s.gcr.io" {
		variables["kube_image_repo"] = repo
	}
	return variables
}
