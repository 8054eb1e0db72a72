package cli

import (
	"errors"
	"fmt"

	"github.com/kubejet/kubejet/pkg/internal/component/access"
	"github.com/kubejet/kubejet/pkg/internal/component/addons"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/manual"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
	"github.com/kubejet/kubejet/pkg/internal/supply"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// report is the document of -o json. Its fields are a contract with scripts, described in docs/commands.md and docs/schemas.
type report struct {
	Command  string `json:"command,omitempty"`
	OK       bool   `json:"ok"`
	ExitCode int    `json:"exit_code"`
	*planReport
	*statusReport
	*versionReport
	*doctorReport
	Inventory    *inventorySummary   `json:"inventory,omitempty"`
	Verdicts     *verdicts           `json:"verdicts,omitempty"`
	Files        []string            `json:"files,omitempty"`
	Backup       *backupReport       `json:"backup,omitempty"`
	Bundle       *bundleReport       `json:"bundle,omitempty"`
	Mirror       []supply.MirrorItem `json:"mirror,omitempty"`
	Catalogue    []addedRelease      `json:"catalogue,omitempty"`
	Certificates []op.Certificate    `json:"certificates,omitempty"`
	Addons       []addons.Row        `json:"addons,omitzero"`
	Etcd         *op.EtcdStatus      `json:"etcd,omitempty"`
	Access       []access.Grant      `json:"access,omitzero"`
	History      []engine.PastRun    `json:"history,omitzero"`
	Kubeconfig   string              `json:"kubeconfig,omitempty"`
	Server       string              `json:"server,omitempty"`
	ContentHash  string              `json:"content_hash,omitempty"`
	Explanation  []manual.Entry      `json:"explanation,omitempty"`
	Timings      []ui.Stretch        `json:"timings,omitempty"`
	Warnings     []*fail.Problem     `json:"warnings"`
	Errors       []*fail.Problem     `json:"errors"`
	Log          string              `json:"log,omitempty"`

	// own, if set, is printed instead of this report, for a command whose JSON must match another tool's.
	own any
	// identity names the cluster for the doctor's metrics.
	identity string
	// pending gives exit code 4 without an error.
	pending bool
	// revealing is set when the user has asked for secrets.
	revealing bool
}

type statusReport struct {
	Cluster *op.Status `json:"cluster"`
}

type planReport struct {
	Identity string       `json:"identity,omitempty"`
	Hash     string       `json:"plan_hash"`
	Steps    []stepReport `json:"steps"`
	// Then are the stages that follow the steps of the plan.
	Then []string `json:"then,omitempty"`
	// Impact is left out when there is nothing to do.
	Impact  *engine.Impact `json:"impact,omitempty"`
	Changed bool           `json:"changed"`
	Notes   []string       `json:"notes,omitempty"`
}

type stepReport struct {
	step.Step
	// Result is empty for a step that was only planned.
	Result  event.Kind `json:"result,omitempty"`
	Seconds float64    `json:"seconds,omitempty"`
}

func (a *app) newPlanReport(result engine.Result) *planReport {
	report := &planReport{Identity: result.Identity, Hash: result.Hash(), Steps: []stepReport{}, Then: result.Outlook()}
	if !result.Idle() {
		report.Impact = new(a.redactor.Impact(result.Impact()))
	}
	steps := result.Steps()
	if result.Outcomes != nil {
		steps = result.Ran
	}
	for i, each := range steps {
		entry := stepReport{Step: each}
		if result.Outcomes != nil {
			entry.Result, entry.Seconds = result.Outcomes[i].Result, float64(result.Outcomes[i].Took.Milliseconds())/1000
			report.Changed = report.Changed || entry.Result != event.Skipped
		}
		report.Steps = append(report.Steps, entry)
	}
	return report
}

// say prints a command's result. With -o json or -o prometheus, standard output belongs to the document.
func (a *app) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	a.record(text)
	a.show(text)
}

func (a *app) record(text string) {
	if a.log != nil {
		fmt.Fprint(a.log, a.redactor.Text(text))
	}
}

func (a *app) show(text string) {
	if a.format != jsonFormat && a.format != prometheusFormat {
		fmt.Fprint(a.streams.Out, ui.Colour(a.redactor.Text(text), width(a.streams.Out)))
	}
}

// finish prints the errors once, and the JSON document if one was asked for.
func (a *app) finish(err error) int {
	a.endTiming()
	if !fail.Is(err, "output-failed") {
		err = errors.Join(err, a.writes.err())
	}
	code := fail.ExitCode(err)
	if code == 0 && a.report.pending {
		code = int(fail.Pending)
	}
	problems := fail.Distinct(fail.List(err))
	if len(problems) > 0 {
		a.printProblems(problems, fail.Kind(code))
	}
	if a.log != nil {
		fmt.Fprintf(a.log, "exit code %d\n", code)
		a.log.Close()
	}
	if a.format == prometheusFormat && a.started && a.writeMetrics(len(problems) == 0) != nil {
		return max(code, int(fail.Midway))
	}
	if a.format != jsonFormat || !a.started && err == nil {
		return code
	}
	a.report.OK, a.report.ExitCode = len(problems) == 0, code
	a.report.Errors, a.report.Warnings = append([]*fail.Problem{}, problems...), append([]*fail.Problem{}, a.report.Warnings...)
	document := render.JSON(a.report)
	if a.report.own != nil && err == nil {
		document = render.JSON(a.report.own)
	}
	if !a.report.revealing {
		document = a.redactor.JSON(document)
	}
	if _, err := a.streams.Out.Write(document); err != nil {
		return max(code, int(fail.Midway))
	}
	return code
}

func (a *app) printProblems(problems []*fail.Problem, kind fail.Kind) {
	label := "Error"
	if kind == fail.Paused || kind == fail.Pending {
		label = "Not finished"
	}
	shown := make([]*fail.Problem, len(problems))
	for i, problem := range problems {
		shown[i] = a.withTypeable(problem)
	}
	text := a.redactor.Text(ui.Problems(label, shown, width(a.streams.Err))) + "\n"
	if id := problems[0].ID; len(manual.Explain(id)) > 0 {
		text += "More: kubejet explain " + id + "\n"
	}
	if a.log != nil {
		fmt.Fprint(a.log, text)
		if a.report.planReport == nil || !a.report.Changed {
			text += "Nothing was changed. "
		}
		text += "Log: " + a.log.Name() + "\n"
	}
	fmt.Fprint(a.streams.Err, ui.Colour(text, width(a.streams.Err)))
}
