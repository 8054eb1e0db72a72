package preflight

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const parallelRequests = 16

// Sources makes sure that all which the plan needs can be had: each file is fetched and verified, each image is
// looked up once, and each host tries each of its registries. Steps with a trial of their own run it.
func Sources(ctx context.Context, s converge.Scope, plan step.Plan, env step.Env) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	var mutex sync.Mutex
	var problems []*fail.Problem
	asked := map[string]bool{}
	once := func(keys []string, check func() error) {
		if !slices.ContainsFunc(keys, func(key string) bool { return !asked[key] }) {
			return
		}
		for _, key := range keys {
			asked[key] = true
		}
		group.Go(func() error {
			err := check()
			mutex.Lock()
			defer mutex.Unlock()
			problems = append(problems, fail.List(err)...)
			return nil
		})
	}
	targets := map[string]converge.Target{}
	for _, t := range s.Hosts() {
		targets[t.Name] = t
	}
	for _, each := range plan {
		t, onHost := targets[each.Host]
		if !onHost && len(s.Targets) > 0 {
			t = s.Targets[0]
		}
		// With download_run_once, only a control plane may have a way out.
		via := t
		if s.Cluster.Delivery == spec.Sent && len(s.ControlPlanes()) > 0 {
			via.Node = &spec.Node{Machine: s.ControlPlanes()[0].Machine, Runtime: t.Runtime, HTTPProxy: t.HTTPProxy}
		}
		for _, file := range each.Downloads {
			once([]string{file.Checksum}, func() error { return env.Store.Fetch(ctx, file, via.Vantage(env)) })
		}
		for _, image := range each.Pulls {
			if s.Cluster.Delivery != spec.Pulled {
				once([]string{image.String() + " " + t.Seen.Arch()}, func() error { return env.Store.FetchImage(ctx, image, t.Seen.Arch(), via.Vantage(env)) })
				continue
			}
			// A host that has yet to get curl leaves the question to its peers.
			if !t.Seen.Tools["curl"] {
				break
			}
			registry, _, _ := artifact.Locate(image.Source())
			once([]string{image.String() + " " + t.Seen.Arch(), t.Name + " " + registry}, func() error {
				return t.Vantage(env).FindImage(ctx, image.Source(), t.Seen.Arch())
			})
		}
		if each.Try != nil {
			job := &step.Job{Env: env, Step: &each, Host: env.Hosts[each.Host]}
			once([]string{each.Host + " " + each.Name}, func() error { return each.Try(ctx, job) })
		}
	}
	_ = group.Wait() // the checks report through problems
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	slices.SortFunc(problems, func(a, b *fail.Problem) int { return strings.Compare(a.Error(), b.Error()) })
	// A registry that a host cannot reach is one problem, however many images it holds.
	problems = slices.CompactFunc(problems, func(a, b *fail.Problem) bool { return a.Host == b.Host && a.Cause == b.Cause })
	return fail.Default(fail.Refused, fail.Join(problems))
}
