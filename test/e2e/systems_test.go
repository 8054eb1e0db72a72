//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// These tests join hosts as sites have them to a cluster with Calico and IPVS. test/lab/systems says what each has.
// Only the worker is a VM, since an emulated control plane would take most of the time.

// awaitingWorker is a running control plane, and a blank VM that the inventory lists.
func awaitingWorker(t *testing.T, vm, system string) *world {
	w, _, _ := smallWorld(t, "")
	w.check(site.Host(w.workers[0]).Remove(running))
	w.list(w.planes, w.planes)
	w.useCalico()
	w.kubejet("apply", "--yes")
	w.keepProxyOfTheSharedKernel()
	w.write("group_vars/k8s_cluster/proxy.yml", "kube_proxy_mode: ipvs\n")
	w.kubejet(words("apply --yes --ignore-check kernel-modules")...)
	t.Cleanup(func() {
		if !kept(t) {
			_ = site.Host(vm).Remove(running) // it may never have been booted
		}
	})
	w.check(site.BootSystem(running, system, vm))
	w.list(w.planes, []string{w.admin, vm})
	return w
}

func (w *world) addWorker(vm string) {
	w.Helper()
	w.exits(0, words("node add --yes "+vm), "The network check passed")
	w.expectIPVS(vm)
}

// expectSound has nothing left to do on a VM, and the doctor nothing to say of it.
func (w *world) expectSound(vm string) {
	w.Helper()
	w.exits(0, words("plan --detailed-exitcode --limit "+vm))
	for _, finding := range w.parse(w.watch(nil, words("doctor -o json")...)).Findings {
		if finding.Host != w.admin {
			w.Errorf("the doctor finds %+v", finding)
		}
	}
}

const externalService = `
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: NodePort, selector: {app: witness}, externalIPs: [%s], ports: [{port: 80, targetPort: 8080, nodePort: 30080}]}`

// externalAddress is one of the site's network that no host has.
func externalAddress(vm string) string { return "10.77.0.20" + strings.TrimPrefix(vm, "vm") }

// openFirewall also names a range that holds the VM's own address, which must not be opened for that.
func (w *world) openFirewall(vm, firewall string) {
	w.write("group_vars/all/firewall.yml", fmt.Sprintf("kubejet_manage_%s: true\nkubejet_external_ranges: [%s, 10.77.0.40/29]\n", firewall, externalAddress(vm)))
}

func reachable(address string) bool {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: site.Dial, DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	return err == nil && response.Body.Close() == nil
}

// expectOpenJustEnough calls a Service from outside the cluster, and then a port of the host that is none of the cluster's.
func (w *world) expectOpenJustEnough(vm string) {
	w.Helper()
	w.create(fmt.Sprintf(externalService, externalAddress(vm)))
	own := site.Host(vm).Address
	for _, address := range []string{externalAddress(vm), own + ":30080"} {
		for deadline := time.Now().Add(2 * time.Minute); !reachable(address); time.Sleep(time.Second) {
			if time.Now().After(deadline) {
				w.Fatalf("the Service never answered at %s", address)
			}
		}
	}
	// kube-proxy answers here on all addresses.
	w.on(vm, "curl -sm 20 http://"+own+":10256/healthz")
	w.equal("a port that the firewall should still close", reachable(own+":10256"), false)
}

// TestSystemUFW has ufw, systemd-resolved, AppArmor, a wrong clock, and swap that stays on.
func TestSystemUFW(t *testing.T) {
	const vm = "vm1"
	w := awaitingWorker(t, vm, "ufw")
	w.on(vm, "ufw allow 8443/tcp")
	rules := w.on(vm, "ufw show added")

	w.phase("all that is in the way is named at once", func(w *world) {
		w.on(vm, "date -s '-1 hour'; tar -cf apparmor.tar /sbin/apparmor_parser /usr/share/apparmor-features; dpkg --remove apparmor")
		w.exits(3, words("node add vm1 --yes"), "[ufw]: vm1:", "ufw allow from 10.233.64.0/18", "[clock]: vm1:", "behind")
		w.on(vm, "date -s '+1 hour'")
		w.openFirewall(vm, "ufw")
		w.exits(3, words("node add vm1 --yes"), "[missing-tools]: vm1:", "apt-get install apparmor")
		w.on(vm, "tar -xhf apparmor.tar -C /")
	})
	w.phase("join", func(w *world) {
		w.write("host_vars/vm1.yml", "kubelet_fail_swap_on: false\n")
		w.addWorker(vm)
		w.expectOpenJustEnough(vm)
		w.equal("the pods' resolv.conf", w.on(vm, "grep resolvConf /var/lib/kubelet/config.yaml"), "resolvConf: /run/systemd/resolve/resolv.conf")
		w.equal("swap", w.on(vm, "swapon --noheadings --show=NAME"), "/swapfile")
		w.on(vm, "grep -qs 'cri-containerd.apparmor.d (enforce)' /proc/[0-9]*/attr/current")
		w.expectSound(vm)
	})
	w.phase("the doctor finds a wrong clock", func(w *world) {
		w.on(vm, "date -s '+3 minutes'")
		w.exits(4, words("doctor"), "[clock-skew]")
		w.on(vm, "date -s '-3 minutes'")
	})
	w.phase("removal leaves the site's rules and no others", func(w *world) {
		w.kubejet("node", "remove", vm, "--yes")
		w.expectBlank(vm)
		w.equal("ufw's rules", w.on(vm, "ufw show added"), rules)
	})
}

// TestSystemFirewalld has Debian 13 with firewalld, NetworkManager, fapolicyd, and nft with no iptables.
func TestSystemFirewalld(t *testing.T) {
	const vm = "vm2"
	w := awaitingWorker(t, vm, "firewalld")
	w.eventually(vm, "systemctl is-active NetworkManager fapolicyd | uniq | xargs | grep -x active && firewall-cmd --state && ! command -v iptables")
	w.phase("the advice is what has to be done", func(w *world) {
		for _, problem := range w.json(3, "node", "add", vm, "--yes").Errors {
			if _, rules, isAdvice := strings.Cut(problem.Next, "`fagenrules --load`:\n"); isAdvice {
				w.on(vm, "cat >/etc/fapolicyd/rules.d/25-kubernetes.rules <<'RULES'\n"+rules+"\nRULES\nfagenrules --load")
			}
		}
		w.exits(3, words("node add vm2 --yes"), "[firewalld]: vm2:")
		w.openFirewall(vm, "firewalld")
	})
	oneBackend := func(w *world) {
		w.Helper()
		w.eventually(vm, "nft list chain ip filter cali-INPUT && nft list chain ip nat KUBE-SERVICES")
		w.equal("legacy rules", w.on(vm, `crictl exec "$(crictl ps -q --name kube-proxy)" iptables-legacy-save | grep -c '^-A' || true`), 0)
	}
	w.phase("join", func(w *world) {
		w.on(vm, "echo nameserver 10.77.0.1 >/etc/resolv.conf")
		w.addWorker(vm)
		w.equal("a resolv.conf that was written by hand", w.on(vm, "cat /etc/resolv.conf"), "nameserver 10.77.0.1")
		w.expectPolicyEnforced(w.admin, vm)
		w.expectOpenJustEnough(vm)
		oneBackend(w)
		w.equal("links that NetworkManager manages", w.on(vm, "nmcli -t -f DEVICE,STATE device | grep -vE ':unmanaged|^lo:' | cut -d : -f 1"), "eth0")
		w.expectSound(vm)
	})
	w.phase("a reboot", func(w *world) {
		w.kubejet("node", "reboot", vm, "--yes")
		w.expectWorking(vm)
		oneBackend(w)
	})
	w.phase("remove", func(w *world) {
		w.kubejet("node", "remove", vm, "--yes")
		w.expectBlank(vm)
	})
}

// TestSystemSELinux has Debian's policy enforcing. That does not let containerd give containers labels of their own.
func TestSystemSELinux(t *testing.T) {
	const vm = "vm3"
	w := awaitingWorker(t, vm, "selinux")
	w.equal("SELinux", w.on(vm, "getenforce"), "Enforcing")
	w.phase("join", func(w *world) {
		w.addWorker(vm)
		w.expectSound(vm)
	})
	w.phase("containerd_enable_selinux is refused before it breaks the node", func(w *world) {
		w.write("host_vars/vm3.yml", "containerd_enable_selinux: true\n")
		w.exits(3, words("apply --yes --limit vm3"), "[selinux-policy]: vm3:", "as a runtime")
	})
}
