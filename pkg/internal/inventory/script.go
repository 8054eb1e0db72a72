package inventory

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

// cappedBuffer fails a program that prints without end.
type cappedBuffer struct{ buffer bytes.Buffer }

func (c *cappedBuffer) Write(data []byte) (int, error) {
	if c.buffer.Len()+len(data) > maxFileSize {
		return 0, errTooLarge
	}
	return c.buffer.Write(data)
}

// runProgram gives a program's output and the end of its complaints.
func runProgram(ctx context.Context, program string, args ...string) (output, complaints string, err error) {
	const complaintsShown = 2000
	var stdout, stderr cappedBuffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	// Without it, a child that keeps the pipes open would outlast a cancelled context.
	command.WaitDelay = 2 * time.Second
	err = command.Run()
	complaints = strings.TrimSpace(stderr.buffer.String())
	return stdout.buffer.String(), complaints[max(0, len(complaints)-complaintsShown):], err
}

// askScript gives nil after a failure.
func (l *loader) askScript(doc document, args ...string) *py.Dict {
	call := doc.name + " " + strings.Join(args, " ")
	program, _ := filepath.Abs(doc.name) // Absolute, so that it is not looked for in PATH.
	output, complaints, err := runProgram(l.ctx, program, args...)
	if err != nil {
		p := problem("script", doc.at(0), "Run "+call+" yourself to see why.", "the inventory script failed: %v", err)
		p.Detail, p.Err = complaints, err
		l.report(p)
		return nil
	}
	if l.report(doc.setText(output)) {
		return nil
	}
	l.sum(doc)
	value, _, err := yaml11.Parse(doc.text)
	answer, isMap := value.(*py.Dict)
	if err == nil && value == nil && args[0] == "--host" {
		return &py.Dict{}
	}
	if err != nil || !isMap {
		l.report(problem("script", doc.at(0), "Run "+call+" yourself to see what it prints.", "the inventory script did not print a JSON object"))
		return nil
	}
	return answer
}

func (l *loader) runScript(path string) {
	doc := document{name: path, unnumbered: true}
	answer := l.askScript(doc, "--list")
	listed := &py.Dict{}
	for _, entry := range answer.Entries() {
		if entry.Key != "_meta" {
			l.parseScriptGroup(doc, entry, listed)
		}
	}
	meta, _ := answer.Or("_meta", nil).(*py.Dict)
	hostVars, hasHostVars := meta.Or("hostvars", nil).(*py.Dict)
	for _, key := range listed.Keys() {
		host := py.Str(key)
		vars, _ := hostVars.Or(host, nil).(*py.Dict)
		if !hasHostVars {
			if vars = l.askScript(doc, "--host", host); vars == nil {
				return
			}
		}
		for _, variable := range l.definitions(doc, vars) {
			l.tree.setHostVar(host, variable)
		}
	}
}

func (l *loader) parseScriptGroup(doc document, entry py.Entry, listed *py.Dict) {
	at := doc.at(0)
	g := l.tree.group(py.Str(entry.Key), at)
	body, isMap := entry.Value.(*py.Dict)
	if !isMap {
		body = py.NewDict("hosts", entry.Value)
	} else if body.Or("hosts", body.Or("vars", body.Or("children", nil))) == nil {
		// Ansible's oldest form: a host and its variables, as a group of its own.
		body = py.NewDict("hosts", py.NewList(g.name), "vars", body)
	}
	hosts, hostsOK := body.Or("hosts", py.NewList()).(*py.List)
	children, childrenOK := body.Or("children", py.NewList()).(*py.List)
	vars, varsOK := body.Or("vars", &py.Dict{}).(*py.Dict)
	if !hostsOK || !childrenOK || !varsOK {
		l.report(problem("script", at, "Make hosts and children lists, and vars an object.", "the inventory script describes the group %s wrongly", g.name))
		return
	}
	for _, host := range hosts.Items {
		if l.report(l.tree.addHost(py.Str(host), 0, g, at)) {
			return
		}
		listed.Set(py.Str(host), nil)
	}
	for _, variable := range l.definitions(doc, vars) {
		l.report(g.set(variable))
	}
	for _, child := range children.Items {
		l.report(g.addChild(l.tree.group(py.Str(child), at), at))
	}
}
