package apiproxy

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	startLimit = 4 * time.Minute
	// blockedAfter is how long a proxy may listen without answering before it counts as blocked.
	// It is longer than the ten seconds for which nginx avoids a server that has failed.
	blockedAfter = 15 * time.Second
)

// awaitFirst waits for a new worker's proxy. Until that listens, the answers on its port are the stand-in's.
func awaitFirst(ctx context.Context, job *step.Job, pod converge.StaticPod) error {
	err := job.Wait(ctx, "the local API proxy", startLimit, func(ctx context.Context) error { return pod.Target.HandOverToProxy(ctx, job) })
	if err != nil {
		return pod.Explain(ctx, job, err)
	}
	return await(ctx, job, pod)
}

// await waits until the API answers through the proxy.
// If the proxy listens but stays silent for blockedAfter, waiting longer will not help, so await fails early with a diagnosis.
func await(ctx context.Context, job *step.Job, pod converge.StaticPod) error {
	port := strconv.Itoa(pod.Target.Cluster.API.Port)
	began, silentSince := time.Now(), time.Now()
	var blocked error
	err := job.Wait(ctx, "the local API proxy", startLimit, func(ctx context.Context) error {
		err := job.Answers(ctx, pod.Health)
		if err == nil || time.Since(began) < blockedAfter/3 {
			return err
		}
		if out, _ := job.Shell(ctx, `ss -Hltn "sport = :$1"`, port); out == "" {
			silentSince = time.Now()
		} else if time.Since(silentSince) > blockedAfter {
			blocked = explainSilence(ctx, job, pod.Target)
			return step.Hopeless(blocked)
		}
		return err
	})
	if blocked != nil {
		return blocked
	}
	return pod.Explain(ctx, job, err)
}

func explainSilence(ctx context.Context, job *step.Job, t converge.Target) error {
	api := t.Cluster.API
	if !slices.ContainsFunc(api.Servers, func(server netip.AddrPort) bool { return job.Healthy(ctx, configfile.ReadyURL(server)) == nil }) {
		return t.CutOff(errors.New("the local API proxy runs, and has nowhere to pass connections on to"))
	}
	rules, _ := job.Shell(ctx, `{ iptables-save || nft list ruleset; } 2>/dev/null | grep -w "$1" | grep -iE 'drop|reject' | head -n 5`, strconv.Itoa(api.Port))
	return &fail.Problem{
		ID: "proxy-blocked", Detail: strings.TrimSpace(rules),
		Cause: fmt.Sprintf("the local API proxy runs, but connections to its port %s are blocked, so this node could not reach any Service", api.Endpoint()),
		Next:  fmt.Sprintf("Allow TCP port %d on this host's loopback in its firewall, then run the same command again.", api.Port),
	}
}
