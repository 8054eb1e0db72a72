package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/kubejet/kubejet/pkg/cli"
)

// runner runs kubejet's commands on one cluster.
type runner struct {
	settings
	inputs
	// leaving are hosts that the inputs no longer list. They stay in the inventory until they are out of the cluster.
	leaving roster
}

// output is the part of kubejet's JSON that the provider reads.
type output struct {
	Errors, Warnings problems
	Notes            []string
	Log              string
	ContentHash      string `json:"content_hash"`
	Kubeconfig       string
	Server           string
	Cluster          clusterStatus
	Groups           map[string][]string
	Hosts            map[string]map[string]json.RawMessage
}

type clusterStatus struct {
	Installed         bool
	Identity, Version string
	BuiltBy           string `json:"built_by"`
	APIAnswers        bool   `json:"api_answers"`
	Drift             []string
	Nodes             []nodeStatus
}

type nodeStatus struct {
	Name, Role, Address, State, Version string
	Reachable                           bool
	InInventory                         bool `json:"in_inventory"`
	Drift                               []string
}

func (n nodeStatus) joined() bool { return n.State != "NotJoined" }

// problem is an error or a warning of kubejet's, or of the provider's own.
type problem struct{ ID, Host, Where, Cause, Detail, Next string }

func (p problem) summary() string {
	return strings.Join(slices.DeleteFunc([]string{p.Host, p.Where, p.Cause}, func(part string) bool { return part == "" }), ": ")
}

func (p problem) advice() string {
	advice := strings.TrimSpace(p.Detail + "\n\n" + p.Next)
	if p.ID != "" {
		advice += " [" + p.ID + "]"
	}
	return advice
}

type problems []problem

func (ps problems) Error() string {
	var lines []string
	for _, each := range ps {
		lines = append(lines, each.summary())
	}
	return strings.Join(lines, "\n")
}

func (ps problems) have(ids ...string) bool {
	return slices.ContainsFunc(ps, func(p problem) bool { return slices.Contains(ids, p.ID) })
}

func problemsOf(err error) problems {
	if found, is := errors.AsType[problems](err); is || err == nil {
		return found
	}
	return problems{{Cause: err.Error()}}
}

// report adds the error, if there is one, and says whether anything has failed so far.
func report(diagnostics *diag.Diagnostics, err error) bool {
	for _, each := range problemsOf(err) {
		diagnostics.AddError(each.summary(), each.advice())
	}
	return diagnostics.HasError()
}

func warn(diagnostics *diag.Diagnostics, warnings problems) {
	for _, each := range warnings {
		diagnostics.AddWarning(each.summary(), each.advice())
	}
}

// bounded applies timeout_sec to all the commands of one operation.
func (r runner) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.TimeoutSec == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(r.TimeoutSec)*time.Second, fmt.Errorf("the timeout_sec of %d ran out", r.TimeoutSec))
}

// run gives the command's output also when it fails.
func (r runner) run(ctx context.Context, command ...string) (out output, err error) {
	dir, err := os.MkdirTemp("", "terraform-provider-kubejet-")
	if err != nil {
		return out, err
	}
	defer os.RemoveAll(dir)
	flags, err := r.flags(dir)
	if err != nil {
		return out, err
	}
	var document bytes.Buffer
	code := cli.Run(ctx, append(flags, command...), cli.Streams{In: strings.NewReader(""), Out: &document, Err: progress{ctx}})
	if err := json.Unmarshal(bytes.ReplaceAll(document.Bytes(), []byte(dir+"/"), nil), &out); err != nil {
		return out, fmt.Errorf("`kubejet %s` ended with exit code %d and no result: %w", strings.Join(command, " "), code, err)
	}
	if code == 0 {
		return out, nil
	}
	if ctx.Err() != nil {
		out.Errors = append(problems{{Cause: context.Cause(ctx).Error(), Next: "Apply again to go on from here."}}, out.Errors...)
	}
	if len(out.Errors) == 0 {
		out.Errors = problems{{Cause: fmt.Sprintf("`kubejet %s` ended with exit code %d", strings.Join(command, " "), code)}}
	}
	if out.Log != "" {
		out.Errors[0].Detail += "\nLog: " + out.Log
	}
	return out, out.Errors
}

// flags writes the inline inputs into the folder. The secrets stay in memory, since these are no process's arguments.
func (r runner) flags(dir string) (flags []string, err error) {
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	write := func(name string, content []byte) string {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	if add("inventory", r.Inventory); r.Hosts != nil {
		add("inventory", write("hosts", r.inline().hostList()))
	}
	if len(r.leaving) > 0 {
		add("inventory", write("leaving hosts", r.leaving.hostList()))
	}
	if isSet(r.Variables) {
		add("extra-vars", "@"+write("variables", marshal(r.Variables)))
	}
	if isSet(r.SecretVariables) {
		add("extra-vars", string(r.SecretVariables))
	}
	add("user", r.User)
	add("private-key", r.PrivateKeyFile)
	add("connection-password-file", r.ConnectionPasswordFile)
	add("become-password-file", r.BecomePasswordFile)
	add("vault-password-file", r.VaultPasswordFile)
	add("bundle", append([]string{r.Bundle}, r.BaseBundles...)...)
	add("verify-key", r.VerifyKey)
	add("ignore-var", r.IgnoreVariables...)
	add("ignore-check", r.IgnoreChecks...)
	return append(flags, "--output=json", "--yes"), err
}

// progress goes to Terraform's log, which TF_LOG_PROVIDER=info shows.
type progress struct{ ctx context.Context }

func (p progress) Write(text []byte) (int, error) {
	tflog.Info(p.ctx, string(bytes.TrimSpace(text)))
	return len(text), nil
}
