package adopt

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/google/shlex"

	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file puts the explicit limits and the web proxy into the unit of a containerd that another tool installed.

const (
	dropInDir = containerd.UnitFile + ".d/"
	// proxyDropIn is kubespray's own file, so that its next run finds the proxy where it would have put it.
	proxyDropIn = dropInDir + "http-proxy.conf"
	// limitsDropIn sorts last, so that it wins. The unit itself may be a package's.
	limitsDropIn = dropInDir + "zz-kubejet-limits.conf"
)

// unitSettings gives the values that a unit and its drop-ins give each key, in systemd's order.
func unitSettings(seen *facts.Host, except string) map[string][]string {
	settings := map[string][]string{}
	for _, file := range slices.Sorted(maps.Keys(seen.Files)) {
		if file == except || file != containerd.UnitFile && !strings.HasPrefix(file, dropInDir) {
			continue
		}
		options, _ := unit.DeserializeOptions(strings.NewReader(seen.Text(file))) // systemd would not have started with a file that cannot be read
		for _, option := range options {
			settings[option.Name] = append(settings[option.Name], option.Value)
		}
	}
	return settings
}

// serviceFiles are those that have to differ from the reference's.
func serviceFiles(t converge.Target, reference *converge.Target, config *containerd.Config) (files []converge.File) {
	if !t.Cluster.Run.AllSettings && !t.Fresh() {
		return nil
	}
	contents := map[string]string{limitsDropIn: limits(t, reference), proxyDropIn: webProxy(t, reference)}
	if t.Sets.Any("containerd_base_runtime_spec_rlimit_nofile") {
		file := config.BaseSpec()
		contents[file] = containerd.WithOpenFiles(reference.Seen.Text(file), t.Runtime)
	}
	for _, file := range slices.Sorted(maps.Keys(contents)) {
		if contents[file] != reference.Seen.Text(file) {
			files = append(files, converge.File{Path: file, Content: []byte(contents[file]), Mode: reference.Seen.Files[file].Mode, Amended: true, Secret: file == proxyDropIn})
		}
	}
	return files
}

// limits is the drop-in with the explicit limits that the other files do not give.
func limits(t converge.Target, reference *converge.Target) string {
	theirs, lines := unitSettings(reference.Seen, limitsDropIn), []string{}
	for variable, key := range vars.Passed()["containerd-service"] {
		if has := theirs[key]; t.Sets.Any(variable) && (len(has) == 0 || has[len(has)-1] != t.Runtime.Limits[key]) {
			lines = append(lines, key+"="+t.Runtime.Limits[key]+"\n")
		}
	}
	if len(lines) == 0 && reference.Seen.Text(limitsDropIn) == "" {
		return ""
	}
	return render.Heading + "[Service]\n" + strings.Join(lists.Unique(lines), "")
}

// webProxy is the reference's drop-in with the explicit variables. It keeps the list of exceptions that kubespray worked out, unless no_proxy is set.
func webProxy(t converge.Target, reference *converge.Target) string {
	has := map[string]string{}
	for _, line := range unitSettings(reference.Seen, "")["Environment"] {
		words, _ := shlex.Split(line) // systemd ignores a line with an open quote
		for _, word := range words {
			name, value, _ := strings.Cut(word, "=")
			has[name] = strings.ReplaceAll(value, "%%", "%")
		}
	}
	wanted := maps.Clone(has)
	for name, value := range map[string]string{"HTTP_PROXY": t.HTTPProxy.HTTP, "HTTPS_PROXY": t.HTTPProxy.HTTPS} {
		if t.Sets.Any(strings.ToLower(name)) {
			wanted[name] = value
		}
	}
	exceptions := lists.NonZero(strings.Split(has["NO_PROXY"], ","))
	if t.HTTPProxy.NoProxy != "" && (t.Sets.Any("no_proxy") || len(exceptions) == 0) {
		wanted["NO_PROXY"] = t.HTTPProxy.NoProxy
	} else if len(exceptions) > 0 {
		additional := lists.NonZero(strings.Split(t.HTTPProxy.Additional, ","))
		missing := lists.Except(additional, exceptions)
		wanted["NO_PROXY"] = strings.Join(append(exceptions, missing...), ",")
	}
	maps.DeleteFunc(wanted, func(name, value string) bool { return value == "" && has[name] == "" })
	maps.DeleteFunc(has, func(_, value string) bool { return value == "" })

	// Later lines win, so the file keeps all that it has but for the line that kubejet added last time.
	text := reference.Seen.Text(proxyDropIn)
	if maps.Equal(wanted, has) {
		return text
	}
	theirs, _, _ := strings.Cut(text, "# "+addedMark)
	assignments := lists.Map([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, func(name string) string {
		return strconv.Quote(name + "=" + strings.ReplaceAll(wanted[name], "%", "%%"))
	})
	return strings.TrimSuffix(cmp.Or(theirs, "[Service]"), "\n") + "\n# " + addedMark + "\nEnvironment=" + strings.Join(assignments, " ") + "\n"
}
