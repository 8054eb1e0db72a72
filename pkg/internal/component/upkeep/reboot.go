package upkeep

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// RebootCommand is the name of `kubejet node reboot` in a Node's annotations.
const RebootCommand = "node reboot"

const (
	// rebootFile replaces the annotation spec.RebootNote on a dedicated etcd host, which has no Node.
	rebootFile = spec.StateDir + "/reboot"
	// marking is the first host's reboot note while MarkForReboot writes the other hosts' notes. It shows that the marking is incomplete.
	marking = "marking"
	// bootLimit allows for a server's firmware and a disk check.
	bootLimit  = 30 * time.Minute
	startLimit = 10 * time.Minute
	// commandPatience is for the site's own commands, which may patch a whole system or move its data.
	commandPatience = 6 * time.Hour
)

// rebootNote returns the host's pending reboot request and, once the request's command has run, the id of the boot in which it ran.
func rebootNote(t converge.Target) (request, boot string) {
	request, boot, _ = strings.Cut(strings.TrimSpace(t.Note(spec.RebootNote)+t.Seen.Text(rebootFile)), " ")
	return request, boot
}

func setRebootNote(ctx context.Context, job *step.Job, t converge.Target, note string) error {
	if t.Dedicated() {
		return job.On(t.Name).Do(ctx, `printf '%s\n' "$2" >"$1"; sync "$1"`, rebootFile, note)
	}
	return converge.Annotate(ctx, job, t.Name, spec.RebootNote, note)
}

// AwaitReboot returns the hosts that an earlier run of the same request marked and did not finish. It is empty if the request is new.
func AwaitReboot(hosts []converge.Target, request string) map[string]bool {
	left := map[string]bool{}
	for _, t := range hosts {
		switch noted, _ := rebootNote(t); noted {
		case marking:
			return nil
		case request:
			left[t.Name] = true
		}
	}
	return left
}

// MarkForReboot is the step that notes a request on all its hosts before the first goes down.
func MarkForReboot(hosts []converge.Target, request string) step.Step {
	return step.Step{
		Name: "mark", Title: "note on each node that its reboot is pending",
		Run: func(ctx context.Context, job *step.Job) error {
			err := setRebootNote(ctx, job, hosts[0], marking)
			for i := len(hosts) - 1; i >= 0 && err == nil; i-- {
				err = setRebootNote(ctx, job, hosts[i], request)
			}
			return err
		},
	}
}

// Reboot is the steps that run the site's command on a drained host and restart the host. It skips what an interrupted run has already done.
func Reboot(t converge.Target, command string) (plan step.Plan) {
	request, boot := rebootNote(t)
	ran := step.Condition{State: "command run"}.On(t.Name)
	if command != "" && boot == "" {
		plan = append(plan, step.Step{
			Name: "run", Host: t.Name, Title: "run the command of --run", Requires: t.Conditions(step.Drained), Provides: []step.Condition{ran},
			Effect: step.Effect{Commands: []step.Command{{Text: command}}},
			Run:    func(ctx context.Context, job *step.Job) error { return runCommand(ctx, job, command) },
		})
	}
	reboot := step.Step{
		Name: "reboot", Host: t.Name, Title: "reboot", Restarts: "the operating system", Disrupts: step.Host, Requires: append(t.Conditions(step.Drained), ran),
		Provides: t.Conditions(step.Changed, step.KubeletSettled, step.APIReachable),
	}
	if t.ControlPlane || t.RunsEtcd() {
		reboot.Provides = append(reboot.Provides, step.APIUp)
	}
	reboot.Run = func(ctx context.Context, job *step.Job) error {
		job = job.Finishing()
		now, err := bootID(ctx, job)
		if err == nil && (boot == "" || boot == now) {
			if err = setRebootNote(ctx, job, t, request+" "+now); err == nil {
				now, err = restart(ctx, job, now)
			}
		}
		if err != nil {
			return err
		}
		return awaitServices(ctx, job, t, now)
	}
	return append(plan, reboot)
}

func runCommand(ctx context.Context, job *step.Job, command string) error {
	err := job.Patient(commandPatience).DoScript(ctx, "run-command", strings.NewReader(command))
	exit, failed := errors.AsType[*remote.ExitError](err)
	if !failed {
		return err
	}
	return &fail.Problem{
		ID: "command-failed", Cause: "the command of --run failed, so the host was not rebooted", Detail: strings.TrimSpace(exit.Stderr),
		Next: "Correct that, then run the same command again.",
	}
}

func bootID(ctx context.Context, job *step.Job) (string, error) {
	ctx, cancel := step.Attempt(ctx, 10*time.Second)
	defer cancel()
	out, err := job.Shell(ctx, "cat /proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(out), err
}

func restart(ctx context.Context, job *step.Job, before string) (now string, err error) {
	job.Lock.Drop(job.Step.Host)
	// The delay lets this command end before its connection does.
	if err := job.Do(ctx, "systemd-run -q --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot"); err != nil && !remote.IsLost(err) {
		return "", err
	}
	err = job.Wait(ctx, "the host to come back", bootLimit, func(ctx context.Context) (err error) {
		if now, err = bootID(ctx, job); err == nil && now == before {
			err = errors.New("it has not gone down yet")
		}
		return err
	})
	if step.TimedOut(err) {
		return "", &fail.Problem{ID: "host-not-back", Cause: err.Error(), Next: "Look at its console. Once it is up, run the same command again."}
	} else if err != nil {
		return "", err
	}
	return now, job.Lock.Take(ctx, job.Host)
}

// awaitServices waits for the host's etcd, API access and kubelet after a reboot. It trusts the Node's status only once that shows the new boot id.
func awaitServices(ctx context.Context, job *step.Job, t converge.Target, boot string) error {
	err := job.Wait(ctx, "its services to start", startLimit, func(ctx context.Context) (errs error) {
		if t.RunsEtcd() {
			errs = t.EtcdHealthy(ctx, job)
		}
		if url := configfile.ReadyURL(t.APIEndpoint); t.ControlPlane {
			errs = errors.Join(errs, job.Healthy(ctx, url))
		} else if !t.Dedicated() {
			errs = errors.Join(errs, job.Answers(ctx, url))
		}
		return errs
	})
	if err == nil && !t.Dedicated() {
		err = job.WaitKube(ctx, "its kubelet to report", startLimit, func(ctx context.Context, client *kube.Client) error {
			node, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
			if err == nil && node.Status.NodeInfo.BootID != boot {
				err = errors.New("its Node still shows the boot before")
			} else if err == nil {
				client.DeleteShutDownDaemons(ctx, t.Name)
			}
			return err
		})
	}
	if !step.TimedOut(err) {
		return err
	}
	unit := "kubelet"
	if t.Dedicated() {
		unit = spec.Etcd
	}
	return &fail.Problem{
		ID: "not-back-in-service", Cause: err.Error(), Detail: job.Journal(ctx, unit),
		Next: "Run `kubejet apply --limit " + t.Name + "`, which mends what it can, then the same command again.",
	}
}
