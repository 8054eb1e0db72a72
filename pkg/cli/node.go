package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

func (a *app) addCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add NAME...", Args: arguments,
		Short:   "Join workers or control planes that are listed in the inventory",
		Example: "  kubejet node add -i mycluster worker4 worker5",
	}
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.AddNodes{Names: nodeNames(args)}
	})
}

func (a *app) removeCommand() *cobra.Command {
	var removal op.RemoveNodes
	command := &cobra.Command{
		Use: "remove NAME...", Args: arguments,
		Short:   "Drain nodes, take them out of etcd, clean their hosts and delete their Nodes",
		Example: "  kubejet node remove -i mycluster worker4\n  kubejet node remove -i mycluster worker5 --dead",
	}
	command.Flags().BoolVar(&removal.Dead, "dead", false, "the host is off or gone, and is not cleaned")
	command.Flags().BoolVar(&removal.AcceptDataLoss, "accept-data-loss", false, "go on although local volumes or ownerless pods are lost")
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		removal.Names = nodeNames(args)
		return removal
	})
}

func (a *app) replaceCommand() *cobra.Command {
	var replacement op.ReplaceNode
	command := &cobra.Command{
		Use: "replace NAME", Args: arguments,
		Short:   "Take back a reinstalled host under its old name",
		Example: "  kubejet node replace -i mycluster worker4\n  kubejet node replace -i mycluster cp2 --yes --host-key SHA256:...",
	}
	command.Flags().StringVar(&replacement.HostKey, "host-key", "", "the `fingerprint` of its new host key, as SHA256:...")
	return a.changing(command, func(ctx context.Context, args []string) engine.Operation {
		if replacement.Name = args[0]; a.interactive() {
			replacement.Trust = func(keys string) bool {
				return a.agrees(ctx, fmt.Sprintf("The host key of %s has changed.\n%s\nIs the offered key the one that its console shows?", args[0], keys))
			}
		}
		return replacement
	})
}

func (a *app) rebootCommand() *cobra.Command {
	var request op.Reboot
	var all bool
	command := &cobra.Command{
		Use: "reboot NAME...",
		Args: func(_ *cobra.Command, args []string) error {
			if all == (len(nodeNames(args)) > 0) {
				return errors.New("name the hosts, or give --all")
			}
			return nil
		},
		Short:   "Drain, reboot and check hosts in turns",
		Example: "  kubejet node reboot -i mycluster worker4\n  kubejet node reboot -i mycluster --all --run 'dnf -y upgrade'",
	}
	command.Flags().BoolVar(&all, "all", false, "all hosts, or those of --limit")
	command.Flags().StringVar(&request.Run, "run", "", "run this shell `command` as root on each drained host, before it reboots")
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		request.Names = nodeNames(args)
		return request
	})
}

func (a *app) drainCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use: "drain NAME", Args: cobra.MatchAll(arguments, func(*cobra.Command, []string) error { return checkLabel("--reason", reason) }),
		Short:   "Empty a node for maintenance, until it is returned",
		Long:    "Empty a node for maintenance. Until `kubejet node return`, status shows the reason, the doctor raises no alarm, and other commands pass over it.",
		Example: "  kubejet node drain -i mycluster worker4 --reason 'new disk, ticket 4711'",
	}
	command.Flags().StringVar(&reason, "reason", "", "the `text` that tells others why; required")
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.DrainNode{Name: args[0], Reason: strings.TrimSpace(reason), By: operator()}
	})
}

// checkLabel refuses a flag's value that would not make one line of a table.
func checkLabel(flag, text string) error {
	const longest = 200
	if strings.TrimSpace(text) == "" || utf8.RuneCountInString(text) > longest || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s needs one line of text, of at most %d characters", flag, longest)
	}
	return nil
}

func (a *app) returnCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "return NAME", Args: arguments,
		Short:   "Bring a drained node up to date, check it, and let pods come again",
		Example: "  kubejet node return -i mycluster worker4",
	}
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.ReturnNode{Name: args[0]}
	})
}

// nodeNames also takes the comma list of kubespray's `-e node=a,b`.
func nodeNames(args []string) []string {
	names := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(names)
	return slices.Compact(names)
}
