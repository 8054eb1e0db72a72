package probe

import (
	"context"
	"errors"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/etcdclient"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// Etcd fills in the member list from the first of these hosts that gives it.
func Etcd(ctx context.Context, site *facts.Site, hosts []remote.Runner) {
	for _, host := range hosts {
		if site.Etcd == nil && site.Hosts[host.Name()].Health.Etcd {
			site.EtcdError = etcdclient.On(ctx, host, func(client etcdclient.Client) (err error) {
				site.Etcd, err = client.Members(ctx)
				return err
			})
		}
	}
}

// askEtcd fills in the health of a member whose page the probe's script could not read.
func askEtcd(ctx context.Context, host remote.Runner, seen *facts.Host) {
	if seen.Health.Etcd || !seen.EtcdLacksHealthPage() {
		return
	}
	err := etcdclient.Health(ctx, host)
	reason, _ := errors.AsType[etcdclient.Unwell](err)
	seen.Health.Etcd, seen.Health.EtcdReason = err == nil, string(reason)
}

// Data asks the API whose data its etcd holds. The version of a list is etcd's revision.
func Data(ctx context.Context, client *kube.Client) (data facts.EtcdData, err error) {
	list, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + metav1.NamespaceSystem})
	if err != nil {
		return data, err
	}
	for _, namespace := range list.Items {
		data.Cluster = string(namespace.UID)
	}
	if data.Revision, err = strconv.ParseInt(list.ResourceVersion, 10, 64); err != nil {
		return data, err
	}
	_, err = client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	data.Installed = err == nil
	return data, kube.IgnoreNotFound(err)
}

// MemberData checks each healthy member's data separately, and records mismatches in site.WrongData. A member that has lost its disk may serve
// an empty cluster beside the others.
func MemberData(ctx context.Context, site *facts.Site, hosts []remote.Runner) {
	misfits := make([]string, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		if !site.Hosts[host.Name()].Health.Etcd {
			continue
		}
		group.Go(func() {
			// A member that does not answer has no data to judge.
			_ = etcdclient.On(ctx, host, func(client etcdclient.Client) error {
				data, err := client.Data(ctx)
				if err == nil {
					misfits[i] = site.Misfit(data)
				}
				return err
			})
		})
	}
	group.Wait()
	for i, host := range hosts {
		if misfits[i] != "" {
			site.WrongData[host.Name()] = misfits[i]
			site.Hosts[host.Name()].Health.Etcd = false
		}
	}
}
