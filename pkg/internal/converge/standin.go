package converge

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file keeps the API at hand on a host's loopback while the program that serves it there is away.
//
// Each failed call doubles the pause of a Kubernetes client, up to a minute. So ten seconds without its API server would leave a control
// plane's kubelet, kube-proxy and controllers out of date for a minute or two.

// StandIn has another control plane answer on the host's loopback until its own server or proxy is back. It reports whether that works.
// Where it does not, the clients only come back more slowly.
func (t Target) StandIn(ctx context.Context, job *step.Job) bool {
	api := t.Cluster.API
	others := lists.Map(lists.Except(api.Servers, []netip.AddrPort{api.At(t.AccessAddress)}), netip.AddrPort.String)
	// A server that has other data would tell the kubelet to end its pods.
	if len(others) == 0 || len(t.Site.WrongData) > 0 || !t.ControlPlane && api.Proxy == nil {
		return false
	}
	// Workers that join together should not all take the same one.
	first := int(t.Address.As16()[15]) % len(others)
	others = slices.Concat(others[first:], others[:first])
	unit := strings.NewReader(render.Script("stand-in-unit"))
	role := map[bool]string{true: "control-plane", false: "worker"}[t.ControlPlane]
	server, err := job.Script(ctx, "stand-in", unit, append([]string{"begin", strconv.Itoa(api.Port), role}, others...)...)
	return err == nil && server != ""
}

// EndStandIn sends the clients back to the host's own API server, which has to be ready.
func (t Target) EndStandIn(ctx context.Context, job *step.Job) error {
	return job.DoScript(ctx, "stand-in", nil, "end", strconv.Itoa(t.Cluster.API.Port))
}

// HandOverToProxy ends a worker's stand-in if its proxy listens, or does so soon, and otherwise fails.
func (t Target) HandOverToProxy(ctx context.Context, job *step.Job) error {
	return job.DoScript(ctx, "stand-in", nil, "hand-over", strconv.Itoa(t.Cluster.API.Port))
}
