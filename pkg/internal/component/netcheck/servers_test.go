package netcheck

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestANodeUnderDiskPressureIsTheLastChoiceForTheServer(t *testing.T) {
	site := &facts.Site{Hosts: map[string]*facts.Host{}, API: &facts.API{Nodes: map[string]*facts.Node{"unread": {Ready: true}}}}
	scope := converge.Scope{Site: site}
	for _, name := range []string{"pressed", "changing", "steady"} {
		site.API.Nodes[name] = &facts.Node{Ready: true, DiskPressure: name == "pressed"}
		site.Hosts[name] = &facts.Host{Stage: facts.Member, Health: facts.Health{API: true, Kubelet: true}, Units: map[string]facts.Unit{"containerd.service": {Active: true}}}
		scope.Targets = append(scope.Targets, converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: name}}, Seen: site.Hosts[name], Site: site})
	}
	order := lists.Map(newRig(scope, scope.Targets[1:2]).serversFor("changing"), func(each *server) string { return each.node })
	if got := strings.Join(order, " "); got != "steady unread pressed changing" {
		t.Errorf("got %s", got)
	}
}
