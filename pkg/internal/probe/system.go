package probe

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func parseSystem(seen sections, asked, answered time.Time) facts.System {
	values, tools := seen.pairs("system"), seen.set("tools")
	system := facts.System{
		Hostname: values["hostname"], TimeZone: values["time-zone"], OSVersion: values["os-version"],
		Family: family(tools), Machine: values["machine"], Kernel: values["kernel"],
		MachineID: values["machine-id"], ProductUUID: values["product-uuid"], CPUs: number(values["cpus"]),
		CgroupV2: values["cgroup"] == "2", Systemd: values["init"] == "systemd",
		SELinux:       map[string]string{"0": "permissive", "1": "enforcing"}[values["selinux"]],
		SELinuxAtBoot: values["selinux-at-boot"], FapolicydRules: seen["fapolicyd"],
		SELinuxContainers: values["selinux-containers"] != "", SELinuxRuntime: values["selinux-runtime"], AppArmor: values["apparmor"] == "Y",
		Astra: facts.Astra{
			SignedOnly: values["astra-signed-only"] == "1", Integrity: number(values["astra-integrity"]), MaxIntegrity: number(values["astra-max-integrity"]),
		},
		ClockOffset: clockOffset(time.Unix(0, int64(number(values["clock"]))), asked, answered),
		Tools:       tools, Sysctls: map[string]string{}, BootSysctls: parseBootSysctls(seen["boot-sysctls"]),
		Modules: map[string]facts.Module{}, SwapOn: values["swap"] != "", SwapAtBoot: values["swap-at-boot"] != "",
	}
	// What cannot be read stays zero, which the checks take as unknown.
	var memoryKB int
	_, _ = fmt.Sscanf(values["memory"], "MemTotal: %d", &memoryKB)
	_, _ = fmt.Sscanf(values["glibc"], "%d.%d", &system.Glibc.Major, &system.Glibc.Minor)
	system.MemoryMB = memoryKB >> 10
	for _, line := range seen["disks"] {
		var blocks, blockSize int
		var dir string
		if _, err := fmt.Sscan(line, &blocks, &blockSize, &dir); err == nil && (system.FullestDir == "" || blocks*blockSize>>20 < system.DiskFreeMB) {
			system.DiskFreeMB, system.FullestDir = blocks*blockSize>>20, dir
		}
	}
	for key, value := range seen.pairs("sysctls") {
		system.Sysctls[key] = strings.Join(strings.Fields(value), " ")
	}
	for module, state := range seen.pairs("modules") {
		system.Modules[module] = facts.Module(state)
	}
	return system
}

// family detects the OS family by its package manager, since derivatives have names and version numbers of their own.
func family(tools map[string]bool) facts.Family {
	switch {
	case tools["zypper"]:
		return facts.SUSE
	case tools["dnf"] || tools["yum"]:
		return facts.RHEL
	case tools["apt-get"]:
		return facts.Debian
	}
	return ""
}

// clockOffset is the least offset that explains the reading, which was taken between asked and answered.
func clockOffset(reading, asked, answered time.Time) time.Duration {
	return min(reading.Sub(asked), 0) + max(reading.Sub(answered), 0)
}

// parseBootSysctls orders the settings as a boot does: by file name, a file in /etc hiding its namesakes
// elsewhere, and /etc/sysctl.conf last.
func parseBootSysctls(lines []string) []facts.BootSysctl {
	var settings []facts.BootSysctl
	winner := map[string]string{}
	for _, line := range lines {
		file, setting, _ := strings.Cut(line, ":")
		key, value, _ := strings.Cut(setting, "=")
		winner[path.Base(file)] = file
		settings = append(settings, facts.BootSysctl{
			File: file, Key: spec.SysctlPath(strings.Trim(key, " \t-")), Value: strings.Join(strings.Fields(value), " "),
		})
	}
	settings = slices.DeleteFunc(settings, func(s facts.BootSysctl) bool { return winner[path.Base(s.File)] != s.File })
	rank := func(s facts.BootSysctl) string {
		if s.File == "/etc/sysctl.conf" {
			return "~"
		}
		return path.Base(s.File)
	}
	slices.SortStableFunc(settings, func(a, b facts.BootSysctl) int { return strings.Compare(rank(a), rank(b)) })
	return settings
}
