// Package kubelet installs the kubelet and owns its configuration once kubeadm has started it.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// steady is how long a restarted kubelet must last: it answers health checks before it has checked its settings against the host.
const steady = 3 * time.Second

// Plan is the steps for one node.
func Plan(t converge.Target, layout Layout, joining Joining) step.Plan {
	if t.Fresh() {
		return slices.Concat(planStart(t, layout, joining), servingCertificate(t))
	}
	return slices.Concat(running(t, layout.MemberFiles(t)).Plan(t), servingCertificate(t))
}

func program(t converge.Target) []converge.Program {
	return []converge.Program{{Artifact: t.Programs.Kubelet, Shape: converge.Binary, Target: t.Bin("kubelet")}}
}

func running(t converge.Target, files []converge.File) converge.Part {
	faults := converge.ServiceFaults(t, "kubelet")
	switch {
	case len(faults) > 0:
	case !t.Seen.Health.Kubelet:
		faults = append(faults, converge.Fault("the kubelet does not answer"))
	case t.Site.API != nil && t.Object() == nil:
		faults = append(faults, converge.Fault("its Node is missing from the cluster"))
	case t.RunsOldKubelet() && !t.Outdated(t.Programs.Kubelet):
		faults = append(faults, converge.Fault("the kubelet that runs is still "+t.Object().Version))
	}
	needs := t.Conditions(step.KernelReady, step.RuntimeUp, step.CAShared)
	// The kubelet must not point pods at a DNS cache that is not installed yet.
	if t.Working() {
		needs = append(needs, step.DNSCacheApplied)
	}
	remade := lists.Filter(t.RemadePods(), func(pod string) bool { return t.Seen.StaticPod(pod) != "" })
	restarted := append([]string{"the kubelet"}, remade...)
	return converge.Part{
		Name: "kubelet", Title: "set up the kubelet", Running: t.Seen.Health.Kubelet,
		Restarts: strings.Join(restarted, ", "), Disrupts: step.Kubelet, Effect: step.Effect{Programs: restarted, StopsStaticPods: len(remade) > 0},
		Programs: program(t), Files: append(files, caFile(t)...), Faults: faults,
		Requires: needs, Provides: t.Conditions(step.KubeletSettled),
		Before: func(ctx context.Context, job *step.Job) error {
			if err := dropOrphans(ctx, job, t); err != nil {
				return err
			}
			if len(remade) > 0 {
				t.StandIn(ctx, job)
			}
			return leaveRoot(ctx, job, t)
		},
		Activate: func(ctx context.Context, job *step.Job) error {
			if err := enable(ctx, job, t); err != nil {
				return err
			}
			if err := restart(ctx, job, t, steady, t.RemadePods()...); err != nil {
				return err
			}
			return confirmFlags(ctx, job, t)
		},
		// The kubelet that is put back may be of an older version, which enable would refuse.
		Reactivate: func(ctx context.Context, job *step.Job) error {
			if err := job.Do(ctx, "systemctl daemon-reload"); err != nil {
				return err
			}
			return restart(ctx, job, t, steady, t.RemadePods()...)
		},
	}
}

// dropOrphans is for a node whose Node was deleted. It gets another pod range when it registers again, and its old pods would keep addresses that lead nowhere.
func dropOrphans(ctx context.Context, job *step.Job, t converge.Target) error {
	if t.Site.API == nil || t.Object() != nil {
		return nil
	}
	gone, network := false, t.Cluster.Network
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		gone, err = client.DeleteOrphans(ctx, t.Name)
		return err
	})
	if err != nil || !gone || network.RangeLink == "" {
		return err
	}
	// Without its file the network starts no pod until the new range has been written there.
	return job.Do(ctx, `rm -f "$1"; if [ -e "/sys/class/net/$2" ]; then ip address flush dev "$2" scope global; fi`, network.RangeFile, network.RangeLink)
}

// enable enables the kubelet's unit, which makes systemd reload it. It also checks the binary's version, in case the inventory's URL and
// checksum are both for another release.
func enable(ctx context.Context, job *step.Job, t converge.Target) error {
	out, err := job.Shell(ctx, `"$1" --version; mkdir -p "$2"; systemctl -q enable kubelet`, t.Bin("kubelet"), spec.ManifestDir)
	if err != nil {
		return err
	}
	reported := strings.TrimPrefix(strings.TrimSpace(out), "Kubernetes ")
	if version, err := spec.ParseVersion(reported); err == nil && version == t.Cluster.Version {
		return nil
	}
	return &fail.Problem{
		ID: "wrong-binary", Cause: fmt.Sprintf("the kubelet from %s is %s, and the cluster is %s", t.Programs.Kubelet.Source(), reported, t.Cluster.Version.Tag()),
		Next: "Correct kubelet_download_url and kubelet_binary_checksum, then run the same command again.",
	}
}

// Restart restarts the kubelet, and returns once it has stayed up.
func Restart(ctx context.Context, job *step.Job, t converge.Target) error {
	return restart(ctx, job, t, steady)
}

// restart restarts the kubelet, stops the named static pods, and waits until the kubelet has stayed healthy for the time in lasting.
func restart(ctx context.Context, job *step.Job, t converge.Target, lasting time.Duration, pods ...string) error {
	if err := job.DoScript(ctx, "restart-kubelet", nil, append([]string{t.BinDir}, pods...)...); err != nil {
		return err
	}
	return awaitUp(ctx, job, t, lasting)
}

// AwaitUp returns once a kubelet that has just been started has stayed up.
func AwaitUp(ctx context.Context, job *step.Job, t converge.Target) error {
	return awaitUp(ctx, job, t, steady)
}

func awaitUp(ctx context.Context, job *step.Job, t converge.Target, lasting time.Duration) error {
	var healthySince time.Time
	lookedAt := time.Now()
	err := job.Wait(ctx, "the kubelet", 3*time.Minute, func(ctx context.Context) error {
		err := converge.KubeletHealthy(ctx, job, t.Address)
		if err != nil || healthySince.IsZero() {
			healthySince = time.Now()
		}
		if err == nil && time.Since(healthySince) >= lasting {
			return nil
		}
		if time.Since(lookedAt) > 2*time.Second {
			lookedAt = time.Now()
			if job.Crashes(ctx, "kubelet") >= 2 {
				return step.Hopeless(errors.New("it exits soon after it starts"))
			}
		}
		return errors.Join(err, errors.New("it has only just started"))
	})
	if !step.Failed(ctx, err) {
		return err
	}
	return &fail.Problem{
		ID: "kubelet-down", Cause: "the kubelet does not stay up", Detail: job.Journal(ctx, "kubelet"), Err: err,
		Next: "Correct what its log above names, then run the same command again.",
	}
}
