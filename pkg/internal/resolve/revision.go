package resolve

import (
	"encoding/json"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// A cluster keeps the defaults that it was installed with, since a changed one would restart something that nobody asked to change.
// This file holds those that depend on the revision. defaults.yaml has drain_retries and dns_min_replicas.
//
// Revision 1 took kubespray's defaults where they are safer than kubeadm's, and containerd's usual build wherever that runs.

func (r *reader) revision() int { return r.Number("_kubejet_defaults", 0, 1<<16) }

// addEtcdTimings lets etcd outlast a slow disk or a busy network without an election.
// etcd refuses an election timeout of under five heartbeats, so where the inventory gives one of the two, the other follows it.
func (r *reader) addEtcdTimings(flags map[string]string) {
	const heartbeat, election = "heartbeat-interval", "election-timeout"
	if r.revision() < 1 {
		return
	}
	// Both are in milliseconds. A value that is not a number is left for etcd to report.
	givenHeartbeat, _ := strconv.Atoi(flags[heartbeat])
	givenElection, _ := strconv.Atoi(flags[election])
	if flags[election] == "" {
		givenElection = min(max(5000, 10*givenHeartbeat), 50000)
		flags[election] = strconv.Itoa(givenElection)
	}
	if flags[heartbeat] == "" {
		flags[heartbeat] = strconv.Itoa(min(250, givenElection/10))
	}
}

// kubeletDefaults returns the kubelet settings that a node's own settings override. They stay out of kubeadm's shared config, because that must
// hold no host's address, and a host without the sysctls may use it to join by hand.
func (r *reader) kubeletDefaults(node *spec.Node) json.RawMessage {
	if r.revision() < 1 {
		return nil
	}
	var given struct{ ShutdownGracePeriod *metav1.Duration }
	_ = json.Unmarshal(configfile.All(node.Kubelet.Settings), &given) // it has been checked against the kubelet's own type
	period := time.Minute
	if given.ShutdownGracePeriod != nil {
		period = given.ShutdownGracePeriod.Duration
	}
	config := map[string]any{"protectKernelDefaults": true}
	if node.Address.IsValid() {
		config["address"] = node.Address.String()
	}
	// The kubelet refuses shutdownGracePeriod together with shutdownGracePeriodByPodPriority, and a period for critical pods longer than the
	// total.
	if !hasField(configfile.All(node.Kubelet.Settings), "shutdownGracePeriodByPodPriority") {
		config["shutdownGracePeriod"] = period.String()
		config["shutdownGracePeriodCriticalPods"] = min(20*time.Second, (period / 3).Truncate(time.Second)).String()
	}
	return render.JSON(config)
}

func hasField(object json.RawMessage, name string) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(object, &fields) == nil && fields[name] != nil
}

// oldestStatic is containerd's first release with a static build that the catalogue has.
const oldestStatic = "1.7.16"

// staticFrom is the version of containerd from which a host gets the static build, or "" for none.
func staticFrom(site *facts.Site, seen *facts.Host) string {
	// Revision 0 of the defaults gave the static build to more hosts than need it. Clusters that kubejet built then keep it, since their mirrors
	// hold that build.
	if site.Defaults() < 1 && site.Manages(facts.UnsetSettings) && !seen.Glibc.AtLeast(2, 35) {
		return oldestStatic
	}
	if !spec.RunsUsualContainerd(seen.Glibc) {
		return spec.ContainerdNeedsGlibc.String()
	}
	return ""
}
