package op

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const (
	proxyManifest = spec.ManifestDir + "/nginx-proxy.yml"
	nginxConf     = "/etc/nginx/nginx.conf"
)

var errSilent = errors.New("no answer")

// ward is a world with the symptoms of good health, and DNS pods on cp1 and w1.
type ward struct {
	*world
	doctor.Case
}

func newWard(w *world) *ward {
	d := &ward{world: w, Case: doctor.Case{Symptoms: map[string]*facts.Symptoms{}}}
	for _, node := range []string{"cp1", "w1"} {
		d.Pods = append(d.Pods, facts.Pod{Name: "coredns-" + node, Node: node, App: "kube-dns", Ready: true, Address: podsOf(node).Addr().Next()})
	}
	for name := range w.hosts {
		d.Symptoms[name] = &facts.Symptoms{
			Disks: []facts.Disk{{Dir: "/", Bytes: 100, FreeBytes: 50}}, CNIPrograms: set("bridge host-local loopback portmap"), KubeProxyConnected: true,
			Running: set("containerd etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy nginx-proxy"),
			Reach:   facts.Reach{Pods: []facts.PodPath{{Node: "cp1"}, {Node: "w1"}}},
		}
	}
	return d
}

func (d *ward) diagnose() []doctor.Finding {
	seen := d.survey()
	d.Scope = must(membersAsRunning(d.command(), seen, d.inventory.Names()))
	d.Core, d.Unlisted = d.inventory.Core(), seen.Unlisted()
	return doctor.Diagnose(d.Case)
}

// summary gives each root as "host id", with a question mark after a warning.
func summary(found []doctor.Finding) string {
	var roots []string
	for _, each := range found {
		roots = append(roots, strings.TrimSpace(each.Host+" "+each.ID)+map[doctor.Severity]string{doctor.Warning: "?"}[each.Severity])
	}
	return strings.Join(roots, ", ")
}

func (d *ward) cutOffW2() {
	const name = "w2"
	d.hosts[name].Health.API, d.api.Nodes[name].Ready = false, false
	d.Symptoms[name].KubeProxyConnected, d.Symptoms[name].Running["nginx-proxy"] = false, false
}

// isolate breaks every path to and from a node.
func (d *ward) isolate(node string) {
	for name, symptoms := range d.Symptoms {
		for i, path := range symptoms.Reach.Pods {
			if (name == node) != (path.Node == node) {
				symptoms.Reach.Pods[i].Small, symptoms.Reach.DNS = errSilent, errSilent
			}
		}
	}
}

func (d *ward) loseAPI() {
	d.api = nil
	for _, host := range d.hosts {
		host.Health.API = false
	}
}

func TestTheDoctorNamesTheCauseAndNotItsSymptoms(t *testing.T) {
	healthy := running(t, 3, 2, "")
	for _, test := range []struct {
		want  string
		plant func(*ward)
	}{
		{"", func(*ward) {}},
		{"w2 proxy-missing", func(d *ward) { delete(d.hosts["w2"].Files, proxyManifest); d.cutOffW2() }},
		{"w2 proxy-dead", func(d *ward) { d.cutOffW2() }},
		{"", func(d *ward) { d.cutOffW2(); d.sendAway("w2"); delete(d.hosts, "w2") }},
		{"w2 address-changed", func(d *ward) { d.renumber("w2", "192.0.2.122"); d.cutOffW2() }},
		{"etcd-filling?", func(d *ward) { d.Databases = map[string]facts.EtcdDatabase{"cp2": {Bytes: 80, Quota: 100}} }},
		{"", func(d *ward) { d.Databases = map[string]facts.EtcdDatabase{"cp2": {Bytes: 79, Quota: 100}} }},
		{"backup-stale?", func(d *ward) { d.LastBackup = time.Now().AddDate(0, 0, -9) }},
		{"backup-stale?", func(d *ward) { d.api.Nodes["cp1"].Created = time.Now().AddDate(0, 0, -2) }},
		{"", func(d *ward) {
			d.api.Nodes["cp1"].Created, d.LastBackup = time.Now().AddDate(-1, 0, 0), time.Now().AddDate(0, 0, -7)
		}},
		{"w2 proxy-stale", func(d *ward) { d.edit("w2", nginxConf, "192.0.2.12", "192.0.2.99") }},
		{"w2 api-unreachable", func(d *ward) { d.cutOffW2(); d.Symptoms["w2"].Reach.Servers = errSilent }},
		{"w2 disk-full", func(d *ward) {
			d.cutOffW2()
			d.Symptoms["w2"].Disks[0].FreeBytes, d.hosts["w2"].Health.Kubelet = 0, false
		}},
		{"w2 disk-full", func(d *ward) { d.Symptoms["w2"].Disks[0].Inodes = 1000 }},
		{"w2 disk-full?", func(d *ward) { d.Symptoms["w2"].Disks[0].FreeBytes = 12 }},
		{"w2 swap-on", func(d *ward) { d.cutOffW2(); d.hosts["w2"].SwapOn, d.hosts["w2"].Health.Kubelet = true, false }},
		{"w1 pods-cut-off", func(d *ward) { d.isolate("w1") }},
		{"w2 pods-cut-off", func(d *ward) { d.isolate("w2") }},
		{"w1 forwarding-off", func(d *ward) { d.isolate("w1"); d.hosts["w1"].Sysctls["net/ipv4/ip_forward"] = "0" }},
		{"w1 host-unreachable", func(d *ward) { d.isolate("w1"); delete(d.hosts, "w1"); delete(d.Symptoms, "w1") }},
		{"w2 mtu-wrong", func(d *ward) {
			d.hosts["w2"].Addresses = append(d.hosts["w2"].Addresses, facts.Address{Link: "cni0", MTU: 9000})
			d.Symptoms["w2"].Reach.Pods[0].Large = errSilent
		}},
		{"cp1 clock-skew", func(d *ward) { d.hosts["cp1"].ClockOffset = -time.Hour }},
		// It is the operator's clock that is wrong.
		{"", func(d *ward) {
			for _, host := range d.hosts {
				host.ClockOffset = time.Hour
			}
		}},
		{"cp2 host-unreachable, cp3 etcd-member-down, etcd-no-quorum", func(d *ward) {
			delete(d.hosts, "cp2")
			d.loseAPI()
			d.hosts["cp1"].Health.Etcd, d.hosts["cp1"].Health.EtcdReason = false, "RAFT NO LEADER"
			d.hosts["cp3"].Health.Etcd, d.Symptoms["cp3"].Running["etcd"] = false, false
		}},
		{"cp1 certificates-expired, cp2 certificates-expired, cp3 certificates-expired", func(d *ward) {
			d.loseAPI()
			for name := range set("cp1 cp2 cp3") {
				d.hosts[name].Health.Etcd, d.hosts[name].Certificates = false, []facts.Certificate{{Expires: time.Now().Add(-time.Hour)}}
			}
		}},
		{"cp9 etcd-ghost-member", func(d *ward) {
			d.etcd, d.Silent = append(d.etcd, facts.EtcdMember{ID: 9, Name: "cp9"}), map[uint64]bool{9: true}
		}},
		{"dns-loop", func(d *ward) {
			d.Pods = []facts.Pod{{Node: "w1", App: "kube-dns", Failing: true, Trouble: `[FATAL] plugin/loop: Loop (127.0.0.1:1 -> :53) detected for zone "."`}}
		}},
		{"w2 dns-loop?", func(d *ward) { d.hosts["w2"].Resolvers = []netip.Addr{netip.MustParseAddr("127.0.0.53")} }},
		{"w2 cordon-left?", func(d *ward) { d.api.Nodes["w2"].Unschedulable = true }},
		{"w2 cordon-left", func(d *ward) {
			d.api.Nodes["w2"].Unschedulable, d.api.Nodes["w2"].Annotations = true, map[string]string{spec.CordonedNote: "upgrade"}
		}},
		{"w2 host-not-a-member", func(d *ward) { d.hosts["w2"], d.api.Nodes["w2"].Ready = blankHost("w2"), false }},
		{"w2 node-deleted", func(d *ward) { delete(d.api.Nodes, "w2"); d.Symptoms["w2"].Running["kube-proxy"] = false }},
		{"w2 forwarding-off", func(d *ward) { d.hosts["w2"].Modules["br_netfilter"] = facts.Loadable }},
		{"w2 node-unlisted?", func(d *ward) { d.list("cp1", "cp2", "cp3", "w1") }},
	} {
		t.Run(test.want, func(t *testing.T) {
			d := newWard(healthy.fork(t))
			test.plant(d)
			found := d.diagnose()
			same(t, "findings", summary(found), test.want)
			for _, each := range found {
				if each.Evidence == "" || strings.Contains(each.Next, "HOST") {
					t.Errorf("%+v", each)
				}
			}
		})
	}
}

func TestARepairLeavesOtherDriftAlone(t *testing.T) {
	d := newWard(running(t, 3, 2, ""))
	repair := func() []string {
		repairs := doctor.RepairsOf(d.diagnose())
		return labels(d.accepted(must(Repair{repairs}.plan(d.command(), d.survey()))), changing)
	}
	d.configure("kubelet_max_pods: 42\nkube_apiserver_request_timeout: 2m\ncoredns_version: 1.12.4\n")
	delete(d.hosts["w2"].Files, proxyManifest)
	d.cutOffW2()
	d.hosts["cp2"].Sysctls["net/ipv4/ip_forward"] = "0"
	same(t, "steps", repair(), []string{"cp2 sysctls", "w2 api-proxy"})

	d.hosts["w2"].Stage = facts.Untouched
	same(t, "steps for a node that was joined by hand", repair(), []string{"cp2 sysctls", "w2 adopt", "w2 api-proxy", "w2 kubelet"})

	d.hosts["w2"].Format, d.hosts["w2"].Tools["crio"] = 0, true
	delete(d.hosts["w2"].Owned, "api-proxy")
	same(t, "refusals for what the site runs there", ids(d.apply().Refusals), []string{"w2 other-nginx", "w2 other-runtime"})

	d.Symptoms["w2"].Disks[0].FreeBytes, d.hosts["w2"].Health.Kubelet = 0, false
	d.hosts["w2"].Files[proxyManifest] = d.hosts["w1"].Files[proxyManifest]
	same(t, "steps while the disk is full", repair(), []string{"cp2 sysctls"})
}
