package op

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Discovery is what an adopted cluster tells of itself, enough to write its inventory.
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
func Discover(ctx context.Context, c engine.Command) (*Discovery, error) {
	c.Announce("Reading the cluster")
	name := c.Inventory.Names()[0]
	seen, err := c.Survey(ctx, observe.Request{})
	if err = cmp.Or(err, seen.Unreachable[name]); err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if err := undiscoverable(seen, name); err != nil {
		return nil, err
	}
	hosts := map[netip.Addr]*DiscoveredHost{}
	for _, node := range seen.API.Nodes {
		reserved := slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
			return strings.HasPrefix(taint.Key, "node-role.kubernetes.io/") && taint.Effect == corev1.TaintEffectNoSchedule
		})
		hosts[node.Address] = &DiscoveredHost{node.Name, node.Address, node.ControlPlane, !node.ControlPlane || !reserved, node.ControlPlane && !seen.HostEtcd}
	}
	for server := range strings.SplitSeq(facts.PodFlags(seen.Hosts[name].Manifest(spec.APIServer))["etcd-servers"], ",") {
		address, err := netip.ParseAddr(spec.HostIn(server))
		if err != nil || !seen.HostEtcd {
			continue
		}
		if hosts[address] == nil {
			if hosts[address], err = discoverMember(ctx, c, address); err != nil {
				return nil, fail.Default(fail.Refused, err)
			}
		}
		hosts[address].Etcd = true
	}
	found := &Discovery{Builder: seen.Builder, Variables: discoveredVariables(seen)}
	for _, host := range hosts {
		found.Hosts = append(found.Hosts, *host)
	}
	slices.SortFunc(found.Hosts, func(a, b DiscoveredHost) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func undiscoverable(seen *observe.Snapshot, name string) error {
	problem := &fail.Problem{Kind: fail.Refused, ID: "no-cluster", Host: name}
	switch adopted := seen.Adopted(); {
	case !adopted && seen.Hosts[name].InitialMembers != "":
		problem.Cause, problem.Next = "kubejet built its cluster, which has settings that only its inventory holds", "Use that inventory."
	case !adopted:
		problem.Cause = "it is no control plane of a cluster"
		problem.Next = "Name one with --from. On a worker, `grep server /etc/nginx/nginx.conf /etc/kubernetes/kubelet.conf` shows them."
	case seen.API == nil:
		problem.ID, problem.Cause, problem.Detail = "api-down", "its API server does not answer", seen.APIError.Error()
		problem.Next = "Name another control plane with --from."
	default:
		return seen.RequireOwnership()
	}
	return problem
}

// discoverMember asks a host that only runs etcd for the name that its certificates have.
func discoverMember(ctx context.Context, c engine.Command, address netip.Addr) (*DiscoveredHost, error) {
	name := address.String()
	machine, err := c.Inventory.UnlistedMachine(spec.Machine{Name: name, Etcd: true}, name)
	if err != nil {
		return nil, err
	}
	visit := c.Visit(ctx, machine)
	if visit.Err != nil {
		return nil, visit.Err
	}
	return &DiscoveredHost{Name: cmp.Or(visit.Seen.EtcdHostName(), visit.Seen.Hostname), Address: address}, nil
}

func discoveredVariables(seen *observe.Snapshot) map[string]string {
	variables := maps.Clone(seen.Record.Settings)
	// The first two are no variables, and the others follow from the rest or are never changed.
	for _, name := range []string{facts.EndpointSetting, facts.DNSSetting, "enable_dns_autoscaler", "kube_oidc_auth", "kubernetes_audit"} {
		delete(variables, name)
	}
	variables["kube_version"] = seen.Version.String()
	if repo := spec.SplitImage(seen.Record.Images[spec.KubeRole]).Repo; repo != "" && repo != "k8s.gcr.io" {
		variables["kube_image_repo"] = repo
	}
	return variables
}
