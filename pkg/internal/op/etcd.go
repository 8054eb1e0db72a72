package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// EtcdStatus is etcd at a glance. Its JSON is a contract with scripts.
type EtcdStatus struct {
	Healthy bool       `json:"healthy"`
	Hosts   []EtcdHost `json:"hosts"`
	// LastBackup is when the newest backup that the hosts know of was taken, on them or from a workstation.
	LastBackup time.Time `json:"last_backup,omitzero"`
}

// EtcdHost is a member's host, or a control plane, which is where the timer keeps its backups.
type EtcdHost struct {
	Name string `json:"name"`
	// State is healthy, unhealthy, down or unknown, and empty for a control plane with no member.
	State    string              `json:"state,omitempty"`
	Database *facts.EtcdDatabase `json:"database,omitempty"`
	Backups  []KeptBackups       `json:"backups"`
}

// KeptBackups are those in one folder of a host.
type KeptBackups struct {
	Folder string    `json:"folder"`
	Count  int       `json:"count"`
	Newest time.Time `json:"newest"`
}

// ReadEtcdStatus asks each member about itself. It needs neither the API nor a quorum.
func ReadEtcdStatus(ctx context.Context, c engine.Command) (*EtcdStatus, error) {
	c.Announce("Reading the hosts")
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Core(), Etcd: true})
	if err != nil {
		return nil, fail.Default(fail.Refused, err)
	}
	databases, _ := readDatabases(ctx, c, seen) // the table shows who does not answer
	kept := keptBackups(ctx, c, seen)
	status := &EtcdStatus{Healthy: len(databases) > 0, LastBackup: newestOf(seen, kept)}
	for _, name := range coreHosts(seen) {
		host := EtcdHost{Name: name, Backups: append([]KeptBackups{}, kept[name]...)}
		switch database, answers := databases[name]; {
		case answers:
			host.Database, host.State = &database, map[bool]string{true: "healthy", false: "unhealthy"}[seen.Hosts[name].Health.Etcd]
			status.Healthy = status.Healthy && !database.Filling()
		case !slices.Contains(seen.EtcdHosts(), name) || seen.Etcd != nil && !seen.IsMember(name):
		case seen.Reached(name):
			host.State = "down"
		default:
			host.State = "unknown"
		}
		status.Healthy = status.Healthy && (host.State == "" || host.State == "healthy" || seen.InMaintenance(name))
		status.Hosts = append(status.Hosts, host)
	}
	c.Warn(seen.LeftOut())
	if trouble := preflight.EtcdTrouble(seen.Site, seen.EtcdHosts()); trouble != nil {
		c.Emit.Warn(trouble)
	}
	return status, nil
}

// readDatabases asks the members that run, and gives their answers by host. The error is for those that do not answer.
func readDatabases(ctx context.Context, c engine.Command, seen *observe.Snapshot) (map[string]facts.EtcdDatabase, error) {
	databases := map[string]facts.EtcdDatabase{}
	var mutex sync.Mutex
	errs := lists.InParallel(c.Forks, seen.Joined(seen.EtcdHosts()), func(name string) error {
		// The client would go on dialling a member that is down.
		if health := seen.Hosts[name].Health; !health.Etcd && health.EtcdReason == "" {
			return errors.New("etcd does not answer on " + name)
		}
		database, err := etcd.Database(ctx, seen.Runners[name], seen.Hosts[name])
		mutex.Lock()
		defer mutex.Unlock()
		if err == nil {
			databases[name] = database
		}
		return err
	})
	return databases, errors.Join(errs...)
}

// keptBackups are those on the control planes, by host.
func keptBackups(ctx context.Context, c engine.Command, seen *observe.Snapshot) map[string][]KeptBackups {
	names, all := seen.Joined(seen.ControlPlanes()), map[string][]KeptBackups{}
	for i, found := range lists.InParallel(c.Forks, names, func(name string) []etcd.Kept {
		// The timer's own unit names its folder, so the inventory is not needed.
		found, _ := etcd.FindKept(ctx, seen.Runners[name], bareTarget(seen, &spec.Cluster{}, name)) // a folder that cannot be read holds no backup to rely on
		return found
	}) {
		all[names[i]] = lists.Map(found, func(each etcd.Kept) KeptBackups { return KeptBackups{each.Dir, each.Count, each.Newest} })
	}
	return all
}

func newestOf(seen *observe.Snapshot, kept map[string][]KeptBackups) time.Time {
	times := []time.Time{{}}
	for name, folders := range kept {
		noted, _ := time.Parse(time.RFC3339, strings.TrimSpace(seen.Hosts[name].Text(spec.LastBackup))) // no note is the zero time
		times = slices.Concat(times, []time.Time{noted}, lists.Map(folders, func(each KeptBackups) time.Time { return each.Newest }))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// lastBackup is the zero time if the control planes know of none.
func lastBackup(ctx context.Context, c engine.Command, seen *observe.Snapshot) time.Time {
	return newestOf(seen, keptBackups(ctx, c, seen))
}

// noteBackup tells the control planes of a backup that lies elsewhere. The backup stands even where that fails.
func noteBackup(ctx context.Context, c engine.Command, seen *observe.Snapshot, taken time.Time) {
	lists.InParallel(c.Forks, seen.Joined(seen.ControlPlanes()), func(name string) error {
		_, err := seen.Runners[name].Run(ctx, remote.Command{
			Name: "note the backup", Script: `printf '%s\n' "$2" >"$1"`, Args: []string{spec.LastBackup, taken.Format(time.RFC3339)}, Patience: time.Minute,
		})
		return err
	})
}

// Defrag gives the free room in etcd's database back, and lets a full one take writes again. It needs no API.
type Defrag struct{}

// Propose is the whole of it.
func (Defrag) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	seen, err := c.SurveyInstalled(ctx, observe.Request{Hosts: c.Inventory.Core(), Etcd: true})
	if err != nil {
		return nil, err
	}
	options := optionsOf(c)
	options.AddressesOnly, options.InMaintenance = true, true
	members := seen.Joined(seen.EtcdHosts())
	scope, _ := planner.Resolve(seen, c.Inventory.Resolver(seen.Site, true), members, options) // a broken setting must not keep etcd full
	proposal := engine.NewProposal(seen, scope)
	proposal.Add(seen.RequireReached(lists.In(seen.EtcdHosts())))
	if trouble := preflight.EtcdTrouble(seen.Site, members); trouble != nil && trouble.ID != "etcd-full" {
		proposal.Refuse(trouble)
	}
	databases, err := readDatabases(ctx, c, seen)
	if err != nil || len(scope.EtcdTargets()) == 0 {
		proposal.Refuse(&fail.Problem{
			ID: "etcd-unhealthy", Cause: "each member pauses in turn, so all have to work", Detail: fmt.Sprint(cmp.Or(err, errors.New("none was found"))),
			Next: "Run `kubejet doctor`, and do what it says.",
		})
		return proposal, nil
	}
	if len(members) <= 2 {
		proposal.Warn(&fail.Problem{ID: "api-outage", Cause: "etcd cannot do without a member, so the API waits meanwhile; running pods go on"})
	}
	proposal.Notice = engine.Notice{Goals: []string{"shrink etcd's database, one member at a time"}, WayBack: "None is needed: no object of the cluster changes."}
	proposal.Plan(scope, planner.Work{Steps: etcd.PlanDefrag(scope, databases), Unchecked: true})
	return proposal, nil
}
