package encryption

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file replaces the key. Every API server can read with a key before any writes with it, and the old key goes only once all is stored anew.

// RotationPart begins the names under which a control plane notes a restart of the rotation's.
const RotationPart = "encryption-rotation-"

// KeyPrefix and a number make the name of each key that a rotation brings.
const KeyPrefix = "kubejet-"

// kubesprayName is the name that kubespray's next run would give the first key. etcd has the name beside each object, so under another none could be read.
const kubesprayName = "key"

// Rotation is the control planes' configs, by host.
type Rotation struct {
	converge.Scope
	// Path is where they are.
	Path    string
	Configs map[string]configfile.Encryption
	// ForKubespray has the new key end under kubespray's name, which takes a second round.
	ForKubespray bool
}

// phase is one change that all control planes get in turn.
type phase struct {
	title string
	keys  func(has []configfile.Key, fresh configfile.Key) []configfile.Key
	// rewrites is set if all objects have to be stored anew before it.
	rewrites bool
}

func renamed(key configfile.Key) configfile.Key {
	return configfile.Key{Name: kubesprayName, Secret: key.Secret}
}

func (r Rotation) phases() []phase {
	type keys = []configfile.Key
	phases := []phase{
		{title: "read with the new key too", keys: func(has keys, fresh configfile.Key) keys { return append(has, fresh) }},
		{title: "write with the new key", keys: func(has keys, fresh configfile.Key) keys {
			return append(keys{fresh}, lists.Except(has, keys{fresh})...)
		}},
	}
	if !r.ForKubespray {
		return append(phases, phase{"forget the old key", func(_ keys, fresh configfile.Key) keys { return keys{fresh} }, true})
	}
	return append(phases,
		phase{"forget the old key", func(_ keys, fresh configfile.Key) keys { return keys{fresh, renamed(fresh)} }, true},
		phase{"write with the new key under kubespray's name for it", func(_ keys, fresh configfile.Key) keys { return keys{renamed(fresh), fresh} }, false},
		phase{"know the new key by that name alone", func(_ keys, fresh configfile.Key) keys { return keys{renamed(fresh)} }, true})
}

// passed is how many phases a control plane's file shows to have had.
func (r Rotation) passed(name string, fresh configfile.Key) int {
	has, phases := r.Configs[name].AllKeys(), r.phases()
	for number := len(phases); number > 2; number-- {
		if slices.Equal(has, phases[number-1].keys(nil, fresh)) {
			return number
		}
	}
	if place := slices.Index(has, fresh); place >= 0 {
		return 2 - min(place, 1)
	}
	return 0
}

// freshKey is that of an earlier run which has not ended, or else a new one.
func (r Rotation) freshKey() configfile.Key {
	latest, highest, last := configfile.Key{}, 0, RotationPart+strconv.Itoa(len(r.phases()))
	for _, t := range r.Targets {
		for _, key := range r.Configs[t.Name].AllKeys() {
			if number, err := strconv.Atoi(strings.TrimPrefix(key.Name, KeyPrefix)); err == nil && strings.HasPrefix(key.Name, KeyPrefix) && number > highest {
				latest, highest = key, number
			}
		}
	}
	for _, t := range r.Targets {
		if highest > 0 && r.passed(t.Name, latest) < len(r.phases()) {
			return latest
		} else if t.Seen.Pending[last] {
			return cmp.Or(latest, r.Configs[t.Name].AllKeys()[0])
		}
	}
	return configfile.Key{Name: KeyPrefix + strconv.Itoa(highest+1), Secret: newSecret()}
}

func newSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return base64.StdEncoding.EncodeToString(key)
}

// Plan is the steps that are left, one after the other. The key shows in none of them.
func (r Rotation) Plan() (plan step.Plan) {
	fresh, configs := r.freshKey(), maps.Clone(r.Configs)
	then := func(next step.Step) {
		next.Requires = []step.Condition{{State: fmt.Sprint("rotation step ", len(plan))}}
		next.Provides = append(next.Provides, step.Condition{State: fmt.Sprint("rotation step ", len(plan)+1)})
		plan = append(plan, next)
	}
	for i, phase := range r.phases() {
		name := RotationPart + strconv.Itoa(i+1)
		lacks := func(t converge.Target) bool { return r.passed(t.Name, fresh) <= i }
		if phase.rewrites && slices.ContainsFunc(r.Targets, lacks) {
			then(r.rewrite(i + 1))
		}
		for _, t := range r.Targets {
			if lacks(t) {
				configs[t.Name] = configs[t.Name].WithKeys(phase.keys(configs[t.Name].AllKeys(), fresh), i >= 2)
			}
			if lacks(t) || t.Seen.Pending[name] {
				then(r.change(t, name, phase.title, configs[t.Name]))
			}
		}
	}
	return plan.InOwnOrder()
}

func (r Rotation) rewrite(before int) step.Step {
	resources := r.Configs[r.Targets[0].Name].Groups[0].Resources
	return step.Step{
		Name: fmt.Sprint("encrypt-anew-", before), Title: "store all anew, with the new key",
		Changes: []step.Change{{Action: step.Update, What: "every object of " + strings.Join(resources, ", ") + ", whose content stays"}},
		Run:     func(ctx context.Context, job *step.Job) error { return rewrite(ctx, job, resources) },
	}
}

func (r Rotation) change(t converge.Target, name, title string, config configfile.Encryption) step.Step {
	return step.Step{
		Name: name, Host: t.Name, Title: "have its API server " + title, Restarts: spec.APIServer, Disrupts: step.APIServer,
		Opens: true, Provides: t.Conditions(step.APIReachable),
		Changes: []step.Change{{Action: step.Update, What: r.Path}},
		Run: func(ctx context.Context, job *step.Job) error {
			job = job.Finishing()
			if err := converge.WriteFiles(ctx, job, []string{name, spec.CheckPending}, converge.File{Path: r.Path, Content: config.YAML(), Secret: true}); err != nil {
				return err
			}
			if err := t.APIServer().Restart(ctx, job); err != nil {
				return err
			}
			return converge.Commit(ctx, job, name)
		},
	}
}
