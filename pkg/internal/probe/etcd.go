package probe

import (
	"context"

	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Etcd fills in the member list from the first of these hosts that gives it.
func Etcd(ctx context.Context, site *facts.Site, hosts []*remote.Host) {
	for _, host := range hosts {
		if site.Etcd == nil && site.Hosts[host.Name()].Health.Etcd {
			site.EtcdError = etcdclient.On(ctx, host, func(client etcdclient.Client) (err error) {
				site.Etcd, err = client.Members(ctx)
				return err
			})
		}
	}
}
