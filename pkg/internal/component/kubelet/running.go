package kubelet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file compares the kubelet that runs with the files that should have made it.

// OverriddenID is the ID of the problem that a flag of the site's own keeps a kubelet setting from taking effect.
const OverriddenID = "setting-overridden"

const findOverride = "Find where that comes from with `systemctl cat kubelet`, and take it out."

// Overridden names the fields of the kubelet's config for which the running one has a flag with another value, since a flag wins.
func Overridden(t converge.Target) *fail.Problem {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(t.KubeletSettings(), &fields) // it is empty if the inventory says nothing
	if len(t.Seen.Processes["kubelet"]) == 0 {
		return nil
	}
	var lines []string
	for name, value := range facts.Flags(t.Seen.Processes["kubelet"][0]) {
		// Skip the inventory's own flags, which override on purpose, and flags that kubejet wrote earlier and is about to remove.
		_, wanted := facts.Flags(t.Kubelet.Flags)[name]
		if _, written := writtenFlags(t)[name]; wanted || written && t.Site.Manages(facts.UnsetSettings) {
			continue
		}
		for field, setting := range fields {
			plain := !bytes.ContainsAny(setting, "{[")
			if plain && strings.EqualFold(field, strings.ReplaceAll(name, "-", "")) && !configfile.Same(string(setting), value) {
				lines = append(lines, fmt.Sprintf("%s is to be %s, and the kubelet runs with --%s=%s", field, setting, name, value))
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: OverriddenID, Host: t.Name, Cause: "a flag keeps a setting of its kubelet from taking effect",
		Detail: strings.Join(slices.Sorted(slices.Values(lines)), "\n"), Next: findOverride,
	}
}

// confirmFlags makes sure that the restarted kubelet has the inventory's flags. A drop-in of the site's may replace the whole command.
func confirmFlags(ctx context.Context, job *step.Job, t converge.Target) error {
	if len(t.Kubelet.Flags) == 0 {
		return nil
	}
	processes, err := probe.Processes(ctx, job.Host)
	if err != nil || len(processes["kubelet"]) == 0 {
		return err
	}
	running := facts.Flags(processes["kubelet"][0])
	for name, value := range facts.Flags(t.Kubelet.Flags) {
		// Skip flags with spaces, quotes or $, which systemd splits or expands, so that they cannot be compared.
		if !strings.ContainsAny(name+value, ` "'$`) && !configfile.Same(running[name], value) {
			return &fail.Problem{ID: OverriddenID, Cause: "the kubelet runs without the inventory's flag --" + name + ", since another file of its unit overrides it", Next: findOverride}
		}
	}
	return nil
}

// writtenFlags returns the kubelet flags in the node's flags file and in kubejet's systemd drop-in.
func writtenFlags(t converge.Target) map[string]string {
	file, _ := t.Seen.KubeletFiles()
	return facts.Flags(append(facts.ParseFlagFile(t.Seen.Text(file)).Words(), facts.CommandIn(t.Seen.Text(dropInFile))...))
}

// roots returns the kubelet's --root-dir, which holds the pods' volumes: as the node's files have it, and as the inventory wants it.
func roots(t converge.Target) (seen, wanted string) {
	seen, wanted = cmp.Or(writtenFlags(t)["root-dir"], spec.KubeletDir), facts.Flags(t.Kubelet.Flags)["root-dir"]
	if !t.Site.Manages(facts.UnsetSettings) {
		wanted = cmp.Or(wanted, seen)
	}
	return path.Clean(seen), path.Clean(cmp.Or(wanted, spec.KubeletDir))
}

// MovesRoot reports whether a member's kubelet is to get another --root-dir. It would lose track of its pods' volumes, so the node has to be drained.
func MovesRoot(t converge.Target) bool {
	seen, wanted := roots(t)
	// With our drop-in gone, it is not known which folder the kubelet has used.
	known := t.Seen.Text(dropInFile) != "" || !t.Site.Manages(facts.UnsetSettings)
	return !t.Fresh() && known && seen != wanted
}

// leaveRoot prepares a change of --root-dir. It stops the kubelet and the pods that the drain left, and takes their volumes
// out of the old folder.
func leaveRoot(ctx context.Context, job *step.Job, t converge.Target) error {
	if !MovesRoot(t) {
		return nil
	}
	old, _ := roots(t)
	return job.DoScript(ctx, "kubelet-leave", nil, t.BinDir, old)
}
