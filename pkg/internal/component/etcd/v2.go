package etcd

import (
	"context"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// v2Exit are settings that turn the v2 API off and force a snapshot, so that no v2 request follows the last snapshot in a member's log. etcd 3.6
// replays the log from that snapshot and stops at a v2 request, which each health check of a kubespray member has made. Members that joined later
// have those requests in their logs too.
var v2Exit = spec.EtcdOverrides + Setting("enable-v2", "false") + Setting("snapshot-count", "1")

// V2Exit returns the lines to append to a member's environment file: v2Exit for the one restart that leaves the v2 API, and otherwise "".
func V2Exit(t converge.Target) string {
	if leavingV2(t) {
		return v2Exit
	}
	return ""
}

func leavingV2(t converge.Target) bool {
	return t.Cluster.Etcd.LeavingV2 && !t.Cluster.Etcd.Version.AtLeast(3, 6)
}

// LeftV2 reports whether a member runs with v2Exit.
func LeftV2(seen *facts.Host) bool {
	return strings.Contains(seen.Text(spec.EtcdEnv), spec.EtcdOverrides) && !seen.Pending[spec.Etcd]
}

func awaitSnapshot(ctx context.Context, job *step.Job, t converge.Target) error {
	return job.Wait(ctx, "etcd to write a snapshot", 2*time.Minute, func(ctx context.Context) error {
		return job.Do(ctx, `find "$1/member/snap" -name '*.snap' -newer "$2" | grep -q .`, t.EtcdDir, spec.EtcdEnv)
	})
}
