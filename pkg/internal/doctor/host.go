package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// unreachable finds members whose host cannot be examined, or is not that node. It skips hosts that have not joined yet.
func unreachable(c Case) (found []Finding) {
	for _, name := range slices.Sorted(maps.Keys(c.Site.Unreachable)) {
		node := c.Site.Node(name)
		_, isMember := c.Site.Etcd.Of(name, netip.Addr{})
		if c.Site.API != nil && node == nil && !isMember {
			continue
		}
		problem := fail.List(c.Site.Unreachable[name])[0]
		each := []Finding{finding("host-unreachable", name, "it cannot be examined", problem.Cause, problem.Detail)}
		// A Node stays Ready for a minute after its host is gone, so only a host that answers and refuses us is taken to be up.
		if node != nil && node.Ready && !remote.Absent(problem) && problem.ID != "probe-failed" {
			each[0].Next = cmp.Or(problem.Next, each[0].Next)
			each = warning(each)
		}
		found = append(found, each...)
	}
	for _, name := range c.nodeNames() {
		if seen := c.Site.Hosts[name]; seen != nil && (seen.Blank() || seen.Cluster() != "" && seen.Cluster() != facts.Fingerprint(c.Site.CA)) {
			found = append(found, finding("host-not-a-member", name, "the host at its address is not that node", "it does not hold this cluster's CA"))
		}
	}
	return found
}

func disks(p patient) []Finding {
	if len(p.Disks) == 0 {
		return nil
	}
	free := func(disk facts.Disk) float64 {
		share := float64(disk.FreeBytes) / float64(disk.Bytes)
		if disk.Inodes > 0 {
			return min(share, float64(disk.FreeInodes)/float64(disk.Inodes))
		}
		return share
	}
	disk := slices.MinFunc(p.Disks, func(a, b facts.Disk) int { return cmp.Compare(free(a), free(b)) })
	evidence := fmt.Sprintf("%s of %s and %d inodes are free", humanize.IBytes(uint64(disk.FreeBytes)), humanize.IBytes(uint64(disk.Bytes)), disk.FreeInodes)
	found := p.found("disk-full", fmt.Sprintf("the disk of %s is %.0f%% full", disk.Dir, 100-100*free(disk)), evidence)
	found[0].Next = strings.ReplaceAll(found[0].Next, "FOLDER", disk.Dir)
	switch {
	case p.Object() != nil && p.Object().DiskPressure:
		found[0].Evidence += "\nthe kubelet reports disk pressure, and keeps reporting it for five minutes after space is freed"
		return found
	case free(disk) < 0.02:
		return found
	case free(disk) < 0.15:
		return warning(found)
	}
	return nil
}

// clocks finds the hosts whose clocks differ from the median. The operator's machine counts too, which breaks the tie between two hosts.
func clocks(c Case) (found []Finding) {
	offsets := []time.Duration{0}
	for _, p := range c.patients() {
		offsets = append(offsets, p.Seen.ClockOffset)
	}
	slices.Sort(offsets)
	usual := offsets[len(offsets)/2]
	if len(offsets)%2 == 0 && offsets[len(offsets)/2-1].Abs() < usual.Abs() {
		usual = offsets[len(offsets)/2-1]
	}
	for _, p := range c.patients() {
		skew := p.Seen.ClockOffset - usual
		direction := "ahead of"
		if skew < 0 {
			direction = "behind"
		}
		each := p.found("clock-skew", fmt.Sprintf("its clock is %s %s the others", skew.Abs().Round(time.Second), direction),
			"it says "+p.Now().UTC().Format(time.DateTime+" UTC"))
		if skew.Abs() > 2*time.Minute {
			found = append(found, each...)
		} else if skew.Abs() > 10*time.Second {
			found = append(found, warning(each)...)
		}
	}
	return found
}

func certificates(p patient) (found []Finding) {
	first, has := p.Seen.MostUrgent(p.Now())
	evidence := first.Path + " is valid until " + first.Expires.UTC().Format(time.DateTime+" UTC")
	switch {
	case !has:
		return nil
	case p.Now().After(first.Expires):
		found = p.found("certificates-expired", "its certificates have expired", evidence)
	default:
		found = p.found("certificates-expiring", "its certificates expire soon", evidence)
	}
	if first.CA {
		found[0].Next = "Run `kubejet certs renew --ca`."
	}
	return found
}

func kernel(p patient) (found []Finding) {
	if p.Seen.SwapOn && p.Kubelet.FailSwapOn {
		found = p.found("swap-on", "swap is on", "/proc/swaps lists a device or a file")
	}
	var off []string
	for _, key := range slices.Sorted(maps.Keys(p.Sysctls)) {
		if strings.Contains(key, "forward") || strings.Contains(key, "bridge-nf-call-ip") {
			if p.Sysctls[key] == "1" && p.Seen.Sysctls[spec.SysctlPath(key)] == "0" {
				off = append(off, key+" is 0")
			}
		}
	}
	if module := "br_netfilter"; slices.Contains(p.Cluster.KernelModules(), module) && p.Seen.Modules[module] == facts.Loadable {
		off = append(off, "the module "+module+" is not loaded")
	}
	if len(off) > 0 {
		found = append(found, p.found("forwarding-off", "its kernel does not pass the pods' packets on", off...)...)
	}
	return found
}

func daemons(p patient) (found []Finding) {
	switch runtime := p.Seen.RuntimeName(); {
	case !p.Seen.RuntimeActive():
		found = p.found("runtime-down", runtime+" is not running", p.log(runtime))
	case !p.Running[runtime]:
		next := "Run `kubejet apply`. If it has nothing to do, run `systemctl restart " + runtime + "` on " + p.Name + ", which leaves the pods running."
		if runtime == spec.Docker {
			next = "Run `systemctl restart docker` on " + p.Name + ", which also restarts its containers."
		}
		found = manual(p.found("runtime-down", runtime+" does not answer", p.log(runtime)), next)
	}
	if !p.Seen.Health.Kubelet {
		found = append(found, p.found("kubelet-down", "the kubelet is not running", p.log("kubelet"))...)
	}
	if p.Site.API != nil && p.Object() == nil {
		found = append(found, p.found("node-deleted", "its Node has been deleted from the cluster", "the host has joined, and the API does not list it")...)
	}
	return found
}

func timers(p patient) (found []Finding) {
	for _, unit := range p.Seen.FailedTimers {
		each := p.found("timer-failed", "the last run of its timer "+unit+" failed", p.log(unit))
		each[0].Next = strings.ReplaceAll(each[0].Next, "UNIT", unit)
		found = append(found, each...)
	}
	return found
}

// staticPods finds a pod that does not follow its manifest, or may stop doing so.
func staticPods(p patient) (found []Finding) {
	strays := p.Seen.StrayManifests()
	for _, stray := range slices.Sorted(maps.Keys(strays)) {
		found = append(found, p.found("stray-manifest", "two files define one of its static pods", stray+" defines the same pod as "+strays[stray])...)
	}
	for _, pod := range spec.ControlPlanePods {
		if flags := facts.Unapplied(p.Seen.StaticPod(pod), pod, p.Seen.Processes); flags != "" {
			found = append(found, p.found("static-pod-stale", "its "+pod+" does not run as its manifest says", "they differ in "+flags, p.log("kubelet"))...)
		}
	}
	return found
}

func address(p patient) []Finding {
	former, differs := p.Site.FormerAddress(p.Name, p.Address)
	if !differs {
		return nil
	}
	links := lists.Map(p.Seen.Addresses, func(each facts.Address) string { return each.Prefix.Addr().String() })
	found := p.found("address-changed", fmt.Sprintf("its address has changed: the cluster knows it as %s", former), "its network interfaces have "+some(links))
	if p.Seen.Lacks(p.Address) {
		found[0].Next = "Set its ip, and any access_ip, to the address that it has. Then run `kubejet apply`."
	}
	return found
}

func rotation(c Case) []Finding {
	if c.Site.Rotation() == facts.NotRotating {
		return nil
	}
	return []Finding{finding("rotation-unfinished", "", "a rotation of the CAs is not finished", "the control planes have the file "+spec.RotationMark)}
}
