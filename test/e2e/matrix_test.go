//go:build lab

package e2e

import (
	"fmt"
	"hash/fnv"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/cluster"
)

// stepEvent is a line of progress: the step's name, and whether it has started or is done.
var stepEvent = regexp.MustCompile(`^[\d.]+s (?:\S+ )?(\S+): (started|done)`)

// matrix drives kubejet from outside, by its own events.
type matrix struct {
	// Of the places to kill at, one in every is chosen by the seed.
	seed, every uint32
}

func (m matrix) chooses(place string) bool {
	hash := fnv.New32a()
	fmt.Fprint(hash, m.seed, place)
	return hash.Sum32()>>8%m.every == 0
}

// run kills a command in the middle of each kind of step and after it, and runs it again each time, until it has no new place to be killed at.
// Every run that is not killed must succeed.
func (m matrix) run(w *world, args ...string) {
	w.Helper()
	passed := map[string]bool{}
	for kills := 0; ; kills++ {
		killed, restored := "", passed["restore-over started"] || passed["restore-over done"]
		result := w.watch(func(line string, process *os.Process) {
			match := stepEvent.FindStringSubmatch(line)
			if match == nil || killed != "" || passed[match[1]+" "+match[2]] || !m.chooses(args[0]+match[1]+match[2]) {
				return
			}
			if killed = match[1] + " " + match[2]; match[2] == "started" {
				time.Sleep(200 * time.Millisecond)
			}
			passed[killed] = true
			_ = process.Kill() // it may have ended meanwhile
		}, append(args, "--yes")...)
		// A restore that was killed after its last step is over, and one more would need --accept-data-loss.
		if restored && result.Code == 3 {
			w.expect(result, 3, "[data-at-risk]")
			return
		} else if result.Code != -1 {
			w.expect(result, 0)
			w.Logf("kubejet %s was killed %d times", strings.Join(args, " "), kills)
			return
		}
		w.Log("killed at", killed)
		w.eventually(w.admin, "flock -n /run/kubejet.lock true")
	}
}

// outage cuts a host's power, or its network for long enough that kubejet gives the connection up, when a run reports the event.
// The run may go on by itself. If not, the same command must succeed once the host is back.
func (w *world) outage(kind, host, event string, args ...string) {
	w.Helper()
	const rule = "INPUT -i eth0 -j DROP"
	cut := false
	result := w.watch(func(line string, _ *os.Process) {
		if cut || !strings.Contains(line, event) {
			return
		}
		if cut = true; kind == "network" {
			w.on(host, "systemd-run -q sh -c 'sleep 0.2; iptables -I "+rule+"; sleep 40; iptables -D "+rule+"'")
			return
		}
		w.powerOff(host)
		w.boot(host)
	}, append(args, "--yes")...)
	if !cut {
		w.Fatalf("the event %q never came: %s", event, result)
	}
	if result.Code != 0 {
		w.expect(result, 1)
		w.expect(w.onceBack(append(args, "--yes")...), 0)
	}
	// A run that had the host's last answer before the cut ends while the host is still away.
	w.eventually(host, "true")
}

// onceBack repeats a command for as long as it is refused, as it rightly is while a host is still away or starting.
func (w *world) onceBack(args ...string) (result cluster.Result) {
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(3 * time.Second) {
		if result = w.watch(nil, args...); !slices.Contains([]int{3, 5}, result.Code) || time.Now().After(deadline) {
			return result
		}
	}
}

// life takes a small cluster through every operation, each by way of drive, and expects it to work and be tidy after each.
func life(t *testing.T, vars string, operations []string, drive func(w *world, operation string, args ...string)) {
	w, cp2, w2 := smallWorld(t, bridge+vars)
	cp1, w1 := w.planes[0], w.workers[0]
	w.usePath("1.33")
	do := func(operation string, args []string, before, after func()) {
		if !slices.Contains(operations, operation) && operation != "install" {
			return
		}
		w.phase(operation, func(w *world) {
			before()
			if slices.Contains(operations, operation) {
				drive(w, operation, args...)
			} else {
				w.kubejet(append(args, "--yes")...)
			}
			after()
			w.expectWorking(w.nodes()...)
			w.expectPlanes()
		})
	}
	join := func(host string, planes, workers []string) func() {
		return func() {
			w.boot(host)
			w.list(planes, workers)
		}
	}
	leave := func() {
		w.expectBlank(cp2)
		w.expectBlank(w2)
		w.list([]string{cp1}, []string{w1})
	}
	nothing := func() {}
	do("install", words("apply"), nothing, nothing)
	do("add a worker", words("node add "+w2), join(w2, w.planes, []string{w1, w2}), nothing)
	do("add a control plane", words("node add "+cp2), join(cp2, []string{cp1, cp2}, w.workers), nothing)
	do("remove", words("node remove "+cp2+" "+w2), nothing, leave)
	do("upgrade", words("upgrade"), func() {
		w.usePath("1.33", "1.34")
		w.write("group_vars/k8s_cluster/etcd.yml", newEtcd)
	}, func() { w.expectVersion("1.34.3", "3.6.17") })
	do("restore", []string{"etcd", "restore", w.Dir + "/backup.tar.gz"}, func() {
		w.keepSecret("kept")
		w.backUp()
		w.reinstall(cp1)
		w.forget()
	}, func() { w.expectSecrets("kept") })
}

var (
	growing  = []string{"install", "add a worker", "add a control plane", "remove"}
	changing = []string{"upgrade", "restore"}
)

func (m matrix) drive(w *world, _ string, args ...string) { m.run(w, args...) }

// TestKillSample is the matrix at one place in eight. KUBEJET_SEED picks others.
func TestKillSample(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.Atoi(os.Getenv("KUBEJET_SEED")) // unset is 0
	for name, operations := range map[string][]string{"growing": growing, "changing": changing} {
		t.Run(name, func(t *testing.T) { life(t, "", operations, matrix{uint32(seed), 8}.drive) })
	}
}

func TestKillGrowing(t *testing.T)  { life(t, "", growing, matrix{every: 1}.drive) }
func TestKillChanging(t *testing.T) { life(t, "", changing, matrix{every: 1}.drive) }

func TestKillHostEtcd(t *testing.T) {
	life(t, hostEtcd, slices.Concat(growing, changing), matrix{every: 3}.drive)
}

func cutting(t *testing.T, kind string) {
	life(t, "", slices.Concat(growing, changing), func(w *world, operation string, args ...string) {
		// The host and the step at which each operation is most exposed.
		plane, worker := w.planes[len(w.planes)-1], w.workers[len(w.workers)-1]
		at := map[string][2]string{
			"install": {plane, "api-server"}, "add a worker": {worker, "kubelet-start"}, "add a control plane": {plane, "etcd-voter"},
			"remove": {worker, "clean"}, "upgrade": {worker, "kubelet"}, "restore": {plane, "init"},
		}[operation]
		w.outage(kind, at[0], at[0]+" "+at[1]+": started", args...)
	})
}

func TestPowerCuts(t *testing.T)   { cutting(t, "power") }
func TestNetworkCuts(t *testing.T) { cutting(t, "network") }
