package sim

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file answers the two probes in the form of probe.sh and probe-adopted.sh, and gives no file that those would not.

var probedFiles = strings.Fields(`/var/lib/kubejet/written/ /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/*
	/etc/kubernetes/pki/*.crt /etc/kubernetes/pki/etcd/*.crt /etc/kubernetes/pki/secrets_encryption.yaml /etc/cni/net.d/*.conf* /etc/containerd/config.toml
	/etc/nginx/nginx.conf /etc/haproxy/haproxy.cfg /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml /etc/etcd.env /etc/ssl/etcd/ssl/ca.pem
	/var/lib/kubejet/etcd-start.env /var/lib/kubejet/etcd-founders /var/lib/kubejet/inherited.json /var/lib/kubejet/restore /var/lib/kubejet/reboot
	/var/lib/kubejet/api-names /var/lib/kubejet/rotation /var/lib/kubejet/moves /var/lib/kubejet/last-backup
	/var/lib/kubejet/cluster.json /var/lib/kubejet/inputs/* /var/lib/kubejet/rendered/*
	/etc/resolv.conf /etc/dhcp/dhclient.conf /etc/chrony.conf /etc/chrony/chrony.conf /etc/ntp.conf /etc/ntpsec/ntp.conf`)

var adoptedFiles = strings.Fields(`/var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /etc/kubernetes/kubescheduler-config.yaml /etc/crictl.yaml /etc/hosts
	/etc/systemd/system/kubelet.service /etc/systemd/system/kubelet.service.d/*.conf /etc/systemd/system/containerd.service /etc/containerd/
	/etc/systemd/system/containerd.service.d/*.conf /etc/kubernetes/patches/* /var/lib/kubejet/moved-from /etc/containers/registries.conf.d/*.conf`)

var presentFiles = strings.Fields(`/etc/kubernetes/*.conf /etc/kubernetes/pki/*.* /etc/kubernetes/pki/etcd/*.* /var/lib/kubelet/pki/*-current.pem
	/var/lib/etcd/member /etc/ssl/etcd/ssl/* /opt/cni/bin/* /etc/cni/net.d/calico-kubeconfig`)

const baseTools = "apt-get tar gzip curl sha256sum cmp find xargs grep sed flock mount nsenter ip ss modprobe iptables conntrack systemd-run"

type answer struct{ strings.Builder }

func (a *answer) section(heading string, lines ...string) {
	fmt.Fprintf(a, "@%s\n%s\n", heading, strings.Join(lines, "\n"))
}

func (h *Host) names(pattern string) (names []string) {
	for _, file := range h.matching(pattern) {
		names = append(names, path.Base(file))
	}
	return names
}

func (h *Host) probe(call Call) string {
	var out answer
	own := Address(h.name)
	out.section("system", "hostname "+h.name, "machine x86_64", "kernel 6.1.0", "glibc 2.36", "machine-id id-"+h.name, "cpus 2", "memory MemTotal: 4096000",
		"cgroup 2", "init systemd", fmt.Sprint("clock ", time.Now().UnixNano()), "default-address "+own.String())
	for _, name := range []string{"format", "stage", "founders", "builder", "etcd-record"} {
		if h.has(state + "/" + name) {
			out.section("system", name+" "+strings.TrimSpace(h.Text(state+"/"+name)))
		}
	}
	out.section("disks", fmt.Sprint(h.FreeKB/4, " 4096 /"))
	out.section("tools", strings.Fields(baseTools)...)
	if _, has := h.programs[spec.Etcd]; has {
		out.section("tools", "etcdctl")
	}
	for _, key := range call.Args[5:] {
		if value, has := h.Sysctls[key]; has {
			out.section("sysctls", key+" "+value)
		}
	}
	for line := range strings.Lines(h.Text("/etc/sysctl.conf")) {
		out.section("boot-sysctls", "/etc/sysctl.conf:"+line)
	}
	for module := range strings.FieldsSeq("overlay br_netfilter nf_conntrack dummy ipip ip_vs ip_vs_rr ip_vs_wrr ip_vs_sh") {
		out.section("modules", module+" "+map[bool]string{true: "loaded", false: "loadable"}[h.Active[h.runtimeName()+".service"]])
	}
	out.section("links", "2: eth0: mtu 1500")
	out.section("addresses", "2: eth0 inet "+own.String()+"/24")
	out.section("routes", "default via 192.0.2.1 dev eth0")
	for line := range strings.Lines(h.Text("/etc/kubejet/bridge-routes")) {
		if words := strings.Fields(line); len(words) > 1 && words[0] != "#" {
			out.section("routes", words[0]+" via "+words[1]+" dev eth0")
		}
	}
	resolvConf := cmp.Or(h.Text("/etc/resolv.conf"), "nameserver 192.0.2.53")
	for line := range strings.Lines(resolvConf) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key == "nameserver" || key == "search" {
			out.section(map[string]string{"nameserver": "resolvers", "search": "search"}[key], value)
		}
	}
	for _, unit := range slices.Sorted(maps.Keys(h.Active)) {
		out.section("units", "Id="+unit, "ActiveState="+map[bool]string{true: "active", false: "inactive"}[h.Active[unit]], "UnitFileState=enabled")
	}
	if h.has(state + "/masked-swap") {
		out.section("units", "Id=swap.target", "ActiveState=inactive", "UnitFileState=masked")
	}
	h.records(&out)
	out.section("processes", h.Answers["processes"])
	out.section("health", h.health()...)
	out.section("present", h.matching(presentFiles...)...)
	for _, file := range h.matching("/var/lib/kubelet/pki/*", "/etc/ssl/etcd/ssl/*-*[^y].pem") {
		out.section("certificates", file, h.Text(file))
	}
	owned := strings.Fields(h.concatenated(state + "/owned/*"))
	return out.String() + "@files\n" + h.pack(h.matching(append(owned, probedFiles...)...))
}

func (h *Host) concatenated(pattern string) (text string) {
	for _, file := range h.matching(pattern) {
		text += h.Text(file)
	}
	return text
}

// records are kubejet's own on the host.
func (h *Host) records(out *answer) {
	out.section("owed", h.names(state+"/owed/*")...)
	out.section("staged", h.names(state+"/staged/*")...)
	for _, list := range h.matching(state + "/owned/*") {
		for line := range strings.Lines(h.Text(list)) {
			out.section("owned", list+":"+line)
		}
	}
	for _, name := range h.names(state + "/programs/*") {
		out.section("programs", name+" is "+h.Text(state+"/programs/"+name))
	}
	if h.Active[h.runtimeName()+".service"] {
		out.section("images", slices.Sorted(maps.Keys(h.images))...)
	}
}

func (h *Host) health() (lines []string) {
	kubelet := h.Active["kubelet.service"] && h.has(spec.KubeletConf)
	if kubelet {
		lines = append(lines, "/healthz 200")
	}
	if kubelet && (!strings.HasPrefix(h.name, "cp") || h.manifest(spec.APIServer) != "") {
		lines = append(lines, "/readyz 200")
	}
	if h.runsEtcd() && strings.Contains(h.Text(spec.EtcdEnv)+h.manifest(spec.Etcd), "http://127.0.0.1:2381") {
		lines = append(lines, "/health 200")
	}
	if h.Active["kubejet-bridge.service"] {
		lines = append(lines, "masquerade")
	}
	return lines
}

func (h *Host) probeAdopted(Call) string {
	var out answer
	for name, program := range h.programs {
		out.section("found", name+" "+program.Dir+" "+program.Version)
	}
	out.section("runtime", "name "+h.runtimeName(), "sandbox "+Registry+"/pause:3.10", "snapshotter overlayfs")
	if strings.Contains(h.Text(spec.EtcdUnit), "docker") {
		out.section("runtime", "etcd docker")
	}
	for _, heading := range []string{"docker-registries", "docker-users"} {
		out.section(heading, h.Answers[heading])
	}
	out.section("health", h.health()...)
	out.section("present", h.matching("/var/lib/etcd/member", "/etc/calico/certs/*")...)
	return out.String() + "@files\n" + h.pack(h.matching(adoptedFiles...))
}
