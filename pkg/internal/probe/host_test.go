package probe

import (
	"archive/tar"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var asked, answered = time.Unix(1700000000, 0), time.Unix(1700000002, 0)

// trickyFile looks like the probe's own headings.
const trickyFile = "\n@files\n@system\nstage leaving\n"

// answer is an output from testdata, which is model-written and not taken from real hosts, with one managed file.
func answer(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	var archive strings.Builder
	writer := tar.NewWriter(&archive)
	_ = writer.WriteHeader(&tar.Header{Name: "/etc/file", Mode: 0o100600, Size: int64(len(trickyFile))}) // a fault shows in the comparison
	fmt.Fprint(writer, trickyFile)
	writer.Close()
	return string(text) + "@files\n" + archive.String()
}

func TestParse(t *testing.T) {
	address, network := netip.MustParseAddr, netip.MustParsePrefix
	for name, want := range map[string]facts.Host{
		"ubuntu": {
			System: facts.System{
				Hostname: "w1", OSVersion: "24.04", Family: facts.Debian, Machine: "x86_64", Kernel: "6.8.0-45-generic",
				Glibc: spec.Version{Major: 2, Minor: 39}, MachineID: "0a1b", ProductUUID: "4c4c-0001", CPUs: 4, MemoryMB: 7936, DiskFreeMB: 20480,
				FullestDir: "/data",
				CgroupV2:   true, Systemd: true, SwapOn: true, SwapAtBoot: true, Tools: map[string]bool{"apt-get": true, "nft": true},
				Sysctls: map[string]string{"net/ipv4/ip_forward": "0", "net/ipv4/ip_local_port_range": "32768 60999"},
				Modules: map[string]facts.Module{"overlay": facts.Loadable},
			},
			Network: facts.Network{
				Addresses: []facts.Address{
					{Link: "lo", Prefix: network("127.0.0.1/8"), MTU: 65536},
					{Link: "ens3", Prefix: network("192.0.2.21/24"), MTU: 1450, MAC: "02:00:00:00:00:01"},
					{Link: "ens3", Prefix: network("fe80::ff:fe00:1/64"), MTU: 1450, MAC: "02:00:00:00:00:01"},
				},
				Routes: []facts.Route{
					{To: network("0.0.0.0/0"), Via: address("192.0.2.1"), Link: "ens3", Protocol: "dhcp"}, {To: network("192.0.2.1/32"), Link: "ens3", Protocol: "dhcp"},
				},
				DefaultAddress: address("192.0.2.21"), Listening: map[int]string{22: "sshd", 53: "systemd-resolve"},
				ResolvConf: "/run/systemd/resolve/resolv.conf", Resolvers: []netip.Addr{address("192.0.2.53")},
			},
			Units: map[string]facts.Unit{"containerd.service": {}, "systemd-networkd.service": {Installed: true, Active: true, Enabled: true}},
		},
		"rocky-arm64": {
			System: facts.System{
				Hostname: "cp1.site.example", OSVersion: "9.4", Family: facts.RHEL, Machine: "aarch64",
				Kernel: "5.14.0-427.13.1.el9_4.aarch64", Glibc: spec.Version{Major: 2, Minor: 34}, MachineID: "2c3d", CPUs: 2, MemoryMB: 2048, DiskFreeMB: 4096,
				FullestDir: "/data",
				CgroupV2:   true, Systemd: true, SELinux: "enforcing", ClockOffset: -10 * time.Minute, Tools: map[string]bool{"dnf": true, "yum": true},
				BootSysctls: []facts.BootSysctl{
					{File: "/etc/sysctl.d/10-early.conf", Key: "net/ipv4/conf/bond0.40/rp_filter", Value: "0"},
					{File: "/usr/lib/sysctl.d/50-default.conf", Key: "net/ipv4/conf/all/rp_filter", Value: "2"},
					{File: "/etc/sysctl.d/90-hidden.conf", Key: "vm/swappiness", Value: "2"},
					{File: "/etc/sysctl.d/zz-late.conf", Key: "net/ipv4/tcp_rmem", Value: "1 2 3"},
					{File: "/etc/sysctl.conf", Key: "net/ipv4/ip_forward", Value: "0"},
				},
			},
			Network: facts.Network{
				Addresses:  []facts.Address{{Link: "bond0.40", Prefix: network("192.0.2.11/24"), MTU: 9000, MAC: "02:00:00:00:00:02"}},
				Routes:     []facts.Route{{To: network("10.233.65.0/24"), Via: address("192.0.2.21"), Link: "bond0.40", Protocol: spec.RouteProtocol}},
				Listening:  map[int]string{2049: "another program", 6443: "kube-apiserver"},
				ResolvConf: "/etc/resolv.conf", Resolvers: []netip.Addr{address("192.0.2.53"), address("2001:db8::53")},
			},
			Stage: facts.Member, Format: 1, InitialMembers: "cp1=https://192.0.2.11:2380", LockHolder: "`kubejet apply` by ann on desk",
			Pending: map[string]bool{"check": true}, Owned: map[string][]string{"registries": {"/etc/containerd/certs.d/mirror:5000/hosts.toml"}},
			Programs: map[string]facts.Program{"runc": {Checksum: "sha256:aa", Version: "1.3.6", Damaged: []string{"/usr/local/bin/runc"}}},
			Images:   map[string]bool{"registry.k8s.io/pause:3.10": true}, Present: map[string]bool{spec.AdminConf: true},
			Units: map[string]facts.Unit{
				"kubelet.service": {Installed: true, Active: true, Enabled: true}, "containerd.service": {Installed: true}, "swap.target": {Installed: true, Masked: true},
			},
			Health: facts.Health{Etcd: true, Kubelet: true},
		},
		"sles": {
			System: facts.System{
				OSVersion: "15.5", Family: facts.SUSE, Machine: "x86_64",
				Glibc: spec.Version{Major: 2, Minor: 31}, Systemd: true, ClockOffset: 5 * time.Minute, Tools: map[string]bool{"apt-get": true, "zypper": true},
			},
			Network: facts.Network{ResolvConf: "/etc/resolv.conf", Resolvers: []netip.Addr{address("127.0.0.1")}},
			Stage:   facts.Prepared, Format: 1,
			Units: map[string]facts.Unit{"kubelet.service": {}, "firewalld.service": {Installed: true, Active: true, Enabled: true}},
		},
	} {
		want.Files = map[string]facts.File{"/etc/file": {Content: []byte(trickyFile), Mode: 0o600}}
		got, err := parse(answer(t, name), true, asked, answered)
		if diff := cmp.Diff(&want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestCutAnswerIsNeverTakenForABlankHost(t *testing.T) {
	whole := answer(t, "rocky-arm64")
	for _, length := range []int{0, strings.Index(whole, "stage member"), strings.Index(whole, "/etc/file") + 100, strings.Index(whole, "stage leaving")} {
		if _, err := parse(whole[:length], true, asked, answered); err == nil {
			t.Errorf("the first %d bytes passed", length)
		}
	}
}

func TestAFailedQuestionIsNeverTakenForSomethingAbsent(t *testing.T) {
	if _, err := parse("@failed\nsystemctl does not answer\n"+answer(t, "rocky-arm64"), true, asked, answered); err == nil {
		t.Error("a host whose units are unknown passed")
	}
}

func TestASickAPIServerIsNoFaultOfTheWorkerThatMetIt(t *testing.T) {
	const sick, well = "https://127.0.0.1:6443/readyz 500", "https://127.0.0.1:6443/readyz 200"
	for _, test := range []struct {
		answers      []string
		controlPlane bool
		want         facts.Health
	}{
		{[]string{sick, sick, sick}, false, facts.Health{API: true}},
		{[]string{sick, sick, sick}, true, facts.Health{}},
		{[]string{sick, well}, true, facts.Health{API: true, APIReady: true}},
		{[]string{"https://127.0.0.1:6443/readyz 000"}, false, facts.Health{}},
	} {
		if got := parseHealth(test.answers, test.controlPlane); got != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
