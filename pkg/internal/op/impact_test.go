//go:build !race

package op

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// expectForetold holds the summary of an operation's first stage against what all its stages then had in their plans.
func (c *cluster) expectForetold(name string, stages []*engine.Proposal) {
	c.t.Helper()
	if len(stages) == 0 {
		return
	}
	// A restore has stopped all that its next stage starts, and cannot name the cluster's own pods beforehand.
	restores := slices.ContainsFunc(stages[0].Steps(), named("etcd-swap"))
	if restores {
		stages = slices.Delete(slices.Clone(stages), 1, 2)
	}
	told, drained, outages := stages[0].Impact(), []string{}, 0
	for _, stage := range stages {
		alone := *stage
		alone.Then = nil
		found := alone.Impact()
		drained, outages = append(drained, found.Drains.Hosts...), outages+found.APIOutages
		for _, restart := range lists.Reject(found.Restarts, func(each engine.Interruption) bool { return restores && len(each.Hosts) == 0 }) {
			i := slices.IndexFunc(told.Restarts, func(each engine.Interruption) bool { return each.What == restart.What })
			if i < 0 || len(lists.Except(restart.Hosts, told.Restarts[i].Hosts)) > 0 || restart.AtOnce > told.Restarts[i].AtOnce {
				c.t.Errorf("%s: the stage %q has the restart %+v, and the summary had only %+v", name, stage.Title, restart, told.Restarts)
			}
		}
	}
	same(c.t, name+": the drained nodes", lists.Unique(told.Drains.Hosts), lists.Unique(drained))
	same(c.t, name+": the outages", told.APIOutages, outages)
}

// Screens are set by the external test package, since package ui imports this one.
var Screens struct {
	Review func(*engine.Proposal) string
	Status func(*Status) string
}

// screen compares the last 24 lines that a terminal of 80 columns would show with the golden file. The cluster's name must be among them.
func (c *cluster) screen(name, text string) {
	c.t.Helper()
	lines := strings.Split(text, "\n")
	lines = lines[max(0, len(lines)-24):]
	summary := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Cluster:") })
	if summary < 0 || slices.ContainsFunc(lines[summary:], func(line string) bool { return len(line) > 80 }) {
		c.t.Errorf("the summary of %s does not fit the screen:\n%s", name, text)
	}
	golden(c.t, "screens/"+name, regexp.MustCompile(`cluster-[0-9a-f]{8}`).ReplaceAllString(strings.Join(lines, "\n")+"\n", "cluster-00000000"))
}

// ask takes the screen of an operation's question, and then carries it out.
func (c *cluster) ask(name string, operation engine.Operation) {
	c.t.Helper()
	proposal := must(operation.Propose(c.t.Context(), c.command()))
	c.screen(name, strings.ReplaceAll(Screens.Review(proposal), proposal.Hash(), "0000000000000000")+"Go ahead? [y/N]")
	c.carryOut(name, operation)
}

const production = "kubejet_name: production\nkube_version: 1.33.4\nkube_network_plugin: bridge\nkube_proxy_mode: iptables\n"

func (c *cluster) status() *Status { return must(ReadStatus(c.t.Context(), c.command())) }

func TestSimulatedScreensWithThreeControlPlanes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", production)
		c.ask("install", Apply{})
		c.screen("status-well", Screens.Status(c.status()))
		c.set(changedSettings)
		c.ask("many-settings", Apply{})
		c.add("w3")
		c.ask("add", AddNodes{[]string{"w3"}})
		c.ask("remove", RemoveNodes{Names: []string{"w3"}})
		c.list("cp1", "cp2", "cp3", "w1", "w2")
		c.set("kubejet_hooks: {before: 'ceph osd set noout', after: {run: 'echo --token s3cr3t $KUBEJET_NODE', local: true}}")
		c.ask("reboot", Reboot{Names: []string{"w1"}, Run: "poweroff"})
		c.set("kubejet_hooks: {}")

		file := filepath.Join(t.TempDir(), "backup.tar.gz")
		must(Backup(t.Context(), c.command(), file))
		c.set("kube_version: 1.34.3")
		c.ask("upgrade-three", Upgrade{})
		from := must(OpenBackup(t.Context(), c.command(), file))
		defer from.Close()
		c.ask("restore", Restore{From: from, AcceptDataLoss: true})
	})
}

func TestSimulatedScreensWithOneControlPlane(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", production)
		c.list("cp1", "w1", "w2")
		c.carryOut("install", Apply{})
		c.set("kubelet_max_pods: 50\nkube_apiserver_request_timeout: 2m\nkube_encrypt_secret_data: true")
		c.ask("settings", Apply{})
		c.set("kube_version: 1.34.3")
		c.ask("upgrade-one", Upgrade{})
	})
}

func TestSimulatedStatusOfASickCluster(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", production)
		c.carryOut("install", Apply{})
		c.set("kube_version: 1.34.3")
		c.limit = "!w1:!w2"
		c.carryOut("upgrade", Upgrade{})
		c.limit = ""
		same(t, "the next command after half an upgrade", c.status().Next, "`kubejet upgrade` goes on with the upgrade.")

		c.site.Host("cp3").Sysctls["net/ipv4/ip_forward"] = "0"
		delete(c.site.Host("cp1").Files, spec.ManifestDir+"/kube-scheduler.yaml")
		c.site.Host("w1").Active["containerd.service"] = false
		c.site.Host("cp2").FreeKB = 50_000
		c.site.SwitchOff("w2")
		c.screen("status-sick", Screens.Status(c.status()))
	})
}
