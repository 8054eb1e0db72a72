package hostprep

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// firewalld plans a zone and two policies of kubejet's own in firewalld, so that the site's zones stay as they are.
func firewalld(t converge.Target) step.Plan {
	if !t.ManagesFirewalld() {
		return nil
	}
	input := struct {
		Ports        []spec.Port
		Destinations []netip.Prefix
	}{t.Cluster.PortsOf(t.Node), t.ExposedRanges()}
	part := converge.Part{
		Name: "firewalld", Title: "open the cluster's ports in firewalld", Restarts: "firewalld's rules", Running: true, Unchecked: t.Dedicated(),
		Files: []converge.File{
			{Path: "/etc/firewalld/zones/kubejet.xml", Content: render.Template("firewalld-zone.xml", t.Cluster.Network.Ranges())},
			{Path: "/etc/firewalld/policies/kubejet-pods.xml", Content: render.Template("firewalld-to-pods.xml", nil)},
			{Path: "/etc/firewalld/policies/kubejet-ports.xml", Content: render.Template("firewalld-ports.xml", input)},
		},
		Try: func(ctx context.Context, job *step.Job) error {
			return errors.Join(tryZone(ctx, job, t), tryReload(ctx, job))
		},
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.DoScript(ctx, "firewalld", nil, "load")
		},
	}
	// A host that joins etcd needs its ports open at once. It cannot wait for its node's wave, because that wave waits for etcd.
	if t.Fresh() || t.JoinsEtcd() {
		part.Provides, part.Restarts = t.Conditions(step.KernelReady, step.FirewallOpen), ""
	}
	return part.Plan(t)
}

func tryZone(ctx context.Context, job *step.Job, t converge.Target) error {
	obstacles, err := job.Script(ctx, "firewalld", nil, append([]string{"fit"}, t.Cluster.Network.Ranges()...)...)
	if err != nil || obstacles == "" {
		return err
	}
	return &fail.Problem{
		ID: "firewalld-unfit", Host: t.Name, Cause: "kubejet cannot add its zone to firewalld:", Detail: strings.TrimSpace(obstacles),
		Next: "Correct that, or open the firewall yourself and remove kubejet_manage_firewalld.",
	}
}

func tryReload(ctx context.Context, job *step.Job) error {
	unsaved, err := job.Script(ctx, "firewalld", nil, "unsaved")
	if err != nil || strings.TrimSpace(unsaved) == "" {
		return err
	}
	return &fail.Problem{
		ID: "firewalld-unsaved", Host: job.Step.Host, Cause: "firewalld has to be reloaded, and would forget these rules, which were never saved:",
		Detail: strings.TrimSpace(unsaved), Next: "Keep them with `firewall-cmd --runtime-to-permanent`, or drop them with `firewall-cmd --reload`.",
	}
}
