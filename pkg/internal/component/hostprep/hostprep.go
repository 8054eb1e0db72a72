// Package hostprep prepares the operating system: kernel modules, sysctls, swap, the network manager, the clock, the resolver and the host's own protection.
package hostprep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Plan is the steps for one node.
func Plan(t converge.Target) step.Plan {
	var plan step.Plan
	for _, part := range []converge.Part{modules(t), sysctls(t), swap(t), linkManagers(t)} {
		// A member of an adopted cluster has its own files for these settings.
		// It gets kubejet's files only if a setting is wrong, and keeps them from then on.
		if !t.Keeps(facts.HostSetup) || len(part.Faults) > 0 || t.Seen.Owned[part.Name] != nil || t.Seen.Pending[part.Name] {
			plan = append(plan, part.Plan(t)...)
		}
	}
	return slices.Concat(plan, selinux(t).Plan(t), firewalld(t), ufw(t), timeService(t).Plan(t), timeZone(t).Plan(t), lookups(t).Plan(t))
}

// PlanDedicated is the steps for a host that only runs etcd.
func PlanDedicated(t converge.Target) step.Plan {
	var plan step.Plan
	for _, part := range []converge.Part{selinux(t), timeService(t), timeZone(t), lookups(t)} {
		part.Unchecked = true
		plan = append(plan, part.Plan(t)...)
	}
	return slices.Concat(PlanPackages(t), plan, firewalld(t), ufw(t))
}

// modulesLoaded comes before the sysctls, some of which exist only with their module.
var modulesLoaded = step.Condition{State: "modules loaded"}

func modules(t converge.Target) converge.Part {
	wanted := t.Cluster.KernelModules()
	// Load only the modules that are loadable. For one that the host lacks, preflight has refused already, unless that check was waived.
	toLoad := lists.Reject(wanted, func(module string) bool { return t.Seen.Modules[module] != facts.Loadable })
	part := converge.Part{
		Name: "modules", Title: "load kernel modules", Provides: t.Conditions(modulesLoaded, step.Forwarding, step.KernelReady),
		Files: []converge.File{{Path: "/etc/modules-load.d/kubejet.conf", Content: render.Template("modules.conf", wanted)}},
		Activate: func(ctx context.Context, job *step.Job) error {
			return job.Do(ctx, `for module; do modprobe "$module"; done`, toLoad...)
		},
	}
	for _, module := range toLoad {
		// On a member of an adopted cluster only br_netfilter must be loaded already. The kernel loads the other modules on first use.
		if !t.Keeps(facts.HostSetup) || module == "br_netfilter" {
			part.Faults = append(part.Faults, converge.Fault("the module "+module+" is not loaded"))
		}
	}
	return part
}

func sysctls(t converge.Target) converge.Part {
	file := converge.File{Path: spec.SysctlFile, Content: render.Template("sysctl.conf", t.Sysctls)}
	part := converge.Part{Name: "sysctls", Title: "set sysctls", Files: []converge.File{file}, Requires: t.Conditions(modulesLoaded), Provides: t.Conditions(step.Forwarding)}
	// A changed value can break a node, so it goes to one node first. Values that have only drifted are restored on all nodes at once.
	part.Gradual = t.Working() && t.Seen.Text(file.Path) != string(file.Content)
	if !part.Gradual {
		part.Provides = t.Conditions(step.Forwarding, step.KernelReady)
	}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(t.Sysctls)) {
		values = append(values, spec.SysctlPath(key), t.Sysctls[key])
		if seen, exists := t.Seen.Sysctls[spec.SysctlPath(key)]; exists && seen != t.Sysctls[key] {
			part.Faults = append(part.Faults, converge.Fault(fmt.Sprintf("%s is %s, not %s", key, cmp.Or(seen, "empty"), cmp.Or(t.Sysctls[key], "empty"))))
		}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.DoScript(ctx, "sysctls", nil, values...)
	}
	return part
}

func swap(t converge.Target) converge.Part {
	part := converge.Part{Name: "swap", Title: "turn swap off for good", Provides: t.Conditions(step.SwapOff, step.KernelReady)}
	if !t.Kubelet.FailSwapOn {
		return part
	}
	if t.Seen.SwapOn {
		part.Faults = append(part.Faults, converge.Fault("swap is on"))
	}
	if t.Seen.SwapAtBoot || !t.Seen.Units["swap.target"].Masked && !t.Keeps(facts.HostSetup) {
		part.Faults = append(part.Faults, converge.Fault("a reboot could turn swap on"))
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.DoScript(ctx, "swap-off", nil)
	}
	return part
}

// linkManagers tells NetworkManager and systemd-networkd, where they run, to leave the cluster's links and routes alone.
func linkManagers(t converge.Target) converge.Part {
	part := converge.Part{Name: "network-manager", Title: "keep the network manager off the pod network"}
	if t.Fresh() {
		part.Provides = t.Conditions(step.KernelReady)
	} else if t.Seen.Units["systemd-networkd.service"].Active {
		part.Restarts = "systemd-networkd"
	}
	var units []string
	for _, manager := range []struct{ unit, path, template string }{
		{"NetworkManager.service", "/etc/NetworkManager/conf.d/kubejet.conf", "networkmanager.conf"},
		{"systemd-networkd.service", "/etc/systemd/networkd.conf.d/kubejet.conf", "networkd.conf"},
	} {
		if t.Seen.Units[manager.unit].Active {
			units = append(units, manager.unit)
			part.Files = append(part.Files, converge.File{Path: manager.path, Content: render.Template(manager.template, nil)})
		}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		// networkd reads this file only when it starts.
		// NetworkManager's flag 1 is for its config alone. A whole reload would also rewrite a resolv.conf that the site has edited.
		return job.Do(ctx, `for unit; do
			if [ "$unit" = NetworkManager.service ]; then
				busctl call org.freedesktop.NetworkManager /org/freedesktop/NetworkManager org.freedesktop.NetworkManager Reload u 1
			else
				systemctl restart "$unit"
			fi
		done`, units...)
	}
	return part
}
