package op

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// released is a running cluster whose record names no revision of the defaults.
func released(t *testing.T, variables string) *world {
	w := blank(t, 1, 1, variables)
	w.hosts["w1"].Glibc.Minor = 34
	return w.startAs(w.apply().Scope, 0)
}

func etcdTimings(proposal *engine.Proposal) string {
	flags := proposal.Scope.Cluster.ControlPlane.Components[spec.Etcd].Args
	return flags["heartbeat-interval"] + " " + flags["election-timeout"]
}

func TestANewClusterGetsKubespraysSaferDefaults(t *testing.T) {
	w := running(t, 1, 1, "")
	contains(t, w.hosts["w1"].Text(kubeletYAML), "address: 192.0.2.21\n", "protectKernelDefaults: true\n", "shutdownGracePeriod: 1m0s\n", "shutdownGracePeriodCriticalPods: 20s\n")
	contains(t, w.hosts["cp1"].Text(spec.ClusterRecord), `"defaults": 1`)
	same(t, "etcd's timings", etcdTimings(w.apply()), "250 5000")
	same(t, "the time of a drain, with three retries", w.apply().Scope.Cluster.Drain.Timeout, 4*6*time.Minute+3*10*time.Second)
	same(t, "the second plan", labels(w.plan(), changing), nil)
}

func TestAReleasedClusterKeepsItsDefaultsAlsoOnNewNodes(t *testing.T) {
	w := released(t, "")
	w.add("w2").Glibc.Minor = 34
	proposal := w.apply()
	same(t, "etcd's timings", etcdTimings(proposal), " ")
	same(t, "the time of a drain", proposal.Scope.Cluster.Drain.Timeout, 6*time.Minute)
	same(t, "the revision", proposal.Scope.Cluster.Defaults, 0)
	for _, target := range proposal.Scope.Targets[1:] {
		same(t, "the kubelet's settings on "+target.Name, string(configfile.All(target.Kubelet.Settings)), string(configfile.All(proposal.Scope.Cluster.Kubelet.Settings)))
		contains(t, target.Programs.Containerd.URL, "containerd-static")
	}
}

func TestEtcdsTimingsFitEachOther(t *testing.T) {
	for variables, want := range map[string]string{
		"etcd_election_timeout: 1000": "100 1000", "etcd_heartbeat_interval: 1500": "1500 15000", "etcd_heartbeat_interval: 100\netcd_election_timeout: 800": "100 800",
	} {
		same(t, variables, etcdTimings(blank(t, 1, 0, variables).apply()), want)
	}
}

func TestASysctlThatTheKubeletWouldRefuseIsNamed(t *testing.T) {
	const sysctl = "additional_sysctl: [{name: vm.overcommit_memory, value: 2}]\n"
	contains(t, fmt.Sprint(blank(t, 1, 0, sysctl).apply().Err()), "sets vm.overcommit_memory to 2", "kubelet_protect_kernel_defaults: false")
	blank(t, 1, 0, sysctl+"kubelet_protect_kernel_defaults: false").plan()
}

func TestAnEndOfLifeIsAWarningFromItsDayOn(t *testing.T) {
	w := blank(t, 1, 0, "")
	cluster := w.apply().Scope.Cluster
	on := func(day string) string {
		return fmt.Sprint(preflight.EndOfLife(cluster, must(time.Parse(time.DateOnly, day))))
	}
	same(t, "before", on("2026-10-26"), "[]")
	contains(t, on("2026-10-28"), "for Kubernetes 1.34 since 2026-10-27\n")
	contains(t, on("2027-01-02"), "or for containerd 2.2 since 2026-11-06", "kube_version and containerd_version")

	proposal := must(Apply{}.plan(w.command(), w.survey(), w.names(), nil, nil))
	same(t, "an install's problems", [][]string{ids(proposal.Refusals), ids(proposal.Warnings)}, [][]string{nil, {"end-of-life"}})
}
