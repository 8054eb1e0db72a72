package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/kubejet/kubejet/pkg/internal/remote/sshconfig"
)

const maxHops = 8

// route is all that it takes to log in to a host or a bastion.
type route struct {
	*sshconfig.Settings
	name       string
	password   string
	newHostKey string
	// via is the bastion to go through. Without one, a ProxyCommand in the settings is run.
	via *route
}

func (r *route) address() string { return net.JoinHostPort(r.HostName, strconv.Itoa(r.Port)) }

// identity is equal for routes that may share a connection.
func (r *route) identity() string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%q", []any{r.User, r.address(), r.ProxyCommand, r.HostKeyAlias, r.HostKeyPolicy, r.KnownHostsFiles, r.via.identity()})
}

func (p *Pool) routeTo(target Target) (*route, error) {
	found, err := p.resolveTarget(target, 0)
	if err != nil {
		return nil, badSetting(target.Name, err)
	}
	return found, nil
}

func (p *Pool) resolveTarget(target Target, hops int) (*route, error) {
	request, err := sshconfig.ParseArgs(target.SSHArgs)
	if err != nil {
		return nil, err
	}
	request.Host, request.User, request.Port = cmp.Or(target.Address, target.Name), target.User, target.Port
	request.KeyFile = target.KeyFile
	useBastion := target.Bastion != nil && !request.NamesProxy()
	request.Direct = useBastion
	found, err := p.resolve(cmp.Or(target.Name, target.Address), request, hops)
	if err != nil {
		return nil, err
	}
	found.password, found.newHostKey = target.Password, target.NewHostKey
	if target.KeyFile != "" {
		// A key file given for this host must exist, unlike one that the ssh config names for all hosts.
		if _, err := os.Stat(found.IdentityFiles[0]); err != nil {
			return nil, fmt.Errorf("cannot read the SSH key: %w", err)
		}
	}
	if useBastion {
		found.via, err = p.resolveTarget(*target.Bastion, hops+1)
	}
	return found, err
}

func (p *Pool) resolve(name string, request sshconfig.Request, hops int) (*route, error) {
	if hops > maxHops {
		return nil, errors.New("the bastions lead through each other in a loop")
	}
	settings, err := p.config.Resolve(request)
	if err != nil {
		return nil, err
	}
	for _, warning := range settings.Warnings {
		p.notice("", warning)
	}
	found := &route{Settings: settings, name: name}
	if settings.Jump == nil {
		return found, nil
	}
	jump := *settings.Jump
	jump.SpareKeyFile = cmp.Or(request.KeyFile, request.SpareKeyFile)
	found.via, err = p.resolve(jump.Host, jump, hops+1)
	if _, unsupported := errors.AsType[*sshconfig.UnsupportedError](err); unsupported && settings.ProxyCommand != "" {
		// The bastion needs a setting that this package does not support, so let the real ssh connect, at the cost of one bastion login per
		// host.
		return found, nil
	}
	found.ProxyCommand = ""
	return found, err
}
