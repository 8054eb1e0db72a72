package ops

import (
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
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
	// ApplyRefused is set when one of the warnings would stop an apply.
	ApplyRefused bool `json:"-"`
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
	// Etcd is healthy or down on a member's host that was reached.
	Etcd               string    `json:"etcd,omitempty"`
	CertificatesExpire time.Time `json:"certificates_expire,omitzero"`
	// Drift names the steps that apply would run on the node. It is null where no comparison could be made.
	Drift []string `json:"drift" jsonschema:"nullable"`
}

// Status reads the cluster. What would stop an apply is only a warning here.
func (s *Session) Status(ctx context.Context) (*Status, error) {
	s.Emit(event.Event{Kind: event.Phase, Text: "Reading the hosts"})
	names, err := s.Inventory.Limit(s.Limit)
	if err != nil {
		return nil, err
	}
	site, err := s.survey(ctx, s.concerned(names))
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	if len(s.ownControlPlanes(site)) == 0 {
		return nil, s.requireCluster(site)
	}
	proposal, err := s.planWithAddons(ctx, site, names, nil)
	compared := err == nil
	if !compared {
		proposal = &Proposal{}
		proposal.Refuse(err)
	}
	if !site.Founding && site.API == nil {
		proposal.Refuse(s.apiDown(site))
	}
	if taken := s.lockHolder(); taken != nil {
		proposal.Warnings = append(proposal.Warnings, taken)
	}
	status := &Status{Installed: !site.Founding, Identity: site.Identity(), APIAnswers: site.API != nil, ApplyRefused: len(proposal.Refusals) > 0}
	if status.BuiltBy = string(site.Builder); status.Installed {
		status.Name, status.Network, status.Version = site.Record.Fixed["cluster_name"], site.Record.Fixed["kube_network_plugin"], site.Version.Tag()
	}
	if compared && site.API != nil {
		status.Drift = drift(proposal.Plan.On(""))
	}
	for _, name := range slices.Concat(names, s.unlistedNames(site)) {
		node := s.nodeStatus(site, name)
		if compared && site.Hosts[name] != nil && (site.Hosts[name].Joined() && site.API != nil || node.Etcd != "") {
			node.Drift = drift(proposal.Plan.On(name))
		}
		status.Nodes = append(status.Nodes, node)
	}
	status.Healthy = status.APIAnswers && !slices.ContainsFunc(status.Nodes, func(n NodeStatus) bool {
		timerFailed := site.Hosts[n.Name] != nil && len(site.Hosts[n.Name].FailedTimers) > 0
		return n.State != "NotJoined" && (timerFailed || n.State != "Ready" || n.Etcd == "down" || n.InInventory && !n.Reachable)
	})
	s.Emit.Warn(fail.Join(fail.Distinct(slices.Concat(proposal.Refusals, proposal.Warnings, expiring(site)))))
	return status, nil
}

// drift leaves out the steps that only follow from others, such as checks.
func drift(plan step.Plan) []string {
	names := []string{}
	for _, each := range plan {
		if len(each.Changes) > 0 {
			names = append(names, each.Name)
		}
	}
	if len(names) == 0 && slices.ContainsFunc(plan, func(each step.Step) bool { return each.Name == "check" }) {
		return []string{"check"}
	}
	return names
}

func (s *Session) nodeStatus(site *facts.Site, name string) NodeStatus {
	seen, node := site.Hosts[name], site.Node(name)
	status := NodeStatus{Name: name, State: "Unknown", Reachable: seen != nil, InInventory: s.Inventory.Has(name)}
	machine := &spec.Machine{ControlPlane: node != nil && node.ControlPlane}
	if status.InInventory {
		machine, _ = s.Inventory.Machine(name)
		status.Address = machine.Login.Address
	}
	status.Role = machine.Role()
	switch {
	case node != nil:
		status.Address, status.Version, status.Cordoned = node.Address.String(), node.Version, node.Unschedulable
		status.State = map[bool]string{true: "Ready", false: "NotReady"}[node.Ready]
		if node.Ready && (node.Unverified() || seen != nil && !seen.Health.API) {
			status.State = "Unverified"
		}
	case machine.Dedicated() && (isMember(site, name) || seen != nil && seen.Text(spec.EtcdEnv) != ""):
		status.State = map[bool]string{true: "Ready", false: "NotReady"}[seen != nil && seen.Health.Etcd]
	case site.API != nil || seen != nil && !seen.Joined():
		status.State = "NotJoined"
	}
	if seen != nil && (seen.Founders != "" && !site.HostEtcd || seen.Text(spec.EtcdEnv) != "") {
		status.Etcd = map[bool]string{true: "healthy", false: "down"}[seen.Health.Etcd]
	}
	if seen != nil {
		if certificate, found := seen.FirstToExpire(); found {
			status.CertificatesExpire = certificate.Expires
		}
	}
	return status
}
