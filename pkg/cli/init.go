package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/inventories"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

const hostsFile = "hosts.yaml"

func (a *app) initCommand() *cobra.Command {
	var hosts []string
	var from string
	command := &cobra.Command{
		Use: "init DIR", Args: arguments,
		Short: "Write a commented starter inventory",
		Long: "Write a commented starter inventory. With --host it is ready to apply.\n" +
			"The first host is the control plane, or the first three if there are as many. All run applications.\n" +
			"With --from it describes a running cluster that kubespray or kubeadm built, and changes nothing there.",
		Example: "  kubejet init mycluster --host admin@192.0.2.10 --host admin@192.0.2.11:2222\n  kubejet init mycluster --from admin@192.0.2.10",
		RunE: a.command(func(ctx context.Context, args []string) error {
			dir, next := args[0], "apply"
			files, err := starter(hosts, a.keyFile)
			if from != "" {
				files, err = a.discovered(ctx, from)
				next = "status"
			}
			if err == nil {
				a.report.Files, err = writeNew(dir, files)
			}
			if err != nil {
				return fail.Default(fail.Usage, err)
			}
			a.say("Wrote %s.\n", strings.Join(a.report.Files, ", "))
			if len(hosts) == 0 && from == "" {
				a.say("Put your hosts into %s.\n", filepath.Join(dir, hostsFile))
			}
			a.say("Next: kubejet %s -i %s\n", next, dir)
			return nil
		}),
	}
	command.Flags().StringArrayVar(&hosts, "host", nil, "a host, as `USER@ADDRESS` or USER@ADDRESS:PORT; repeatable")
	command.Flags().StringVar(&from, "from", "", "a control plane of the running cluster to describe, as `USER@ADDRESS` or USER@ADDRESS:PORT")
	command.MarkFlagsMutuallyExclusive("host", "from")
	return command
}

// The two places in the starter's host list that name hosts.
var (
	exampleHosts   = regexp.MustCompile(`(?m)(^    node\d: .*\n)+`)
	exampleMembers = regexp.MustCompile(`(?m)(^        node\d:\n)+`)
)

// starter gives the starter inventory's files by path, with the given hosts in place of the examples.
func starter(hosts []string, keyFile string) (map[string]string, error) {
	files := map[string]string{}
	err := fs.WalkDir(inventories.Starter, "starter", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := inventories.Starter.ReadFile(path)
		files[strings.TrimPrefix(path, "starter/")] = string(content)
		return err
	})
	if err != nil || len(hosts) == 0 {
		return files, err
	}
	var entries, members []string
	for i, host := range hosts {
		variables, err := hostVariables(host, keyFile)
		if err != nil {
			return nil, err
		}
		if slices.Contains(hosts[:i], host) {
			return nil, &fail.Problem{ID: "usage", Cause: "--host " + host + " is given twice", Next: "Name each host once."}
		}
		entries, members = append(entries, fmt.Sprintf("    node%d: {%s}\n", i+1, variables)), append(members, fmt.Sprintf("        node%d:\n", i+1))
	}
	groups := [][]string{members[:1], members}
	if len(members) >= 3 {
		groups[0] = members[:3]
	}
	list := exampleMembers.ReplaceAllStringFunc(files[hostsFile], func(string) string {
		group := groups[0]
		groups = groups[1:]
		return strings.Join(group, "")
	})
	files[hostsFile] = exampleHosts.ReplaceAllLiteralString(list, strings.Join(entries, ""))
	return files, nil
}

func hostVariables(host, keyFile string) (string, error) {
	parsed, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(host), "ssh://"))
	if err != nil || parsed.Hostname() == "" || parsed.Path != "" || strings.Contains(parsed.Host, ",") || strings.Contains(parsed.User.String(), ":") {
		return "", &fail.Problem{ID: "usage", Cause: "a --host or --from is not of the form USER@ADDRESS", Next: "Write it like --host admin@192.0.2.10, once for each host, with no password."}
	}
	variables := []string{"ansible_host: " + strconv.Quote(parsed.Hostname())}
	if user := parsed.User.Username(); user != "" {
		variables = append(variables, "ansible_user: "+strconv.Quote(user))
	}
	if port := strings.TrimLeft(parsed.Port(), "0"); port != "" {
		variables = append(variables, "ansible_port: "+port)
	}
	if keyFile != "" {
		absolute, err := filepath.Abs(keyFile)
		if err != nil {
			return "", err
		}
		variables = append(variables, "ansible_ssh_private_key_file: "+strconv.Quote(absolute))
	}
	return strings.Join(variables, ", "), nil
}

// writeNew writes the files into dir and returns their paths. It writes none of them if any exists already with different content.
func writeNew(dir string, files map[string]string) ([]string, error) {
	names := slices.Sorted(maps.Keys(files))
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
		if content, err := os.ReadFile(paths[i]); err == nil && string(content) != files[name] {
			return nil, &fail.Problem{Kind: fail.Refused, ID: "init-exists", Cause: paths[i] + " exists already", Next: "Name a new folder."}
		}
	}
	for i, name := range names {
		if err := errors.Join(os.MkdirAll(filepath.Dir(paths[i]), 0o755), os.WriteFile(paths[i], []byte(files[name]), 0o644)); err != nil {
			return nil, &fail.Problem{ID: "init-unwritable", Cause: "cannot write " + paths[i], Detail: err.Error(), Next: "Name a folder that you can write."}
		}
	}
	return paths, nil
}
