package op

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func TestHostChecks(t *testing.T) {
	prefix, address := netip.MustParsePrefix, netip.MustParseAddr
	for _, test := range []struct {
		id, host, variables, says string
		spoil                     func(*facts.Host)
	}{
		{id: "platform", host: "w1", says: "systemd", spoil: func(h *facts.Host) { h.Systemd = false }},
		{id: "missing-tools", host: "w1", says: "`apt-get install iproute2`", spoil: func(h *facts.Host) { h.Tools["ip"], h.Tools["ss"] = false, false }},
		{id: "missing-tools", host: "w1", variables: "kube_version: 1.31.14", says: "`dnf install conntrack-tools iproute`", spoil: func(h *facts.Host) {
			h.Family, h.Tools["ip"], h.Tools["conntrack"] = facts.RHEL, false, false
		}},
		{id: "missing-tools", host: "w1", says: "`zypper install findutils`", spoil: func(h *facts.Host) { h.Family, h.Tools["find"] = facts.SUSE, false }},
		{id: "kernel-modules", host: "w1", variables: "kube_proxy_mode: ipvs", says: "cannot load ip_vs\n", spoil: func(h *facts.Host) { delete(h.Modules, "ip_vs") }},
		{id: "kernel-version", host: "w1", variables: "kube_version: 1.33.11", says: "SystemVerification", spoil: func(h *facts.Host) { h.Kernel = "4.18.0-553.el8_10.x86_64" }},
		{id: "kernel-version", host: "w1", variables: "kube_proxy_mode: nftables", says: "needs 5.13", spoil: func(h *facts.Host) { h.Kernel = "5.4.0-200-generic" }},
		{id: "cgroup-v1", host: "w1", variables: "kube_version: 1.35.8", says: "cgroup v1", spoil: func(h *facts.Host) { h.CgroupV2 = false }},
		{id: "host-size", host: "cp1", says: "1 CPU where it needs 2, and 1000 MB of memory", spoil: func(h *facts.Host) { h.CPUs, h.MemoryMB = 1, 1000 }},
		{id: "host-size", host: "w1", says: "100 MB free", spoil: func(h *facts.Host) { h.DiskFreeMB = 100 }},
		{id: "host-size", host: "w1", says: "900 MB of memory where it needs 969", spoil: func(h *facts.Host) { h.MemoryMB = 900 }},
		{id: "host-size", host: "w1", variables: "system_reserved: true\nsystem_cpu_reserved: 800m", says: "1000m of CPU where it needs", spoil: func(h *facts.Host) { h.CPUs = 1 }},
		{id: "missing-tools", host: "w1", says: "containerd_disable_apparmor", spoil: func(h *facts.Host) { h.AppArmor, h.Family = true, "" }},
		{id: "selinux-policy", host: "w1", variables: "containerd_enable_selinux: true", says: "container-selinux", spoil: func(h *facts.Host) { h.Family, h.SELinux = facts.RHEL, "permissive" }},
		{id: "selinux-policy", host: "w1", variables: "containerd_enable_selinux: true", says: "/usr/local/bin/containerd as a runtime", spoil: func(h *facts.Host) {
			h.SELinux, h.SELinuxContainers, h.SELinuxRuntime = "enforcing", true, "bin_t"
		}},
		{id: "ufw", host: "w1", variables: withIPVS, says: "`ufw allow from 10.233.64.0/18`", spoil: func(h *facts.Host) { h.Firewall = facts.Firewall{UFW: true, DeniesInput: true} }},
		{id: "input-denied", host: "w1", variables: withIPVS, says: "all input from the pod range 10.233.64.0/18", spoil: func(h *facts.Host) {
			h.Firewall = facts.Firewall{DeniesInput: true, AcceptedSources: []netip.Prefix{prefix("192.0.2.0/24"), prefix("10.233.64.0/24")}}
		}},
		{id: "clock", host: "w1", says: "10m0s behind", spoil: func(h *facts.Host) { h.ClockOffset = -10 * time.Minute }},
		{id: "other-runtime", host: "w1", says: "dockerd", spoil: func(h *facts.Host) { h.Tools["dockerd"] = true }},
		{id: "other-nginx", host: "w1", says: "nginx_config_dir", spoil: func(h *facts.Host) { h.Files["/etc/nginx/nginx.conf"] = facts.File{} }},
		{id: "sysctl-override", host: "w1", says: "/etc/sysctl.conf sets net.ipv4.ip_forward to 0", spoil: func(h *facts.Host) {
			h.BootSysctls = []facts.BootSysctl{{File: "/etc/sysctl.conf", Key: "net/ipv4/ip_forward", Value: "0"}}
		}},
		{id: "fapolicyd", host: "w1", says: "--load`:\nallow perm=any all : dir=/opt/cni/bin/\nallow perm=any all : dir=/run/containerd/]", spoil: func(h *facts.Host) {
			h.FapolicydRules = []string{"allow perm=any all : dir=/usr/local/,/var/lib/", "deny_audit perm=execute all : all", "allow perm=any all : dir=/opt/"}
		}},
		{id: "dns-cache-placement", host: "w1", variables: "nodelocaldns_ds_nodeselector: 'kubernetes.io/hostname: cp1'", says: "no DNS", spoil: func(*facts.Host) {}},
		{id: "astra-signatures", host: "w1", says: "security officer", spoil: func(h *facts.Host) { h.Astra.SignedOnly = true }},
		{id: "astra-integrity", host: "w1", says: "pdpl-user -i 63", spoil: func(h *facts.Host) { h.Astra.MaxIntegrity = 63 }},
		{id: "glibc", host: "w1", variables: "containerd_static_binary: false", says: "containerd-static-2.2.7", spoil: func(h *facts.Host) { h.Glibc.Minor = 28 }},
		{id: "time-service", host: "w1", variables: "ntp_enabled: \"{{ inventory_hostname == 'w1' }}\"", says: "chrony", spoil: func(*facts.Host) {}},
		{id: "address-ambiguous", host: "w1", says: "192.0.2.21 on eth0, its default route has 192.0.2.200 on eth1", spoil: func(h *facts.Host) {
			h.Addresses, h.DefaultAddress = append(h.Addresses, facts.Address{Link: "eth1", Prefix: prefix("192.0.2.200/24")}), address("192.0.2.200")
		}},
		{id: "range-overlap", host: "w1", variables: "nginx_image_repo: 10.233.64.9:5000/nginx", says: "the mirror 10.233.64.9", spoil: func(*facts.Host) {}},
		{id: "node-address", host: "w1", says: "does not have the address 192.0.2.99", spoil: func(h *facts.Host) { h.DefaultAddress = address("192.0.2.99") }},
		{id: "port-in-use", host: "w1", says: "haproxy listens on port 6443", spoil: func(h *facts.Host) { h.Listening[6443] = "haproxy" }},
		{id: "port-in-use", host: "cp1", says: "etcd listens on port 2379", spoil: func(h *facts.Host) { h.Listening[2379] = "etcd" }},
		{id: "service-route", host: "w1", says: "`10.233.0.0/18 dev eth0`", spoil: func(h *facts.Host) { h.Routes = nil }},
		{id: "range-overlap", host: "w1", says: "10.233.70.0/24 of its interface eth1", spoil: func(h *facts.Host) {
			h.Addresses = append(h.Addresses, facts.Address{Link: "eth1", Prefix: prefix("10.233.70.4/24")})
		}},
		{id: "range-overlap", host: "w1", says: "its route to 10.233.1.0/24", spoil: func(h *facts.Host) { h.Routes = append(h.Routes, facts.Route{To: prefix("10.233.1.0/24")}) }},
		{id: "range-overlap", host: "w1", says: "its name server 10.233.0.3", spoil: func(h *facts.Host) { h.Resolvers[0] = address("10.233.0.3") }},
		{id: "bridge-segment", host: "w1", says: "192.0.2.11 is not in this host's 192.0.2.20/30", spoil: func(h *facts.Host) { h.Addresses[0].Prefix = prefix("192.0.2.21/30") }},
		{id: "resolvers", host: "w1", says: "upstream_dns_servers", spoil: func(h *facts.Host) { h.Resolvers[0] = address("127.0.0.1") }},
		{id: "firewalld", host: "cp1", variables: withFlannel, says: "[10250/tcp 6443/tcp 2379/tcp 2380/tcp 8472/udp], and add 10.233.0.0/18 as", spoil: func(h *facts.Host) {
			h.Units["firewalld.service"], h.Firewall.TrustedSources = facts.Unit{Active: true}, []string{"10.233.64.0/18"}
		}},
	} {
		t.Run(test.id, func(t *testing.T) {
			w, want := blank(t, 1, 1, test.variables), []string{test.host + " " + test.id}
			test.spoil(w.hosts[test.host])
			proposal := w.apply()
			same(t, "refusals", ids(proposal.Refusals), want)
			same(t, "exit code", fail.ExitCode(proposal.Err()), 3)
			contains(t, fmt.Sprint(preflight.Waivable()), test.id)
			w.waived = []string{test.id}
			proposal = w.apply()
			same(t, "refusals", ids(proposal.Refusals), nil)
			same(t, "warnings", ids(proposal.Warnings), want)
			contains(t, fmt.Sprint(proposal.Warnings), test.says)
		})
	}
}

func TestHostChecksLetHarmlessThingsPass(t *testing.T) {
	w := blank(t, 1, 1, "upstream_dns_servers: [192.0.2.53]\nkubeadm_ignore_preflight_errors: [NumCPU]\nsystem_cpu_reserved: 100m")
	w.hosts["cp1"].CPUs, w.hosts["cp1"].Files["/etc/nginx/nginx.conf"] = 1, facts.File{}
	worker := w.hosts["w1"]
	worker.CgroupV2, worker.Resolvers, worker.ClockOffset, worker.Listening[2379] = false, nil, time.Minute, "etcd"
	worker.Tools["iptables"], worker.Tools["conntrack"], worker.Tools["nft"] = false, false, true
	worker.Routes = []facts.Route{{To: netip.MustParsePrefix("10.0.0.0/8"), Link: "eth0"}}
	worker.BootSysctls = []facts.BootSysctl{{File: "/etc/sysctl.d/99-hardening.conf", Key: "net/ipv4/ip_forward", Value: "0"}}
	proposal := w.apply()
	same(t, "problems", ids(slices.Concat(proposal.Refusals, proposal.Warnings)), nil)
}

func TestMissingPackagesComeBeforeAllElse(t *testing.T) {
	w := blank(t, 1, 1, "")
	w.hosts["w1"].Family, w.hosts["w1"].Tools["tar"], w.hosts["w1"].Tools["cmp"] = facts.RHEL, false, false
	plan := w.plan()
	contains(t, shown(plan, "w1 packages"), "diffutils, tar")
	same(t, "hosts that call a package manager", labels(plan, named("packages")), []string{"w1 packages"})
	same(t, "what starts if it fails", labels(rehearse(t, plan, "w1 packages").On("w1"), anyStep), []string{"w1 packages"})
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	w := blank(t, 1, 3, "")
	w.hosts["cp1"].Systemd, w.hosts["cp1"].Routes, w.hosts["w2"].MachineID = false, nil, "id-w1"
	delete(w.hosts, "w3")
	same(t, "refusals", ids(w.apply().Refusals), []string{"cp1 platform", "cp1 service-route", "w1 cloned-host", "w2 cloned-host", "w3 ssh-unreachable"})
}

type guard struct {
	name, refusal string
	spoil         func(*world)
}

// checkGuards also shows that --ignore-check lifts none of them.
func checkGuards(t *testing.T, base *world, guards []guard) {
	t.Helper()
	for _, test := range guards {
		t.Run(test.name, func(t *testing.T) {
			w := base.fork(t)
			w.waived = preflight.Waivable()
			test.spoil(w)
			same(t, "refusals", ids(w.apply().Refusals), []string{test.refusal})
		})
	}
}

func TestGuardsOfANewCluster(t *testing.T) {
	checkGuards(t, blank(t, 3, 1, ""), []guard{
		{"a control plane is off", "cp3 ssh-unreachable", func(w *world) { delete(w.hosts, "cp3") }},
		{"a control plane is left out", "limit-founding", func(w *world) { w.limit = "!cp3" }},
		{"an old version", "version-too-old", func(w *world) { w.waived = nil; w.configure("kube_version: 1.28.15") }},
		{"an etcd that kubeadm cannot start", "etcd-too-old", func(w *world) { w.configure("kube_version: 1.36.4\netcd_version: 3.5.33") }},
		{"too few pod ranges", "pod-range-full", func(w *world) { w.configure("kube_pods_subnet: 10.233.64.0/23") }},
		{"a worker of a cluster", "w1 other-cluster", func(w *world) { w.hosts["w1"].Files[spec.CACert] = otherCA }},
		{"a kubelet with no CA", "w1 other-cluster", func(w *world) { w.hosts["w1"].Present[spec.KubeletConf] = true }},
		{"another tool's cluster", "cp2 other-cluster", func(w *world) { w.hosts["cp2"].Files[spec.CACert] = otherCA }},
		{"another etcd's data", "cp1 other-etcd", func(w *world) { w.hosts["cp1"].Present["/var/lib/etcd/member"] = true }},
		{"other founders", "cp1 founders-changed", func(w *world) {
			host := w.hosts["cp1"]
			host.Stage, host.InitialMembers, host.Files[spec.ManifestDir+"/etcd.yaml"] = facts.Founding, "cp1=https://192.0.2.11:2380", facts.File{Content: []byte("kind: Pod")}
		}},
	})
}

func TestGuardsOfARunningCluster(t *testing.T) {
	checkGuards(t, running(t, 3, 2, ""), []guard{
		{"another cluster's worker", "w1 other-cluster", func(w *world) { w.hosts["w1"].Files[spec.CACert] = otherCA }},
		{"another cluster's control plane comes first", "cp1 other-cluster", func(w *world) { w.hosts["cp1"].Files[spec.CACert] = otherCA }},
		{"no majority for one cluster", "cp2 other-cluster", func(w *world) { w.hosts["cp2"].Files[spec.CACert], w.hosts["cp3"] = otherCA, nil }},
		{"a newer kubejet's host", "w1 newer-format", func(w *world) { w.hosts["w1"].Format = facts.Format + 1 }},
		{"an interrupted removal", "w1 removal-unfinished", func(w *world) { w.hosts["w1"].Stage = facts.Leaving }},
		{"a reinstalled host", "w1 name-taken", func(w *world) { w.hosts["w1"] = blankHost("w1") }},
		{"a demoted control plane", "w1 role-changed", func(w *world) { w.hosts["w1"].InitialMembers = w.hosts["cp1"].InitialMembers }},
		{"a new address", "w1 address-changed", func(w *world) { w.write("host_vars/w1.yml", "ip: 192.0.2.99") }},
		{"an older kubelet", "w1 kubelet-version", func(w *world) { w.api.Nodes["w1"].Version = "v1.33.11" }},
		{"a new version", "version-changed", func(w *world) { w.configure("kube_version: 1.35.8") }},
		{"a new pod range", "setting-fixed", func(w *world) { w.configure("kube_pods_subnet: 10.244.0.0/16") }},
		{"a new etcd folder", "setting-fixed", func(w *world) { w.configure("etcd_data_dir: /data/etcd") }},
		{"a new CPU policy", "w1 setting-fixed", func(w *world) { w.write("host_vars/w1.yml", "kubelet_cpu_manager_policy: static") }},
		{"a moved DNS cache", "setting-fixed", func(w *world) {
			set := "{kind: DaemonSet, spec: {template: {spec: {containers: [{name: node-cache, args: [-localip=169.254.20.10]}]}}}}"
			w.api.Parts["nodelocaldns"] = facts.AppliedPart{Objects: []facts.AppliedObject{{Applied: set, Live: set}}}
		}},
		{"a worker ahead of its DNS cache", "install-unfinished", func(w *world) { w.limit = "w1"; delete(w.api.Parts, "nodelocaldns") }},
		{"a new network", "setting-fixed", func(w *world) { w.configure(withFlannel) }},
		{"a new storage folder", "w1 setting-fixed", func(w *world) { w.write("host_vars/w1.yml", "containerd_storage_dir: /data/containerd") }},
		{"a new program folder", "w1 setting-fixed", func(w *world) { w.write("host_vars/w1.yml", "bin_dir: /opt/bin") }},
		{"a restart that costs the quorum", "cp1 etcd-quorum", func(w *world) {
			delete(w.hosts, "cp3")
			w.edit("cp1", spec.ManifestDir+"/etcd.yaml", "Pod", "Job")
		}},
		{"a new host is off", "w3 ssh-unreachable", func(w *world) { w.list("cp1", "cp2", "cp3", "w1", "w2", "w3") }},
		{"most control planes are off", "api-down", func(w *world) { w.api, w.hosts["cp2"], w.hosts["cp3"] = nil, nil, nil }},
	})
}

func TestHostsThatApplyDoesNotNeedGetAWarning(t *testing.T) {
	w := running(t, 3, 2, "")
	w.list("cp1", "cp2", "cp3", "w1")
	delete(w.hosts, "cp1")
	proposal := w.apply()
	same(t, "steps", labels(w.accepted(proposal), anyStep), nil)
	same(t, "warnings", ids(proposal.Warnings), []string{"cp1 ssh-unreachable", "w2 node-unlisted"})
}

func TestStrangerGetsNoStep(t *testing.T) {
	w := running(t, 1, 1, "")
	w.add("w2")
	w.hosts["w1"].Files[spec.CACert] = otherCA
	same(t, "steps of node add", labels(w.accepted(w.join("w2")).On("w1"), anyStep), nil)
}

func TestMemberUnderAnotherNameIsNotTouched(t *testing.T) {
	w := running(t, 1, 1, withFlannel)
	w.hosts["w9"] = w.hosts["w1"]
	w.list("cp1", "w9")
	if w.join("w9").Err() == nil {
		t.Error("node add would rename w1's kubelet")
	}
	site := w.survey().Site
	same(t, "refusals of node remove", ids(preflight.Removal(site, &facts.Workloads{}, []string{"w9"}, false, false).Refusals), []string{"w9 wrong-host"})
}

func TestRemovalGuards(t *testing.T) {
	base := running(t, 1, 2, "")
	note := func(node string) []facts.NodeNote { return []facts.NodeNote{{Node: node, Text: "something"}} }
	off := func(w *world) { delete(w.hosts, "w1") }
	for _, test := range []struct {
		name               string
		workloads          facts.Workloads
		dead, accept       bool
		spoil              func(*world)
		refusals, warnings []string
	}{
		{name: "a plain worker", workloads: facts.Workloads{AtRisk: note("w2"), Blocked: note("w2")}},
		{name: "a dead worker", dead: true, spoil: off, workloads: facts.Workloads{Blocked: note("w1")}},
		{name: "dead, but it takes logins", dead: true, refusals: []string{"w1 not-dead"}},
		{name: "dead, but its kubelet answers", dead: true, spoil: off, workloads: facts.Workloads{Alive: set("w1")}, refusals: []string{"w1 not-dead"}},
		{name: "a budget", accept: true, workloads: facts.Workloads{Blocked: note("w1")}},
		{name: "data", workloads: facts.Workloads{AtRisk: note("w1")}, refusals: []string{"w1 data-at-risk"}},
		{name: "data on a dead worker", dead: true, spoil: off, workloads: facts.Workloads{AtRisk: note("w1")}, refusals: []string{"w1 data-at-risk"}},
		{name: "data given up", accept: true, workloads: facts.Workloads{AtRisk: note("w1")}, warnings: []string{"w1 data-at-risk"}},
		{name: "another cluster's host", spoil: func(w *world) { w.hosts["w1"].Files[spec.CACert] = otherCA }, refusals: []string{"w1 other-cluster"}},
		{name: "another worker's address", spoil: func(w *world) { w.hosts["w1"] = w.hosts["w2"] }, refusals: []string{"w1 wrong-host"}},
		{name: "a control plane's address", spoil: func(w *world) { w.hosts["w1"] = w.hosts["cp1"] }, refusals: []string{"w1 wrong-host"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := base.fork(t)
			if test.spoil != nil {
				test.spoil(w)
			}
			site := w.survey().Site
			findings := preflight.Removal(site, &test.workloads, []string{"w1"}, test.dead, test.accept)
			same(t, "refusals", ids(findings.Refusals), test.refusals)
			same(t, "warnings", ids(findings.Warnings), test.warnings)
		})
	}
}

func TestRemovalCordonsAllFirstAndCleansOnlyWhatIsDrained(t *testing.T) {
	w := running(t, 1, 2, "")
	plan := slices.Concat(w.leave("w1", false), w.leave("w2", false))
	for failing, want := range map[string][]string{
		"w2 cordon": {"w1 cordon", "w2 cordon"},
		"w2 drain":  {"w1 clean", "w1 cordon", "w1 delete", "w1 drain", "w2 cordon", "w2 drain"},
		"w2 clean":  {"w1 clean", "w1 cordon", "w1 delete", "w1 drain", "w2 clean", "w2 cordon", "w2 drain"},
	} {
		same(t, "started with a failed "+failing, labels(rehearse(t, plan, failing), anyStep), want)
	}
	same(t, "steps for a dead node", labels(w.leave("w1", true), anyStep), []string{"w1 cordon", "w1 delete"})
	delete(w.api.Nodes, "w1")
	same(t, "steps for one that is back", labels(w.leave("w1", false), anyStep), []string{"w1 clean", "w1 delete"})
}
