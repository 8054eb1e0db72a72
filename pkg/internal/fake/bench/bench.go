// Package bench gives a component's test an installed cluster on the simulated site, on the false clock.
//
// The race detector of Go 1.26 crashes in the timers of that site. So these tests are built without it, and their names start with TestSimulated.
package bench

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Cluster is a simulated site with its inventory.
type Cluster struct {
	*sim.Site
	t     *testing.T
	dir   string
	store *artifact.Store
	env   step.Env
	// files counts the inventory's files. Each wins over the one before.
	files int
}

// With installs cp1, cp2 and w1 with these variables, on the bridge network unless they name another, and runs the test.
func With(t *testing.T, variables string, test func(*testing.T, *Cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := &Cluster{Site: sim.New(t), t: t, dir: t.TempDir(), store: artifact.NewStore(t.TempDir())}
		c.Add("cp1", "cp2", "w1")
		c.Set("kube_network_plugin: bridge")
		c.Set(variables)
		c.Apply()
		test(t, c)
	})
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Write makes a file in the inventory's folder.
func (c *Cluster) Write(name, content string) {
	path := filepath.Join(c.dir, name)
	c.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content+"\n"), 0o600)))
}

// Set adds variables for all hosts.
func (c *Cluster) Set(variables string) {
	c.files++
	c.Write(fmt.Sprintf("group_vars/all/%02d.yml", c.files), variables)
}

// Add lists blank hosts.
func (c *Cluster) Add(names ...string) {
	listed, _ := os.ReadFile(filepath.Join(c.dir, "hosts.ini")) // the first call makes it
	for _, name := range names {
		c.Blank(name)
		group := resolve.Workers
		if strings.HasPrefix(name, "cp") {
			group = resolve.ControlPlanes
		}
		listed = fmt.Appendf(listed, "[%s]\n%s ansible_host=%s\n", group, name, sim.Address(name))
	}
	c.Write("hosts.ini", string(listed))
}

// Serve puts a pod network's manifest into the cache, and names it in the inventory.
func (c *Cluster) Serve(manifest string) {
	_, err := c.store.Keep(c.t.Context(), []byte(manifest))
	c.must(err)
	c.Set(fmt.Sprintf("kubejet_cni_manifest_checksum: sha256:%x", sha256.Sum256([]byte(manifest))))
}

func (c *Cluster) propose() *engine.Proposal {
	c.t.Helper()
	inventory, err := resolve.Read(c.t.Context(), resolve.Options{Sources: []string{filepath.Join(c.dir, "hosts.ini")}})
	c.must(err)
	command := engine.Command{Fleet: observe.NewFleet(inventory, c.Connect, 10, nil), Store: c.store, Emit: func(event.Event) {}}
	proposal, err := op.Apply{}.Propose(c.t.Context(), command)
	c.must(err)
	c.env = command.Env(proposal.Seen)
	return proposal
}

// Scope looks at the site anew, as apply does.
func (c *Cluster) Scope() converge.Scope { return c.propose().Scope }

// Target is one node of a new Scope.
func (c *Cluster) Target(name string) converge.Target {
	target, _ := lists.Find(c.Scope().Targets, func(t converge.Target) bool { return t.Name == name })
	return target
}

// Objects is a pod network's step for its objects. Its steps on the hosts wait for pods, which do not run here.
func (c *Cluster) Objects(network converge.Network) step.Plan {
	return lists.Filter(network.Plan(c.Scope(), true), func(each step.Step) bool { return each.Host == "" })
}

// Apply does what apply does, but for the network check, which needs pods that run.
func (c *Cluster) Apply() {
	c.t.Helper()
	proposal := c.propose()
	c.must(proposal.Err())
	c.Do(lists.Reject(proposal.Steps(), func(each step.Step) bool { return each.Name == "services" || strings.HasPrefix(each.Name, "check") }))
	for _, target := range proposal.Scope.Targets {
		delete(c.Host(target.Name).Files, spec.StateDir+"/owed/check")
		c.Host(target.Name).StartKubelet()
	}
}

// Run carries out a plan one step at a time, and stops at the first that fails.
func (c *Cluster) Run(plan step.Plan) error {
	c.Calls()
	order, err := run.Order(plan)
	c.must(err)
	for _, i := range order {
		if err := plan[i].Run(c.t.Context(), &step.Job{Env: c.env, Step: &plan[i], Host: c.env.Hosts[plan[i].Host]}); err != nil {
			return err
		}
	}
	return nil
}

// Do is Run for a plan that has steps and works. It gives what ran, a line each: the host, the command, its arguments and its input.
func (c *Cluster) Do(plan step.Plan) string {
	c.t.Helper()
	if len(plan) == 0 {
		c.t.Fatal("the plan has no step")
	}
	c.must(c.Run(plan))
	return strings.Join(lists.Map(c.Calls(), func(call sim.Call) string {
		return fmt.Sprintf("%s %s %s %s", call.Host, call.Name, strings.Join(call.Args, " "), call.Input)
	}), "\n")
}

// Object is one of the API's as JSON, or "".
func (c *Cluster) Object(resource, name string) string {
	var text []byte
	c.API.Edit(resource, name, func(object *kube.Object) { text, _ = object.MarshalJSON() })
	return string(text)
}

// Idle fails the test if the plan has a step.
func (c *Cluster) Idle(plan step.Plan) {
	c.t.Helper()
	for _, each := range plan {
		c.t.Errorf("%s %s is planned, for %+v", each.Host, each.Name, each.Changes)
	}
}

// Holds fails the test unless the text has the parts in this order. One that starts with ! must be nowhere in it.
func (c *Cluster) Holds(text string, parts ...string) {
	c.t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if unwanted, negated := strings.CutPrefix(part, "!"); negated {
			found = !strings.Contains(text, unwanted)
		} else {
			_, rest, found = strings.Cut(rest, part)
		}
		if !found {
			c.t.Errorf("%q does not hold for:\n%s", part, text)
			return
		}
	}
}
