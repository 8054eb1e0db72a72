package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/inventory"
)

// BenchmarkResolve loads an inventory and gets 150 defaults and all of the user's variables on every host.
// Half of the defaults are templates, and ten of those differ from host to host.
func BenchmarkResolve(b *testing.B) {
	defaults := map[string]any{}
	for i := range 75 {
		defaults[fmt.Sprint("plain", i)] = i
		defaults[fmt.Sprint("derived", i)] = fmt.Sprintf("{{ mirror }}/v{{ plain%d | string | lower }}", i)
		if i < 10 {
			defaults[fmt.Sprint("derived", i)] = "{{ access_ip | default(ip) }}:{{ plain1 }}"
		}
	}
	for _, count := range []int{500, 5000, 50000} {
		b.Run(fmt.Sprint(count, "hosts"), func(b *testing.B) {
			var hosts strings.Builder
			for i := range count {
				fmt.Fprintf(&hosts, "node%d ansible_host=10.0.%d.%d\n", i, i/250, i%250)
			}
			enter(b, "-- hosts --\n[kube_node]\n"+hosts.String()+`
-- group_vars/k8s_cluster.yml --
mirror: https://mirror.example.org
ip: "{{ ansible_host }}"
no_proxy: "{{ groups.all | map('extract', hostvars, 'ip') | join(',') }}"
is_worker: "{{ inventory_hostname in groups.kube_node }}"
place: "{{ (groups.kube_node | sort + groups.all).index(inventory_hostname) }}"
rank: "{{ groups.all.index(inventory_hostname) }}"
`)
			options := caseOptions()
			options.Defaults = defaults
			b.ReportAllocs()
			for b.Loop() {
				for _, host := range must(inventory.Load(b.Context(), options)).Hosts() {
					for name := range defaults {
						mustGet(host, name)
					}
					for _, name := range host.Names() {
						mustGet(host, name)
					}
				}
			}
		})
	}
}

// mustGet is get without the cost of testing's Helper.
func mustGet(host *inventory.Host, name string) {
	value, _, err := host.Get(name)
	must(value, err)
}
