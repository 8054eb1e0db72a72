package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// controlChecks find host security controls that would break the cluster. kubejet never turns such a control off.
var controlChecks = []check{
	{id: "firewalld", test: firewalld},
	{id: "ufw", test: ufw},
	{id: "input-denied", test: inputDenied},
	{id: "selinux-policy", members: true, subject: facts.HostSetup, test: selinuxPolicy},
	{id: "fapolicyd", test: fapolicyd},
	{id: "astra-signatures", test: astraSignatures},
	{id: "astra-integrity", members: true, test: astraIntegrity},
}

// selinuxPolicy checks that the host's SELinux policy supports containers. Even in permissive mode, the kernel refuses to start a process with a
// type that the policy lacks.
func selinuxPolicy(t converge.Target) *finding {
	const remove = "remove the variable, and containers run with containerd's own label."
	switch {
	case !t.Runtime.SELinux || t.Seen.SELinux == "":
	case !t.Seen.SELinuxContainers:
		install := "Install container-selinux."
		if t.Seen.Family == facts.Debian {
			install = "Turn on the policy's module for containers: `semodule -e container`."
		}
		return &finding{"containerd_enable_selinux is true, and its SELinux policy has no types for containers, so none could start", install + " Or " + remove}
	// Debian's policy lets only a program that it knows as a runtime give a container its label.
	case t.Seen.Family == facts.Debian && t.Seen.SELinux == "enforcing" && t.Seen.SELinuxRuntime == "bin_t":
		return &finding{
			"containerd_enable_selinux is true, and its SELinux policy does not know " + t.Bin("containerd") + " as a runtime, so containers would fail",
			"Have the security officer give the policy that program and runc. Or " + remove,
		}
	}
	return nil
}

// unconfined warns of a member that has AppArmor on and lacks apparmor_parser. A new host gets the parser installed, or is refused.
func unconfined(t converge.Target) *finding {
	if t.Fresh() || t.Dedicated() || !t.Unconfined() {
		return nil
	}
	return &finding{
		"it has AppArmor on and lacks apparmor_parser, so its containers run unconfined",
		"Install the package apparmor (apparmor-parser on SUSE), then run `kubejet node reboot " + t.Name + "`. To leave it so, set containerd_disable_apparmor: true.",
	}
}

func fapolicyd(t converge.Target) *finding {
	// The first rule that matches counts, so one that allows has to come before the one that denies all.
	rules := t.Seen.FapolicydRules
	end := slices.IndexFunc(rules, func(rule string) bool { return strings.HasPrefix(rule, "deny") && strings.HasSuffix(rule, "all : all") })
	if end < 0 {
		return nil
	}
	var needed []string
	for _, dir := range []string{t.BinDir, spec.CNIBinDir, t.StorageDir, "/run/containerd", spec.KubeletDir} {
		if !slices.ContainsFunc(rules[:end], func(rule string) bool { return allowsDir(rule, dir+"/") }) {
			needed = append(needed, "allow perm=any all : dir="+dir+"/")
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return &finding{
		"fapolicyd is enforcing, and would deny the programs of Kubernetes and of containers",
		"Have the security officer put these lines into /etc/fapolicyd/rules.d/25-kubernetes.rules, and run `fagenrules --load`:\n" + strings.Join(needed, "\n"),
	}
}

func allowsDir(rule, dir string) bool {
	_, allowed, found := strings.Cut(rule, ": dir=")
	return found && strings.HasPrefix(rule, "allow") && slices.ContainsFunc(strings.Split(strings.TrimSpace(allowed), ","), func(parent string) bool {
		return strings.HasPrefix(dir, parent)
	})
}

func astraSignatures(t converge.Target) *finding {
	if !t.Seen.Astra.SignedOnly {
		return nil
	}
	return &finding{
		"Astra's closed software environment is on, and runs only signed programs, which Kubernetes' own are not",
		"Have the security officer sign the mirror's programs and images with a key that this host trusts. Then add --ignore-check astra-signatures.",
	}
}

func astraIntegrity(t converge.Target) *finding {
	astra := t.Seen.Astra
	if astra.Integrity >= astra.MaxIntegrity {
		return nil
	}
	return &finding{
		fmt.Sprintf("Astra's integrity control is on, and this login has level %d where system files have %d, so even root could not write them", astra.Integrity, astra.MaxIntegrity),
		fmt.Sprintf("Have the security officer grant the SSH user that level: `pdpl-user -i %d USER`.", astra.MaxIntegrity),
	}
}
