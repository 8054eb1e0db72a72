package converge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

func member(files map[string]string) Target {
	seen := &facts.Host{Stage: facts.Member, Files: map[string]facts.File{}, Pending: map[string]bool{}, Present: map[string]bool{spec.KubeletConf: true, spec.CACert: true}}
	for path, content := range files {
		seen.Files[path] = facts.File{Content: []byte(content), Mode: 0o644}
	}
	return Target{Node: &spec.Node{Machine: &spec.Machine{Name: "w1"}}, Seen: seen, Cluster: &spec.Cluster{}, Site: &facts.Site{}}
}

func TestABadChangeIsPutBack(t *testing.T) {
	crash := errors.New("unknown flag")
	for _, test := range []struct {
		name                  string
		stopped, down, killed bool
		withNew, withOld      error
		id, ran               string
	}{
		{name: "a good one", ran: "change commit"},
		{name: "a bad one", withNew: crash, id: "rolled-back", ran: "change roll-back commit"},
		{name: "after a signal", stopped: true, withNew: crash, id: "rolled-back", ran: "change roll-back commit"},
		{name: "after a kill", down: true, killed: true, withNew: crash, id: "rolled-back", ran: "change roll-back commit"},
		{name: "what was down anyway", down: true, withNew: crash, ran: "change"},
		{name: "a host that is lost", withNew: remote.ErrLost, ran: "change"},
		{name: "the old files fail too", withNew: crash, withOld: crash, id: "rollback-failed", ran: "change roll-back"},
	} {
		synctest.Test(t, func(t *testing.T) {
			host, target, stopping := fake.NewHost("w1").On("change roll-back commit", fake.Says("")), member(nil), make(chan struct{})
			if target.Seen.Pending["kubelet"] = test.killed; test.stopped {
				time.AfterFunc(time.Second, func() { close(stopping) })
			}
			part := Part{Name: "kubelet", Restarts: "the kubelet", Running: !test.down, Files: []File{{Path: "/etc/flags"}}}
			part.Activate = func(ctx context.Context, job *step.Job) error {
				return job.Wait(ctx, "the kubelet", time.Minute, func(context.Context) error {
					return map[bool]error{false: test.withNew, true: test.withOld}[slices.Contains(host.Ran(), "roll-back")]
				})
			}
			planned := part.Plan(target)[0]
			err := planned.Run(t.Context(), &step.Job{Env: step.Env{Emit: func(event.Event) {}}, Step: &planned, Host: host, Stopping: stopping})
			if ran := strings.Join(host.Ran(), " "); ran != test.ran || (err == nil) != (test.withNew == nil) || test.id != "" && !fail.Is(err, test.id) {
				t.Errorf("%s: ran %q, and ended with %v", test.name, ran, err)
			}
		})
	}
}

func TestAHandEditIsKeptOrRefused(t *testing.T) {
	const path, written = "/etc/config", "a: 1\nb: 1\nc: 1\nd: 1\n"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(written) }
	for _, test := range []struct {
		name, wanted, result string
		keep                 bool
	}{
		{"apply", written, written, false},
		{"another command", written, edit("a: 1", "a: 2"), true},
		{"one that changes another line", edit("d: 1", "d: 3"), edit("a: 1", "a: 2", "d: 1", "d: 3"), true},
		{"one that changes the same line", edit("a: 1", "a: 3"), "", true},
	} {
		target := member(map[string]string{path: edit("a: 1", "a: 2"), writtenDir + path: written})
		target.Cluster.Run.KeepEdits = test.keep
		file, conflict := File{Path: path, Content: []byte(test.wanted)}.withEdits(target)
		if fail.Is(conflict, HandEditID) != (test.result == "") || conflict == nil && string(file.Content) != test.result {
			t.Errorf("%s: got %q and %v", test.name, file.Content, conflict)
		}
	}
}
