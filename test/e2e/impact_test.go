//go:build lab

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/kubejet/kubejet/test/lab"
)

type interruption struct {
	What   string
	Hosts  []string
	AtOnce int `json:"at_once"`
}

// TestImpact holds the summary that each command shows before its question against what then happens.
func TestImpact(t *testing.T) {
	for name, planes := range map[string][]string{"one control plane": {"cp1"}, "three": threePlanes} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, planes, []string{"w1", "w2", "w3"}, bridge+"serial: 2\n")
			w.usePath("1.33")
			w.kubejet("apply", "--yes")
			w.create(web)
			w.kubectl("create deployment lonely --image " + lab.BusyboxImage + " -- sleep 1000000")
			w.kubectl("rollout status deployment web lonely")

			w.write("group_vars/all/changed.yml", "kubelet_max_pods: 50\ncontainerd_oom_score: 5\n")
			w.expectImpact("apply")
			w.write("group_vars/all/more.yml", "kube_apiserver_request_timeout: 2m\nkube_encrypt_secret_data: true\n")
			w.expectImpact("apply")
			w.usePath("1.33", "1.34")
			w.write("group_vars/k8s_cluster/etcd.yml", newEtcd)
			w.equal("what stops", w.expectImpact("upgrade").Impact.Stops, "[Deployment default/lonely: it has one replica]")
			w.expectImpact("node", "reboot", "cp1")
			w.expectImpact("node", "remove", "w3")
		})
	}
}

// startsScript prints what runs on a host, in the summary's words, each with an id that changes when it restarts.
// The controllers are left out: they also restart by themselves when the API is away.
const startsScript = `echo "the operating system=$(cat /proc/sys/kernel/random/boot_id)"
echo "containerd=$(systemctl show -p InvocationID --value containerd)"
echo "the kubelet=$(systemctl show -p InvocationID --value kubelet)"
for program in etcd kube-apiserver; do echo "$program=$(pidof $program)"; done`

// watchScript runs on a worker that stays. Each round notes whether any API server answers, and which nodes are cordoned.
// One that is only slow, as on the lab's starved cores, is not down.
const watchScript = `while sleep 0.3; do
  state=down
  for server in %s; do
    if nodes=$(curl -sfk -m 2 --cert /root/watch.pem "https://$server:6443/api/v1/nodes?fieldSelector=spec.unschedulable=true" -H 'Accept: application/json;as=Table;g=meta.k8s.io;v=v1'); then
      state="up $(grep -oE '"cells": ?\[ *"[^"]*' <<<"$(tr -d '\n' <<<"$nodes")" | sed 's/.*"//' | xargs)"
      break
    elif [ $? = 28 ]; then
      state=slow
    fi
  done
  echo "$(date +%%s) $state"
done >/root/watch.log`

func (w *world) expectImpact(args ...string) document {
	w.Helper()
	starts := func() map[string][]string {
		found := map[string][]string{}
		for _, host := range w.nodes() {
			found[host] = strings.Split(w.on(host, startsScript), "\n")
		}
		return found
	}
	var servers []string
	for _, plane := range w.planes {
		servers = append(servers, fmt.Sprint(site.Host(plane).Address))
	}
	credential := w.on(w.admin, "awk '/client-(certificate|key)-data/ { print $2 }' /etc/kubernetes/admin.conf | while read -r part; do base64 -d <<<$part; done")
	w.on("w1", "cat >/root/watch.pem <<'PEM'\n"+credential+"\nPEM\nsystemd-run -q --collect --unit watch bash -c "+
		shellescape.Quote(strings.ReplaceAll(fmt.Sprintf(watchScript, strings.Join(servers, " ")), "$", "$$")))
	before, told := starts(), w.json(0, append(args, "--dry-run")...)
	took := w.kubejet(append(args, "--yes", "--expect-plan", told.Hash)...).Took
	outages, downSeconds, cordoned, atOnce := readWatch(w.on("w1", "systemctl stop watch; cat /root/watch.log"))
	w.Logf("told: %d s, with %d outages of %d s. Seen: %.0f s, with %d outages of %d s",
		told.Impact.Seconds, told.Impact.APIOutages, told.Impact.APIDown, took.Seconds(), outages, downSeconds)

	w.equal("whether the API was down", outages > 0, told.Impact.APIOutages > 0)
	w.equal("no more outages than were told", outages <= told.Impact.APIOutages, true)
	w.equal("the drained nodes", cordoned, slices.Sorted(slices.Values(told.Impact.Drains.Hosts)))
	w.equal("drains at once", atOnce, told.Impact.Drains.AtOnce)
	for host, after := range starts() {
		foretold := func(what string) bool {
			return slices.ContainsFunc(told.Impact.Restarts, func(each interruption) bool {
				return each.What == what && slices.Contains(each.Hosts, host)
			})
		}
		for i, line := range after {
			if what, id, _ := strings.Cut(line, "="); id != "" && !foretold("the operating system") {
				w.equal("whether "+what+" has restarted on "+host, line != before[host][i], foretold(what))
			}
		}
		w.equal("whether "+host+" has rebooted", after[0] != before[host][0], foretold("the operating system"))
	}
	return told
}

// readWatch takes a gap for an outage if it lasts three seconds: one round may fail while etcd elects a leader.
func readWatch(log string) (outages, downSeconds int, cordoned []string, atOnce int) {
	downSince := 0
	for line := range strings.Lines(log) {
		fields := strings.Fields(line)
		now, _ := strconv.Atoi(fields[0]) // the script's own
		if fields[1] == "down" {
			downSince = cmp.Or(downSince, now)
		}
		if fields[1] != "up" {
			continue
		}
		if downSince > 0 && now-downSince >= 3 {
			outages, downSeconds = outages+1, downSeconds+now-downSince
		}
		downSince, cordoned, atOnce = 0, append(cordoned, fields[2:]...), max(atOnce, len(fields[2:]))
	}
	return outages, downSeconds, slices.Compact(slices.Sorted(slices.Values(cordoned))), atOnce
}
