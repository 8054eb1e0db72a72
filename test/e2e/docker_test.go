//go:build lab

package e2e

import (
	"regexp"
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

const toContainerd = "container_manager: containerd\netcd_deployment_type: host\n"

// newDockerWorld has Kubernetes 1.23 on Docker, with a control plane and two workers.
func newDockerWorld(t *testing.T) foreignWorld {
	w := foreignWorld{world: newWorld(t, []string{"cp1"}, []string{"w1", "w2"}, "container_manager: docker\netcd_deployment_type: docker\n"), spareWorker: "w3"}
	w.build("docker", "1.23")
	// The catalogue's containerd is not on the mirror.
	vars, err := site.Vars(running, "")
	w.check(err)
	lines := "crictl_version: 1.34.0\n"
	for _, line := range regexp.MustCompile(`(?m)^containerd_(version|download_url|archive_checksum|base_runtime_spec_\w+):.*\n`).FindAllString(vars, -1) {
		lines += line
	}
	w.write("group_vars/all/containerd.yml", lines)
	return w
}

func (w *world) expectRuntimes(want string) {
	w.Helper()
	w.equal("runtimes", words(w.kubectl(`get nodes -o jsonpath='{..containerRuntimeVersion}' | sed 's|://[^ ]*||g'`)), words(want))
}

// TestDocker is the life of a cluster that stays on Docker.
func TestDocker(t *testing.T) {
	w := newDockerWorld(t)
	w.phase("nothing changes", func(*world) { w.expectUntouched("kubespray") })
	w.phase("settings, a repair and certificates", func(*world) {
		w.write("group_vars/all/settings.yml", "event_ttl_duration: 2h\nkubelet_max_pods: 50\netcd_snapshot_count: 5000\nloadbalancer_apiserver_keepalive_timeout: 7m\n")
		w.kubejet("apply", "--yes")
		w.on(w.admin, "grep -qa event-ttl=2h /proc/$(pidof kube-apiserver)/cmdline; docker inspect etcd1 | grep -q ETCD_SNAPSHOT_COUNT=5000")
		w.on("w2", "systemctl stop kubelet docker.socket docker")
		w.diagnosed("w2 runtime-down")
		w.kubejet("doctor", "--fix", "--yes")
		w.kubejet("certs", "renew", "--yes")
		w.expectNoDrift()
	})
	w.phase("a new node gets containerd", func(*world) {
		w.boot("w3")
		w.list(w.planes, []string{"w1", "w2", "w3"})
		w.exits(3, words("node add --yes w3"), "[runtime-differs]: w3")
		w.write("host_vars/w3.yml", toContainerd)
		w.once("node add --yes w3", "The network check passed")
		w.expectRuntimes("docker docker docker containerd")
		w.expectNoDrift()
	})
	w.phase("a reboot, and a removal that spares the site's own container", func(*world) {
		w.kubejet("node", "reboot", "--yes", "w1")
		w.on("w2", "docker run -d --name theirs --net none "+lab.BusyboxImage+" sleep 9999")
		w.kubejet("node", "remove", "--yes", "w2")
		w.list(w.planes, []string{"w1", "w3"})
		w.equal("what Docker still has", w.on("w2", "docker ps -a --format '{{.Names}} {{.State}}'"), "theirs running")
	})
	w.phase("a backup and a restore", func(*world) {
		w.keepSecret("kept")
		file := w.backUp()
		w.keepSecret("lost")
		w.restores(file, "kept", "--accept-data-loss")
		// Only the member's own file has this setting.
		w.on(w.admin, "docker inspect etcd1 | grep -q ETCD_LISTEN_CLIENT_HTTP_URLS")
		w.expectWorking(w.nodes()...)
	})
}

// TestDockerMove goes from Docker and 1.23 to containerd and 1.24, with a Service that has to answer throughout.
func TestDockerMove(t *testing.T) {
	w := newDockerWorld(t)
	// This pod's image is on no registry, and it can run on w1 alone.
	w.on("w1", "docker pull -q "+lab.BusyboxImage+"; docker tag "+lab.BusyboxImage+" by-hand:1")
	w.kubectl(`create deployment local --image by-hand:1 -- httpd -f
		kubectl patch deployment local -p '{"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 1, "nodeSelector": {"kubernetes.io/hostname": "w1"}}}}}'
		kubectl rollout status deployment local`)
	stopCalls := w.callWeb("w1", "w2")
	w.phase("what would stop it is named first", func(*world) {
		before := w.state(w.nodes()...)
		w.usePath("1.23", "1.24")
		w.exits(3, words("upgrade --yes"), "[runtime-too-old]")
		w.usePath("1.23")
		w.on("w2", "docker run -d --name theirs --net none "+lab.BusyboxImage+" sleep 9999")
		w.exits(3, words("upgrade --yes -e container_manager=containerd -e containerd_registries_mirrors="), "[etcd-in-docker]: cp1", "container theirs", "[registries-unnamed]")
		w.on("w2", "docker rm -f theirs")
		w.expectUnchanged(before)
	})
	w.phase("a containerd that does not work is put back", func(*world) {
		w.write("host_vars/w1.yml", toContainerd)
		w.exits(1, words("upgrade --yes -e containerd_snapshotter=devmapper"), "[rolled-back]: w1")
		w.expectRuntimes("docker docker docker")
	})
	w.phase("one node moves, and goes back", func(*world) {
		w.once("upgrade --yes", "[docker-stops]")
		w.expectRuntimes("docker containerd docker")
		w.kubectl("rollout status deployment local")
		w.write("host_vars/w1.yml", "")
		w.once("upgrade --yes")
		w.expectRuntimes("docker docker docker")
		w.expectNoDrift()
	})
	w.phase("all move, and go up", func(*world) {
		w.write("group_vars/k8s_cluster/cluster.yml", toContainerd)
		w.upgrade("1.24.3", "3.5.36", "1.23", "1.24")
		w.expectOffDocker()
		w.kubectl("rollout status deployment local")
	})
	stopCalls()
}

func (w foreignWorld) expectOffDocker() {
	w.expectRuntimes("containerd containerd containerd")
	for _, node := range w.nodes() {
		w.on(node, "! systemctl is-active docker docker.socket && ! systemctl is-enabled docker docker.socket && test -d /var/lib/docker/image")
	}
	w.expectNone("get nodes -o yaml", "dockershim")
	w.expectNoDrift()
	w.exits(0, words("doctor"), "No faults.")
}

// TestDockerKill kills the same move at each kind of step.
func TestDockerKill(t *testing.T) {
	w := newDockerWorld(t)
	w.keepSecret("kept")
	stopCalls := w.callWeb("w1", "w2")
	w.write("group_vars/k8s_cluster/cluster.yml", toContainerd)
	w.usePath("1.23", "1.24")
	matrix{every: 1}.run(w.world, "upgrade", "-e", "etcd_version=3.5.36")
	stopCalls()
	w.expectVersion("1.24.3", "3.5.36")
	w.expectOffDocker()
	w.expectSecrets("kept")
	w.expectTidy()
}
