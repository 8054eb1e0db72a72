package etcd

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var unpacked = step.Condition{State: "snapshot unpacked"}

// Restoration is what a restore puts on the hosts.
type Restoration struct {
	*backup.Backup
	// Token is etcd's initial cluster token. It must be new, so that no former member mistakes the restored cluster for its own.
	Token string
	// APINames are those that clients know the API by, beyond the nodes' own.
	APINames []string
	// Served is the highest revision that the cluster is known to have given a client.
	Served int64
}

// revisionLeap is the least by which a restore sets the revision forward.
const revisionLeap = 1_000_000_000

// restoredRevision returns a revision above any that etcd ever served. Hosts may not remember the last one, so it is also at least a value derived
// from the clock. That value grows by 100,000 a second, faster than any etcd's revision.
func restoredRevision(known int64, now time.Time) int64 {
	return max(known+revisionLeap, now.UnixMilli()*100)
}

// PlanRestore is the steps that give the targets a backup's data and keys, and leave them as the initial members of a cluster that has yet to start.
// Nothing stops until every member has unpacked its copy.
func PlanRestore(s converge.Scope, from Restoration) (plan step.Plan) {
	advance := sync.OnceValue(func() error {
		return from.Data.Advance(restoredRevision(max(from.Served, from.Data.Revision), time.Now()))
	})
	for _, t := range s.TargetHosts() {
		swap := step.Step{
			Name: "etcd-swap", Host: t.Name, Title: "put the backup in place", Opens: true, Requires: []step.Condition{unpacked, step.KubeadmReady, step.ImagesPulled},
			Changes: []step.Change{{Action: step.Update, What: "its keys and certificates", Digest: from.Checksum}},
			Run: func(ctx context.Context, job *step.Job) error {
				initialMembers := s.InitialMembers()
				if t.Cluster.Etcd.OnHost {
					initialMembers = t.EtcdEntry()
				}
				return job.Finishing().DoScript(ctx, "etcd-swap", converge.Archive(keys(t, from)), t.BinDir, t.EtcdDir, from.Checksum,
					strconv.FormatBool(t.ControlPlane), strconv.FormatBool(t.RunsEtcd()), t.Cluster.Etcd.Kind(), initialMembers)
			},
		}
		if !t.Fresh() || t.RunsEtcd() && !t.EtcdFresh() {
			swap.Restarts, swap.Disrupts = "etcd and the control plane", step.WholeControlPlane
		}
		if t.RunsEtcd() {
			swap.Changes = append(swap.Changes, step.Change{Action: step.Update, What: "etcd's data. What it has now stays in " + t.EtcdDir + "/member.before-restore-*"})
			plan = append(plan, unpack(s, t, from, advance))
		}
		plan = append(plan, swap)
	}
	return plan.InOwnOrder()
}

// PlanRestoreEnded is the steps that note on each host that the cluster is up again, which lets other commands work.
func PlanRestoreEnded(s converge.Scope, checksum string) (plan step.Plan) {
	const script = `printf '%s ended\n' "$2" >"$1.new"; sync "$1.new"; mv "$1.new" "$1"`
	for _, t := range s.TargetHosts() {
		if t.Seen.Text(spec.RestoreMark) != "" {
			plan = append(plan, step.Step{
				Name: "restored", Host: t.Name, Title: "note that the cluster is up", Requires: []step.Condition{step.Registered, step.Deleted, step.EtcdUp},
				Run: func(ctx context.Context, job *step.Job) error { return job.Do(ctx, script, spec.RestoreMark, checksum) },
			})
		}
	}
	return plan
}

// WithRestoreOver appends steps that delete the restore marker from each host where the restore has ended.
// Without the marker the same command would begin a new restore, so these steps run last and do the clean-up themselves.
func WithRestoreOver(s converge.Scope, plan step.Plan) step.Plan {
	rest, finished := len(plan), step.Condition{State: "all else done"}
	for _, t := range s.TargetHosts() {
		if !strings.HasSuffix(t.Seen.Text(spec.RestoreMark), " ended\n") {
			continue
		}
		plan = append(plan, step.Step{
			Name: "restore-over", Host: t.Name, Title: "note that the restore is over", Requires: []step.Condition{finished},
			Changes: []step.Change{{Action: step.Delete, What: spec.RestoreMark}},
			Run: func(ctx context.Context, job *step.Job) error {
				if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteTemporaries(ctx) }); err != nil {
					return err
				}
				return job.Do(ctx, `rm -rf "$1/staged" "$2" "$3"`, spec.StateDir, spec.APINames, spec.RestoreMark)
			},
		})
	}
	for i, each := range plan[:rest] {
		if len(plan) > rest && !each.Cleanup && !each.Optional {
			plan[i].Provides = append(slices.Clone(each.Provides), finished)
		}
	}
	return plan
}

// LacksRestoreTool reports whether a member's host has no program that unpacks a snapshot.
// Kubespray 2.18 to 2.22 install no etcdutl, and etcdctl does the same only before 3.6.
func LacksRestoreTool(t converge.Target) bool {
	hasTool := t.Seen.Tools["etcdutl"] || t.Seen.Tools["etcdctl"] && !t.Seen.EtcdVersion().AtLeast(3, 6)
	return t.Cluster.Etcd.OnHost && t.RunsEtcd() && !hasTool && !t.Outdated(t.Programs.Etcd)
}

func unpack(s converge.Scope, t converge.Target, from Restoration, advance func() error) step.Step {
	planned := step.Step{
		Name: "etcd-unpack", Host: t.Name, Title: "unpack the snapshot", Provides: t.Conditions(unpacked),
		Requires: t.Conditions(step.RuntimeUp, step.ImagesPulled, step.EtcdInstalled),
	}
	image, release := "", ""
	if !t.Cluster.Etcd.OnHost {
		image = artifact.FullName(t.Cluster.Images.Etcd)
	} else if LacksRestoreTool(t) {
		planned.Downloads = []spec.Artifact{t.Programs.Etcd}
		_, release, _ = strings.Cut(t.Programs.Etcd.Checksum, ":")
	}
	args := []string{
		t.BinDir, t.EtcdDir, strconv.FormatInt(from.Data.Size(), 10), image, t.Runtime.Snapshotter, release,
		"--name", t.Name, "--initial-advertise-peer-urls", t.EtcdPeerURL(), "--initial-cluster", s.InitialMembers(), "--initial-cluster-token", from.Token,
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		for _, file := range planned.Downloads {
			if err := converge.Fetch(ctx, job, t, converge.Program{Artifact: file, Shape: converge.Staged}); err != nil {
				return err
			}
		}
		if err := advance(); err != nil {
			return err
		}
		return job.DoScript(ctx, "etcd-unpack", from.Data.Sealed(), args...)
	}
	return planned
}

// keys returns the backup's key files that belong on the host. etcd's CA is left out if the backup lacks its key, and is then created anew.
func keys(t converge.Target, from Restoration) (files []converge.File) {
	for _, path := range slices.Sorted(maps.Keys(from.Keys)) {
		if strings.HasPrefix(path, spec.PKIDir) && t.ControlPlane || strings.HasPrefix(path, spec.EtcdCertDir) && t.RunsEtcd() && from.Keys[spec.EtcdCAKey] != nil {
			files = append(files, converge.File{Path: path, Content: from.Keys[path], Secret: !strings.HasSuffix(path, ".crt") && path != spec.EtcdCACert})
		}
	}
	if path := t.Cluster.ControlPlane.SiteKeys(); t.ControlPlane && path != "" && from.SiteKeys != nil {
		files = append(files, converge.File{Path: path, Content: from.SiteKeys, Secret: true})
	}
	if t.ControlPlane {
		files = append(files, converge.File{Path: spec.ClusterRecord, Content: render.JSON(from.Record)},
			converge.File{Path: spec.APINames, Content: []byte(strings.Join(from.APINames, "\n"))})
	}
	return files
}
