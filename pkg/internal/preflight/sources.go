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
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const parallelRequests = 16

// inquiry asks each question once, however many steps need its answer.
type inquiry struct {
	group   errgroup.Group
	asked   map[string]bool
	answers sync.Map
}

// once runs check in the background, unless all the keys have been checked before. Its error is stored under the keys that are new.
func (q *inquiry) once(check func() error, keys ...string) {
	keys = lists.Reject(keys, func(key string) bool { return q.asked[key] })
	if len(keys) == 0 {
		return
	}
	for _, key := range keys {
		q.asked[key] = true
	}
	q.group.Go(func() error {
		if err := check(); err != nil {
			for _, key := range keys {
				q.answers.Store(key, err)
			}
		}
		return nil
	})
}

func (q *inquiry) failure(key string) error {
	answer, _ := q.answers.Load(key)
	err, _ := answer.(error)
	return err
}

// need is a file or an image that a step needs. key identifies the inquiry's check of the item, and registry its check that the host reaches the
// registry.
type need struct {
	converge.Target
	onHost        bool
	file          spec.Artifact
	image         spec.Image
	key, registry string
}

// Sources makes sure that all which the plan needs can be had: each file is fetched and verified, each image is
// looked up once for the hosts that share a way to it, and each host tries each of its registries. Steps with a trial of their own run it.
// What a new or broken node cannot get is copied from one of the donors, which are looked for only then.
func Sources(ctx context.Context, s converge.Scope, plan step.Plan, env step.Env, donors func() []Donor) error {
	q := &inquiry{asked: map[string]bool{}}
	q.group.SetLimit(parallelRequests)
	targets := map[string]converge.Target{}
	for _, t := range s.Hosts() {
		targets[t.Name] = t
	}
	var needs []need
	for _, each := range plan {
		t, onHost := targets[each.Host]
		if !onHost && len(s.Targets) > 0 {
			t = s.Targets[0]
		}
		for _, file := range each.Downloads {
			needs = append(needs, need{Target: t, onHost: onHost, file: file, key: file.Checksum})
		}
		for _, image := range each.Pulls {
			registry, _, _ := artifact.Locate(image.Source())
			key := image.String() + " " + t.Seen.Arch() + " " + t.Origin(env).Way(registry)
			needs = append(needs, need{Target: t, onHost: onHost, image: image, key: key, registry: t.Name + " " + registry})
		}
		if each.Try != nil {
			job := &step.Job{Env: env, Step: &each, Host: env.Hosts[each.Host]}
			key := "try " + each.Host + " " + each.Name
			needs = append(needs, need{key: key})
			q.once(func() error { return each.Try(ctx, job) }, key)
		}
	}
	needs = slices.DeleteFunc(needs, func(n need) bool { return n.Node != nil && n.copied(env.Store) })
	for _, n := range needs {
		if n.Node != nil {
			q.ask(ctx, s, n, env)
		}
	}
	_ = q.group.Wait() // the answers are in the inquiry

	outcomes := copyLacking(ctx, q, needs, env, donors)
	problems := reportCopies(q, needs, outcomes, env)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	slices.SortFunc(problems, func(a, b *fail.Problem) int { return strings.Compare(a.Error(), b.Error()) })
	// A registry that a host cannot reach is one problem, however many images it holds.
	problems = slices.CompactFunc(problems, func(a, b *fail.Problem) bool { return a.Host == b.Host && a.Cause == b.Cause })
	return fail.Default(fail.Refused, fail.Join(problems))
}

func (q *inquiry) ask(ctx context.Context, s converge.Scope, n need, env step.Env) {
	// With download_run_once, download through a control plane, which may be the only host that can reach the sources.
	via := n.Target
	if s.Cluster.Delivery == spec.Sent && len(s.ControlPlanes()) > 0 {
		via.Node = &spec.Node{Machine: s.ControlPlanes()[0].Machine, Runtime: n.Runtime, HTTPProxy: n.HTTPProxy}
	}
	switch {
	case n.file.Name != "":
		q.once(func() error { return env.Store.Fetch(ctx, n.file, via.Origin(env)) }, n.key)
	case s.Cluster.Delivery != spec.Pulled:
		q.once(func() error { return env.Store.FetchImage(ctx, n.image, n.Seen.Arch(), via.Origin(env)) }, n.key)
	// A host that has no curl yet cannot check the image, so skip the check.
	case !n.Seen.Tools["curl"]:
	case q.asked[n.key]:
		q.once(func() error { return n.Origin(env).Reach(ctx, n.image.Source()) }, n.registry)
	default:
		q.once(func() error { return env.Store.FindImage(ctx, n.image.Source(), n.Seen.Arch(), n.Origin(env)) }, n.key, n.registry)
	}
}

// lack is why the need cannot be met from the mirror, or nil.
func (q *inquiry) lack(n need) error {
	if err := q.failure(n.key); err != nil {
		return err
	}
	// If the registry check failed only because some other image is missing there, this image may still exist.
	if err := q.failure(n.registry); err != nil && artifact.ReasonOf(err) != artifact.Missing && artifact.ReasonOf(err) != artifact.WrongPlatform {
		return err
	}
	return nil
}
