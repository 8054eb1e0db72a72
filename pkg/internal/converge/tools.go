package converge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

var families = []facts.Family{facts.Debian, facts.RHEL, facts.SUSE}

const appArmorParser = "apparmor_parser"

// packageOf names the package of each base tool in each of the families, where it is not the tool's own name.
var packageOf = map[string][3]string{
	"sha256sum": {"coreutils", "coreutils", "coreutils"},
	"cmp":       {"diffutils", "diffutils", "diffutils"},
	"find":      {"findutils", "findutils", "findutils"},
	"xargs":     {"findutils", "findutils", "findutils"},
	"flock":     {"util-linux", "util-linux", "util-linux"},
	"nsenter":   {"util-linux", "util-linux", "util-linux"},
	"mount":     {"mount", "util-linux", "util-linux"},
	"ip":        {"iproute2", "iproute", "iproute2"},
	"ss":        {"iproute2", "iproute", "iproute2"},
	"modprobe":  {"kmod", "kmod", "kmod"},
	"conntrack": {"conntrack", "conntrack-tools", "conntrack-tools"},

	appArmorParser: {"apparmor", "apparmor-parser", "apparmor-parser"},
}

// Tools are base tools that a host lacks.
type Tools struct {
	Missing []string
	host    string
	family  facts.Family
}

// MissingTools are the base tools that the node needs and lacks.
func (t Target) MissingTools() Tools {
	needed := []string{"tar", "gzip", "curl", "sha256sum", "cmp", "find", "xargs", "flock", "mount", "nsenter", "ip", "ss", "modprobe"}
	switch {
	case t.Dedicated():
	case !t.Cluster.Version.AtLeast(1, 32):
		// kubeadm insists on both, although kube-proxy brings its own.
		needed = append(needed, "iptables", "conntrack")
	case !t.Seen.Tools["nft"]:
		needed = append(needed, "iptables")
	}
	// Only a new node gets the AppArmor parser. A member would have to restart containerd and every container to use it, so it only gets a
	// warning.
	if t.Unconfined() && t.Fresh() && !t.Dedicated() {
		needed = append(needed, appArmorParser)
	}
	return Tools{slices.DeleteFunc(needed, func(tool string) bool { return t.Seen.Tools[tool] }), t.Name, t.Seen.Family}
}

// Unconfined reports whether the host has AppArmor on and lacks its parser, without which containerd runs every container unconfined in silence.
func (t Target) Unconfined() bool {
	return t.Seen.AppArmor && !t.Seen.Tools[appArmorParser] && !t.Runtime.NoAppArmor
}

// CanInstallTools reports whether a step of the plan can install the missing tools. The host must be blank and lack only tools that are needed
// late: the other tools are needed to read and lock a host, and reading a member also takes tar and curl.
func (t Target) CanInstallTools() bool {
	late := []string{"tar", "gzip", "curl", "cmp", "iptables", "conntrack", appArmorParser}
	return t.Seen.Blank() && t.Seen.Family != "" && !slices.ContainsFunc(t.MissingTools().Missing, func(tool string) bool { return !slices.Contains(late, tool) })
}

// Packages returns the packages that provide the missing tools, or nil for an unknown OS family.
func (tools Tools) Packages() (names []string) {
	family := slices.Index(families, tools.family)
	if family < 0 {
		return nil
	}
	for _, tool := range tools.Missing {
		names = append(names, cmp.Or(packageOf[tool][family], tool))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Problem says which tools are missing, and how to get them.
func (tools Tools) Problem() *fail.Problem {
	problem := &fail.Problem{ID: "missing-tools", Host: tools.host, Cause: "it lacks " + strings.Join(tools.Missing, ", "), Next: "Install these programs."}
	if family := slices.Index(families, tools.family); family >= 0 {
		problem.Next = fmt.Sprintf("Run `%s install %s` on it.", [3]string{"apt-get", "dnf", "zypper"}[family], strings.Join(tools.Packages(), " "))
	}
	if slices.Contains(tools.Missing, appArmorParser) {
		problem.Next += " To run its containers unconfined instead, set containerd_disable_apparmor: true."
	}
	return problem
}
