package op

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

const withIPVS = "kube_proxy_mode: ipvs\n"

func TestTheLimitOfInotifyInstancesIsRaisedAndNeverLowered(t *testing.T) {
	const key, first, last = "fs/inotify/max_user_instances", "/etc/sysctl.d/00-kubejet-inotify.conf", "/etc/sysctl.d/99-zz-kubejet-inotify.conf"
	base := released(t, "")
	for _, test := range []struct{ name, now, atBoot, file, raisedTo string }{
		{name: "the kernel's own", now: "128", file: first, raisedTo: "8192"},
		{name: "a low one of the site's", now: "512", atBoot: "512", file: last, raisedTo: "8192"},
		{name: "a high one of the site's", now: "65536", atBoot: "65536"},
		{name: "a high one that is not loaded", now: "128", atBoot: "65536", raisedTo: "65536"},
		{name: "one that a removed node has kept until its next boot", now: "8192", file: first},
		{name: "a high one that was set by hand", now: "65536", file: first},
		{name: "a high one that the next boot would lower", now: "65536", atBoot: "512", file: last},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := base.fork(t)
			w.hosts["w1"].Sysctls[key] = test.now
			if test.atBoot != "" {
				w.hosts["w1"].BootSysctls = []facts.BootSysctl{{File: "/etc/sysctl.d/50-site.conf", Key: key, Value: test.atBoot}}
			}
			plan := w.plan()
			changes := shown(plan, "w1 inotify")
			same(t, "files", slices.DeleteFunc([]string{first, last}, func(file string) bool { return !strings.Contains(changes, file) }), strings.Fields(test.file))
			_, raised, _ := strings.Cut(changes, "needs to be ")
			raised, _, _ = strings.Cut(raised, "\n")
			if test.file != "" {
				contains(t, changes, "max_user_instances = "+cmp.Or(test.raisedTo, test.now)+"\n")
			}
			same(t, "the new limit", raised, test.raisedTo)
			same(t, "restarts", labels(plan, restarting), nil)
		})
	}
}

func TestAnOldKernelIsAWarningWhereKubeadmTakesIt(t *testing.T) {
	for version, want := range map[string][]string{"1.31.14": nil, "1.34.11": {"w1 kernel-version"}, "1.36.4": {"w1 kernel-version"}} {
		w := blank(t, 1, 1, "kube_version: "+version)
		w.hosts["w1"].Kernel = "4.18.0-553.el8_10.x86_64"
		proposal := w.apply()
		w.accepted(proposal)
		same(t, "warnings on "+version, ids(proposal.Warnings), want)
	}
}

func TestAHostWithAppArmorGetsItsParser(t *testing.T) {
	w := running(t, 1, 1, "")
	w.hosts["w1"].AppArmor, w.add("w2").AppArmor = true, true
	proposal := w.apply()
	same(t, "hosts that get a package", labels(w.accepted(proposal), named("packages")), []string{"w2 packages"})
	contains(t, shown(proposal.Steps(), "w2 packages"), "apparmor")
	same(t, "warnings", ids(proposal.Warnings), []string{"w1 apparmor"})
}

func TestAHostWithOnlyNFTTellsItsPodsWhichBackendToTake(t *testing.T) {
	w := blank(t, 1, 2, "")
	w.hosts["w1"].Tools["iptables"], w.hosts["w1"].Tools["nft"], w.hosts["w2"].Tools["nft"] = false, true, true
	plan := w.plan()
	same(t, "hosts with the hint", labels(plan, named("nft-hint")), []string{"w1 nft-hint"})
	same(t, "a join without it", slices.Contains(labels(rehearse(t, plan, "w1 nft-hint"), anyStep), "w1 join"), false)
	contains(t, w.start().hosts["w1"].Text("/etc/systemd/system/kubejet-nft-hint.service"), "KUBE-IPTABLES-HINT", "kubelet.service")
}

func TestFirewallsThatLetServicesThroughPass(t *testing.T) {
	for variables, firewall := range map[string]facts.Firewall{
		"":                   {UFW: true, DeniesInput: true},
		withIPVS:             {UFW: true, DeniesInput: true, AcceptedSources: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
		withIPVS + "# named": {DeniesInput: true, AcceptsByName: true},
		withIPVS + "# open":  {UFW: true},
	} {
		w := blank(t, 1, 1, variables)
		w.hosts["w1"].Firewall = firewall
		same(t, "refusals with "+variables, ids(w.apply().Refusals), nil)
	}
}

const withMetalLB = `
kube_proxy_strict_arp: true
metallb_enabled: true
metallb_config: {address_pools: {main: {ip_range: [192.0.2.20-192.0.2.23]}}, layer2: [main]}
kubejet_external_ranges: [198.51.100.7]
`

func TestFirewallsAreOpenedForAddressesOfServicesAndNotForTheHostsOwn(t *testing.T) {
	w := blank(t, 1, 1, withIPVS+withMetalLB+"kubejet_manage_firewalld: true\nkubejet_manage_ufw: true\n")
	w.hosts["cp1"].Units["firewalld.service"] = facts.Unit{Active: true}
	anywhere := netip.MustParsePrefix("0.0.0.0/0")
	port := func(number string) facts.UFWMatch {
		return facts.UFWMatch{Protocol: "tcp", Port: number, From: anywhere, To: anywhere}
	}
	w.hosts["w1"].Firewall = facts.Firewall{UFW: true, DeniesInput: true, UFWRules: []facts.UFWRule{
		{UFWMatch: port("10250")}, {UFWMatch: port("8443")}, {UFWMatch: port("9999"), Ours: true},
	}}
	plan := w.plan()
	ports := w.start().hosts["cp1"].Text("/etc/firewalld/policies/kubejet-ports.xml")
	contains(t, ports, `<port port="7946" protocol="tcp"/>`, `<port port="7946" protocol="udp"/>`, `address="192.0.2.20/30"`, `address="198.51.100.7/32"`)
	same(t, "ufw's changes", strings.Split(strings.ReplaceAll(strings.TrimSpace(shown(plan, "w1 ufw")), "0.0.0.0/0", "any"), "\n"), []string{
		"create ufw allow from any to any port 30000:32767 proto tcp",
		"create ufw allow from any to any port 7946 proto tcp",
		"create ufw allow from any to any port 30000:32767 proto udp",
		"create ufw allow from any to any port 7946 proto udp",
		"create ufw allow from 10.233.64.0/18 to any",
		"create ufw route allow from 10.233.64.0/18 to any",
		"create ufw route allow from any to 10.233.64.0/18",
		"create ufw allow from any to 192.0.2.20/32",
		"create ufw allow from any to 192.0.2.22/31",
		"create ufw allow from any to 198.51.100.7/32",
		"delete ufw allow from any to any port 9999 proto tcp",
	})
}

func TestHAProxyIsRootOnlyForAPortBelow1024(t *testing.T) {
	for port, root := range map[int]bool{443: true, 6443: false} {
		w := running(t, 1, 1, fmt.Sprint("loadbalancer_apiserver_type: haproxy\nkube_apiserver_port: ", port))
		manifest := w.hosts["w1"].Text("/etc/kubernetes/manifests/haproxy.yml")
		contains(t, manifest, "haproxy")
		same(t, fmt.Sprint("root at port ", port), strings.Contains(manifest, "runAsUser: 0") && strings.Contains(manifest, "NET_BIND_SERVICE"), root)
	}
}
