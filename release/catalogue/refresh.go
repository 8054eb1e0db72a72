package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

func compare(a, b string) int    { return semver.Compare("v"+a, "v"+b) }
func line(version string) string { return semver.MajorMinor("v" + version) }

func isFinal(version string) bool {
	return semver.Canonical("v"+version) == "v"+version && semver.Prerelease("v"+version) == ""
}

// table is a file of rows that start with a name and a version.
type table [][]string

func parse(text string) (rows table) {
	for each := range strings.Lines(text) {
		rows = append(rows, strings.Fields(each))
	}
	return rows
}

func (t table) String() (text string) {
	for _, row := range t {
		text += strings.Join(row, "\t") + "\n"
	}
	return text
}

func (t table) versions(name string) (known []string) {
	for _, row := range t {
		if row[0] == name {
			known = append(known, row[1])
		}
	}
	return known
}

// insert keeps a name's rows together and in order, so that the diff shows only what is new.
func (t table) insert(row ...string) table {
	at := len(t)
	for i, other := range t {
		if other[0] == row[0] && compare(other[1], row[1]) > 0 {
			return slices.Insert(t, i, row)
		} else if other[0] == row[0] {
			at = i + 1
		}
	}
	return slices.Insert(t, at, row)
}

// isNewPatch is true of a release that is newer than all that are known of its line, if any are.
func isNewPatch(version string, known []string) bool {
	sameLine := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return line(other) != line(version) })
	return len(sameLine) > 0 && compare(version, slices.MaxFunc(sameLine, compare)) > 0
}

type refresher struct {
	upstream
	log               io.Writer
	releases          string
	checksums, charts table
}

// refresh writes nothing unless all has been read.
func refresh(ctx context.Context, from upstream, dir string, log io.Writer) error {
	var err error
	read := func(name string) string {
		content, readErr := os.ReadFile(filepath.Join(dir, name))
		err = errors.Join(err, readErr)
		return string(content)
	}
	r := &refresher{from, log, read("releases.yaml"), parse(read("checksums.tsv")), parse(read("charts.tsv"))}
	if err != nil {
		return err
	}
	for _, each := range projects {
		err = errors.Join(err, r.addFiles(ctx, each))
	}
	for _, name := range slices.Sorted(maps.Keys(chartIndexes)) {
		err = errors.Join(err, r.addCharts(ctx, name))
	}
	if err != nil {
		return err
	}
	r.moveKubernetes()
	for name, content := range map[string]string{"releases.yaml": r.releases, "checksums.tsv": r.checksums.String(), "charts.tsv": r.charts.String()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

func setting(variable string) *regexp.Regexp {
	return regexp.MustCompile(`\b` + variable + `: "?(\d+\.\d+\.\d+)`)
}

func (r *refresher) addFiles(ctx context.Context, p project) error {
	checksum := func(version, arch string) (string, error) { return r.checksum(ctx, p, version, arch) }
	var offered []string
	var err error
	if p.repository != "" {
		offered, err = r.tags(ctx, p.repository)
	} else {
		var charts []chart
		charts, err = r.upstream.charts(ctx, p.file, strings.TrimSuffix(p.component, "-chart"))
		for _, each := range charts {
			offered = append(offered, each.Version)
		}
		checksum = func(version, _ string) (string, error) {
			return "sha256:" + charts[slices.Index(offered, version)].Digest, nil
		}
	}
	known, named := r.checksums.versions(p.component), []string{}
	for _, match := range setting(p.variable).FindAllStringSubmatch(r.releases, -1) {
		if p.variable != "" {
			named = append(named, match[1])
		}
	}
	for _, version := range slices.Compact(slices.SortedFunc(slices.Values(offered), compare)) {
		if !slices.Contains(known, version) && (slices.Contains(named, version) || isNewPatch(version, known)) {
			err = errors.Join(err, r.addVersion(p, version, checksum))
		}
	}
	return err
}

// addVersion adds the rows of all processors, or none.
func (r *refresher) addVersion(p project, version string, checksum func(version, arch string) (string, error)) error {
	architectures := []string{"any"}
	if strings.Contains(p.file, "{arch}") {
		architectures = []string{"amd64", "arm64"}
	}
	grown := slices.Clone(r.checksums)
	for _, arch := range architectures {
		sum, err := checksum(version, arch)
		if errors.Is(err, errAbsent) {
			fmt.Fprintf(r.log, "left out %s %s: %v\n", p.component, version, err)
			return nil
		} else if err != nil {
			return err
		}
		grown = grown.insert(p.component, version, arch, sum)
	}
	r.checksums = grown
	fmt.Fprintf(r.log, "added %s %s\n", p.component, version)
	return nil
}

// addCharts takes the newest chart of each application's version that is newer than all that are known.
func (r *refresher) addCharts(ctx context.Context, name string) error {
	charts, err := r.upstream.charts(ctx, chartIndexes[name], name)
	known := r.charts.versions(name)
	slices.SortFunc(charts, func(a, b chart) int { return compare(b.Version, a.Version) })
	for _, each := range charts {
		newest := !slices.ContainsFunc(known, func(other string) bool { return compare(other, each.AppVersion) >= 0 })
		if (newest || isNewPatch(each.AppVersion, known)) && !slices.Contains(r.charts.versions(name), each.AppVersion) {
			r.charts = r.charts.insert(name, each.AppVersion, each.Version, "sha256:"+each.Digest)
			fmt.Fprintf(r.log, "added the chart of %s %s\n", name, each.AppVersion)
		}
	}
	return err
}

// moveKubernetes leaves the other defaults alone, since some are held back on purpose.
func (r *refresher) moveKubernetes() {
	kube := setting("kube_version")
	r.releases = kube.ReplaceAllStringFunc(r.releases, func(written string) string {
		old := kube.FindStringSubmatch(written)[1]
		newest := old
		for _, version := range r.checksums.versions("kubeadm") {
			whole := slices.Contains(r.checksums.versions("kubelet"), version) && slices.Contains(r.checksums.versions("kubectl"), version)
			if whole && isNewPatch(version, []string{newest}) {
				newest = version
			}
		}
		return strings.Replace(written, old, newest, 1)
	})
}
