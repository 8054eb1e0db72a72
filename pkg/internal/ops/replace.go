package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/component/nodes"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Replacement is what `node replace` was asked for.
type Replacement struct {
	Name string
	// HostKey is the fingerprint of the host's new key. Without it, Trust is shown both keys; it is nil with no terminal.
	HostKey string
	Trust   func(keys string) bool
}

// ReplaceNode proposes to clear what the cluster remembers of a reinstalled host, and then to join it under its old name.
func (s *Session) ReplaceNode(ctx context.Context, replacement Replacement) (*Proposal, error) {
	name, names := replacement.Name, []string{replacement.Name}
	if err := s.requireListed(names); err != nil {
		return nil, err
	}
	site, err := s.surveyReinstalled(ctx, replacement)
	if err != nil {
		return nil, err
	}
	join := func(ctx context.Context) (*Proposal, error) {
		s.leaving = nil
		return s.AddNodes(ctx, names)
	}
	seen := site.Hosts[name]
	hasMember := seen.Text(spec.EtcdEnv) != ""
	if begun := seen.Stage != facts.Untouched && seen.Stage != facts.Prepared; begun || !isMember(site, name) || hasMember && site.Node(name) == nil {
		// An earlier run has cleared it already, or it was never lost.
		return join(ctx)
	}
	if problem := preflight.Stranger(site, name); problem != nil {
		return nil, problem
	}
	var kept step.Plan
	if site.Node(name) != nil {
		kept = step.Plan{nodes.Bequeath(converge.Target{Node: &spec.Node{Machine: s.machines[name]}, Seen: seen, Site: site})}
	}
	outlook := []string{"join " + name + " and check it"}
	if hasMember {
		// A restore has given it its member, and brought its old Node back.
		scope, _, err := s.running(site, nil)
		return &Proposal{Identity: site.Identity(), Scope: scope, Plan: append(kept, teardown.Delete(name, scope.Cluster.Drain)), Next: join, Outlook: outlook}, err
	}
	proposal, err := s.planRemoval(ctx, site, Removal{Names: names, Dead: true, AcceptDataLoss: true})
	if err != nil {
		return nil, err
	}
	proposal.Plan = append(kept, proposal.Plan...)
	// What would stop the join is found now, while the old Node is still there.
	rehearsal := &Proposal{}
	if err := s.proposeJoin(rehearsal, without(site, name), names); err != nil {
		return nil, err
	}
	proposal.Add(preflight.Findings{Refusals: rehearsal.Refusals})
	proposal.rehearsal = rehearsal
	proposal.Afterword, proposal.Next, proposal.Outlook = nil, join, outlook
	return proposal, nil
}

// surveyReinstalled gets past a changed host key, with the user's consent.
func (s *Session) surveyReinstalled(ctx context.Context, replacement Replacement) (*facts.Site, error) {
	name := replacement.Name
	if replacement.HostKey != "" {
		s.hostKeys = map[string]string{name: replacement.HostKey}
	}
	site, err := s.surveyLeaving(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	change, changed := errors.AsType[*remote.HostKeyChange](site.Unreachable[name])
	if !changed {
		return site, fail.Default(fail.Refused, site.Unreachable[name])
	}
	problem := *fail.List(site.Unreachable[name])[0]
	if replacement.HostKey == "" && replacement.Trust != nil && replacement.Trust(problem.Detail) {
		delete(s.failures, name)
		replacement.HostKey = change.Offered
		return s.surveyReinstalled(ctx, replacement)
	}
	problem.Next = fmt.Sprintf("Compare the offered key with `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` on the host's console. If it is right, add --host-key %s.", change.Offered)
	return nil, &problem
}

// without is the site as it will be once a name has been cleared.
func without(site *facts.Site, name string) *facts.Site {
	cleared, api := *site, *site.API
	api.Nodes = maps.Clone(api.Nodes)
	delete(api.Nodes, name)
	cleared.API, cleared.Etcd = &api, slices.DeleteFunc(slices.Clone(site.Etcd), func(member facts.EtcdMember) bool { return member.Name == name })
	return &cleared
}
