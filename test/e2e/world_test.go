//go:build lab

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/cluster"
	"github.com/kubejet/kubejet/test/contract"
)

// world is a cluster's hosts and the workstation that manages them.
type world struct {
	*testing.T
	cluster.Workstation
	planes, workers []string
	// members are etcd's hosts, where they are not the control planes.
	members []string
	// memberNames are those in etcd that are not the host's own.
	memberNames map[string]string
	// admin is the control plane on which the tests run kubectl.
	admin string
	// readySince is when the workers became Ready, as noted before a control plane was lost.
	readySince string
}

// newWorld boots blank hosts in an empty lab, and writes an inventory of the lab's variables and the given ones.
func newWorld(t *testing.T, planes, workers []string, vars string) *world {
	return emptyWorld(t, planes, workers).bootWith(vars)
}

// emptyWorld clears the lab, and writes an inventory with only the list of hosts.
func emptyWorld(t *testing.T, planes, workers []string) *world {
	if err := site.Clear(running); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !kept(t) {
			_ = site.Clear(running) // the next test reports it
		}
	})
	return listedWorld(t, planes, workers)
}

func kept(t *testing.T) bool { return t.Failed() && os.Getenv("KUBEJET_LAB_KEEP") != "" }

// freeHosts holds the first number of each set of hosts that no small world has now.
// All have one digit, so that names and addresses sort alike whichever set a test gets.
var freeHosts = func() chan int {
	sets := make(chan int, 3)
	for i := range cap(sets) {
		sets <- 2*i + 1
	}
	return sets
}()

// smallWorld is one control plane and a worker, and the names of one more of each. Such tests mostly wait, so they run side by side.
func smallWorld(t *testing.T, vars string) (w *world, sparePlane, spareWorker string) {
	t.Parallel()
	return smallWorldAt(t, <-freeHosts, vars)
}

// earlyWorld is smallWorld for a long test. It takes its hosts before the others can, or it would run on alone when they have all ended.
func earlyWorld(t *testing.T, vars string) (w *world, sparePlane, spareWorker string) {
	select {
	case first := <-freeHosts:
		t.Parallel()
		return smallWorldAt(t, first, vars)
	default:
		return smallWorld(t, vars)
	}
}

func smallWorldAt(t *testing.T, first int, vars string) (w *world, sparePlane, spareWorker string) {
	names := []string{fmt.Sprint("cp", first), fmt.Sprint("w", first), fmt.Sprint("cp", first+1), fmt.Sprint("w", first+1)}
	t.Cleanup(func() {
		if kept(t) {
			return
		}
		for _, name := range names {
			_ = site.Host(name).Remove(running) // it may never have been booted
		}
		freeHosts <- first
	})
	return besideWorld(t, names[:1:1], names[1:2:2], vars), names[2], names[3]
}

// besideWorld is newWorld for a second cluster in the same lab.
func besideWorld(t *testing.T, planes, workers []string, vars string) *world {
	return listedWorld(t, planes, workers).bootWith(vars)
}

func listedWorld(t *testing.T, planes, workers []string) *world {
	w := &world{T: t, Workstation: cluster.Workstation{Site: site, Program: program, Dir: t.TempDir()}, admin: planes[0]}
	w.list(planes, workers)
	return w
}

func (w *world) bootWith(vars string) *world {
	w.useKubernetes("")
	w.write("group_vars/k8s_cluster/cluster.yml", vars)
	w.boot(w.nodes()...)
	return w
}

// phase runs a part of a scenario as a subtest. Later parts build on it, so its failure ends the scenario.
func (w *world) phase(name string, part func(*world)) {
	outer := w.T
	passed := outer.Run(name, func(t *testing.T) {
		w.T = t
		defer func() { w.T = outer }()
		part(w)
	})
	if !passed {
		outer.FailNow()
	}
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v", err)
	}
}

func (w *world) nodes() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.planes, w.workers))))
}

func (w *world) list(planes, workers []string) {
	w.planes, w.workers = planes, workers
	w.check(w.List(planes, workers, w.members...))
}

func (w *world) write(name, content string) { w.check(w.Write(name, content)) }

func (w *world) useKubernetes(minor string) {
	vars, err := site.Vars(running, minor)
	w.check(err)
	w.write("group_vars/all/lab.yml", vars)
}

// usePath puts these minors on the mirror, with kube_version at the last.
func (w *world) usePath(minors ...string) {
	vars, err := site.UpgradeVars(running, minors...)
	w.check(err)
	w.write("group_vars/all/lab.yml", vars)
}

// useCalico puts Calico on the mirror. It is the network unless the inventory names another.
func (w *world) useCalico() {
	vars, err := site.Calico(running)
	w.check(err)
	w.write("group_vars/all/calico.yml", vars)
}

// reinstall gives the hosts blank disks, and so new host keys.
func (w *world) reinstall(names ...string) {
	for _, name := range names {
		w.check(site.Host(name).Remove(running))
	}
	w.boot(names...)
}

func (w *world) boot(names ...string) {
	_, err := site.Boot(running, names...)
	w.check(err)
}

func (w *world) powerOff(names ...string) {
	for _, name := range names {
		w.check(site.Host(name).PowerOff(running))
	}
}

// forget empties the workstation's home, as on another admin's machine.
func (w *world) forget() { w.check(os.RemoveAll(filepath.Join(w.Dir, "home"))) }

// watch runs kubejet, and passes it each line of progress.
func (w *world) watch(each func(line string, process *os.Process), args ...string) cluster.Result {
	w.Helper()
	ctx, cancel := context.WithTimeout(running, 20*time.Minute)
	defer cancel()
	result, err := w.Workstation.Run(ctx, each, args...)
	w.check(err)
	w.Logf("kubejet %s: exit code %d after %s", strings.Join(args, " "), result.Code, result.Took.Round(100*time.Millisecond))
	if os.Getenv("KUBEJET_LAB_VERBOSE") != "" {
		w.Log(result)
	}
	return result
}

// exits runs kubejet, and expects the exit code and each of the texts in its output.
func (w *world) exits(code int, args []string, texts ...string) cluster.Result {
	w.Helper()
	return w.expect(w.watch(nil, args...), code, texts...)
}

func (w *world) expect(result cluster.Result, code int, texts ...string) cluster.Result {
	w.Helper()
	if result.Code != code {
		w.Fatalf("want exit code %d, got %s", code, result)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			w.Fatalf("want %q in the output, got %s", text, result)
		}
	}
	return result
}

func (w *world) kubejet(args ...string) cluster.Result {
	w.Helper()
	return w.exits(0, args)
}

func words(line string) []string { return strings.Fields(line) }

// document is the part of kubejet's JSON that the tests read.
type document struct {
	OK      bool
	Changed bool
	Hash    string `json:"plan_hash"`
	Steps   []struct {
		Name, Host, Restarts, Result string
		Changes                      []struct{ Action, What, Diff string }
	}
	Impact struct {
		Restarts   []interruption
		Drains     interruption
		APIOutages int `json:"api_outages"`
		APIDown    int `json:"api_down_seconds"`
		Stops      []string
		Seconds    int
	}
	Cluster struct {
		Identity           string
		Installed, Healthy bool
		Nodes              []struct {
			Name, State, Etcd string
			Drift             []string
		}
	}
	Etcd struct {
		Hosts []struct {
			Name, State string
			Database    struct {
				Leader bool
				Bytes  int64
				Alarms []string
			}
		}
	}
	Access           []struct{ ID, Person, Role, Namespace string }
	History          []struct{ Operator, Command, Result string }
	Certificates     []struct{ Host, Name, State string }
	Findings         []struct{ ID, Host, Severity string }
	Warnings, Errors []struct{ ID, Host, Cause, Next string }
}

func (w *world) json(code int, args ...string) document {
	w.Helper()
	return w.parse(w.exits(code, append(args, "-o", "json")))
}

func (w *world) parse(result cluster.Result) (doc document) {
	w.Helper()
	if err := errors.Join(json.Unmarshal([]byte(result.Stdout), &doc), contract.Validate("../../docs/schemas/output.json", result.Stdout)); err != nil {
		w.Fatalf("standard output is not one JSON document of the schema: %v\n%s", err, result)
	}
	return doc
}

// changes lists the steps that change something, as "host step".
func (d document) changes() (names []string) {
	for _, each := range d.Steps {
		if len(each.Changes) > 0 {
			names = append(names, strings.TrimSpace(each.Host+" "+each.Name))
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) expectNoDrift() {
	w.Helper()
	w.exits(0, words("plan --detailed-exitcode"), "Nothing to do.")
}

func (w *world) on(host, script string) string {
	w.Helper()
	out, err := site.Host(host).Run(running, script)
	w.check(err)
	return strings.TrimSpace(out)
}

func (w *world) kubectl(arguments string) string {
	w.Helper()
	return w.on(w.admin, "kubectl "+arguments)
}

// matches are the lines of kubectl's output that match. Unlike a pipe into grep, it fails the test if kubectl fails.
func (w *world) matches(arguments, pattern string) []string {
	w.Helper()
	return regexp.MustCompile(`(?m)^.*(`+pattern+`).*$`).FindAllString(w.kubectl(arguments), -1)
}

func (w *world) expectNone(arguments, pattern string) {
	w.Helper()
	w.equal("lines with "+pattern, w.matches(arguments, pattern), "[]")
}

func (w *world) etcdctl(arguments string) string {
	w.Helper()
	return w.on(append(slices.Clone(w.members), w.admin)[0], `if [ -e /etc/etcd.env ]; then set -a; . /etc/etcd.env; etcdctl `+arguments+`; exit; fi
		cd /etc/kubernetes/pki/etcd; crictl exec "$(crictl ps -q --name '^etcd$')" \
		etcdctl --cacert "$PWD/ca.crt" --cert "$PWD/server.crt" --key "$PWD/server.key" `+arguments)
}

func (w *world) create(manifest string) {
	w.Helper()
	w.kubectl("apply -f - <<'MANIFEST'\n" + manifest + "\nMANIFEST")
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// eventually runs a script on a host until it succeeds. The limit only ends a test that would otherwise hang.
func (w *world) eventually(host, script string) {
	w.Helper()
	var err error
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline) && running.Err() == nil; time.Sleep(time.Second) {
		if _, err = site.Host(host).Run(running, script); err == nil {
			return
		}
	}
	pods, _ := site.Host(w.admin).Run(running, "kubectl --request-timeout 10s get nodes,pods -A -o wide")
	w.Fatalf("on %s this never succeeded:\n%s\n%v\n%s", host, script, err, pods)
}

// settles waits until a cluster that has been through a power cut has an empty plan.
func (w *world) settles() {
	w.Helper()
	var result cluster.Result
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		if result = w.watch(nil, "plan", "--detailed-exitcode"); result.Code == 0 {
			return
		}
	}
	w.Fatalf("the plan never became empty: %s", result)
}
