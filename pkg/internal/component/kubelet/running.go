package kubelet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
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

// OverriddenID is that of a setting which a flag of the site's own keeps from taking effect.
const OverriddenID = "setting-overridden"

const findOverride = "Find where that comes from with `systemctl cat kubelet`, and take it out."

// Overridden names the fields of the kubelet's config for which the running one has a flag with another value, since a flag wins.
func Overridden(t converge.Target) *fail.Problem {
	wanted := t.Kubelet.Said
	if !t.Site.Foreign() {
		wanted = configfile.Kubelet(t.Cluster, t.Kubelet)
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(wanted, &fields) // it is empty if the inventory says nothing
	if len(t.Seen.Processes["kubelet"]) == 0 {
		return nil
	}
	flagsFile, _ := t.Seen.KubeletFiles()
	var lines []string
	for name, value := range facts.Flags(t.Seen.Processes["kubelet"][0]) {
		// The inventory's own flags win on purpose, and one that it no longer has is about to go.
		if _, own := facts.Flags(t.Kubelet.Flags)[name]; own || !t.Site.Foreign() && strings.Contains(t.Seen.Text(dropInFile)+t.Seen.Text(flagsFile), "--"+name) {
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
		// systemd takes a word with these apart.
		if !strings.ContainsAny(name+value, ` "'$`) && !configfile.Same(running[name], value) {
			return &fail.Problem{ID: OverriddenID, Cause: "the kubelet runs without the inventory's flag --" + name + ", since another file of its unit overrides it", Next: findOverride}
		}
	}
	return nil
}

var rootFlag = regexp.MustCompile(`--root-dir["\s=]+([^\s"\\]+)`)

// rootIn is the kubelet's folder by the last mention in a text.
func rootIn(text string) string {
	if matches := rootFlag.FindAllStringSubmatch(text, -1); len(matches) > 0 {
		return path.Clean(matches[len(matches)-1][1])
	}
	return spec.KubeletDir
}

// roots are the folders for the pods' volumes, as the node's files have it and as the inventory does.
func roots(t converge.Target) (seen, wanted string) {
	flagsFile, _ := t.Seen.KubeletFiles()
	seen, flags := rootIn(t.Seen.Text(flagsFile)+t.Seen.Text(dropInFile)), strings.Join(t.Kubelet.Flags, " ")
	if t.Site.Foreign() && !rootFlag.MatchString(flags) {
		return seen, seen
	}
	return seen, rootIn(flags)
}

// MovesRoot reports whether a member's kubelet is to get another --root-dir. It would lose track of its pods' volumes, so the node has to be drained.
func MovesRoot(t converge.Target) bool {
	seen, wanted := roots(t)
	return !t.Fresh() && seen != wanted && (t.Site.Foreign() || t.Seen.Text(dropInFile) != "")
}

// leaveRoot ends the pods that a drain leaves, and takes their volumes out of the old folder.
func leaveRoot(ctx context.Context, job *step.Job, t converge.Target) error {
	if !MovesRoot(t) {
		return nil
	}
	old, _ := roots(t)
	return job.DoScript(ctx, "kubelet-leave", nil, t.BinDir, old)
}
