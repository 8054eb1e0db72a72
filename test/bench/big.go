package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	bigSize = 5000
	// The hostless Nodes get the upper pod ranges, out of the real ones' way.
	widePods   = "kube_pods_subnet: 10.128.0.0/11\n"
	bigNetwork = "kube_network_plugin: flannel\n" + widePods
	onFive     = "add a worker to 5 nodes"
	onBig      = "add a worker to 5,000 nodes"
)

// bigCluster adds a real worker to five real nodes, and again once the inventory and the API have thousands more that have no host.
func (b *bench) bigCluster(ctx context.Context) ([]row, error) {
	t := b.newTrial(ctx, nodes...)
	manifest, err := b.site.SmallFlannelManifest(ctx)
	if err != nil {
		return nil, err
	}
	t.use(bigNetwork+newEtcd+"kubejet_cni_manifest_url: "+manifest.URL+"\nkubejet_cni_manifest_checksum: "+manifest.Checksum+"\n", newVersion)
	t.list(planes, workers)
	t.kubejet("apply", "--yes")
	t.addAndRemove(onFive, "", numbered("n", 1, b.rounds))
	hostless := t.registerHostless(bigSize - len(nodes))
	t.addAndRemove(onBig, hostless, numbered("n", b.rounds+1, 2*b.rounds))
	return []row{b.times(onBig, onFive, 1.25), limit("its memory", b.megabytes[onBig], 300, "MB")}, t.err
}

// addAndRemove fails if the join logs in to a worker of the cluster, or tries one that has no host.
func (t *trial) addAndRemove(name, moreWorkers string, joiners []string) {
	// The question's own login is one of them.
	logins := func() (count int) {
		t.do(func() error {
			_, err := fmt.Sscan(t.on(workers[0], "journalctl -t sshd | grep -c 'Accepted publickey'"), &count)
			return err
		})
		return count
	}
	for _, joiner := range joiners {
		t.boot(joiner)
		t.list(planes, append(slices.Clone(workers), joiner))
		t.do(func() error {
			listed, err := os.ReadFile(t.Inventory())
			t.write("hosts.ini", string(listed)+moreWorkers)
			return err
		})
		t.settle()
		before := logins()
		result := t.timed(name, "node", "add", "--yes", joiner)
		if after := logins(); t.err == nil && (after != before+1 || strings.Contains(result.Stderr, "left out")) {
			t.err = fmt.Errorf("%s logged in to other workers: %s", name, result)
		}
		t.kubejet("node", "remove", "--yes", joiner)
		t.discard(joiner)
	}
}

// hostlessNode is of the size that a kubelet reports. It starts as the controller would leave it, with the status Unknown and its taints.
// kube-proxy and flannel keep off it, since it lacks the label of an operating system.
const hostlessNode = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "far$i",
 "labels": {"kubernetes.io/hostname": "far$i", "kubernetes.io/arch": "amd64", "topology.kubernetes.io/zone": "zone-$((i % 3))"},
 "annotations": {"node.alpha.kubernetes.io/ttl": "300", "volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
 "spec": {"podCIDR": "10.$((136 + i / 256)).$((i % 256)).0/24",
  "taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}, {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]},
 "status": {"addresses": [{"type": "InternalIP", "address": "10.78.$((i / 250)).$((i % 250 + 1))"}, {"type": "Hostname", "address": "far$i"}],
  "capacity": {"cpu": "16", "memory": "64Gi", "pods": "110"}, "allocatable": {"cpu": "16", "memory": "63Gi", "pods": "110"},
  "nodeInfo": {"kubeletVersion": "v` + newVersion + `", "containerRuntimeVersion": "containerd://2.2.0", "machineID": "far$i", "architecture": "amd64"},
  "conditions": [$conditions], "images": [$images]}}`

// registerHostless creates the Nodes, and returns their lines of the inventory.
func (t *trial) registerHostless(count int) string {
	t.on(planes[0], `kubectl -n kube-flannel patch daemonset kube-flannel-ds -p '{"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}}'
kubectl -n kube-flannel rollout status daemonset kube-flannel-ds
conditions=$(printf '{"type": "%s", "status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."},' {Memory,Disk,PID}Pressure Ready)
images=$(for n in {1..20}; do printf '{"names": ["registry.example/team/app-%d@sha256:%064d", "registry.example/team/app-%d:1.0"], "sizeBytes": 50000000},' $n $n $n; done)
conditions=${conditions%,} images=${images%,} pids=
for shard in {0..7}; do
  for ((i = shard; i < `+fmt.Sprint(count)+`; i += 8)); do cat <<JSON
`+hostlessNode+`
JSON
  done | kubectl create --validate=false -f - >/dev/null & pids+=" $!"
done
for pid in $pids; do wait $pid; done`)
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "far%d ansible_host=10.78.%d.%d\n", i, i/250, i%250+1)
	}
	return lines.String()
}
