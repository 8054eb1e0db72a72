package preflight

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var systemChecks = []check{
	{id: "platform", test: platform},
	{id: "missing-tools", members: true, test: missingTools},
	{id: "kernel-modules", members: true, test: kernelModules},
	{id: "kernel-version", test: kernelVersion},
	{id: "cgroup-v1", test: cgroups},
	{id: "host-size", test: size},
	{id: "clock", test: clock},
	{id: "other-runtime", test: otherRuntime},
	{id: "other-nginx", test: otherNginx},
	{id: "sysctl-override", members: true, test: sysctlOverride},
	{id: "encryption-dropped", members: true, subject: facts.APIFeatures, test: ownKeysDropped},
	{id: "containerd-step", members: true, test: containerdStep},
	{id: "glibc", members: true, test: glibc},
	{id: "time-service", members: true, test: timeService},
}

func platform(t converge.Target) *finding {
	if !t.Seen.Systemd {
		return &finding{"it does not run systemd", "Use a distribution that does."}
	}
	if arch := t.Seen.Arch(); arch != "amd64" && arch != "arm64" {
		return &finding{"its processor is " + t.Seen.Machine, "Use an amd64 or arm64 host."}
	}
	return nil
}

// missingTools finds the base tools that a host lacks, unless the plan can install them.
func missingTools(t converge.Target) *finding {
	tools := t.MissingTools()
	if len(tools.Missing) == 0 || t.CanInstallTools() {
		return nil
	}
	problem := tools.Problem()
	return &finding{problem.Cause, problem.Next}
}

func kernelModules(t converge.Target) *finding {
	// Only the API tells which network and which kube-proxy an adopted cluster has, and a guess must not stand in the way of its repair.
	if t.Keeps(facts.HostSetup) && t.Site.API == nil {
		return nil
	}
	missing := slices.DeleteFunc(t.Cluster.KernelModules(), func(module string) bool { return t.Seen.Modules[module] != "" })
	if len(missing) == 0 {
		return nil
	}
	next := "Install the kernel's extra modules (linux-modules-extra, kernel-modules-extra or kernel-default), or remove the lines that block them in /etc/modprobe.d."
	if slices.Contains(missing, "ip_vs") {
		next += " Or do without IPVS: set kube_proxy_mode: iptables."
	}
	return &finding{fmt.Sprintf("its kernel %s cannot load %s", t.Seen.Kernel, strings.Join(missing, ", ")), next}
}

// kernelBefore reports whether the host's kernel is older than major.minor. It is false if the version cannot be parsed.
func kernelBefore(t converge.Target, major, minor uint) bool {
	var kernel spec.Version
	_, err := fmt.Sscanf(t.Seen.Kernel, "%d.%d", &kernel.Major, &kernel.Minor)
	return err == nil && !kernel.AtLeast(major, minor)
}

func kernelVersion(t converge.Target) *finding {
	if t.Cluster.KubeProxy.Mode == spec.NFTables && kernelBefore(t, 5, 13) {
		return &finding{"its kernel is " + t.Seen.Kernel + ", and kube-proxy's nftables mode needs 5.13", "Set kube_proxy_mode: iptables."}
	}
	kubeadmRefuses := t.Cluster.Version.AtLeast(1, 32) && !t.Cluster.Version.AtLeast(1, 34)
	if kubeadmRefuses && kernelBefore(t, 4, 19) && !kubeadmWaives(t, "SystemVerification") {
		return &finding{
			"its kernel is " + t.Seen.Kernel + ", which kubeadm 1.32 and 1.33 refuse",
			"Update the kernel. Or, as is usual on RHEL 8, add SystemVerification to kubeadm_ignore_preflight_errors.",
		}
	}
	return nil
}

// oldKernel warns of a new node with a kernel older than 4.19, on Kubernetes 1.34 and later, where kubeadm also only warns.
func oldKernel(t converge.Target) *finding {
	if !t.Fresh() || t.Dedicated() || !t.Cluster.Version.AtLeast(1, 34) || !kernelBefore(t, 4, 19) || kubeadmWaives(t, "SystemVerification") {
		return nil
	}
	return &finding{"its kernel is " + t.Seen.Kernel + ", which is older than those that Kubernetes is tested on", "Plan to move to a kernel of 5.4 or later."}
}

func kubeadmWaives(t converge.Target, name string) bool {
	return slices.ContainsFunc(t.Cluster.IgnoredKubeadmChecks, func(id string) bool { return id == "all" || strings.EqualFold(id, name) })
}

func cgroups(t converge.Target) *finding {
	if t.Seen.CgroupV2 || !t.Cluster.Version.AtLeast(1, 35) || t.Kubelet.AllowCgroupV1 {
		return nil
	}
	return &finding{
		"it uses cgroup v1, which Kubernetes 1.35 and later refuse",
		"Boot it with systemd.unified_cgroup_hierarchy=1. Or set kubelet_fail_cgroup_v1: false and add SystemVerification to kubeadm_ignore_preflight_errors.",
	}
}

const tolerance = 2 * time.Minute

// drifted warns of a member whose clock is wrong. It is only a warning, since that does not break the run.
func drifted(t converge.Target) *finding {
	if t.Fresh() {
		return nil
	}
	return skew(t.Seen.ClockOffset, "this machine")
}

// clock compares the host's clock with a control plane's, since control planes sign the certificates and backdate them by only five minutes.
func clock(t converge.Target) *finding {
	for _, name := range slices.Sorted(maps.Keys(t.Site.Hosts)) {
		if other := t.Site.Hosts[name]; other.Present[spec.AdminConf] {
			return skew(t.Seen.ClockOffset-other.ClockOffset, name)
		}
	}
	return skew(t.Seen.ClockOffset, "this machine")
}

func skew(offset time.Duration, reference string) *finding {
	if offset.Abs() <= tolerance {
		return nil
	}
	direction := "ahead of"
	if offset < 0 {
		direction = "behind"
	}
	return &finding{
		fmt.Sprintf("its clock is %s %s that of %s, so new certificates may not be valid", offset.Abs().Round(time.Second), direction, reference),
		"Correct the clock that is wrong (`timedatectl` shows the time), and point all hosts at the site's time server.",
	}
}

func otherRuntime(t converge.Target) *finding {
	if t.Seen.Stage != facts.Untouched {
		return nil
	}
	others := []string{"dockerd", "containerd", "crio", "kubelet"}
	if t.Seen.JoinedByHand() {
		others = []string{"dockerd", "crio"}
	}
	present := slices.DeleteFunc(others, func(tool string) bool { return !t.Seen.Tools[tool] })
	if len(present) == 0 {
		return nil
	}
	return &finding{
		"it already has " + strings.Join(present, " and ") + ", and kubejet would restart containerd with its own programs and settings",
		"Uninstall them. If nothing on the host needs them as they are, add --ignore-check other-runtime.",
	}
}

func otherNginx(t converge.Target) *finding {
	proxy := t.Cluster.API.Proxy
	if proxy == nil {
		return nil
	}
	file := t.ProxyDir + "/" + proxy.ConfigName()
	if _, exists := t.Seen.Files[file]; t.ControlPlane || !exists || slices.Contains(t.Seen.Owned["api-proxy"], file) || t.Keeps(facts.Manifests) && spec.IsProxyConfig(t.Seen.Text(file)) {
		return nil
	}
	return &finding{
		fmt.Sprintf("it has its own %s, whose %s the API proxy would replace", proxy.Kind, file),
		fmt.Sprintf("Set %s_config_dir: /etc/kubernetes/%[1]s for this host.", proxy.Kind),
	}
}

func sysctlOverride(t converge.Target) *finding {
	last := map[string]facts.BootSysctl{}
	for _, setting := range t.Seen.BootSysctls {
		// systemd does not read /etc/sysctl.conf by that name, but `sysctl --system` does, and last.
		if setting.File == "/etc/sysctl.conf" || path.Base(setting.File) > path.Base(spec.SysctlFile) {
			last[setting.Key] = setting
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Sysctls)) {
		if setting, overridden := last[spec.SysctlPath(key)]; overridden && setting.Value != t.Sysctls[key] {
			return &finding{
				fmt.Sprintf("%s sets %s to %s, which would undo the %s that the cluster needs at the next boot or reload", setting.File, key, setting.Value, t.Sysctls[key]),
				"Remove that line, with the consent of whoever hardened the host.",
			}
		}
	}
	return nil
}

// glibc checks that the host's glibc is new enough for containerd's official build. Any other build is tried on the host before it replaces the
// old one.
func glibc(t converge.Target) *finding {
	file, has := t.Programs.Containerd, t.Seen.Glibc
	runs := has == (spec.Version{}) || spec.RunsUsualContainerd(has) || t.Runtime.Version.Compare(spec.ContainerdNeedsGlibc) < 0
	if runs || !t.Programs.UsualContainerd || !t.Outdated(file) {
		return nil
	}
	return &finding{
		fmt.Sprintf("it has glibc %s, and containerd from %s needs 2.34", has.Line(), file.Source()),
		fmt.Sprintf("Point containerd_download_url at containerd-static-%s-linux-%s.tar.gz of the same release.", file.Version, t.Seen.Arch()),
	}
}

func timeService(t converge.Target) *finding {
	if !t.Time.Kept || t.Seen.TimeService() != "" {
		return nil
	}
	return &finding{"ntp_enabled is true, and it has no time service", "Install chrony, and point it at the site's time server."}
}
