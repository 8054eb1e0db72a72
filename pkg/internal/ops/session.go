// Package ops holds the operations, one to a file. Each looks, plans and checks, and hands the plan to Change.
package ops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Session is one command's connections.
type Session struct {
	Inventory *resolve.Inventory
	// Connect logs in to a host.
	Connect func(context.Context, remote.Target) (remote.Runner, error)
	Store   *artifact.Store
	Emit    event.Sink
	Forks   int
	// Limit is the --limit pattern, and Waived the ids of --ignore-check.
	Limit  string
	Waived []string
	// Holder tells another run who has the lock.
	Holder string
	// Ask returns once the user has pressed Enter. It is nil with no terminal.
	Ask func(ctx context.Context, question string) error

	mutex    sync.Mutex
	machines map[string]*spec.Machine
	hosts    map[string]remote.Runner
	// failures are remembered, so that a host that has never answered costs its timeout once a command.
	failures map[string]error
	// holders are the runs that the last survey found holding a lock, by host.
	holders map[string]string
	// unsettled is set if it found a control plane or a host of etcd that a run has changed and not seen work.
	unsettled bool
	api       *kube.Access
	// undoesEdits is set by the two commands that put back what was edited by hand.
	undoesEdits bool
	// leaving are the nodes that this command removes, through which it must not reach the API.
	leaving []string
	// restoring is the record in the backup that this command restores, which blank hosts could not tell.
	restoring *facts.Record
	// hostKeys are the new keys that the user has confirmed, by host.
	hostKeys map[string]string
	warned   []*fail.Problem
	// studiedImages are those of the add-ons that this command installs.
	studiedImages []string
}

func (s *Session) env() step.Env {
	return step.Env{Hosts: s.hosts, API: s.api, Store: s.Store, Emit: s.Emit, Ask: s.Ask}
}

// access reaches the API through whichever control plane takes the connection, so that none is special.
func (s *Session) access(site *facts.Site) *kube.Access {
	// The client dials from goroutines of its own, while a survey may add to the session's maps.
	var servers []apiServer
	for _, name := range s.ownControlPlanes(site) {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(s.machines[name].APIPort))
		servers = append(servers, apiServer{s.hosts[name], address, site.Hosts[name].Text(spec.AdminConf)})
	}
	return &kube.Access{
		Dial: func(ctx context.Context) (net.Conn, error) {
			errs := errors.New("no API server takes connections")
			for _, server := range servers {
				connection, err := server.host.Dial(ctx, "tcp", server.address)
				if err == nil {
					return connection, nil
				}
				errs = fmt.Errorf("%w\n%s", errs, fail.List(err)[0].Error())
			}
			return nil, errs
		},
		Kubeconfig: func(ctx context.Context) ([]byte, error) { return adminConf(ctx, servers) },
	}
}

// apiServer is a control plane, with its server's address there and the admin.conf that the survey found.
type apiServer struct {
	host               remote.Runner
	address, adminConf string
}

// adminConf reads the file again where the survey did not find it, since this run may have made it.
func adminConf(ctx context.Context, servers []apiServer) ([]byte, error) {
	usable := func(content string) bool {
		_, err := kube.Credentials([]byte(content))
		return err == nil
	}
	for _, server := range servers {
		if usable(server.adminConf) {
			return []byte(server.adminConf), nil
		}
	}
	for _, server := range servers {
		content, _ := server.host.Run(ctx, remote.Command{Name: "read admin.conf", Script: `cat "$1"`, Args: []string{spec.AdminConf}, Secret: true})
		if usable(content) {
			return []byte(content), nil
		}
	}
	return nil, errors.New("no control plane has a usable " + spec.AdminConf)
}
