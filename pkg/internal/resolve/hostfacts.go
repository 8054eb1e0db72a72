package resolve

import (
	"maps"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// assumedFacts stand in where no host has been seen, as in `inventory check`.
func assumedFacts() map[string]any {
	return map[string]any{"ansible_architecture": "x86_64", "ansible_system": "Linux"}
}

func ansibleFacts(seen *facts.Host) map[string]any {
	major, _, _ := strings.Cut(seen.OSVersion, ".")
	short, _, _ := strings.Cut(seen.Hostname, ".")
	values := assumedFacts()
	maps.Copy(values, map[string]any{
		"ansible_architecture": seen.Machine, "ansible_machine": seen.Machine, "ansible_kernel": seen.Kernel,
		"ansible_hostname": short, "ansible_nodename": seen.Hostname, "ansible_machine_id": seen.MachineID,
		"ansible_distribution_version": seen.OSVersion, "ansible_distribution_major_version": major,
		"ansible_os_family":       map[facts.Family]string{facts.Debian: "Debian", facts.RHEL: "RedHat", facts.SUSE: "Suse"}[seen.Family],
		"ansible_processor_vcpus": seen.CPUs, "ansible_memtotal_mb": seen.MemoryMB,
	})
	var all []any
	for _, address := range seen.Addresses {
		ip := address.Prefix.Addr()
		key := "ansible_" + strings.ReplaceAll(address.Link, "-", "_")
		if !ip.Is4() || ip.IsLoopback() {
			continue
		}
		all = append(all, ip.String())
		if _, taken := values[key]; !taken {
			values[key] = map[string]any{"device": address.Link, "mtu": address.MTU, "ipv4": map[string]any{"address": ip.String()}}
		}
		if ip == seen.DefaultAddress {
			values["ansible_default_ipv4"] = map[string]any{"address": ip.String(), "interface": address.Link, "mtu": address.MTU}
		}
	}
	values["ansible_all_ipv4_addresses"] = all
	if seen.DefaultAddress6.IsValid() {
		values["ansible_default_ipv6"] = map[string]any{"address": seen.DefaultAddress6.String()}
	}
	return values
}
