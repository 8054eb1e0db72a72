package converge

import (
	"fmt"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// JoinsAsControlPlane reports whether the node is to be one more control plane of a running cluster.
func (t Target) JoinsAsControlPlane() bool {
	return t.ControlPlane && t.Fresh() && !t.Site.Founding && t.Seen.Stage != facts.Founding
}

// JoiningControlPlanes are the targets that join as control planes.
func (s Scope) JoiningControlPlanes() []Target {
	return lists.Filter(s.Targets, func(t Target) bool { return t.JoinsAsControlPlane() })
}

// JoinedControlPlanes returns one condition for each joining control plane: that the API is reachable on it.
func (s Scope) JoinedControlPlanes() (conditions []step.Condition) {
	for _, t := range s.JoiningControlPlanes() {
		conditions = append(conditions, step.APIReachable.On(t.Name))
	}
	return conditions
}

// CutOff is the problem of a node that reaches no control plane.
func (t Target) CutOff(why error) *fail.Problem {
	api := t.Cluster.API
	if api.Proxy == nil {
		return &fail.Problem{
			ID: "api-unreachable", Host: t.Name, Cause: "it reaches no control plane through the balancer at " + api.Endpoint().String(), Detail: why.Error(),
			Next: fmt.Sprintf("Have the balancer pass TCP on to %v, and allow this host to reach it. Then run the same command again.", api.Servers),
		}
	}
	return &fail.Problem{
		ID: "api-unreachable", Host: t.Name, Cause: fmt.Sprintf("it reaches no control plane at %v", api.Servers), Detail: why.Error(),
		Next: fmt.Sprintf("Allow TCP port %d from this host to the control planes, then run the same command again.", api.Port),
	}
}

// RemadePods returns the control plane's static pods if its kubelet moves to another minor version, and nil otherwise. The new kubelet hashes
// the manifests differently, and starts new pods before it stops the old ones. Unless the old pods are stopped first, the new ones find their
// ports taken and back off for up to a minute.
func (t Target) RemadePods() []string {
	installed, err := spec.ParseVersion(t.Seen.Programs["kubelet"].Version)
	if !t.ControlPlane || t.Fresh() || err != nil || installed.Line() == t.Cluster.Version.Line() {
		return nil
	}
	return spec.ControlPlanePods
}

// ControlPlanesChange reports whether a control plane joins a running cluster, or a target control plane still awaits its network check, as
// after an interrupted join.
func (s Scope) ControlPlanesChange() bool {
	return !s.Site.Founding && slices.ContainsFunc(s.Targets, func(t Target) bool { return t.JoinsAsControlPlane() || t.ControlPlane && t.Unchecked() })
}

// LastAPIServer names the control plane whose API server is the only one that answers, or is "".
func (s Scope) LastAPIServer() string {
	if serving := lists.Filter(s.ControlPlanes(), func(t Target) bool { return t.Seen.Health.API }); len(serving) == 1 {
		return serving[0].Name
	}
	return ""
}

// HealthyMembers are the hosts whose etcd is healthy.
func (s Scope) HealthyMembers() []string {
	return Names(lists.Filter(s.EtcdHosts(), func(t Target) bool { return t.Seen.Health.Etcd }))
}

// NeededMembers are those without any one of which etcd would lose its quorum.
func (s Scope) NeededMembers() []string {
	if healthy := s.HealthyMembers(); len(healthy)-1 <= s.EtcdSize()/2 {
		return healthy
	}
	return nil
}
