package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

var redactor = &ui.Redactor{Secrets: func() []string { return []string{"hunter2", "hunter2-longer", `a"<b>\c`, "22", "cause"} }}

func same(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRedactText(t *testing.T) {
	for text, want := range map[string]string{
		"sudo: hunter2: not found":          "sudo: ********: not found",
		"hunter2-longer and hunter2":        "******** and ********",
		"https://mirror/a?v=1&token=hush":   "https://mirror/a?v=1&token=********",
		"port 22":                           "port 22",
		"GET https://me:p@ss@mirror/a@b":    "GET https://me:********@mirror/a@b",
		"https://mirror:5000/etcd@sha256:1": "https://mirror:5000/etcd@sha256:1",
		"--token abcdef.0123456789abcdef":   "--token abcdef.********",
	} {
		same(t, redactor.Text(text), want)
	}
}

func TestRedactSeesThroughWrappingAndIndenting(t *testing.T) {
	redactor := &ui.Redactor{Secrets: func() []string { return []string{"correct horse (battery)", "first-line\nsecond-line\n"} }}
	problem := &fail.Problem{Cause: "sudo said correct horse (battery)", Detail: "first-line\nsecond-line\nis no key"}
	same(t, redactor.Text(ui.Problems("Error", []*fail.Problem{problem}, 30)), "Error: sudo said ********\n    ********\n    is no key")
}

func TestRedactJSONSeesThroughEscapesAndKeepsKeys(t *testing.T) {
	same(t, string(redactor.JSON([]byte(`{"cause": "said a\"\u003cb\u003e\\c", "list": ["hunter2", 22]}`))), `{"cause": "said ********", "list": ["********", 22]}`)
}

func TestConsoleLogsAllAndShowsNoSecret(t *testing.T) {
	for _, width := range []int{0, 80} {
		var out, log strings.Builder
		console := &ui.Console{Out: &out, Log: &log, Width: width, Redactor: redactor}
		for _, each := range []event.Event{
			{Kind: event.Began, Total: 1},
			{Kind: event.Started, Host: "w1", Step: "join", Text: "join the cluster"},
			{Kind: event.Debug, Host: "w1", Text: "ran with hunter2"},
			{Kind: event.Warning, Problem: &fail.Problem{Cause: "hunter2 was refused"}},
			{Kind: event.Failed, Host: "w1", Step: "join"},
			{Kind: event.Ended},
		} {
			console.Emit(each)
		}
		for text, want := range map[string][2]bool{
			"hunter2": {false, false}, "ran with ********": {false, true}, "Warning: ******** was refused": {true, true}, "w1 join: failed": {true, true},
		} {
			if got := [2]bool{strings.Contains(out.String(), text), strings.Contains(log.String(), text)}; got != want {
				t.Errorf("at width %d, %q is on the terminal and in the log: %v, want %v", width, text, got, want)
			}
		}
		if width == 0 && strings.ContainsAny(out.String(), "\r\x1b") {
			t.Errorf("control characters off a terminal: %q", out.String())
		}
	}
}

func TestAnItemInProgressIsShownByName(t *testing.T) {
	for width, want := range map[int]string{0: " pause:3.10: started\n", 80: "pause:3.10"} {
		var out, log strings.Builder
		console := &ui.Console{Out: &out, Log: &log, Width: width, Redactor: redactor}
		console.Emit(event.Event{Kind: event.Began, Total: 2})
		console.Emit(event.Event{Kind: event.Started, Step: "pause:3.10"})
		console.Emit(event.Event{Kind: event.Note, Text: "the bar is drawn anew below this"})
		console.Emit(event.Event{Kind: event.Ended})
		if !strings.Contains(out.String(), want) {
			t.Errorf("at width %d: got %q, want %q in it", width, out.String(), want)
		}
	}
}

func TestProblemsAreGatheredByHost(t *testing.T) {
	lacks := func(host string) *fail.Problem {
		return &fail.Problem{ID: "missing-tools", Host: host, Cause: "it lacks tar", Detail: "one\ntwo", Next: "Install it."}
	}
	same(t, ui.Problems("Error", []*fail.Problem{lacks("w1"), {Where: "hosts:3", Cause: "a typo"}, lacks("w2")}, 0),
		"Error [missing-tools]: w1, w2: it lacks tar\n    one\n    two\n  Next: Install it.\nError: hosts:3: a typo")
}

func TestTwoHundredHostsFitOnAScreen(t *testing.T) {
	var out, log strings.Builder
	console := &ui.Console{Out: &out, Log: &log, Width: 100, Redactor: &ui.Redactor{}}
	everywhere := func(e event.Event) {
		for i := range 200 {
			e.Host = fmt.Sprint("w", i+1)
			console.Emit(e)
		}
	}
	everywhere(event.Event{Kind: event.Note, Text: "recorded the new host key"})
	console.Emit(event.Event{Kind: event.Note, Host: "w7", Text: "the connection has dropped"})
	console.Emit(event.Event{Kind: event.Began, Total: 200})
	everywhere(event.Event{Kind: event.Started, Step: "images", Text: "pull images"})
	everywhere(event.Event{Kind: event.Done, Step: "images"})
	console.Emit(event.Event{Kind: event.Ended})
	for _, wanted := range []string{"More hosts report the same", "w7: the connection has dropped", "w1 and 199 more: pull images"} {
		if !strings.Contains(out.String(), wanted) {
			t.Errorf("%q is not shown", wanted)
		}
	}
	same(t, fmt.Sprint(strings.Count(out.String(), "\n"), " lines, ", strings.Count(log.String(), "host key"), " keys logged"), "12 lines, 200 keys logged")
}
