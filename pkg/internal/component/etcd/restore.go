package etcd

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

var unpacked = step.Mark{State: "snapshot unpacked"}

// PlanRestore is the steps that give the targets a backup's data and keys, and leave them as the founders of a cluster that has yet to start.
// Nothing stops until every member has unpacked its copy. The token must be new, so that no former member can take this etcd for its own.
func PlanRestore(s converge.Scope, from *backup.Backup, token string) (plan step.Plan) {
	for _, t := range s.TargetHosts() {
		swap := step.Step{
			Name: "etcd-swap", Host: t.Name, Title: "put the backup in place", Opens: true, Needs: []step.Mark{unpacked, step.KubeadmReady, step.ImagesPulled},
			Changes: []step.Change{{Action: step.Update, What: "its keys and certificates", Digest: from.Checksum}},
			Run: func(ctx context.Context, job *step.Job) error {
				founders := s.Founders()
				if t.Cluster.Etcd.OnHost {
					founders = t.EtcdEntry()
				}
				return job.DoScript(ctx, "etcd-swap", converge.Archive(keys(t, from)), t.BinDir, t.EtcdDir, from.Checksum,
					strconv.FormatBool(t.ControlPlane), strconv.FormatBool(t.RunsEtcd()), t.Cluster.Etcd.Kind(), founders)
			},
		}
		if !t.Fresh() || t.RunsEtcd() && !t.EtcdFresh() {
			swap.Restarts = "etcd and the control plane, on all hosts at once"
		}
		if t.RunsEtcd() {
			swap.Changes = append(swap.Changes, step.Change{Action: step.Update, What: "etcd's data. What it has now stays in " + t.EtcdDir + "/member.before-restore-*"})
			plan = append(plan, unpack(s, t, from, token))
		}
		plan = append(plan, swap)
	}
	return plan
}

// WithRestoreOver ends the plan with taking the mark of a restore off each host that has one. From then on the same command
// would begin a new restore, so nothing may be left to do, not even the clean-up.
func WithRestoreOver(s converge.Scope, plan step.Plan) step.Plan {
	rest, finished := len(plan), step.Mark{State: "all else done"}
	for _, t := range s.TargetHosts() {
		if !strings.HasSuffix(t.Seen.Text(spec.RestoreMark), " ended\n") {
			continue
		}
		plan = append(plan, step.Step{
			Name: "restore-over", Host: t.Name, Title: "note that the restore is over", Needs: []step.Mark{finished},
			Changes: []step.Change{{Action: step.Delete, What: spec.RestoreMark}},
			Run: func(ctx context.Context, job *step.Job) error {
				if err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error { return client.DeleteTemporaries(ctx) }); err != nil {
					return err
				}
				return job.Do(ctx, `rm -rf "$1/staged" "$2"`, spec.StateDir, spec.RestoreMark)
			},
		})
	}
	for i, each := range plan[:rest] {
		if len(plan) > rest && !each.Cleanup && !each.Optional {
			plan[i].Gives = append(slices.Clone(each.Gives), finished)
		}
	}
	return plan
}

func unpack(s converge.Scope, t converge.Target, from *backup.Backup, token string) step.Step {
	planned := step.Step{
		Name: "etcd-unpack", Host: t.Name, Title: "unpack the snapshot", Gives: t.Marks(unpacked),
		Needs: t.Marks(step.RuntimeUp, step.ImagesPulled, step.EtcdInstalled),
	}
	image := ""
	if !t.Cluster.Etcd.OnHost {
		image = artifact.FullName(t.Cluster.Images.Etcd)
	}
	args := []string{
		t.BinDir, t.EtcdDir, from.Checksum, image, t.Runtime.Snapshotter,
		"--name", t.Name, "--initial-advertise-peer-urls", t.EtcdPeerURL(), "--initial-cluster", s.Founders(), "--initial-cluster-token", token,
	}
	if t.Cluster.Etcd.Version.Compare(spec.Version{Major: 3, Minor: 5, Patch: 10}) >= 0 {
		// Clients have seen later revisions than the snapshot's. This makes every one of them list anew.
		args = append(args, "--bump-revision", "1000000000", "--mark-compacted")
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		return from.Snapshot(func(snapshot io.Reader) error {
			return job.DoScript(ctx, "etcd-unpack", snapshot, args...)
		})
	}
	return planned
}

// keys are those of the backup that belong on the host. Etcd's CA is of no use without its key, and is then made anew.
func keys(t converge.Target, from *backup.Backup) (files []converge.File) {
	for _, path := range slices.Sorted(maps.Keys(from.Keys)) {
		if strings.HasPrefix(path, spec.PKIDir) && t.ControlPlane || strings.HasPrefix(path, spec.EtcdCertDir) && t.RunsEtcd() && from.Keys[spec.EtcdCAKey] != nil {
			files = append(files, converge.File{Path: path, Content: from.Keys[path], Secret: !strings.HasSuffix(path, ".crt") && path != spec.EtcdCACert})
		}
	}
	if path := t.Cluster.ControlPlane.SiteKeys(); t.ControlPlane && path != "" && from.SiteKeys != nil {
		files = append(files, converge.File{Path: path, Content: from.SiteKeys, Secret: true})
	}
	if t.ControlPlane {
		files = append(files, converge.File{Path: spec.ClusterRecord, Content: render.JSON(from.Record)})
	}
	return files
}
