package op

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// recovery is how long symptoms may outlast their cause: a kubelet and kube-proxy retry after 30 s at most.
const recovery = 75 * time.Second

// Diagnosis is what the doctor saw and made of it.
type Diagnosis struct {
	doctor.Case
	Findings []doctor.Finding

	runners map[string]remote.Runner
}

// Examine looks for faults on the control planes and the hosts of --limit. It changes nothing but for a trial pod on each node, and needs no API.
func Examine(ctx context.Context, c engine.Command) (*Diagnosis, error) {
	c.Announce("Examining the hosts")
	diagnosis, err := examine(ctx, c)
	return diagnosis, fail.Default(fail.Refused, err)
}

func examine(ctx context.Context, c engine.Command) (*Diagnosis, error) {
	found, seen, err := gatherCase(ctx, c)
	if err != nil {
		return nil, err
	}
	trials := tryPods(ctx, seen, found.Scope, doctor.Diagnose(found))
	// A pod that does not start is awaited for minutes. What stopped it may have come after the first look, and be no fault of its node.
	// Likewise, an API that fails after its servers have said that they are ready went down after the hosts were read.
	wasReady := slices.ContainsFunc(seen.ControlPlanes(), func(name string) bool { return seen.Hosts[name].Health.API })
	if len(trials.Failures) > 0 || seen.API == nil && wasReady {
		if found, seen, err = gatherCase(ctx, c); err != nil {
			return nil, err
		}
	}
	found.Trials = trials
	return &Diagnosis{found, doctor.Diagnose(found), seen.Runners}, context.Cause(ctx)
}

// gatherCase reads all that the doctor goes by, but for the trial pods.
func gatherCase(ctx context.Context, c engine.Command) (found doctor.Case, seen *observe.Snapshot, err error) {
	names, err := c.Inventory.Limit(c.Limit)
	if err != nil {
		return found, nil, err
	}
	names = c.Inventory.WithCore(names)
	if seen, err = c.Survey(ctx, observe.Request{Hosts: names, Etcd: true}); err != nil {
		return found, nil, err
	}
	found = doctor.Case{Scope: converge.Scope{Site: seen.Site}, Core: c.Inventory.Core(), Unlisted: seen.Unlisted()}
	// With every control plane off, there is no telling that a cluster exists.
	if seen.Founding && len(seen.ControlPlanes()) == 0 {
		return found, seen, nil
	}
	if err := seen.RequireInstalled(); err != nil {
		return found, nil, err
	}
	if seen.API != nil {
		if found.ClusterSymptoms, err = readPods(ctx, seen); err != nil {
			seen = seen.Assuming(func(site *facts.Site) { site.API, site.APIError = nil, err })
		}
	}
	if found.Scope, err = membersAsRunning(c, seen, names); err != nil {
		return found, nil, err
	}

	var dials sync.WaitGroup
	dials.Go(func() { found.Silent, found.ClusterInfo = dialServers(ctx, seen) })
	dials.Go(func() { found.Databases, _ = readDatabases(ctx, c, seen) }) // a member that does not answer has findings of its own
	dials.Go(func() { found.LastBackup = lastBackup(ctx, c, seen) })
	symptoms, failures := examineHosts(ctx, c, seen, found.Scope, doctor.Landmarks(seen.Site, found.Pods))
	dials.Wait()
	maps.Copy(failures, seen.Unreachable)
	found.Symptoms, found.Site = symptoms, seen.Assuming(func(site *facts.Site) { site.Unreachable = failures }).Site
	return found, seen, nil
}

func readPods(ctx context.Context, seen *observe.Snapshot) (symptoms facts.ClusterSymptoms, err error) {
	client, err := seen.Access.Client(ctx)
	if err == nil {
		symptoms.Pods, err = probe.Pods(ctx, client)
	}
	if err == nil {
		symptoms.Essentials, err = probe.Essentials(ctx, client)
	}
	if err == nil {
		symptoms.Policed, err = probe.Policed(ctx, client)
	}
	return symptoms, err
}

// tryPods uses the image that every pod needs anyway. It leaves out a node whose fault is known already,
// where the pod would only wait, and where the network's plugin might change what was found.
func tryPods(ctx context.Context, seen *observe.Snapshot, scope converge.Scope, found []doctor.Finding) facts.PodTrials {
	if seen.API == nil {
		return facts.PodTrials{}
	}
	client, err := seen.Access.Client(ctx)
	if err != nil {
		return facts.PodTrials{}
	}
	images := map[string]string{}
	for _, t := range scope.Targets {
		if t.Working() && !doctor.StopsPods(found, t.Name) {
			images[t.Name] = cmp.Or(t.CRI.Found(t.Seen).Pause, t.Cluster.Images.Pause.String())
		}
	}
	return probe.TryPods(ctx, client, images)
}

func examineHosts(ctx context.Context, c engine.Command, seen *observe.Snapshot, scope converge.Scope, landmarks []facts.Pod) (map[string]*facts.Symptoms, map[string]error) {
	symptoms, failures := map[string]*facts.Symptoms{}, map[string]error{}
	var mutex sync.Mutex
	lists.InParallel(c.Forks, scope.TargetHosts(), func(t converge.Target) error {
		// The packets go first, so that the firewall's counters show which rule drops them.
		var reach facts.Reach
		if !t.Dedicated() {
			reach = probe.Reach(ctx, seen.Runners[t.Name], scope.Cluster, landmarks)
		}
		found, err := probe.Symptoms(ctx, seen.Runners[t.Name], t.Machine)

		mutex.Lock()
		defer mutex.Unlock()
		if err != nil {
			failures[t.Name] = err
		} else {
			found.Reach, symptoms[t.Name] = reach, found
		}
		return err
	})
	return symptoms, failures
}

// dialServers tries the server in cluster-info, and each member of etcd that the inventory lacks.
// It dials from a control plane, as a joining host on the same network would.
func dialServers(ctx context.Context, seen *observe.Snapshot) (silent map[uint64]bool, clusterInfo error) {
	from := seen.Runners[seen.ControlPlanes()[0]]
	if seen.API != nil && seen.API.ClusterInfo != "" {
		clusterInfo = probe.ConnectsToURL(ctx, from, seen.API.ClusterInfo)
	}
	silent = map[uint64]bool{}
	for _, member := range seen.Etcd {
		if !slices.Contains(seen.EtcdHosts(), member.Name) {
			silent[member.ID] = probe.ConnectsToURL(ctx, from, member.PeerURL) != nil
		}
	}
	return silent, clusterInfo
}

// Reexamine gives the symptoms of what was repaired time to pass. It returns once only faults are left that no repair was tried for.
func Reexamine(ctx context.Context, c engine.Command, before *Diagnosis) (*Diagnosis, error) {
	c.Announce("Examining the hosts again")
	lasting := func(found doctor.Finding) bool {
		return slices.ContainsFunc(before.Findings, func(old doctor.Finding) bool { return old.ID == found.ID && old.Host == found.Host && !old.Fixable })
	}
	for deadline := time.Now().Add(recovery); ; {
		after, err := examine(ctx, c)
		if err != nil || time.Now().After(deadline) || doctor.Faults(lists.Reject(after.Findings, lasting)) == 0 {
			return after, err
		}
		if err := engine.Pause(ctx); err != nil {
			return nil, err
		}
	}
}
