package op

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/adopt"
	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/route"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Restore makes the inventory's control planes and etcd hosts the cluster of a backup, whatever they hold now.
type Restore struct {
	From           *backup.Backup
	AcceptDataLoss bool
}

// stages are those that follow once the data is in place.
func (r Restore) stages(seen *observe.Snapshot) []engine.Stage {
	takeBack := engine.Stage{Operation: restoreKubelets{r}}
	for _, name := range r.nodesAhead(seen, lists.Except(seen.Inventory.Names(), coreHosts(seen))) {
		takeBack.Outlook = fmt.Sprintf("drain the workers in turn, and take their kubelets back to %s", r.From.Version)
		takeBack.Sketch = append(takeBack.Sketch, step.Plan{{Host: name, Restarts: "the kubelet", Effect: step.Effect{Drains: true}}, {Host: name, Restarts: "containerd"}})
	}
	// What the backup holds cannot be compared before its API runs, so the sketches say all that may restart.
	finish := engine.Stage{Operation: restoreFinish{r}, Outlook: "point the workers at the control planes, and check every node"}
	finish.Sketch = []step.Plan{{{Restarts: "any pod that differs in the backup, the cluster's own too"}}}
	stages := []engine.Stage{
		{Operation: restoreStart{r}, Outlook: "start etcd and the control planes, and delete the Nodes of those that the inventory no longer lists"},
	}
	if pki.Supersedes(r.From.Keys[spec.CACert], r.From.Data.Root) {
		stages = append(stages, engine.Stage{Operation: restoreNewerCA{r}, Outlook: "give the restored objects the present CA, and restart the pods that use the API, all at once"})
	}
	return append(stages, takeBack, finish)
}

// Propose puts the data in place. If an interrupted run has done that, it proposes the next stage.
func (r Restore) Propose(ctx context.Context, c engine.Command) (*engine.Proposal, error) {
	proposal, err := r.look(ctx, c, c.Inventory.Names())
	if err != nil {
		return nil, err
	}
	seen := proposal.Seen
	stages := r.stages(seen)
	healthy := lists.Filter(coreHosts(seen), func(name string) bool { return seen.Hosts[name].Health.Etcd })
	swapped := func(name string) bool { return !slices.Contains([]string{"", "begun"}, r.progress(seen.Hosts[name])) }
	switch {
	case r.AcceptDataLoss || len(healthy) == 0:
	case slices.ContainsFunc(healthy, swapped):
		// The etcd that answers is the one that an interrupted run has restored.
		if proposal, err = stages[0].Propose(ctx, c); err == nil {
			proposal.Then, proposal.Notice = stages[1:], r.notice(seen)
		}
		return proposal, err
	default:
		proposal.Refuse(&fail.Problem{
			ID: "data-at-risk", Cause: "etcd is healthy, and all that the cluster has stored since " + r.taken() + " would be lost",
			Next: "If that is what you want, take a backup of the present state and add --accept-data-loss.",
		})
	}
	refuseSplit(proposal)
	proposal.Refuse(adopt.Downgrade(seen.Site, r.From.Version))
	proposal.Title = fmt.Sprintf("the backup of %s, Kubernetes %s", r.taken(), r.From.Version)
	proposal.Then, proposal.LeavesDown, proposal.Notice = stages, true, r.notice(seen)
	return proposal, r.planSwap(c, proposal)
}

func (r Restore) notice(seen *observe.Snapshot) engine.Notice {
	notice := engine.Notice{
		Goals:        []string{"all objects of the cluster -> as they were at " + r.taken()},
		Stops:        []string{"any that was installed after the backup"},
		Irreversible: []string{"every change to the cluster's objects since the backup is lost"},
		WayBack:      "Only another backup. If the cluster still answers, take one first with `kubejet etcd backup FILE`.",
	}
	if ahead := r.nodesAhead(seen, seen.Inventory.Names()); len(ahead) > 0 {
		notice.Goals = append(notice.Goals, fmt.Sprintf("Kubernetes %s -> %s, the kubelets too (%s)", seen.Version, r.From.Version, lists.Brief(ahead, "hosts")))
		notice.Stops = append(notice.Stops, singleReplicas)
	}
	if pki.Supersedes(r.From.Keys[spec.CACert], r.From.Data.Root) {
		notice.Stops = append(notice.Stops, "all that use the API, until they have started again with the present CA")
	}
	return notice
}

func (r Restore) taken() string { return r.From.Taken.UTC().Format(time.DateTime + " UTC") }

// planSwap plans for the hosts as the first members of a cluster that has yet to start.
func (r Restore) planSwap(c engine.Command, proposal *engine.Proposal) error {
	restoration := r.restoration(proposal.Seen)
	seen := proposal.Seen.Assuming(func(site *facts.Site) { site.Founding, site.API, site.Etcd = true, nil, nil })
	scope, err := r.resolve(seen, coreHosts(seen), optionsOf(c))
	warnings, variablesErr := c.Inventory.CheckVariablesOn(seen.Site, coreHosts(seen), resolve.Growing)
	if err = errors.Join(err, fail.Default(fail.Usage, variablesErr)); err != nil {
		return errors.Join(err, proposal.Err())
	}
	proposal.Seen, proposal.Scope = seen, scope
	proposal.Warn(warnings...)
	proposal.Add(preflight.Restore(scope, r.From.Record, r.From.Keys[spec.EncryptionConfig] != nil))
	proposal.Add(preflight.Hosts(scope, c.Waived))
	proposal.Waive(kubeadm.EditedManifests(scope), c.Waived)
	steps := append(converge.EachOf(scope.TargetHosts(), prepareForRestore), etcd.PlanRestore(scope, restoration)...)
	proposal.Plan(scope, planner.Work{Steps: steps, Unchecked: true})
	return nil
}

// resolver takes the versions that the data was written with.
func (r Restore) resolver(seen *observe.Snapshot) *resolve.Resolver {
	return seen.Inventory.ResolverAt(seen.Site, r.From.Record.Versions, route.Pin(r.From.Version, r.From.Etcd, seen.HostEtcd))
}

func (r Restore) resolve(seen *observe.Snapshot, targets []string, options planner.Options) (converge.Scope, error) {
	// The backup may be of a day on which a control plane was in maintenance.
	options.InMaintenance = true
	scope, err := planner.Resolve(seen, r.resolver(seen), targets, options)
	return scope, fail.Default(fail.Usage, err)
}

// look reads these hosts, and takes the cluster's identity from the backup and not from them. It gives a proposal with no scope yet.
func (r Restore) look(ctx context.Context, c engine.Command, names []string) (*engine.Proposal, error) {
	seen, err := c.Survey(ctx, observe.Request{Hosts: names, Restoring: &r.From.Record})
	if err != nil {
		return nil, err
	}
	keys, record := r.From.Keys, r.From.Record
	// Without its key in the backup, etcd's CA may have been made anew by an earlier restore.
	renewed := seen.EtcdCA != nil || slices.ContainsFunc(c.Inventory.Core(), func(name string) bool { return r.progress(seen.Hosts[name]) != "" })
	seen = seen.Assuming(func(site *facts.Site) {
		site.CA, site.HostEtcd = keys[spec.CACert], record.Fixed["etcd_deployment_type"] == "host"
		if keys[spec.EtcdCAKey] != nil || !renewed {
			site.EtcdCA = keys[spec.EtcdCACert]
		}
		// Blank hosts get the defaults and the releases that the cluster had, not those of a new one.
		site.Record.Format, site.Record.Defaults, site.Record.Checksums = facts.Format, record.Defaults, record.Checksums
		// An upgrade may have taken etcd from kubeadm's repository to another, which spells its tags differently.
		if image := record.Images[spec.Etcd]; image != "" && site.Record.Images[spec.Etcd] != "" {
			site.Record.Images = maps.Clone(site.Record.Images)
			site.Record.Images[spec.Etcd] = image
		}
	})
	proposal := engine.NewProposal(seen, converge.Scope{})
	proposal.Minority = true
	proposal.Add(seen.RequireReached(lists.In(coreHosts(seen)), "If the host is gone for good, take it out of the inventory."))
	return proposal, proposal.Err()
}

// progress is how far the restore of this backup has come on a host: "", begun, swapped or ended.
func (r Restore) progress(seen *facts.Host) string {
	if seen == nil {
		return ""
	}
	_, progress, _ := strings.Cut(seen.Text(spec.RestoreMark), r.From.Checksum)
	return strings.TrimSpace(progress)
}

// restoration adds to the backup what only the hosts know.
func (r Restore) restoration(seen *observe.Snapshot) etcd.Restoration {
	served := seen.RecordedData().Revision
	if seen.API != nil {
		served = max(served, seen.API.Data.Revision)
	}
	var names []string
	if certificates, err := cert.ParseCertsPEM(r.From.Served); err == nil {
		names = probe.Certificate("", certificates[0]).Names
	}
	for _, name := range seen.Inventory.ControlPlanes() {
		certificate, _ := seen.Hosts[name].Certificate(spec.PKIDir + "/apiserver.crt")
		names = slices.Concat(names, certificate.Names, strings.Fields(seen.Hosts[name].Text(spec.APINames)))
	}
	// Each control plane gets its own name and address anew, and those of a lost one must not live on.
	names = lists.Except(lists.Unique(names), slices.Concat(r.From.Data.NodeNames, seen.Inventory.Names()))
	return etcd.Restoration{Backup: r.From, Token: "kubejet-" + rand.Text(), APINames: names, Served: served}
}

// nodesAhead are those of the nodes whose kubelet is of a later minor than the backup.
func (r Restore) nodesAhead(seen *observe.Snapshot, names []string) []string {
	return slices.DeleteFunc(seen.Joined(names), func(name string) bool {
		version, err := spec.ParseVersion(seen.Hosts[name].Programs["kubelet"].Version)
		return err != nil || version.Minor <= r.From.Version.Minor
	})
}

// refuseSplit keeps a control plane that is not restored from going on with the old data beside the new.
func refuseSplit(proposal *engine.Proposal) {
	seen := proposal.Seen
	serves := func(name string) bool {
		return seen.Hosts[name] != nil && seen.Hosts[name].Joined() && seen.Hosts[name].Health.APIReady
	}
	if names := seen.Inventory.Names(); !slices.ContainsFunc(seen.Inventory.ControlPlanes(), serves) && slices.ContainsFunc(names, serves) {
		proposal.Refuse(&fail.Problem{
			ID: "plane-unlisted", Host: names[slices.IndexFunc(names, serves)],
			Cause: "it still reaches a working API, which is on no control plane of the inventory: the cluster is not lost, and would go on as a second one",
			Next:  "Find the control planes that it reaches, in its proxy's config. List them, or switch them off for good.",
		})
	}
	proposal.Afterword = []string{"Any former control plane or etcd host that the inventory does not list still holds the old data. It must stay off until it is wiped."}
	for _, name := range seen.Unlisted() {
		if node := seen.Node(name); node.ControlPlane && node.Ready {
			proposal.Refuse(&fail.Problem{
				ID: "plane-unlisted", Host: name, Cause: "it is a working control plane that the inventory does not list, and would go on as a second cluster",
				Next: "List it, or remove it first.",
			})
		}
	}
}

// prepareForRestore puts on a host all that it will need, while the old cluster still runs.
func prepareForRestore(t converge.Target) (plan step.Plan) {
	if t.Dedicated() {
		plan = hostprep.PlanDedicated(t)
	} else if t.Seen.Stage.BeforeKubeadm() || !t.Seen.RuntimeActive() {
		plan = slices.Concat(hostprep.PlanPackages(t), hostprep.Plan(t), t.CRI.Plan(t))
	}
	if !t.Dedicated() {
		plan = slices.Concat(plan, t.CRI.PlanPulls(t, t.Cluster.ImagesOf(t.Node)), upkeep.Stage(t, t.Programs.Kubelet), kubeadm.PlanTools(t))
	}
	if t.Cluster.Etcd.OnHost && t.RunsEtcd() {
		plan = append(plan, etcd.PlanReinstall(t, adopt.For(t.Site).Etcd)...)
	}
	return plan
}
