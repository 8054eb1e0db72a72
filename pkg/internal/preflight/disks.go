package preflight

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// slowSync is the most that etcd's makers allow for 99 in 100 flushes. A disk that needs it on average is well past that.
const slowSync = 10 * time.Millisecond

// Disks measures the disk of each target that is to get a member of etcd, and warns of a slow one.
func Disks(ctx context.Context, s converge.Scope, env step.Env) []*fail.Problem {
	const writes = 50
	fresh := lists.Filter(s.EtcdTargets(), converge.Target.EtcdFresh)
	return lists.NonZero(lists.InParallel(len(fresh), fresh, func(t converge.Target) *fail.Problem {
		// A disk that cannot be written fails the install's own steps, which say why.
		out, _ := env.Hosts[t.Name].Run(ctx, remote.Command{Name: "disk-sync", Script: render.Script("disk-sync"), Args: []string{t.EtcdDir, strconv.Itoa(writes)}})
		nanoseconds, _ := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
		each := time.Duration(nanoseconds) / writes
		if each <= slowSync {
			return nil
		}
		return &fail.Problem{
			ID: "etcd-disk-slow", Host: t.Name,
			Cause: fmt.Sprintf("the disk of %s takes %s to flush a write, and etcd wants less than %s", t.EtcdDir, each.Round(time.Millisecond), slowSync),
			Next:  "Expect a slow API, and a lost leader under load. Give etcd a local SSD of its own, mounted there.",
		}
	}))
}
