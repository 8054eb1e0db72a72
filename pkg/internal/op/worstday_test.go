//go:build !race

package op

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// attempt runs one step of an operation's first stage, and gives it with its error.
func (c *cluster) attempt(operation engine.Operation, wanted string) (step.Step, error) {
	c.t.Helper()
	command := c.command()
	proposal := must(operation.Propose(c.t.Context(), command))
	planned, found := lists.Find(proposal.Steps(), func(each step.Step) bool { return label(each) == wanted })
	if !found {
		c.t.Fatalf("%s is not among %v: %v", wanted, labels(proposal.Steps(), anyStep), proposal.Err())
	}
	env := command.Env(proposal.Seen)
	c.site.Calls()
	return planned, planned.Run(c.t.Context(), &step.Job{Env: env, Step: &planned, Host: env.Hosts[planned.Host]})
}

func (c *cluster) ran(script string) []sim.Call {
	return lists.Filter(c.site.Calls(), func(call sim.Call) bool { return call.Name == script })
}

func TestSimulatedASalvageTakesTheHighestRevisionAndReplacesNothing(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		file := filepath.Join(c.t.TempDir(), "backup.tar.gz")
		must(Backup(c.t.Context(), c.command(), file))
		good := must(os.ReadFile(file))
		c.site.API.Refuse = func(*http.Request) error { return apierrors.NewBadRequest("etcd is down") }
		for name, database := range map[string][]byte{"cp1": c.site.Database(120), "cp2": c.site.Database(150), "cp3": c.site.Database(900)[:5000]} {
			c.site.Host(name).Active["etcd.service"] = false
			c.site.Host(name).Write("/var/lib/etcd/member/snap/db", string(database))
		}

		_, err := Backup(c.t.Context(), c.command(), file)
		same(c.t, "the exit code", fail.ExitCode(err), 4)
		same(c.t, "the earlier backup", must(os.ReadFile(file)), good)
		salvage := must(backup.Open(must(filepath.Glob(file + ".salvaged-*"))[0]))
		defer salvage.Close()
		same(c.t, "the salvage", fmt.Sprint(salvage.Salvaged, salvage.Data.Revision), "true 150")
	})
}

func TestSimulatedABackupNamesAMemberThatCouldNotBeRestored(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		warnings := func() (found []*fail.Problem) {
			command := c.command()
			command.Emit = func(report event.Event) { found = append(found, lists.NonZero([]*fail.Problem{report.Problem})...) }
			must(Backup(c.t.Context(), command, filepath.Join(c.t.TempDir(), "backup.tar.gz")))
			return found
		}
		c.set("etcd_download_url: http://127.0.0.1:1/etcd.tar.gz")
		same(c.t, "with an etcdctl that restores", ids(warnings()), nil)
		c.editControlPlanes(func(host *sim.Host) { host.Install(spec.Etcd, "/usr/local/bin", "3.6.5") })
		same(c.t, "with one that does not", ids(warnings()), []string{"cp1 restore-tool-missing", "cp2 restore-tool-missing", "cp3 restore-tool-missing"})
	})
}

func TestSimulatedAnUpgradesBackupLeavesTheHostsOnlyOnRequest(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.serveCalico()
		c.set("kube_version: 1.34.3")
		must(c.attempt(Upgrade{}, "backup"))
		same(c.t, "copies on the control planes", len(c.ran("keep-backup")), 3)

		dir := filepath.Join(c.t.TempDir(), "new")
		must(c.attempt(Upgrade{BackupDir: dir}, "backup"))
		same(c.t, "copies on the control planes with a folder", len(c.ran("keep-backup")), 0)
		files := must(filepath.Glob(dir + "/*"))
		same(c.t, "the files and their modes", fmt.Sprint(len(files), must(os.Stat(dir)).Mode(), must(os.Stat(files[0])).Mode()), "1 drwx------ -rw-------")
		must(backup.Open(files[0])).Close()
	})
}

func TestSimulatedBackupsOnAMountOfTheSitesStayThere(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.Host("cp3").Answers["backups"] = "7 mount 946684800 /mnt/nfs/etcd\n"
		planned, err := c.attempt(RemoveNodes{Names: []string{"cp3"}}, "cp3 backups")
		same(c.t, "its error and its commands", fmt.Sprint(err, c.site.Calls()), "<nil> []")
		contains(c.t, shown(step.Plan{planned}, "cp3 backups"), "/mnt/nfs/etcd stay", "unmount it")
	})
}

func TestSimulatedAPodThatKeepsItsOldFlagsIsNoSuccess(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.site.Host("cp1").Answers["processes"] = "kube-apiserver\t--event-ttl=1h"
		planned, err := c.attempt(Apply{}, "cp1 kube-apiserver")
		contains(c.t, shown(step.Plan{planned}, "cp1 kube-apiserver"), "the one that runs differs from its manifest")
		contains(c.t, fmt.Sprint(err), "differs from its manifest in --")
	})
}

func TestSimulatedEveryCommandThatPlansNamesAMisspeltVariable(t *testing.T) {
	onKubespray(t, func(c *cluster) {
		c.serveCalico()
		file := filepath.Join(c.t.TempDir(), "backup.tar.gz")
		must(Backup(c.t.Context(), c.command(), file))
		from := must(OpenBackup(c.t.Context(), c.command(), file))
		defer from.Close()
		c.set("drain_timeuot: 5m")
		w2 := []string{"w2"}
		for _, operation := range []engine.Operation{
			Apply{}, Apply{AddonsOnly: true}, AddNodes{w2}, RemoveNodes{Names: w2}, Reboot{Names: w2}, Upgrade{}, Renew{}, Reset{}, Restore{From: from, AcceptDataLoss: true},
		} {
			proposal := must(operation.Propose(c.t.Context(), c.command()))
			same(c.t, fmt.Sprintf("whether %T warns", operation), slices.Contains(ids(proposal.Warnings), "variable-misspelt"), true)
		}
	})
}

func TestSimulatedAnInstallWhoseControllersCrashIsNoSuccess(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", "kube_version: 1.33.4")
		c.serveCalico()
		c.carryOut("install", Apply{})
		available := func(count int64) {
			c.site.API.Edit("deployments", "calico-kube-controllers", func(object *kube.Object) {
				object.Object["status"] = map[string]any{"replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": count}
			})
		}
		available(0)
		c.site.Host("cp2").Write(spec.StateDir+"/owed/own-pods", "")
		for range 2 {
			_, err := c.attempt(Apply{}, "own-pods")
			same(t, "its failure", fail.Is(err, "rollout-stuck") && strings.Contains(err.Error(), "calico-kube-controllers"), true)
		}
		available(1)
		must(c.attempt(Apply{}, "own-pods"))
		c.expectIdle()
	})
}
