package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// bootLimit is for a new machine's sshd: the resource that makes one often returns before that.
const bootLimit = 5 * time.Minute

// behind are the problems that only an upgrade ends.
var behind = []string{"version-changed", "upgrade-unfinished", "kubelet-version"}

// change runs commands one after the other, and gathers what they warn of.
type change struct {
	runner
	warnings problems
}

func (c *change) do(ctx context.Context, command ...string) error {
	out, err := c.run(ctx, command...)
	c.warnings = append(c.warnings, out.Warnings...)
	if err != nil && c.onlyWorkersLeftOut(ctx, out.Errors) {
		c.warnings = append(c.warnings, out.Errors...)
		return nil
	}
	return err
}

// onlyWorkersLeftOut reports whether all is done but on workers that are off. As an error, one of them would hold up all else that Terraform manages.
func (c *change) onlyWorkersLeftOut(ctx context.Context, errs problems) bool {
	if len(errs) == 0 || slices.ContainsFunc(errs, func(p problem) bool { return p.ID != "host-left-out" }) {
		return false
	}
	out, err := c.run(ctx, "status")
	if err != nil {
		return false
	}
	workers := map[string]bool{}
	for _, node := range out.Cluster.Nodes {
		workers[node.Name] = node.Role == "worker"
	}
	return !slices.ContainsFunc(errs, func(p problem) bool { return !workers[p.Host] })
}

// join is do for a command that needs new hosts. Their being unreachable is a refusal, so nothing is done twice.
func (c *change) join(ctx context.Context, command ...string) error {
	booting := []string{"ssh-unreachable", "ssh-silent", "ssh-reset"}
	for began := time.Now(); ; {
		err := c.do(ctx, command...)
		if err == nil || time.Since(began) > bootLimit || slices.ContainsFunc(problemsOf(err), func(p problem) bool { return !slices.Contains(booting, p.ID) }) {
			return err
		}
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
			return append(problems{{Cause: context.Cause(ctx).Error()}}, problemsOf(err)...)
		}
	}
}

// settle is apply, after an upgrade if the inputs ask for one.
func (c *change) settle(ctx context.Context) error {
	err := c.join(ctx, "apply")
	if problemsOf(err).have(behind...) || err == nil && c.upgradeStopped() {
		if err = c.do(ctx, "upgrade"); err == nil {
			err = c.join(ctx, "apply")
		}
	}
	return err
}

func (c *change) upgradeStopped() bool {
	return slices.ContainsFunc(c.warnings, func(p problem) bool {
		return p.ID == "upkeep-unfinished" && strings.Contains(p.Cause, "kubejet upgrade")
	})
}

// update removes the dead first, since etcd takes no member beside one. The living go last, once their pods have somewhere to go.
func (c *change) update(ctx context.Context, identity string) error {
	out, err := c.run(ctx, "status")
	if err != nil {
		return err
	}
	if err := expectCluster(out.Cluster, identity); err != nil {
		return err
	}
	var joining, dead, alive []string
	for _, node := range out.Cluster.Nodes {
		switch leaves := c.leaving.has(node.Name); {
		case !node.joined() && !leaves:
			joining = append(joining, node.Name)
		case leaves && node.joined() && !node.Reachable:
			dead = append(dead, node.Name)
		case leaves && node.Reachable:
			// One that is out already may have been cut off before it was clean.
			alive = append(alive, node.Name)
		}
	}
	if len(dead) > 0 && !c.AllowDeadRemoval {
		return problems{{
			Host: strings.Join(dead, ", "), Cause: "it is to be removed, and cannot be reached",
			Next: "Switch it on. If it is off for good, set allow_dead_removal = true.",
		}}
	}
	if err := c.remove(ctx, dead, "--dead"); err != nil {
		return err
	}
	if c.leaving = c.leaving.only(func(name string) bool { return slices.Contains(alive, name) }); len(alive) > 0 && len(joining) > 0 {
		if err := c.join(ctx, append([]string{"node", "add"}, joining...)...); err != nil {
			return err
		}
	}
	if err := c.remove(ctx, alive); err != nil {
		return err
	}
	c.leaving = nil
	return c.settle(ctx)
}

func (c *change) remove(ctx context.Context, names []string, flags ...string) error {
	if len(names) == 0 {
		return nil
	}
	if c.AcceptDataLoss {
		flags = append(flags, "--accept-data-loss")
	}
	return c.do(ctx, slices.Concat([]string{"node", "remove"}, names, flags)...)
}

func expectCluster(seen clusterStatus, identity string) error {
	switch {
	case !seen.Installed:
		return problems{{
			Cause: "the control planes hold nothing of " + identity,
			Next:  "Check their addresses. If they were lost, bring the cluster back with `kubejet etcd restore`.",
		}}
	case seen.Identity != identity:
		return problems{{
			Cause: fmt.Sprintf("the hosts hold %s, and this resource stands for %s", seen.Identity, identity),
			Next:  "Check their addresses. To manage that cluster instead, take the resource out of the state, and import it.",
		}}
	}
	return nil
}
