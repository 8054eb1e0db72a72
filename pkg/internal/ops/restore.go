package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/component/hostprep"
	"github.com/kubejet/kubejet/pkg/internal/component/kubeadm"
	"github.com/kubejet/kubejet/pkg/internal/component/teardown"
	"github.com/kubejet/kubejet/pkg/internal/component/upkeep"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// restore founds the cluster anew on a backup's data, in three stages: put the data in place, start the control planes, and bring the rest along.
type restore struct {
	*Session
	from           *backup.Backup
	acceptDataLoss bool
}

// Restore is the operation that makes the inventory's control planes and etcd hosts the cluster of a backup, whatever they hold now.
func (s *Session) Restore(from *backup.Backup, acceptDataLoss bool) Operation {
	s.restoring = &from.Record
	return restore{s, from, acceptDataLoss}.swap
}

// resolver takes the versions that the data was written with.
func (r restore) resolver(site *facts.Site) *resolve.Resolver {
	forced := etcdAt(site, r.from.Etcd)
	forced["kube_version"] = r.from.Version.String()
	return r.Inventory.ResolverAt(site, r.from.Record.Versions, forced)
}

func (r restore) resolve(site *facts.Site, targets []string) (converge.Scope, error) {
	scope, err := r.scope(site, r.resolver(site), targets)
	return scope, fail.Default(fail.Usage, err)
}

func (r restore) hosts(site *facts.Site) []string {
	if site.HostEtcd {
		return r.core()
	}
	return r.Inventory.ControlPlanes()
}

// look surveys these hosts. Those that are restored are needed.
func (r restore) look(ctx context.Context, names []string) (*facts.Site, *Proposal, error) {
	site, err := r.survey(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	// Without its key in the backup, etcd's CA may have been made anew by an earlier restore.
	renewed := site.EtcdCA != nil || slices.ContainsFunc(r.core(), func(name string) bool { return r.progress(site.Hosts[name]) != "" })
	if site.CA = r.from.Keys[spec.CACert]; r.from.Keys[spec.EtcdCAKey] != nil || !renewed {
		site.EtcdCA = r.from.Keys[spec.EtcdCACert]
	}
	// Blank hosts get the defaults and the releases that the cluster had, not those of a new one.
	site.Record.Format, site.Record.Defaults, site.Record.Checksums = facts.Format, r.from.Record.Defaults, r.from.Record.Checksums
	site.HostEtcd = r.from.Record.Fixed["etcd_deployment_type"] == "host"
	proposal := &Proposal{Identity: site.Identity(), minority: true}
	proposal.Add(unreachable(site, func(name string) bool { return slices.Contains(r.hosts(site), name) }))
	proposal.Refusals = withAdvice(proposal.Refusals, "If the host is gone for good, take it out of the inventory.")
	return site, proposal, proposal.Err()
}

// progress is how far the restore of this backup has come on a host: "", begun, swapped or ended.
func (r restore) progress(seen *facts.Host) string {
	if seen == nil {
		return ""
	}
	_, progress, _ := strings.Cut(seen.Text(spec.RestoreMark), r.from.Checksum)
	return strings.TrimSpace(progress)
}

func (r restore) swap(ctx context.Context) (*Proposal, error) {
	site, proposal, err := r.look(ctx, r.Inventory.Names())
	if err != nil {
		return nil, err
	}
	names := r.hosts(site)
	healthy := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !site.Hosts[name].Health.Etcd })
	if !r.acceptDataLoss && slices.ContainsFunc(healthy, func(name string) bool {
		return !slices.Contains([]string{"", "begun"}, r.progress(site.Hosts[name]))
	}) {
		// The etcd that answers is the one that an interrupted run has restored.
		return r.start(ctx)
	}
	if len(healthy) > 0 && !r.acceptDataLoss {
		proposal.Refuse(&fail.Problem{
			ID: "data-at-risk", Cause: "etcd is healthy, and all that the cluster has stored since " + r.from.Taken.UTC().Format(time.DateTime+" UTC") + " would be lost",
			Next: "If that is what you want, take a backup of the present state and add --accept-data-loss.",
		})
	}
	r.refuseSplit(site, proposal)
	r.refuseDowngrade(site, proposal)
	restoration := r.restoration(site)
	// From here on the hosts are planned for as founders.
	site.Founding, site.API, site.Etcd = true, nil, nil
	scope, err := r.resolve(site, names)
	warnings, variablesErr := r.Inventory.CheckVariablesOn(site, names, resolve.Growing)
	if err = errors.Join(err, fail.Default(fail.Usage, variablesErr)); err != nil {
		return nil, errors.Join(err, proposal.Err())
	}
	proposal.Scope, proposal.Warnings = scope, append(proposal.Warnings, warnings...)
	proposal.Add(preflight.Restore(scope, r.from.Record, r.from.Keys[spec.EncryptionConfig] != nil))
	proposal.Add(preflight.Hosts(scope, r.Waived))
	proposal.Plan = finish(scope, append(prepareForRestore(scope), etcd.PlanRestore(scope, restoration)...))
	proposal.Waive(kubeadm.EditedManifests(scope), r.Waived)
	proposal.Title = fmt.Sprintf("the backup of %s, Kubernetes %s", r.from.Taken.UTC().Format(time.DateTime+" UTC"), r.from.Version)
	proposal.leavesDown = true
	proposal.Next, proposal.Outlook = r.start, []string{
		"start etcd and the control planes, and delete the Nodes of those that the inventory no longer lists",
		"point the workers at them, and check every node",
	}
	if ahead := r.nodesAhead(site, except(r.Inventory.Names(), names)); len(ahead) > 0 {
		proposal.Outlook = append(proposal.Outlook, fmt.Sprintf("drain %s in turn, and take their kubelets back to %s", strings.Join(ahead, ", "), r.from.Version))
	}
	return proposal, nil
}

// restoration adds to the backup what only the hosts know.
func (r restore) restoration(site *facts.Site) etcd.Restoration {
	served := site.RecordedData().Revision
	if site.API != nil {
		served = max(served, site.API.Data.Revision)
	}
	var names []string
	if certificates, err := cert.ParseCertsPEM(r.from.Served); err == nil {
		names = probe.Certificate("", certificates[0]).Names
	}
	for _, name := range r.Inventory.ControlPlanes() {
		certificate, _ := site.Hosts[name].Certificate(spec.PKIDir + "/apiserver.crt")
		names = slices.Concat(names, certificate.Names, strings.Fields(site.Hosts[name].Text(spec.APINames)))
	}
	// Each control plane gets its own name and address anew, and those of a lost one must not live on.
	names = except(unique(names), slices.Concat(r.from.Data.NodeNames, r.Inventory.Names()))
	return etcd.Restoration{Backup: r.from, Token: "kubejet-" + rand.Text(), APINames: names, Served: served}
}

// nodesAhead are those of the nodes whose kubelet is of a later minor than the backup.
func (r restore) nodesAhead(site *facts.Site, names []string) []string {
	return slices.DeleteFunc(r.joined(site, names), func(name string) bool {
		version, err := spec.ParseVersion(site.Hosts[name].Programs["kubelet"].Version)
		return err != nil || version.Minor <= r.from.Version.Minor
	})
}

// refuseDowngrade is for a foreign cluster whose upgrade has taken settings away that the backup's version needs.
// Up to 1.26 the kubelet has to be told of its runtime, and up to 1.24 the scheduler knows only a beta of its config.
func (r restore) refuseDowngrade(site *facts.Site, proposal *Proposal) {
	from, now := r.from.Version, site.Version
	if !site.Foreign() || from.AtLeast(1, 25) || now.Minor <= from.Minor {
		return
	}
	proposal.Refuse(&fail.Problem{
		ID: "downgrade", Cause: fmt.Sprintf("the backup is of Kubernetes %s, which would not start with the flags and configs that the hosts have had since %s", from.Line(), now.Line()),
		Next: "Use a backup from after the upgrade. To go back all the same, reinstall every host, and restore onto the blank ones.",
	})
}

// refuseSplit keeps a control plane that is not restored from going on with the old data beside the new.
func (r restore) refuseSplit(site *facts.Site, proposal *Proposal) {
	serves := func(name string) bool {
		return site.Hosts[name] != nil && site.Hosts[name].Joined() && site.Hosts[name].Health.APIReady
	}
	if names := r.Inventory.Names(); !slices.ContainsFunc(r.Inventory.ControlPlanes(), serves) && slices.ContainsFunc(names, serves) {
		proposal.Refuse(&fail.Problem{
			ID: "plane-unlisted", Host: names[slices.IndexFunc(names, serves)],
			Cause: "it still reaches a working API, which is on no control plane of the inventory: the cluster is not lost, and would go on as a second one",
			Next:  "Find the control planes that it reaches, in its proxy's config. List them, or switch them off for good.",
		})
	}
	proposal.Afterword = []string{"Any former control plane or etcd host that the inventory does not list still holds the old data. It must stay off until it is wiped."}
	for _, name := range r.unlistedNames(site) {
		if node := site.Node(name); node.ControlPlane && node.Ready {
			proposal.Refuse(&fail.Problem{
				ID: "plane-unlisted", Host: name, Cause: "it is a working control plane that the inventory does not list, and would go on as a second cluster",
				Next: "List it, or remove it first.",
			})
		}
	}
}

// prepareForRestore puts on the hosts all that they will need, while the old cluster still runs.
func prepareForRestore(scope converge.Scope) (plan step.Plan) {
	for _, t := range scope.TargetHosts() {
		if t.Dedicated() {
			plan = append(plan, hostprep.PlanDedicated(t)...)
		} else if t.Seen.Stage == facts.Untouched || t.Seen.Stage == facts.Prepared || !t.Seen.Units["containerd.service"].Active {
			plan = slices.Concat(plan, hostprep.PlanPackages(t), hostprep.Plan(t), containerd.Plan(t))
		}
		if !t.Dedicated() {
			plan = slices.Concat(plan, containerd.PlanImages(t), upkeep.Stage(t, t.Programs.Kubelet), kubeadm.PlanTools(t))
		}
		if t.Cluster.Etcd.OnHost && t.RunsEtcd() {
			plan = append(plan, etcd.PlanInstall(t)...)
		}
	}
	return plan
}

func (r restore) start(ctx context.Context) (*Proposal, error) {
	site, proposal, err := r.look(ctx, r.core())
	if err != nil {
		return nil, err
	}
	if proposal.Scope, err = r.resolve(site, r.hosts(site)); err != nil {
		return nil, err
	}
	scope := proposal.Scope
	for _, t := range scope.Targets {
		if t.ControlPlane {
			proposal.Plan = append(proposal.Plan, planNode(scope, t, nil)...)
		}
	}
	ended := r.markEnded(scope)
	ended.Require(step.Registered, step.Deleted, step.EtcdUp)
	proposal.Plan = finish(scope, slices.Concat(proposal.Plan, planEtcd(scope), encryption.Plan(scope, false),
		step.Plan{teardown.Prune(r.Inventory.ControlPlanes(), scope.Cluster.Drain)}, ended))
	proposal.Title, proposal.Next = "start the control planes", r.bringAlong
	return proposal, nil
}

// markEnded lets other commands work again.
func (r restore) markEnded(scope converge.Scope) (plan step.Plan) {
	const script = `printf '%s ended\n' "$2" >"$1.new"; sync "$1.new"; mv "$1.new" "$1"`
	for _, t := range scope.TargetHosts() {
		if t.Seen.Text(spec.RestoreMark) != "" {
			plan = append(plan, step.Step{
				Name: "restored", Host: t.Name, Title: "note that the cluster is up",
				Run: func(ctx context.Context, job *step.Job) error {
					return job.Do(ctx, script, spec.RestoreMark, r.from.Checksum)
				},
			})
		}
	}
	return plan
}
