package hostprep

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	// On cgroup v2 each container takes one inotify instance, so with the kernel's 128 a node goes bad at 50 to 60 pods.
	inotifyKey   = "fs.inotify.max_user_instances"
	leastInotify = 8192

	// At boot the last sysctl file wins. kubejet normally writes the file that sorts first, so that a higher value from the site overrides it.
	// If the site sets a value that is too low, kubejet writes the file that sorts last.
	inotifyFirst = "/etc/sysctl.d/00-kubejet-inotify.conf"
	inotifyLast  = "/etc/sysctl.d/99-zz-kubejet-inotify.conf"
)

// PlanInotify raises the limit of inotify instances, and never lowers it. That disturbs nothing, so every node of any cluster gets it.
func PlanInotify(t converge.Target) step.Plan {
	path := spec.SysctlPath(inotifyKey)
	now, err := strconv.Atoi(t.Seen.Sysctls[path])
	if err != nil {
		return nil
	}
	part := converge.Part{Name: "inotify", Title: "let the node run many containers", Prune: true, Unchecked: true}
	if t.Fresh() {
		part.Provides = t.Conditions(step.KernelReady)
	}
	for key := range t.Sysctls {
		if spec.SysctlPath(key) == path {
			return part.Plan(t)
		}
	}
	// If the live limit is higher but no file sets it, a reboot would lose it, so kubejet's file takes the higher value.
	file := converge.File{Path: inotifyFirst, Content: render.Template("sysctl.conf", map[string]int{inotifyKey: max(leastInotify, now)})}
	atBoot, setBySite := inotifyAtBoot(t)
	if setBySite {
		file.Path = inotifyLast
	}
	if atBoot < leastInotify {
		part.Files = []converge.File{file}
	}
	if now < leastInotify {
		wanted := strconv.Itoa(max(leastInotify, atBoot))
		part.Faults = []step.Change{converge.Fault(fmt.Sprintf("%s is %d, and needs to be %s", inotifyKey, now, wanted))}
		part.Activate = func(ctx context.Context, job *step.Job) error { return job.DoScript(ctx, "sysctls", nil, path, wanted) }
	}
	return part.Plan(t)
}

// inotifyAtBoot is the value that the site's own files give.
func inotifyAtBoot(t converge.Target) (value int, set bool) {
	ours := []string{inotifyFirst, inotifyLast, spec.SysctlFile}
	for _, setting := range slices.Backward(t.Seen.BootSysctls) {
		if setting.Key == spec.SysctlPath(inotifyKey) && !slices.Contains(ours, setting.File) {
			value, _ = strconv.Atoi(setting.Value) // the kernel would not take one that is no number
			return value, true
		}
	}
	return 0, false
}

// GivenAnyway reports whether a setting is an inotify instance limit no higher than the one PlanInotify sets on every node.
// Such a setting need not be copied from another node.
func GivenAnyway(setting facts.BootSysctl) bool {
	value, _ := strconv.Atoi(setting.Value)
	return setting.Key == spec.SysctlPath(inotifyKey) && value <= leastInotify
}
