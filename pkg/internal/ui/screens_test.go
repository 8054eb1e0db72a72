package ui_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/planner"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func TestPlanShowsEqualStepsOnceAndItsDiffsOnRequest(t *testing.T) {
	edit := func(host, diff string) step.Step {
		return step.Step{Host: host, Title: "set up", Restarts: "it", Changes: []step.Change{{Action: step.Update, What: "/file", Diff: diff}}}
	}
	proposal := &engine.Proposal{}
	same(t, ui.Steps(proposal, ui.Full, 0), "Nothing to do.\n")
	proposal.Plan(converge.Scope{Cluster: &spec.Cluster{}, Site: &facts.Site{}}, planner.Work{Unchecked: true, Steps: step.Plan{
		{Title: "tidy", Cleanup: true}, edit("w1", "-a\n+b\n"), edit("w2", "-c\n+b\n"), edit("w3", "-a\n+b\n"),
	}})
	same(t, ui.Steps(proposal, ui.Full, 0), `w1, w3: set up (restarts it)
  ~ /file
      -a
      +b
w2: set up (restarts it)
  ~ /file
      -c
      +b
cluster: tidy
`)
	same(t, ui.Steps(proposal, ui.Brief, 0), "w1, w2, w3: set up (restarts it)\n  ~ /file\ncluster: tidy\n")
	same(t, ui.Total(proposal), "Plan "+proposal.Hash()+": 4 steps on 3 hosts.\n")
}

func TestACommandIsShownWholeButForItsSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"poweroff":                     "poweroff",
		"login hunter2":                "login ********",
		"DB_PASSWORD='a b' migrate":    "DB_PASSWORD=******** migrate",
		"tool --api-token abc --force": "tool --api-token ******** --force",
		`curl -H "Authorization: Bearer abc" -u me:pw x`: `curl -H "Authorization: Bearer ********" -u me:******** x`,
		"ipmitool -U admin -P pw power off":              "ipmitool -U admin -P ******** power off",
		"mysql -uroot -ppw db":                           "mysql -uroot -p******** db",
		"token=$(rm -rf /data)":                          "token=$(rm -rf /data)",
		"token=x;rm -rf /data":                           "token=********;rm -rf /data",
		`echo "token='"; rm -rf /data; echo "'"`:         `echo "token='"; rm -rf /data; echo "'"`,
		"rm -rf /data \r\x1b[2Kuptime":                   `rm -rf /data \r\x1b[2Kuptime`,
	} {
		impact := redactor.Impact(engine.Impact{Commands: []engine.SiteCommand{{Command: step.Command{Text: text}}}})
		if screen := ui.Impact(impact, "cluster-1", 0, false); !strings.Contains(screen, "Runs as root: "+want+"\n") {
			t.Errorf("%q is not shown as %q:\n%s", text, want, screen)
		}
	}
}

func fitsAScreen(t *testing.T, text string, parts ...string) {
	t.Helper()
	lines := strings.Split(text, "\n")
	if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
		t.Errorf("this does not fit 80 by 24:\n%s", text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func longNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("k8s-production-worker-%03d.site.example", i))
	}
	return names
}

func TestTheSummaryOfALargePlanFitsAScreen(t *testing.T) {
	names := longNames(500)
	impact := engine.Impact{
		Cluster: "production", Changes: names, Stops: names, Irreversible: names, WayBack: "none", Seconds: 30000,
		Drains: engine.Interruption{Hosts: names, AtOnce: 100}, Restarts: []engine.Interruption{{What: "the kubelet", Hosts: names, AtOnce: 1}},
	}
	fitsAScreen(t, ui.Impact(impact, "cluster-1", 80, false), "500 nodes, up to 100 at once", "the kubelet on 500 nodes, one at a time", "more, which -v shows", "about 8 hours")
	same(t, fmt.Sprint(strings.Count(ui.Impact(impact, "cluster-1", 80, true), names[499])), "3")
}

func TestTheStatusOfFiveHundredNodesFitsAScreen(t *testing.T) {
	status := &op.Status{Installed: true, SiteName: "production", Next: "`kubejet doctor`"}
	for i, name := range longNames(500) {
		node := op.NodeStatus{Name: name, Role: "control-plane,worker", Address: "192.168.100.100", State: "Ready", Version: "v1.34.3"}
		if i%50 == 49 {
			node.State, node.Troubles = "NotReady", []string{"the kubelet is not running"}
		}
		status.Nodes, status.Mending = append(status.Nodes, node), append(status.Mending, step.Step{Host: name, Title: "set up the kubelet"})
	}
	fitsAScreen(t, ui.Status(status, 80, false), "490 Ready v1.34.3, 10 NotReady v1.34.3", "worker-049", "NOT WELL", "the kubelet is not running")
	same(t, fmt.Sprint(strings.Count(ui.Status(status, 80, true), " Ready ")), "490")
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	const text = "Error [x]: it broke\n  Next: Mend it."
	t.Setenv("NO_COLOR", "")
	same(t, ui.Colour(text, 0), text)
	same(t, ui.Colour(text, 80), "\x1b[31mError [x]: it broke\x1b[0m\n  Next: Mend it.")
	t.Setenv("NO_COLOR", "1")
	same(t, ui.Colour(text, 80), text)
}

// The first stage is a quarter of the operation, and runs at the usual pace.
func TestProgressCoversAllStagesAndMovesThroughAWait(t *testing.T) {
	for width, parts := range map[int][]string{
		80: {" 25% ", "1:00, ~3 min left  planning the next stage", "1:20, ", "1:21, ", "left  cp1: waiting for the API server"},
		0:  {"25% done after 1:3", "left. cp1: waiting for the API server\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			console := &ui.Console{Out: &out, Log: io.Discard, Width: width, Redactor: redactor}
			console.Emit(event.Event{Kind: event.Began, Total: 1, Usual: 4 * time.Minute})
			console.Emit(event.Event{Kind: event.Started, Step: "first", Text: "the first"})
			time.Sleep(time.Minute)
			console.Emit(event.Event{Kind: event.Done, Step: "first", Usual: time.Minute})
			console.Emit(event.Event{Kind: event.Ended})
			console.Emit(event.Event{Kind: event.Began, Total: 1, Usual: 3 * time.Minute})
			console.Emit(event.Event{Kind: event.Started, Host: "cp1", Step: "second", Text: "the second"})
			console.Emit(event.Event{Kind: event.Waiting, Host: "cp1", Step: "second", Text: "the API server"})
			time.Sleep(35 * time.Second)
			console.Emit(event.Event{Kind: event.Over})
			shown := out.String()
			time.Sleep(time.Minute)
			same(t, out.String(), shown)
			for _, part := range parts {
				if !strings.Contains(shown, part) {
					t.Errorf("at width %d, %q is missing from %q", width, part, shown)
				}
			}
		})
	}
}

func TestAStepThatHangsLeavesNoEstimate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		console := &ui.Console{Out: &out, Log: io.Discard, Redactor: redactor}
		console.Emit(event.Event{Kind: event.Began, Total: 1, Usual: 5 * time.Second})
		console.Emit(event.Event{Kind: event.Started, Step: "stuck", Text: "hang"})
		time.Sleep(125 * time.Second)
		console.Emit(event.Event{Kind: event.Over})
		if shown := out.String(); !strings.Contains(shown, " left. cluster: hang") || !strings.HasSuffix(shown, "0% done after 2:00. cluster: hang\n") {
			t.Error(shown)
		}
	})
}
