package observe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// access reaches the API through the first control plane that accepts the connection, so that it depends on no particular one.
func (s *Snapshot) access() *kube.Access { return s.AccessAt(s.ControlPlanes()...) }

// AccessAt is a connection of its own to the first of these control planes that accepts it.
func (s *Snapshot) AccessAt(controlPlanes ...string) *kube.Access {
	// Copy what the client needs: it dials from its own goroutines while the survey is still writing to the snapshot's maps.
	var servers []apiServer
	for _, name := range controlPlanes {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Machines[name].APIPort))
		servers = append(servers, apiServer{s.Runners[name], address, s.Hosts[name].Text(spec.AdminConf)})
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

// adminConf returns a usable admin.conf. If the survey found none, it reads the file from the hosts again, since this run may have created it.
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
