//go:build lab

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubejet/kubejet/test/cluster"
)

// chaos runs operations at random, each beside one fault. No round may pass on kubejet's word.
type chaos struct {
	*world
	random *rand.Rand
	view   *clusterView
	round  int
	// spare is a worker that comes and goes.
	spare string
	// backup is the file that every backup goes to.
	backup string
	// standing is the fault that has been planted and not healed. It lasts for some rounds, as real ones do.
	standing fault
}

// operation is a command, and the test's own proof that it has done all that it was asked.
type operation struct {
	command string
	done    func() bool
}

// fault stands while an operation runs. Since that may mend it, it is planted before each.
// Its host, if any, is not counted among the nodes that are down.
type fault struct {
	name, host  string
	plant, heal string
	// signal is sent at the step with this number.
	signal syscall.Signal
	atStep int
}

// impatient keeps the rounds short in which a fault holds a pod up.
const impatient = "serial: 1\ndrain_timeout: 45s\ndrain_retries: 0\nkube_controller_node_monitor_grace_period: 22s\n"

func numberIn(variable string, usual int) int {
	number, _ := strconv.Atoi(os.Getenv(variable))
	return cmp.Or(number, usual)
}

// TestChaos takes its seed from KUBEJET_SEED, and its number of rounds from KUBEJET_ROUNDS.
func TestChaos(t *testing.T) {
	seed := numberIn("KUBEJET_SEED", 1)
	w := newWorld(t, []string{"cp6", "cp7", "cp8"}, []string{"w17", "w18"}, bridge+impatient)
	w.boot("w19")
	w.kubejet("apply", "--yes")
	c := &chaos{world: w, random: rand.New(rand.NewPCG(uint64(seed), 0)), view: w.view(), spare: "w19", backup: w.backUp()}
	for c.round = range numberIn("KUBEJET_ROUNDS", 20) {
		fault, operation := c.fault(), c.operation()
		w.phase(fmt.Sprintf("seed %d round %d: %s with %s", seed, c.round, operation.command, fault.name), func(*world) { c.play(operation, fault) })
	}
}

func (c *chaos) pick(names []string) string { return names[c.random.IntN(len(names))] }

func (c *chaos) operation() operation {
	node, worker := c.pick(c.nodes()), c.pick(c.workers)
	changes := func(host, script string) func() bool {
		before := c.on(host, script)
		return func() bool { return c.on(host, script) != before }
	}
	// The slow ones come half as often.
	switch c.random.IntN(12) {
	case 0, 6:
		pods := strconv.Itoa(50 + c.round)
		c.write("group_vars/kube_node.yml", "kubelet_max_pods: "+pods+"\n")
		return operation{"apply --limit kube_node", func() bool {
			return !slices.ContainsFunc(c.workers, func(name string) bool {
				return !strings.Contains(c.kubectl("get --raw /api/v1/nodes/"+name+"/proxy/configz"), `"maxPods":`+pods)
			})
		}}
	case 1:
		count := strconv.Itoa(1000 + c.round)
		c.write("group_vars/kube_control_plane.yml", "kube_controller_terminated_pod_gc_threshold: "+count+"\n")
		return operation{"apply", func() bool {
			return !slices.ContainsFunc(c.planes, func(name string) bool { return !strings.Contains(c.on(name, "ps -eo args"), "gc-threshold="+count) })
		}}
	case 2, 7:
		before := c.read(c.backup)
		return operation{"etcd backup " + c.backup, func() bool { return !bytes.Equal(c.read(c.backup), before) }}
	case 3, 8:
		return operation{"certs renew --limit " + node, changes(node, "cksum /var/lib/kubelet/pki/kubelet-client-current.pem")}
	case 4, 9:
		return operation{"node reboot " + node, changes(node, "cat /proc/sys/kernel/random/boot_id")}
	case 5:
		other := c.workers[(slices.Index(c.workers, worker)+1)%len(c.workers)]
		first, second := changes(worker, "cat /proc/sys/kernel/random/boot_id"), changes(other, "cat /proc/sys/kernel/random/boot_id")
		return operation{"node reboot " + worker + " " + other, func() bool { return first() && second() }}
	}
	if slices.Contains(c.workers, c.spare) {
		return operation{"node remove " + c.spare, func() bool {
			return len(c.matches("get nodes", c.spare)) == 0 && c.on(c.spare, "ls /etc/kubernetes 2>/dev/null || true") == ""
		}}
	}
	return operation{"node add " + c.spare, func() bool { return len(c.matches("get nodes", c.spare+" +Ready ")) == 1 }}
}

// fullDisk has kubejet's own folder on a disk with no room left. What is written there meanwhile is kept.
const (
	fullDisk = `! mountpoint -q /mnt/full || exit 0; mkdir -p /mnt/full; mount -t tmpfs -o size=8m none /mnt/full; cp -a /var/lib/kubejet/. /mnt/full
		! cat /dev/zero >/mnt/full/ballast; mount --bind /mnt/full /var/lib/kubejet`
	roomAgain = `if mountpoint -q /mnt/full; then umount /var/lib/kubejet; rm -f /mnt/full/ballast; find /var/lib/kubejet -mindepth 1 -delete
		cp -a /mnt/full/. /var/lib/kubejet; umount /mnt/full; fi; rmdir /mnt/full`
)

func (c *chaos) fault() fault {
	if c.standing.host != "" && c.random.IntN(4) > 0 {
		return c.standing
	}
	// The first control plane is the one that the test looks through.
	plane, worker, node := c.pick(c.planes[1:]), c.pick(c.workers[:2]), c.pick(slices.Concat(c.planes, c.workers[:2]))
	const etcd, rule = "/etc/kubernetes/manifests/etcd.yaml", "OUTPUT -p tcp --dport 2379 -j REJECT --reject-with tcp-reset"
	switch c.random.IntN(8) {
	case 0:
		return fault{
			name: "a sick API server on " + plane, host: plane, heal: "iptables -D " + rule + " || true",
			plant: "iptables -C " + rule + " || iptables -I " + rule + "; while curl -fskm 5 https://127.0.0.1:6443/readyz; do sleep 0.5; done",
		}
	case 1:
		return fault{
			name: "etcd stopped on " + plane, host: plane, heal: "[ -e " + etcd + " ] || mv /root/etcd.yaml " + etcd,
			plant: "[ ! -e " + etcd + " ] || mv " + etcd + " /root; while pkill -9 -x etcd; do sleep 2; done",
		}
	case 2:
		return fault{name: worker + " NotReady", host: worker, plant: "systemctl stop kubelet", heal: "systemctl start kubelet"}
	case 3:
		return fault{name: "a full disk on " + node, host: node, plant: fullDisk, heal: roomAgain}
	}
	signal := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}[c.random.IntN(3)]
	step := 1 + c.random.IntN(8)
	return fault{name: fmt.Sprintf("signal %d at step %d", signal, step), signal: signal, atStep: step}
}

func (c *chaos) play(operation operation, fault fault) {
	args := words(operation.command)
	if args[0] != "etcd" {
		args = append(args, "--yes")
	}
	if args[1] == "add" {
		c.list(c.planes, append(c.workers[:2:2], c.spare))
	}
	if fault != c.standing {
		c.heal()
	}
	if c.standing = fault; fault.host != "" {
		c.on(fault.host, fault.plant)
	}
	// A control plane's kubelet knows no other API server than its own.
	if fault.host != "" && fault.plant != fullDisk {
		c.eventually(c.admin, "kubectl get node "+fault.host+" | grep NotReady")
	}
	before, mostDown := c.state(c.nodes()...), c.countDown(fault.host)
	result := c.runBeside(fault, args)
	if down := mostDown(); len(down) > 1 {
		c.Errorf("%v were down together", down)
	}
	c.expectNoHealthyCordon(result, fault)
	if result.Code == 3 {
		// A sick server is restarted by its kubelet.
		c.expectUnchanged(before, "container ")
	}
	if !slices.Contains([]int{-1, 0, 1, 3, 4}, result.Code) || result.Code == 0 && !operation.done() {
		c.Fatalf("the exit code is not true: %s", result)
	}
	if result.Code != 0 && result.Code != 3 {
		c.heal()
		c.kubejet(args...)
		c.equal("done by the second run", operation.done(), true)
	}
	if len(c.matches("get nodes", c.spare)) == 0 {
		c.list(c.planes, c.workers[:2])
	}
	c.expectNone("get nodes", "SchedulingDisabled")
	c.exits(0, []string{"etcd", "restore", c.backup, "--dry-run", "--accept-data-loss"}, "the backup of")
}

func (c *chaos) runBeside(fault fault, args []string) cluster.Result {
	steps := 0
	result := c.watch(func(line string, process *os.Process) {
		if strings.Contains(line, ": started: ") {
			if steps++; steps == fault.atStep {
				c.check(process.Signal(fault.signal))
			}
		}
	}, args...)
	for _, host := range c.nodes() {
		c.eventually(host, "flock -n /run/kubejet.lock true")
	}
	return result
}

// expectNoHealthyCordon excuses only a run that was killed, and the node that has the fault.
func (c *chaos) expectNoHealthyCordon(result cluster.Result, fault fault) {
	c.eventually(c.admin, "kubectl get nodes")
	for _, line := range c.matches("get nodes", " Ready,SchedulingDisabled") {
		if result.Code != -1 && words(line)[0] != fault.host {
			c.Errorf("left cordoned: %s\n%s", line, result)
		}
	}
}

// countDown watches which of the lasting nodes are cordoned or have no kubelet. The function that it returns gives the most that were so at once.
func (c *chaos) countDown(faulty string) (most func() []string) {
	var worst []string
	var watching sync.WaitGroup
	ctx, cancel := context.WithCancel(running)
	nodes := slices.DeleteFunc(c.nodes(), func(name string) bool { return name == faulty || name == c.spare })
	answers := func(name string) bool {
		ctx, cancel := context.WithTimeout(running, time.Second)
		defer cancel()
		connection, err := site.Dial(ctx, "tcp", site.Host(name).Address+":10250")
		return err == nil && connection.Close() == nil
	}
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
			down := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return !c.view.cordoned(name) && answers(name) })
			if len(down) > len(worst) {
				worst = down
			}
		}
	})
	return func() []string {
		cancel()
		watching.Wait()
		return worst
	}
}

func (c *chaos) heal() {
	healed := c.standing
	if c.standing = (fault{}); healed.host != "" {
		c.on(healed.host, healed.heal)
	}
	for _, plane := range c.planes {
		// With the old containers gone, the kubelet does not wait before its next try.
		c.eventually(plane, "curl -fskm 5 https://127.0.0.1:6443/readyz || { crictl ps -aq --state exited | xargs -r crictl rm; false; }")
	}
	c.eventually(c.admin, "kubectl get nodes "+strings.Join(slices.Concat(c.planes, c.workers[:2]), " ")+" | grep -cw Ready | grep -x 5")
}
