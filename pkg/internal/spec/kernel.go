package spec

import (
	"slices"
	"strings"
)

// SysctlPath is a setting's path under /proc/sys. In the dotted form a slash stands for a dot, as in a VLAN's name.
func SysctlPath(key string) string {
	if first := strings.IndexAny(key, "./"); first >= 0 && key[first] == '/' {
		return key
	}
	return strings.NewReplacer(".", "/", "/", ".").Replace(key)
}

// SysctlFile sorts after the hardening files that sites number 99, so that its values win at boot.
const SysctlFile = "/etc/sysctl.d/99-zz-kubejet.conf"

// KernelModules are the modules that every node needs.
func (c *Cluster) KernelModules() []string {
	modules := []string{"overlay", "br_netfilter", "nf_conntrack"}
	if c.KubeProxy.Mode == IPVS {
		modules = append(modules, "dummy", "ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh")
		if scheduler := "ip_vs_" + c.KubeProxy.Scheduler; !slices.Contains(modules, scheduler) {
			modules = append(modules, scheduler)
		}
	}
	modules = append(modules, c.Network.Modules...)
	if c.DNS.Cache != nil && !slices.Contains(modules, "dummy") {
		modules = append(modules, "dummy")
	}
	return modules
}
