package op

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const upgradeCommand = "upgrade"

// Upgrade takes the cluster to the inventory's versions. The versions that run are its only state, so it can go on from anywhere.
type Upgrade struct {
	// To is a version or a minor, or "" for the inventory's.
	To string
	// Prepare only checks and stages.
	Prepare bool
	// BackupDir is where the operator's machine keeps the backup from before the upgrade. Without it, the control planes do.
	BackupDir string
}

// Propose checks every stage, puts all their files on the hosts and takes a backup. The stages follow.
func (u Upgrade) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	names, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return nil, err
	}
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.WithCore(names)})
	if err != nil {
		return nil, err
	}
	if repair := repairOf(seen); repair != nil && !u.Prepare {
		proposal, err := repair.Propose(ctx, c)
		if err == nil {
			proposal.Then = []engine.Stage{{Operation: u}}
		}
		return proposal, err
	}
	if err := cmp.Or(seen.RequireRunning(), preflight.MidRotation(seen.Site)); err != nil {
		return nil, err
	}
	steps, err := u.route(seen)
	if err != nil {
		return nil, err
	}
	// An error about a version that the inventory does not name would be a riddle.
	if len(steps) > 2 {
		between := lists.Map(steps[1:len(steps)-1], func(each route.Step) string { return each.Version.String() })
		c.Announce("Checking the way through " + strings.Join(between, ", ") + ", whose patch releases kubejet_upgrade_versions can change")
	}
	stages, err := upgradeStages(seen, steps, names)
	if err != nil {
		return nil, err
	}
	return u.prepare(ctx, c, seen, names, stages)
}

// repairOf is the stage that brings the API back, or nil. The only API server or etcd member may have been restarting when the last run was cut off.
func repairOf(seen *observe.Snapshot) engine.Operation {
	switch {
	case seen.API != nil:
	case slices.ContainsFunc(seen.ControlPlanes(), func(name string) bool { return seen.Hosts[name].BetweenRuntimes() }):
		return runtimeRepair{}
	case betweenVersions(seen):
		return controlPlaneUpgrade{to: route.Step{Version: seen.Version}}
	}
	return nil
}

// upgradeStages is the order of an upgrade.
//
// etcd and the nodes first leave Docker or CRI-O, if the inventory asks for that.
// For each minor on the way, the control planes' pods move. Where the nodes follow, etcd moves too, and does so first:
// the older kubeadm still knows the flags of both its versions.
func upgradeStages(seen *observe.Snapshot, steps []route.Step, names []string) (stages []upgradeStage, err error) {
	stages = []upgradeStage{etcdDockerExit{}, runtimeMove{names}}
	etcd := seen.EtcdVersions()
	for i, to := range steps {
		running := steps[max(0, i-1)].Version
		// etcd normally goes first. The control planes do when this step resumes an interrupted upgrade, and while their API servers are too old for a new etcd.
		controlPlanesFirst := i == 0 || !takesNewEtcd(running)

		if to.ControlPlanes && controlPlanesFirst {
			stages, running = append(stages, controlPlaneUpgrade{to, etcd.Written}), to.Version
		}
		if to.Nodes && takesNewEtcd(running) {
			moves, err := etcdMoves(seen, to, etcd)
			if err != nil {
				return nil, err
			}
			for _, move := range moves {
				if adopt.NeedsV2Exit(seen.Site, seen.Joined(seen.EtcdHosts()), etcd.High, move.High) {
					stages = append(stages, etcdV2Exit{})
				}
				stages, etcd = append(stages, etcdUpgrade{running, move.Written}), move
			}
		}
		if to.ControlPlanes && !controlPlanesFirst {
			stages = append(stages, controlPlaneUpgrade{to, etcd.Written})
		}
		if to.Network {
			stages = append(stages, networkUpgrade{to, etcd.Written, names})
		}
		if to.Nodes {
			nodes := nodeUpgrade{to: to, etcd: etcd.Written, names: names}
			stages = append(stages, nodes, upgradeFinish(nodes))
		}
	}
	return stages, nil
}

// upgradeStage is one stage of an upgrade.
type upgradeStage interface {
	engine.Operation
	// prepare checks the stage as far as that can be done before any has run, and notes what it will need.
	// It says in words what the stage will do, or "" if it has nothing to do.
	prepare(context.Context, *preparation) (outlook string, err error)
}

// takesNewEtcd is false for the API servers with etcd's client 3.5.0. It sends a malformed host name, which recent builds of etcd refuse.
func takesNewEtcd(kube spec.Version) bool { return kube.AtLeast(1, 24) }
