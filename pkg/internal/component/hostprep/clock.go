package hostprep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// takesSettings reports whether this command may change a host's own services. On a member only apply does.
func takesSettings(t converge.Target) bool { return t.Fresh() || t.Cluster.Run.AllSettings }

func timeService(t converge.Target) converge.Part {
	part, unit := converge.Part{Name: "time", Title: "set the time service up", Unchecked: true}, t.Seen.TimeService()
	if !t.Time.Kept || unit == "" {
		return part
	}
	if !t.Seen.Units[unit].Active {
		part.Faults = []step.Change{converge.Fault(unit + " is not running")}
	} else if t.Time.SetAtOnce && t.Seen.Blank() {
		// Each of these services steps the clock when it starts.
		part.Faults = []step.Change{converge.Fault("the clock is to be set before the host joins")}
	}
	if t.Time.Servers != nil && takesSettings(t) {
		part.Files = timeConfig(t, unit)
	}
	if t.Fresh() {
		part.Provides = t.Conditions(step.KernelReady)
	}
	part.Running = t.Seen.Units[unit].Active
	part.Activate = func(ctx context.Context, job *step.Job) error {
		// systemd reports success for a unit that it skips, as it does a time service in a container.
		skipped, err := job.Shell(ctx, `systemctl -q enable "$1"; systemctl restart "$1"; systemctl -q is-active "$1" || echo yes`, unit)
		if skipped != "" {
			job.Emit.Warn(&fail.Problem{
				ID: "time-service-skipped", Host: t.Name, Cause: "systemd does not start " + unit + " on this host, so ntp_enabled has no effect here",
				Next: "`systemctl status " + unit + "` there says why. If the host is a container, keep the time on the machine that runs it, and set ntp_enabled: false.",
			})
		}
		return err
	}
	return part
}

// timeConfig is the config of the host's time service, with the inventory's servers in the place of its own.
func timeConfig(t converge.Target, unit string) []converge.File {
	// chrony's distributions name it differently, and so do ntpd's.
	paths, more := []string{"/etc/ntpsec/ntp.conf", "/etc/ntp.conf"}, t.Time.NTPLines
	always := "tinker panic 0"
	switch {
	case unit == "systemd-timesyncd.service":
		names := lists.Map(t.Time.Servers, func(server string) string { return strings.Fields(server)[0] })
		content := render.Heading + "[Time]\nNTP=\nNTP=" + strings.Join(names, " ") + "\n"
		return []converge.File{{Path: "/etc/systemd/timesyncd.conf.d/kubejet.conf", Content: []byte(content)}}
	case strings.HasPrefix(unit, "chrony"):
		paths, more, always = []string{"/etc/chrony/chrony.conf", "/etc/chrony.conf"}, nil, "makestep 1.0 -1"
	}
	path, found := lists.Find(paths, func(path string) bool { return t.Seen.Text(path) != "" })
	if !found {
		path = paths[1]
	}
	if t.Time.AlwaysStep {
		more = append(slices.Clone(more), always)
	}
	text := withTimeServers(t.Seen.Text(path), t.Time.Servers, more)
	if text == t.Seen.Text(path) {
		return nil
	}
	return []converge.File{{Path: path, Content: []byte(text), Amended: true}}
}

// withTimeServers gives a config of chrony or ntpd exactly these servers, and the further lines. All else in it stays.
func withTimeServers(config string, servers, more []string) string {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	missing, more := lists.Map(servers, words), lists.Map(more, words)
	replacesStep := slices.ContainsFunc(more, func(line string) bool { return strings.HasPrefix(line, "makestep ") })
	var kept strings.Builder
	for line := range strings.Lines(config) {
		directive, rest, _ := strings.Cut(words(line), " ")
		switch isServer := directive == "server" || directive == "pool"; {
		case isServer && slices.Contains(missing, rest):
			missing = lists.Except(missing, []string{rest})
		case slices.Contains(more, words(line)):
			more = lists.Except(more, []string{words(line)})
		case isServer, directive == "makestep" && replacesStep:
			continue
		}
		kept.WriteString(line)
	}
	added := append(lists.Map(missing, func(server string) string { return "server " + server }), more...)
	return withLines(kept.String(), added)
}

// withLines adds lines to the end of a file's text.
func withLines(text string, lines []string) string {
	if len(lines) == 0 {
		return text
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + strings.Join(lines, "\n") + "\n"
}

func timeZone(t converge.Target) converge.Part {
	part, wanted := converge.Part{Name: "time-zone", Title: "set the time zone", Unchecked: true}, t.Time.Zone
	if wanted == "" || !takesSettings(t) || strings.TrimPrefix(wanted, "Etc/") == strings.TrimPrefix(t.Seen.TimeZone, "Etc/") {
		return part
	}
	file := "/usr/share/zoneinfo/" + wanted
	part.Faults = []step.Change{{Action: step.Update, What: "the time zone to " + wanted}}
	part.Try = func(ctx context.Context, job *step.Job) error {
		found, err := job.Shell(ctx, `[ ! -f "$1" ] || echo yes`, file)
		if err != nil || found != "" {
			return err
		}
		return &fail.Problem{
			ID: "time-zone-unknown", Host: t.Name, Cause: fmt.Sprintf("ntp_timezone is %s, and the host has no file %s", wanted, file),
			Next: "Correct the name, or install the package tzdata.",
		}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		// Debian has the name in a second place.
		return job.Do(ctx, `ln -sfn "$1" /etc/localtime; [ ! -f /etc/timezone ] || echo "$2" >/etc/timezone`, file, wanted)
	}
	return part
}
