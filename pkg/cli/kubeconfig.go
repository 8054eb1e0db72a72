package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubejet/kubejet/pkg/internal/component/access"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

// usualAccess is how long a person's credential lasts: a day's work.
const usualAccess = 8 * time.Hour

func (a *app) kubeconfigCommand() *cobra.Command {
	var grant access.Grant
	var life seconds
	var onlyServer bool
	command := &cobra.Command{
		Use: "kubeconfig", Short: "Print a kubeconfig: an administrator's, or one for a person",
		Long: "Print a kubeconfig that works from this machine. Without --for it is an administrator's, with a certificate in your name that cannot be revoked.\n" +
			"With --for it has a token with only that role, which `kubejet access` lists and revokes.",
		Example: "  (umask 077; kubejet kubeconfig -i mycluster > admin.conf)\n  kubejet kubeconfig -i mycluster --for anna --role view --ttl 8h > anna.conf",
		Args: cobra.MatchAll(cobra.NoArgs, func(command *cobra.Command, _ []string) error {
			return checkGrant(command.Flags(), grant, time.Duration(life))
		}),
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			if onlyServer {
				return a.printServer(ctx, c)
			}
			kubeconfig, err := a.kubeconfig(ctx, c, grant, time.Duration(life))
			if err != nil {
				return err
			}
			// Write the kubeconfig directly. say would also copy its secret into the log.
			a.report.Kubeconfig, a.report.revealing = string(kubeconfig), true
			if a.format != jsonFormat {
				_, err = a.streams.Out.Write(kubeconfig)
			}
			return err
		}),
	}
	command.Flags().Var((*single)(&grant.Person), "for", "the `name` of the person who gets it")
	command.Flags().Var((*single)(&grant.Role), "role", "their ClusterRole, such as view, edit or admin")
	command.Flags().VarP((*single)(&grant.Namespace), "namespace", "n", "the only namespace in which they have that role")
	command.Flags().Var(&life, "ttl", "how long it works; 8h with --for, and otherwise a year")
	command.Flags().BoolVar(&onlyServer, "server-only", false, "print only the API's URL, and make no credential")
	command.MarkFlagsMutuallyExclusive("server-only", "for")
	command.MarkFlagsMutuallyExclusive("server-only", "ttl")
	return command
}

func (a *app) printServer(ctx context.Context, c engine.Command) (err error) {
	if a.report.Server, err = op.Server(ctx, c); err == nil {
		a.say("%s\n", a.report.Server)
	}
	return err
}

// checkGrant goes by which flags were given, so that an empty value, as from a variable that is not set, never gives more than was meant.
func checkGrant(flags *pflag.FlagSet, grant access.Grant, life time.Duration) error {
	switch {
	case flags.Changed("ttl") && life < access.ShortestLife:
		return errors.New("--ttl must be at least 10m. Write it with its unit, such as 24h or 7d")
	case !flags.Changed("for") && (flags.Changed("role") || flags.Changed("namespace")):
		return errors.New("--role and --namespace need --for NAME, which names the person. --user is only the SSH user")
	case !flags.Changed("for"):
		return nil
	case grant.Role == "":
		return errors.New("--for needs --role, such as --role view")
	case flags.Changed("namespace") && grant.Namespace == "":
		return errors.New("--namespace is empty. Leave it out for the whole cluster")
	}
	return checkLabel("--for", grant.Person)
}

func (a *app) kubeconfig(ctx context.Context, c engine.Command, grant access.Grant, life time.Duration) ([]byte, error) {
	if grant.Person == "" {
		if err := a.checkSSHUser(c); err != nil {
			return nil, err
		}
		return op.Kubeconfig(ctx, c, life)
	}
	grant.Person = strings.TrimSpace(grant.Person)
	kubeconfig, err := op.GiveAccess(ctx, c, &grant, cmp.Or(life, usualAccess))
	if err == nil {
		a.report.Access = []access.Grant{grant}
		where, revoke := "every namespace", typeable("`kubejet access revoke "+grant.ID+"`", a.sources, width(a.streams.Err))
		if grant.Namespace != "" {
			where = "the namespace " + grant.Namespace
		}
		a.emit(event.Event{Kind: event.Note, Text: fmt.Sprintf("%s has the role %s in %s until %s.\n%s ends it sooner.",
			grant.Person, grant.Role, where, grant.Expires.Format(time.DateTime+" UTC"), revoke)})
	}
	return kubeconfig, err
}

// checkSSHUser keeps `kubeconfig --user anna` from passing for a kubeconfig of Anna's.
func (a *app) checkSSHUser(c engine.Command) error {
	if a.user == "" {
		return nil
	}
	const next = "For a person's own credential, use --for NAME --role ROLE."
	logsIn := func(name string) bool {
		machine, _ := c.Inventory.Machine(name) // the survey reports a broken login
		return machine.Login.User == a.user
	}
	if !slices.ContainsFunc(c.Inventory.ControlPlanes(), logsIn) {
		return usage("--user is the SSH user, and has no effect here, since the inventory names another. The kubeconfig would be an administrator's", "Leave it out. "+next)
	}
	a.warn([]*fail.Problem{{ID: "admin-kubeconfig", Cause: "--user is only the SSH user: this kubeconfig is an administrator's, and can do everything", Next: next}})
	return nil
}

const adminsUnlisted = "Administrators' kubeconfigs are not listed. `kubejet history` shows who made one.\n"

func (a *app) accessListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: cobra.NoArgs,
		Short:   "Show the credentials of `kubeconfig --for` that still work",
		Example: "  kubejet access list -i mycluster",
		RunE: a.reading(func(ctx context.Context, c engine.Command) error {
			grants, err := op.ListAccess(ctx, c)
			if err != nil {
				return err
			}
			if a.report.Access = grants; len(grants) == 0 {
				a.say("Nobody has a credential of `kubejet kubeconfig --for`.\n%s", adminsUnlisted)
				return nil
			}
			shown := ui.NewTable("ID", "PERSON", "ROLE", "NAMESPACE", "UNTIL (UTC)", "GIVEN BY")
			for _, grant := range grants {
				shown.Add(grant.ID, grant.Person, grant.Role, cmp.Or(grant.Namespace, "all"), grant.Expires.Format("2006-01-02 15:04"), grant.By)
			}
			a.say("%s\n%s", shown, adminsUnlisted)
			return nil
		}),
	}
}

func (a *app) accessRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "revoke NAME...", Args: arguments,
		Short:   "End all of a person's credentials, or one by its ID",
		Example: "  kubejet access revoke -i mycluster anna",
	}
	return a.changing(command, func(_ context.Context, args []string) engine.Operation {
		return op.RevokeAccess{Names: args}
	})
}
