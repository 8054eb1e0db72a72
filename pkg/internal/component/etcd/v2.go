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

// v2Exit gets a member past its v2 requests. 3.6 replays the log from the last snapshot on, and stops at one, such as each health check
// of kubespray's members has made. A member that joined later has them in its log too.
var v2Exit = spec.EtcdOverrides + Setting("enable-v2", "false") + Setting("snapshot-count", "1")

// V2Exit is the lines that a member's environment has to end with, which is none but for that one restart.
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
