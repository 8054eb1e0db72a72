//go:build lab

package lab_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/test/lab"
)

func TestHosts(t *testing.T) {
	site, hosts := start(t, "cp1", "w1")
	ctx, cp, worker := t.Context(), hosts[0], hosts[1]

	t.Run("each has its own identity", func(t *testing.T) {
		expectStrangers(t, identify(t, cp), identify(t, worker))
		expect(t, worker, "hostname", "w1")
	})
	t.Run("no Python", func(t *testing.T) {
		expect(t, cp, "compgen -c python || true", "")
	})
	t.Run("no way out", func(t *testing.T) {
		// The bridge and the hosts' cables are all that the gateway has, and it does not forward.
		out, err := site.Command(ctx, "sh", "-c", "ip -o route | cut -d ' ' -f 1-3; cat /proc/sys/net/ipv4/ip_forward; ip -o link | grep -vc ' master br0 '").Output()
		check(t, err)
		if want := "10.77.0.0/24 dev br0\n0\n2\n"; string(out) != want {
			t.Errorf("the gateway's routes, forwarding and count of other links are %q, want %q", out, want)
		}
		expect(t, cp, "ip -o route | cut -d ' ' -f 1-3", "default via 10.77.0.1\n10.77.0.0/24 dev eth0")
	})
	t.Run("the machine's sysctls are read-only", func(t *testing.T) {
		expect(t, cp, "test ! -w /proc/sys/vm/swappiness; sysctl -nw net.ipv4.ip_forward=1", "1")
	})
	t.Run("can mount", func(t *testing.T) {
		expect(t, cp, `cd /mnt; mkdir a b; mount -t tmpfs none a; echo kept >a/file; mount --bind a b; cat b/file
			truncate -s 1M disk; losetup -d "$(losetup -f --show disk)"`, "kept")
	})
	t.Run("a failed script gives its status and stderr", func(t *testing.T) {
		out, err := cp.Run(ctx, "echo so far; printf 'it %s' broke >&2; exit 7")
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok || exit.ExitCode() != 7 || !strings.Contains(err.Error(), "it broke") || out != "so far\n" {
			t.Errorf("got %q and %v", out, err)
		}
	})
	t.Run("comes back from a reboot", func(t *testing.T) {
		expectNewBoot(t, worker, func() { check(t, worker.Reboot(ctx)) })
	})
	t.Run("a power cut is silent", func(t *testing.T) {
		run(t, cp, fmt.Sprintf("systemd-run -q socat -u TCP:%s:22 /dev/null", worker.Address))
		connected := func() bool { return run(t, cp, "ss -Htn state established dst "+worker.Address) != "" }
		eventually(t, "cp1 is connected to w1", connected)
		expectNewBoot(t, worker, func() {
			check(t, worker.PowerOff(ctx))
			if !connected() {
				t.Error("the peer saw its connection end")
			}
			check(t, worker.PowerOn(ctx))
		})
	})
	t.Run("stays off after poweroff", func(t *testing.T) {
		expectNewBoot(t, worker, func() {
			run(t, worker, "systemd-run -q --on-active=1 --timer-property=AccuracySec=1ms systemctl poweroff")
			eventually(t, "w1 is off", func() bool {
				out, err := site.Script(ctx, "site", "hosts").Output()
				check(t, err)
				return strings.Contains(string(out), "w1 10.77.0.21 off")
			})
			check(t, worker.PowerOn(ctx))
		})
	})
	t.Run("a removed host comes back a stranger", func(t *testing.T) {
		before := identify(t, worker)
		check(t, worker.Remove(ctx))
		check(t, worker.PowerOn(ctx))
		expectStrangers(t, before, identify(t, worker))
	})
	t.Run("a snapshot brings the disks back", func(t *testing.T) {
		const name = "self-test"
		run(t, cp, "echo saved | tee /root/note /var/lib/kubelet/note; rm /usr/bin/socat")
		expectNewBoot(t, cp, func() {
			check(t, site.Save(ctx, name))
			run(t, cp, "echo later | tee /root/note /var/lib/kubelet/note")
			check(t, site.Load(ctx, name))
		})
		expect(t, cp, "test ! -e /usr/bin/socat; cat /root/note /var/lib/kubelet/note", "saved\nsaved")
		had := site.HasSnapshot(ctx, name)
		check(t, site.DropSnapshot(ctx, name))
		if has := site.HasSnapshot(ctx, name); !had || has {
			t.Errorf("HasSnapshot is %t after Save and %t after DropSnapshot", had, has)
		}
	})
	t.Run("downloads a published file", func(t *testing.T) {
		file, err := site.Publish(ctx, "note.txt", []byte("hello"))
		check(t, err)
		expect(t, cp, "echo sha256:$(curl -sf "+file.URL+" | sha256sum | cut -c 1-64)", file.Checksum)
		requests, err := site.Requests()
		check(t, err)
		want := []lab.Request{{Client: cp.Address, Method: "GET", Path: "/published/note.txt", Status: 200}}
		if diff := cmp.Diff(want, requests); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("finds the files that the variables name", func(t *testing.T) {
		vars, err := site.Vars(ctx, "")
		check(t, err)
		url := regexp.MustCompile(`(?m)_download_url: (.*)\n.*_checksum: sha256:(.*)$`)
		files := url.FindAllStringSubmatch(vars, -1)
		if len(files) != 8 {
			t.Fatalf("%d files in:\n%s", len(files), vars)
		}
		for _, file := range files {
			expect(t, cp, "curl -sf "+file[1]+" | sha256sum | cut -c 1-64", file[2])
		}
	})
}

func TestOptionalParts(t *testing.T) {
	site, hosts := start(t, "cp1", "w1")
	ctx, cp, worker := t.Context(), hosts[0], hosts[1]

	t.Run("the extra images have the tags that the variables name", func(t *testing.T) {
		vars, err := site.Extras(ctx)
		check(t, err)
		var haproxy, autoscaler string
		_, err = fmt.Sscanf(vars, "haproxy_image_tag: %s\ndnsautoscaler_version: %s\n", &haproxy, &autoscaler)
		check(t, err)
		for image, tag := range map[string]string{"library/haproxy": haproxy, "cpa/cluster-proportional-autoscaler": "v" + autoscaler} {
			expect(t, cp, "curl -sf "+lab.Registry+"/v2/"+image+"/tags/list", fmt.Sprintf(`{"name":%q,"tags":[%q]}`, image, tag))
		}
	})
	t.Run("IPv6 outlasts a reboot", func(t *testing.T) {
		for host, want := range map[*lab.Host]string{cp: "fd77::11", worker: "fd77::21"} {
			address, err := host.AddIPv6(ctx)
			check(t, err)
			if address.String() != want {
				t.Errorf("%s is at %s, want %s", host.Name, address, want)
			}
		}
		check(t, worker.Reboot(ctx))
		run(t, worker, "ip -6 route get fd85::1")
		run(t, worker, "socat -u /dev/null TCP6:[fd77::11]:22")
		run(t, cp, "socat -u /dev/null TCP6:[fd77::21]:22")
	})
	t.Run("firewalld shuts a port until it is opened", func(t *testing.T) {
		check(t, worker.InstallFirewalld(ctx))
		run(t, worker, "systemd-run -q socat TCP-LISTEN:8000,fork /dev/null")
		eventually(t, "w1 listens", func() bool { return run(t, worker, "ss -Htln sport 8000") != "" })
		connect := "socat -u /dev/null TCP:" + worker.Address + ":8000 && echo open || echo shut"
		expect(t, cp, connect, "shut")
		run(t, worker, "firewall-cmd --zone=public --add-port=8000/tcp")
		expect(t, cp, connect, "open")
	})
}

func TestCloseLeavesNothingOfAHalfDeadLab(t *testing.T) {
	site, _ := start(t, "cp1", "w1")
	running := labProcesses(t)
	if len(running) == 0 {
		t.Fatal("found no process of the running lab")
	}

	// w1's records now name a bystander, as they would after its pid was reused.
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	check(t, bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	check(t, os.WriteFile("/run/kubejet-lab/power/w1/pid", fmt.Appendf(nil, "%d 1\n", bystander.Process.Pid), 0o644))
	check(t, os.Remove("/run/kubejet-lab/power/w1/cgroups"))

	check(t, site.Close())

	eventually(t, "the lab's processes are gone", func() bool { return !slices.ContainsFunc(running, isAlive) })
	if !isAlive(fmt.Sprintf("/proc/%d", bystander.Process.Pid)) {
		t.Error("a process that was not the lab's was killed")
	}
	left, err := exec.Command("find", "/run", "/sys/fs/cgroup", "-name", "kubejet-lab*", "!", "-name", "*.lock").Output()
	if len(left) > 0 {
		t.Errorf("left behind (%v):\n%s", err, left)
	}
}

// labProcesses returns the /proc folders of the processes in the lab's network namespaces, and of
// those that keep its hosts powered.
func labProcesses(t *testing.T) []string {
	t.Helper()
	namespaces, err := filepath.Glob(lab.Netns + "*")
	check(t, err)
	var processes []string
	for _, namespace := range namespaces {
		out, err := exec.Command("ip", "netns", "pids", filepath.Base(namespace)).Output()
		check(t, err)
		for pid := range strings.FieldsSeq(string(out)) {
			processes = append(processes, "/proc/"+pid)
		}
	}
	pidFiles, err := filepath.Glob("/run/kubejet-lab/power/*/pid")
	check(t, err)
	for _, file := range pidFiles {
		record, err := os.ReadFile(file)
		check(t, err)
		processes = append(processes, "/proc/"+strings.Fields(string(record))[0])
	}
	return processes
}

// isAlive takes a zombie for dead, since it has no program any more.
func isAlive(process string) bool {
	_, err := os.Readlink(process + "/exe")
	return err == nil
}
