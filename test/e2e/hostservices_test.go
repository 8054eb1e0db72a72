//go:build lab

package e2e

import (
	"testing"

	"github.com/kubejet/kubejet/test/lab"
)

const hostServices = `
ntp_enabled: true
ntp_manage_config: true
ntp_servers: ["10.77.0.11 iburst"]
ntp_timezone: Europe/Berlin
searchdomains: [corp.example]
nameservers: [192.0.2.53]
`

// The first host is the site's time server.
const serveTime = `printf 'allow 10.77.0.0/24\nlocal stratum 8\n' >/etc/chrony/conf.d/site.conf`

// No host may set the machine's clock, and so systemd skips chrony. With this it starts, and only measures.
const measureOnly = `
echo 'DAEMON_OPTS="-x"' >/etc/default/chrony
mkdir /etc/systemd/system/chrony.service.d
printf '[Unit]\nConditionCapability=\n' >/etc/systemd/system/chrony.service.d/lab.conf
systemctl daemon-reload`

const useResolved = `
printf '[Resolve]\nDNS=10.77.0.1\nDomains=own.example\n' >>/etc/systemd/resolved.conf
ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
systemctl restart systemd-resolved`

// A host's link has no udev, for which NetworkManager waits unless /sys is read-only.
const useNetworkManager = `
mkdir -p /etc/systemd/system/NetworkManager.service.d
printf '[Service]\nReadOnlyPaths=/sys\n' >/etc/systemd/system/NetworkManager.service.d/lab.conf
systemctl daemon-reload
systemctl restart NetworkManager
nmcli connection add type ethernet con-name site ifname eth0 ipv4.method manual ipv4.addresses 10.77.0.22/24 \
  ipv4.gateway 10.77.0.1 ipv4.dns 10.77.0.1 ipv4.dns-search own.example ipv6.method ignore
nmcli device set eth0 managed yes
nmcli connection up site`

// TestHostServices sets the time and the resolver on hosts with a plain resolv.conf, with systemd-resolved and with NetworkManager.
func TestHostServices(t *testing.T) {
	w := newWorld(t, []string{"cp1"}, []string{"w1", "w2"}, "kube_network_plugin: bridge\n")
	for _, host := range w.nodes() {
		w.check(site.Host(host).Install(running, "chrony"))
	}
	w.on("cp1", measureOnly)
	w.on("w1", measureOnly)
	w.on("cp1", serveTime+"; echo 'search own.example' >>/etc/resolv.conf")
	w.check(site.Host("w1").Install(running, "systemd-resolved"))
	w.on("w1", useResolved)
	w.check(site.Host("w2").Install(running, "network-manager"))
	w.on("w2", useNetworkManager)

	// The search domains that a new pod of the host gets, and the name servers that the host itself asks.
	expectLookups := func(w *world, domain, server string) {
		for _, host := range w.nodes() {
			search := w.kubectl("run lookups -q --rm -i --restart Never --image " + lab.BusyboxImage + ` --overrides '{"spec": {"nodeName": "` + host + `"}}' -- grep ^search /etc/resolv.conf`)
			w.on(host, "for domain in own.example "+domain+"; do echo '"+search+"' | grep -w $domain; done")
			w.on(host, "for server in 10.77.0.1 "+server+"; do grep -qsx \"nameserver $server\" /etc/resolv.conf /run/systemd/resolve/resolv.conf; done")
		}
	}
	w.phase("new hosts get them", func(w *world) {
		w.write("group_vars/all/services.yml", hostServices)
		w.exits(3, words("apply --yes -e ntp_timezone=Europe/Berlim"), "[time-zone-unknown]")
		w.exits(0, words("apply --yes"), "[time-service-skipped]: w2: ")
		w.on("w2", measureOnly)
		w.kubejet("apply", "--yes")
		for _, host := range w.workers {
			w.eventually(host, `[ "$(chronyc -cn sources | cut -d, -f2,3)" = '*,10.77.0.11' ]`)
			w.equal("the zone of "+host, w.on(host, "date -d @0 +%Z"), "CET")
		}
		expectLookups(w, "corp.example", "192.0.2.53")
		w.expectNoDrift()
	})
	w.phase("members get a change, and keep it over a reboot", func(w *world) {
		w.write("group_vars/k8s_cluster/services.yml", "searchdomains: [lab.example]\nnameservers: [192.0.2.54]\nntp_timezone: Asia/Tokyo\n")
		w.exits(0, words("plan"), "lab.example", "Asia/Tokyo")
		w.kubejet("apply", "--yes")
		expectLookups(w, "lab.example", "192.0.2.54")
		w.kubejet("node", "reboot", "--yes", "w1", "w2")
		expectLookups(w, "lab.example", "192.0.2.54")
		w.equal("the zone of w2", w.on("w2", "date -d @0 +%Z"), "JST")
		w.expectNoDrift()
	})
}
