package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (p patient) etcdRuns() bool {
	if p.Site.HostEtcd {
		return p.Seen.Units["etcd.service"].Active
	}
	return p.Running[spec.Etcd] || p.Seen.Health.Etcd || p.Seen.Health.EtcdReason != ""
}

func etcd(c Case) (found []Finding) {
	members := slices.DeleteFunc(c.patients(), func(p patient) bool { return !p.RunsEtcd() })
	for _, alarm := range [][3]string{{"NOSPACE", "etcd-full", "etcd's database is full"}, {"CORRUPT", "etcd-corrupt", "etcd's data is damaged"}} {
		if i := slices.IndexFunc(members, func(p patient) bool { return strings.Contains(p.Seen.Health.EtcdReason, alarm[0]) }); i >= 0 {
			return []Finding{finding(alarm[1], "", alarm[2], "the member on "+members[i].Name+" says "+members[i].Seen.Health.EtcdReason)}
		}
	}
	if len(c.Site.WrongData) > 0 {
		return wrongData(c, slices.ContainsFunc(members, func(p patient) bool { return p.Seen.Health.Etcd }))
	}
	quorum := slices.ContainsFunc(members, func(p patient) bool { return p.Seen.Health.Etcd })
	var waiting []string
	for _, p := range members {
		switch {
		case p.Seen.Health.Etcd:
		case !p.etcdRuns():
			found = append(found, p.found("etcd-member-down", "its member of etcd is not running", p.whyDown(spec.Etcd))...)
		case quorum:
			found = append(found, p.found("etcd-member-down", "its member of etcd runs, but does not work with the others", p.Seen.Health.EtcdReason, p.drops("2379", "2380"), p.log(spec.Etcd))...)
		default:
			waiting = append(waiting, fmt.Sprintf("the member on %s runs, and says: %s", p.Name, cmp.Or(p.Seen.Health.EtcdReason, "nothing")), p.drops("2379", "2380"))
		}
	}
	if len(waiting) > 0 {
		lost := finding("etcd-no-quorum", "", "etcd has lost its quorum", waiting...)
		lost.involved = c.Core
		found = append(found, lost)
	}
	return append(found, membership(c)...)
}

func wrongData(c Case, othersSound bool) (found []Finding) {
	for _, name := range slices.Sorted(maps.Keys(c.Site.WrongData)) {
		each := finding("etcd-replaced", name, "etcd runs, and does not hold the cluster's data", "its data "+c.Site.WrongData[name])
		if othersSound {
			each.Next = "The other members are healthy, so restore nothing. Check that etcd's disk is mounted. If the data is gone, run `kubejet node remove " + name + "`, and add it again."
		}
		found = append(found, each)
	}
	return found
}

func membership(c Case) (found []Finding) {
	for _, member := range c.Site.Etcd {
		examined := slices.ContainsFunc(c.TargetHosts(), func(t converge.Target) bool { return t.Name == member.Name })
		if seen := c.Site.Hosts[member.Name]; seen != nil && !examined && !seen.Health.Etcd && c.Site.Node(member.Name) == nil {
			found = append(found, finding("host-not-a-member", member.Name, "etcd counts it as a member, but it has no etcd data", "its folder for etcd is empty"))
		}
		if !c.Silent[member.ID] {
			continue
		}
		ghost := finding("etcd-ghost-member", member.Name, "etcd has a member that no host runs",
			fmt.Sprintf("member %x at %s does not answer, and is on no host of the inventory", member.ID, member.PeerURL))
		if member.Name == "" {
			ghost.Next = fmt.Sprintf("It never started. Run `etcdctl member remove %x`; `kubejet explain lost-quorum` shows how to call etcdctl.", member.ID)
		}
		found = append(found, ghost)
	}
	if voters := c.Site.Etcd.Voters(); len(found) == 0 && len(voters) > 0 && len(voters)%2 == 0 {
		found = append(found, finding("etcd-even", "", fmt.Sprintf("etcd has %d members", len(voters)), fmt.Sprint(voters)))
	}
	return found
}

// filling warns of the fullest member while there is still time. One that is full has a finding of its own.
func filling(c Case) []Finding {
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		if database := c.Databases[name]; database.Filling() && len(database.Alarms) == 0 {
			return []Finding{finding("etcd-filling", "", fmt.Sprintf("etcd's database has reached %d%% of its quota", 100*database.Bytes/database.Quota),
				fmt.Sprintf("on %s it has %s of %s, and %s of that is in use", name,
					humanize.IBytes(uint64(database.Bytes)), humanize.IBytes(uint64(database.Quota)), humanize.IBytes(uint64(database.InUse))))}
		}
	}
	return nil
}

// RecentBackup is a day longer than the week of a weekly timer.
const RecentBackup = 8 * 24 * time.Hour

// backups gives a new cluster a day before it asks for the first.
func backups(c Case) []Finding {
	if time.Since(c.LastBackup) < RecentBackup {
		return nil
	}
	if !c.LastBackup.IsZero() {
		return []Finding{finding("backup-stale", "", fmt.Sprintf("the last backup is %.0f days old", time.Since(c.LastBackup).Hours()/24),
			"it was taken at "+c.LastBackup.UTC().Format(time.DateTime+" UTC"))}
	}
	isOld := func(name string) bool {
		created := c.Site.Node(name).Created
		return !created.IsZero() && time.Since(created) > 24*time.Hour
	}
	if !slices.ContainsFunc(c.nodeNames(), isOld) {
		return nil
	}
	return []Finding{finding("backup-stale", "", "no backup is known", "the control planes hold none, and have no note of one that was taken from a workstation")}
}
