package op

import (
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Status is the cluster at a glance. Its JSON is a contract with scripts.
type Status struct {
	Installed bool   `json:"installed"`
	Identity  string `json:"identity,omitempty"`
	Name      string `json:"name,omitempty"`
	Version   string `json:"version,omitempty"`
	Network   string `json:"network,omitempty"`
	// BuiltBy is kubespray or kubeadm, and left out for kubejet.
	BuiltBy    string       `json:"built_by,omitempty"`
	APIAnswers bool         `json:"api_answers"`
	Healthy    bool         `json:"healthy"`
	Nodes      []NodeStatus `json:"nodes"`
	// Drift names the steps that apply would run for the cluster's own objects.
	Drift []string `json:"drift" jsonschema:"nullable"`
	// LastBackup is when the newest backup that the hosts know of was taken.
	LastBackup time.Time `json:"last_backup,omitzero"`
	// CAExpires is when the first of its CAs ends.
	CAExpires time.Time `json:"ca_expires,omitzero"`
	// SiteName is what the site calls the cluster. Name is kubespray's cluster_name.
	SiteName string `json:"site_name"`
	// Troubles say why the cluster is not healthy, beside those of its nodes.
	Troubles []string `json:"troubles"`
	// Ongoing says what has begun and not ended.
	Ongoing []string `json:"ongoing"`
	// Next is the one thing to do now, or "".
	Next string `json:"next"`
	// ApplyRefused is set when one of the warnings would stop an apply.
	ApplyRefused bool `json:"-"`
	// Mending are the steps of Drift and of the nodes' Drift.
	Mending step.Plan `json:"-"`
}

// NodeStatus is one row of the table.
type NodeStatus struct {
	Name    string `json:"name"`
	Role    string `json:"role"`
	Address string `json:"address,omitempty"`
	// State is Ready, NotReady, Unverified, NotJoined or Unknown. For a host that only runs etcd it is that of its member.
	State       string `json:"state"`
	Cordoned    bool   `json:"cordoned"`
	Reachable   bool   `json:"reachable"`
	InInventory bool   `json:"in_inventory"`
	Version     string `json:"version,omitempty"`
	// Maintenance is set while `node drain` has it out of service. Nothing about it then counts against the cluster's health.
	Maintenance *facts.Maintenance `json:"maintenance,omitempty"`
	// Etcd is healthy or down on a member's host that was reached.
	Etcd               string    `json:"etcd,omitempty"`
	CertificatesExpire time.Time `json:"certificates_expire,omitzero"`
	// Drift names the steps that apply would run on the node. It is null where no comparison could be made.
	Drift []string `json:"drift" jsonschema:"nullable"`
	// Troubles say why the node is not well.
	Troubles []string `json:"troubles"`
}

// ReadStatus reads the cluster. What would stop an apply is only a warning here.
func ReadStatus(ctx context.Context, c engine.Command) (*Status, error) {
	c.Announce("Reading the hosts")
	names, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return nil, err
	}
	seen, err := c.Survey(ctx, observe.Request{Hosts: c.Inventory.Affected(names)})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if len(seen.ControlPlanes()) == 0 {
		return nil, seen.RequireRunning()
	}
	backedUp := make(chan time.Time, 1)
	go func() { backedUp <- lastBackup(ctx, c, seen) }()
	essentials := make(chan facts.Essentials, 1)
	go func() { essentials <- readEssentials(ctx, seen) }()
	proposal, err := Apply{}.planWithAddons(ctx, c, seen, names)
	compared := err == nil
	if !compared {
		proposal = &engine.Proposal{}
		proposal.Refuse(err)
	}
	if !seen.Founding && seen.API == nil {
		// One piece of advice is enough, and whatever else would stop an apply is beside the point.
		down := seen.APIDown()
		if down.ID == "api-down" {
			down.Next = ""
		}
		proposal.Refusals = []*fail.Problem{down}
	}
	if locked := seen.Locked(); locked != nil {
		proposal.Warn(locked)
	}
	c.Warn(proposal.Refusals, proposal.Warnings, preflight.Expiring(seen.Site))

	status := &Status{
		Installed: !seen.Founding, Identity: seen.Identity(), BuiltBy: string(seen.Builder),
		APIAnswers: seen.API != nil, ApplyRefused: len(proposal.Refusals) > 0,
		Troubles: clusterTroubles(seen, proposal.Scope, <-essentials), Ongoing: []string{},
	}
	status.Healthy = seen.API != nil && len(status.Troubles) == 0
	status.SiteName, _ = c.Inventory.Name() // `inventory check` reports a broken one
	if status.Installed {
		status.Name, status.Network, status.Version = seen.Record.Fixed["cluster_name"], seen.Record.Fixed["kube_network_plugin"], seen.Version.Tag()
	}
	status.LastBackup, status.CAExpires = <-backedUp, firstCAToEnd(seen)
	if compared && seen.API != nil {
		status.Drift = status.noteDrift(proposal.Steps().On(""))
	}
	for _, name := range slices.Concat(names, seen.Unlisted()) {
		node, host := nodeStatus(seen, name), seen.Hosts[name]
		if compared && host != nil && node.Maintenance == nil && (host.Joined() && seen.API != nil || node.Etcd != "") {
			node.Drift = status.noteDrift(proposal.Steps().On(name))
		}
		node.Troubles = nodeTroubles(seen, node)
		status.Nodes = append(status.Nodes, node)
		status.Healthy = status.Healthy && len(node.Troubles) == 0
	}
	status.advise(seen, ongoingWork(seen, proposal.Scope.Cluster))
	return status, nil
}

// readEssentials finds nothing where it cannot read. The API's own failure shows elsewhere.
func readEssentials(ctx context.Context, seen *observe.Snapshot) (found facts.Essentials) {
	if seen.API == nil {
		return found
	}
	if client, err := seen.Access.Client(ctx); err == nil {
		found, _ = probe.Essentials(ctx, client)
	}
	return found
}

func firstCAToEnd(seen *observe.Snapshot) time.Time {
	var all facts.Host
	for _, name := range seen.Joined(seen.Inventory.Names()) {
		all.Certificates = append(all.Certificates, lists.Filter(seen.Hosts[name].Certificates, func(each facts.Certificate) bool { return each.CA })...)
	}
	first, _ := all.FirstToExpire()
	return first.Expires
}

// noteDrift gives the names of the steps that mend something. It leaves out those that only follow from others, such as checks.
func (s *Status) noteDrift(plan step.Plan) []string {
	mending := lists.Filter(plan, func(each step.Step) bool { return len(each.Changes) > 0 })
	if len(mending) == 0 && plan.Achieves(step.Verified) {
		mending = step.Plan{{Name: "check", Host: plan[0].Host, Title: "check the network"}}
	}
	s.Mending = append(s.Mending, mending...)
	return append([]string{}, lists.Map(mending, func(each step.Step) string { return each.Name })...)
}

func nodeStatus(seen *observe.Snapshot, name string) NodeStatus {
	host, node := seen.Hosts[name], seen.Node(name)
	status := NodeStatus{Name: name, State: "Unknown", Reachable: host != nil, InInventory: seen.Inventory.Has(name), Maintenance: seen.Maintenance(name)}
	machine := &spec.Machine{ControlPlane: node != nil && node.ControlPlane}
	if status.InInventory {
		machine, _ = seen.Inventory.Machine(name)
		status.Address = machine.Login.Address
	}
	status.Role = machine.Role()
	switch {
	case node != nil:
		status.Address, status.Version, status.Cordoned = node.Address.String(), node.Version, node.Unschedulable
		status.State = map[bool]string{true: "Ready", false: "NotReady"}[node.Ready]
		if node.Ready && (node.Unverified() || host != nil && !host.Health.API) {
			status.State = "Unverified"
		}
	case machine.Dedicated() && (seen.IsMember(name) || host != nil && host.Text(spec.EtcdEnv) != ""):
		status.State = map[bool]string{true: "Ready", false: "NotReady"}[host != nil && host.Health.Etcd]
	case seen.API != nil || host != nil && !host.Joined():
		status.State = "NotJoined"
	}
	if host != nil && (host.InitialMembers != "" && !seen.HostEtcd || host.Text(spec.EtcdEnv) != "") {
		status.Etcd = map[bool]string{true: "healthy", false: "down"}[host.Health.Etcd]
	}
	if host != nil {
		if certificate, found := host.FirstToExpire(); found {
			status.CertificatesExpire = certificate.Expires
		}
	}
	return status
}
