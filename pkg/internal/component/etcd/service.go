package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const upLimit = 4 * time.Minute

// Layout turns a member's unit and environment as kubejet would write them into the files that the member is to have.
type Layout func(t converge.Target, unit, environment converge.File) []converge.File

// Own is the layout of a member that kubejet installed.
func Own(t converge.Target, unit, environment converge.File) []converge.File {
	environment.Content = append(environment.Content, V2Exit(t)...)
	return []converge.File{unit, environment}
}

// PlanService is the steps for etcd as a service of the host. Members that work restart one at a time, after those that do not.
func PlanService(s converge.Scope, layout Layout) step.Plan {
	if !s.Cluster.Etcd.OnHost {
		return nil
	}
	plan := planCertificates(s)
	var before []step.Condition
	var working []converge.Target
	for _, t := range s.TargetHosts() {
		switch {
		case !t.Etcd && t.ControlPlane && (t.Site.Manages(facts.HostSetup) || t.Cluster.Etcd.Backups != nil):
			plan = append(plan, converge.Part{Name: "etcd-tools", Title: "install etcd's tools", Unchecked: true, Programs: Programs(t)}.Plan(t)...)
		case !t.Etcd:
		case t.EtcdFresh() && t.Seen.Text(spec.RestoreMark) != "":
			plan = slices.Concat(plan, PlanReinstall(t, layout), start(s, t))
		case t.EtcdFresh():
			plan = slices.Concat(plan, PlanInstall(t), start(s, t))
		case t.Seen.Health.Etcd:
			working = append(working, t)
		default:
			plan, before = append(plan, running(t, layout, nil).Plan(t)...), append(before, step.EtcdUp.On(t.Name))
		}
	}
	for _, t := range working {
		plan, before = append(plan, running(t, layout, slices.Clone(before)).Plan(t)...), append(before, step.EtcdUp.On(t.Name))
	}
	return plan.InOwnOrder()
}

// Programs are etcd, etcdctl and etcdutl.
func Programs(t converge.Target) []converge.Program {
	return []converge.Program{{Artifact: t.Programs.Etcd, Shape: converge.BinArchive, Target: t.BinDir}}
}

func files(t converge.Target) []converge.File {
	return []converge.File{
		{Path: spec.EtcdUnit, Content: render.Template("etcd.service", t.Bin(spec.Etcd))},
		{Path: spec.EtcdEnv, Content: environment(t), Mode: 0o640},
	}
}

var plainValue = regexp.MustCompile(`^[\w.,:/=@+\[\]-]*$`)

// environment renders etcd's environment file. It names no other member, so it stays valid as members come and go.
// It sets the cluster state to "existing", so a member that has lost its data fails to start instead of founding a new, empty cluster.
func environment(t converge.Target) []byte {
	client, member, admin := "https://"+spec.Endpoint{Host: t.Address.String(), Port: spec.EtcdClientPort}.String(), pathOf("member", t), pathOf("admin", t)
	flags := map[string]string{
		"name": t.Name, "data-dir": t.EtcdDir, "initial-cluster-token": "k8s_etcd", "initial-cluster-state": "existing",
		"initial-cluster": t.EtcdEntry(), "initial-advertise-peer-urls": t.EtcdPeerURL(), "listen-peer-urls": t.EtcdPeerURL(),
		"advertise-client-urls": client, "listen-client-urls": client + ",https://127.0.0.1:2379", "listen-metrics-urls": "http://127.0.0.1:2381",
		"snapshot-count": "10000",
	}
	for _, side := range []string{"", "peer-"} {
		flags[side+"trusted-ca-file"], flags[side+"client-cert-auth"] = spec.EtcdCACert, "true"
		flags[side+"cert-file"], flags[side+"key-file"] = member+".pem", member+"-key.pem"
	}
	// These are the settings that kubeadm gives its own etcd.
	if t.Cluster.Etcd.Version.AtLeast(3, 6) {
		flags["feature-gates"], flags["watch-progress-notify-interval"] = "InitialCorruptCheck=true", "5s"
	} else {
		flags["experimental-initial-corrupt-check"], flags["experimental-watch-progress-notify-interval"] = "true", "5s"
	}
	maps.Copy(flags, t.EtcdFlags)
	content := []byte(render.Heading)
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		content = append(content, Setting(flag, flags[flag])...)
	}
	return fmt.Appendf(content, "\nETCDCTL_ENDPOINTS=https://127.0.0.1:2379\nETCDCTL_CACERT=%s\nETCDCTL_CERT=%s.pem\nETCDCTL_KEY=%[2]s-key.pem\n", spec.EtcdCACert, admin)
}

// Variable is the name that a flag has in the environment.
func Variable(flag string) string {
	return "ETCD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Setting is a flag as a line of the environment.
func Setting(flag, value string) string {
	if !plainValue.MatchString(value) {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value) + `"`
	}
	return Variable(flag) + "=" + value + "\n"
}

// PlanInstall is the step that puts etcd on a host without starting it.
func PlanInstall(t converge.Target) step.Plan {
	// After a restore, a member that ran in Docker does so again.
	written := lists.Reject(files(t), func(file converge.File) bool { return file.Path == spec.EtcdUnit && t.Seen.EtcdInDocker() })
	return converge.Part{
		Name: "etcd-install", Title: "install etcd", Unchecked: true, Programs: Programs(t), Files: written, Provides: t.Conditions(step.EtcdInstalled),
	}.Plan(t)
}

// PlanReinstall is PlanInstall for a restore. A member that kubespray installed keeps its settings, such as a larger quota that the data needs.
func PlanReinstall(t converge.Target, layout Layout) step.Plan {
	has := t.Seen.EtcdFlags()
	// force-new-cluster is left from an attempt at a repair, and would make each member a cluster of its own.
	fits := has["initial-advertise-peer-urls"] == t.EtcdPeerURL() && has["data-dir"] == t.EtcdDir && has["force-new-cluster"] == ""
	if !t.Seen.HasTheirEtcd() || !fits {
		return PlanInstall(t)
	}
	own := files(t)
	return converge.Part{
		Name: spec.Etcd, Title: "install etcd", Unchecked: true, Programs: Programs(t), Files: layout(t, own[0], own[1]), Provides: t.Conditions(step.EtcdInstalled),
	}.Plan(t)
}

func start(s converge.Scope, t converge.Target) step.Plan {
	begin := step.Step{
		Name: "etcd-start", Host: t.Name, Title: "start etcd", Changes: []step.Change{{Action: step.Create, What: "etcd.service"}},
		Requires: t.Conditions(step.EtcdInstalled, step.EtcdListed, step.KernelReady), Provides: t.Conditions(step.EtcdStarted),
		Run: func(ctx context.Context, job *step.Job) error {
			if s.Site.Founding {
				if err := job.DoScript(ctx, "etcd-begin", nil, "new", s.InitialMembers()); err != nil {
					return err
				}
			}
			return restart(ctx, job)
		},
	}
	up := step.Step{
		Name: "etcd-up", Host: t.Name, Title: "wait for etcd", Requires: t.Conditions(step.EtcdStarted, step.EtcdVoting), Provides: t.Conditions(step.EtcdUp),
		Run: func(ctx context.Context, job *step.Job) error {
			if err := awaitUp(ctx, job, t); err != nil {
				return err
			}
			return job.Do(ctx, `rm -f "$1"`, spec.EtcdStart)
		},
	}
	if s.Site.Founding {
		// Issue the control planes' client certificates before etcd starts.
		// An etcd that has data while no control plane has such a certificate is then known to belong to another cluster.
		begin.Requires, up.Requires = append(begin.Requires, step.EtcdInstalled), append(up.Requires, step.EtcdStarted)
	}
	return step.Plan{begin, up}
}

func running(t converge.Target, layout Layout, before []step.Condition) converge.Part {
	own := files(t)
	part := converge.Part{
		Name: spec.Etcd, Title: "set up etcd", Restarts: spec.Etcd, Disrupts: step.EtcdMember, Running: t.Seen.Health.Etcd, Unchecked: true,
		Programs: Programs(t), Files: layout(t, own[0], own[1]), Requires: append(before, step.EtcdInstalled.On(t.Name)), Provides: t.Conditions(step.EtcdUp),
		Activate: func(ctx context.Context, job *step.Job) error {
			if err := restart(ctx, job); err != nil {
				return err
			}
			if err := awaitUp(ctx, job, t); err != nil || !leavingV2(t) {
				return err
			}
			return awaitSnapshot(ctx, job, t)
		},
	}
	if t.Cluster.Etcd.LeavingDocker && t.EtcdLeavesDocker() {
		part.Title, part.Programs[0].Replaces = "take etcd out of Docker", "a container"
		part.Files = append(part.Files, own[0])
	}
	if part.Faults = converge.ServiceFaults(t, spec.Etcd); len(part.Faults) == 0 && !part.Running {
		part.Faults = []step.Change{converge.Fault("etcd does not answer")}
	}
	if part.Running {
		part.Before = snapshot(t).Run
	}
	return part
}

// PlanRestart is the step that has a member which is a service read files that were rewritten. With no reason, it is planned only if the host owes it.
func PlanRestart(t converge.Target, reason string) step.Plan {
	if !t.Cluster.Etcd.OnHost || !t.Etcd {
		return nil
	}
	return converge.Part{
		Name: spec.EtcdRestart, Title: "restart etcd", Restarts: spec.Etcd, Disrupts: step.EtcdMember, Unchecked: true, Faults: converge.Why(reason),
		Requires: t.Conditions(step.Renewed, step.EtcdInstalled), Provides: t.Conditions(step.EtcdUp),
		Activate: func(ctx context.Context, job *step.Job) error {
			if err := restart(ctx, job); err != nil {
				return err
			}
			return awaitUp(ctx, job, t)
		},
	}.Plan(t).InOwnOrder()
}

// InTurns orders the steps that plan gives for the members' hosts. Those that are down go first and together, since they may need each other
// for a quorum. The others follow one at a time.
func InTurns(s converge.Scope, plan func(converge.Target) step.Plan) (all step.Plan) {
	healthy := func(t converge.Target) bool { return t.Seen.Health.Etcd }
	var before []step.Condition
	for _, t := range slices.Concat(lists.Reject(s.EtcdTargets(), healthy), lists.Filter(s.EtcdTargets(), healthy)) {
		steps, done := plan(t), step.Condition{State: "member's turn over", Host: t.Name}
		for i := range steps {
			steps[i].Provides = append(slices.Clone(steps[i].Provides), done)
		}
		if healthy(t) {
			steps.Require(before...)
		}
		all, before = append(all, steps...), append(before, done)
	}
	return all.InOwnOrder()
}

func restart(ctx context.Context, job *step.Job) error { return job.DoScript(ctx, "restart-etcd", nil) }

func awaitUp(ctx context.Context, job *step.Job, t converge.Target) error {
	lookedAt := time.Now()
	err := job.Wait(ctx, spec.Etcd, upLimit, func(ctx context.Context) error {
		err := t.EtcdHealthy(ctx, job)
		if err != nil && time.Since(lookedAt) > 2*time.Second {
			if lookedAt = time.Now(); job.Crashes(ctx, spec.Etcd) >= 3 {
				return step.Hopeless(errors.New("it exits soon after it starts"))
			}
		}
		return err
	})
	if !step.Failed(ctx, err) {
		return err
	}
	return &fail.Problem{
		ID: "etcd-down", Cause: "etcd does not come up: " + err.Error(), Detail: job.Journal(ctx, spec.Etcd), Err: err,
		Next: "Correct what its log above names, then run the same command again.",
	}
}
