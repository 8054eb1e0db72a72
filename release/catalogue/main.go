// Command catalogue adds the rows that `kubejet catalogue update` found to the tables in airgap, and moves each minor's Kubernetes to its newest patch.
// No row is ever changed.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: catalogue FILE FOLDER")
		os.Exit(2)
	}
	if err := merge(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compare(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// table is a file of rows that start with a name and a version.
type table [][]string

func parse(text string) (rows table) {
	for line := range strings.Lines(text) {
		if cells := strings.Fields(line); len(cells) == 4 && cells[0] != "#" {
			rows = append(rows, cells)
		}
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
func (t table) insert(row []string) table {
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

func merge(file, dir string) (err error) {
	read := func(path string) string {
		content, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr)
		return string(content)
	}
	found, releases := parse(read(file)), read(filepath.Join(dir, "releases.yaml"))
	checksums, charts := parse(read(filepath.Join(dir, "checksums.tsv"))), parse(read(filepath.Join(dir, "charts.tsv")))
	if err != nil {
		return err
	}
	for _, row := range found {
		if len(charts.versions(row[0])) > 0 {
			charts = charts.insert(row)
		} else {
			checksums = checksums.insert(row)
		}
	}
	for name, content := range map[string]string{"releases.yaml": moveKubernetes(releases, checksums), "checksums.tsv": checksums.String(), "charts.tsv": charts.String()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

var kubeVersion = regexp.MustCompile(`\bkube_version: (\d+\.\d+\.\d+)`)

// moveKubernetes leaves the other defaults alone, since some are held back on purpose.
func moveKubernetes(releases string, checksums table) string {
	// A release that is still being published may lack one of its three programs, or one of the two processors.
	rows := map[string]int{}
	for _, version := range slices.Concat(checksums.versions("kubeadm"), checksums.versions("kubectl"), checksums.versions("kubelet")) {
		rows[version]++
	}
	return kubeVersion.ReplaceAllStringFunc(releases, func(written string) string {
		newest := kubeVersion.FindStringSubmatch(written)[1]
		for version, count := range rows {
			if count == 6 && semver.MajorMinor("v"+version) == semver.MajorMinor("v"+newest) && compare(version, newest) > 0 {
				newest = version
			}
		}
		return "kube_version: " + newest
	})
}
