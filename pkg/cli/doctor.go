package cli

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

type doctorReport struct {
	Findings []doctor.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	var options changeFlags
	var fix bool
	var archive string
	command := &cobra.Command{
		Use: "doctor", Args: cobra.NoArgs, Annotations: withMetrics,
		Short:   "Find and explain faults, also with the API down",
		Long:    "Find and explain faults, root causes first. It exits 4 if there is one.\nWithout --fix it changes nothing; it starts a trial pod on each node for a moment.",
		Example: "  kubejet doctor -i mycluster\n  kubejet doctor -i mycluster --fix\n  kubejet doctor -i mycluster --report report.tar.gz",
		RunE: a.connected(func(ctx context.Context, c engine.Command, _ []string) error {
			looking, cancel := a.interruptible(ctx)
			defer cancel()
			diagnosis, err := op.Examine(looking, c)
			if err != nil {
				return err
			}
			a.showFindings(diagnosis)
			if archive != "" {
				err = a.writeReport(archive, op.Evidence(looking, c, diagnosis))
			}
			if err != nil || !fix {
				return err
			}
			return a.repair(ctx, looking, c, diagnosis, options)
		}),
	}
	options.register(command)
	command.Flags().BoolVar(&fix, "fix", false, "repair what is safe to, after showing the plan")
	command.Flags().StringVar(&archive, "report", "", "also write a `file` of logs and state, with no secret, for the third line")
	return command
}

func (a *app) showFindings(diagnosis *op.Diagnosis) {
	a.report.doctorReport = &doctorReport{append([]doctor.Finding{}, diagnosis.Findings...)}
	a.report.pending, a.report.identity = doctor.Faults(diagnosis.Findings) > 0, diagnosis.Site.Identity()
	shown, columns := slices.Clone(diagnosis.Findings), width(a.streams.Out)
	for i := range shown {
		shown[i].Next = typeable(shown[i].Next, a.sources, columns)
	}
	a.say("%s", ui.Findings(shown, columns))
	for _, name := range diagnosis.Site.Away() {
		a.say("%s\n", ui.Wrap(name+" was not examined, since it is in maintenance: "+diagnosis.Site.Maintenance(name).Reason, columns))
	}
}

// repair runs the doctor's repairs, and repeats while a repair reveals further faults, as happens when the API comes back.
func (a *app) repair(ctx, looking context.Context, c engine.Command, diagnosis *op.Diagnosis, options changeFlags) error {
	var tried []doctor.Repairs
	for {
		repairs := doctor.RepairsOf(diagnosis.Findings)
		if len(repairs) == 0 || slices.ContainsFunc(tried, func(earlier doctor.Repairs) bool { return reflect.DeepEqual(earlier, repairs) }) {
			break
		}
		tried = append(tried, repairs)
		earlier := a.report.planReport
		err := a.change(ctx, c, op.Repair{Repairs: repairs}, options, a.confirmation(ctx))
		changed := a.report.planReport != earlier && a.report.Changed
		if earlier != nil && earlier != a.report.planReport {
			a.report.Steps, a.report.Changed = append(earlier.Steps, a.report.Steps...), true
		}
		if err != nil || options.dryRun {
			return err
		} else if !changed {
			break
		}
		if diagnosis, err = op.Reexamine(looking, c, diagnosis); err != nil {
			return err
		}
		if a.showFindings(diagnosis); options.expectPlan != "" {
			return nil
		}
	}
	if a.report.pending {
		a.say("--fix has no safe repair for what is left.\n")
	}
	return nil
}

func (a *app) writeReport(path string, texts map[string]string) error {
	texts["findings.txt"] = ui.Findings(a.report.Findings, 0)
	for name, text := range texts {
		texts[name] = a.redactor.Text(text)
	}
	texts["findings.json"] = string(a.redactor.JSON(render.JSON(struct {
		*versionReport
		*doctorReport
	}{buildVersion(), a.report.doctorReport})))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fileExists(path + " exists")
	} else if err != nil {
		return unwritable("report", err)
	}
	packed := gzip.NewWriter(file)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if err = archive.WriteHeader(&tar.Header{Name: "kubejet-report/" + name, Mode: 0o600, Size: int64(len(texts[name])), ModTime: a.began}); err == nil {
			_, err = archive.Write([]byte(texts[name]))
		}
	}
	if err = errors.Join(err, archive.Close(), packed.Close(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	a.report.Files = []string{path}
	a.say("Wrote %s.\n", path)
	return nil
}
