// Package etcdclient talks to a host's etcd member, through its SSH connection.
package etcdclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// callLimit bounds a call, which the library would otherwise retry for ever.
const callLimit = 10 * time.Second

// snapshotLimit is for a database of 8 GB over a link of 10 Mbit/s.
const snapshotLimit = 2 * time.Hour

// Client is a connection to one member.
type Client struct{ etcd *clientv3.Client }

// On connects to the etcd member on a host, calls use, and disconnects. Connections are not reused, since members come and go.
func On(ctx context.Context, host remote.Runner, use func(Client) error) error {
	return From(ctx, host, "127.0.0.1", use)
}

// From is like On, but dials the member at address from the host, with that host's client certificate.
func From(ctx context.Context, host remote.Runner, address string, use func(Client) error) error {
	credentials, err := readCredentials(ctx, host)
	if err != nil {
		return err
	}
	endpoint := spec.Endpoint{Host: address, Port: spec.EtcdClientPort}.String()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + endpoint}, TLS: credentials, Context: ctx, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return host.Dial(ctx, "tcp", endpoint) }),
		},
	})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := use(Client{client}); err != nil {
		return fmt.Errorf("etcd on %s: %w", host.Name(), err)
	}
	return nil
}

func readCredentials(ctx context.Context, host remote.Runner) (*tls.Config, error) {
	out, err := host.Run(ctx, remote.Command{
		Name: "read etcd's client certificate", Args: []string{spec.EtcdCertDir, host.Name(), spec.PKIDir + "/etcd", spec.EtcdEnv}, Secret: true,
		Script: `for pair in "$1/admin-$2" "$1/node-$2" "$(sed -n 's/^ETCDCTL_CERT=\(.*\)\.pem$/\1/p' "$4" 2>/dev/null)"; do
				if [ -e "$pair.pem" ]; then cat "$1/ca.pem"; echo @; exec cat "$pair.pem" "$pair-key.pem"; fi
			done
			cd "$3"; cat ca.crt; echo @; cat healthcheck-client.crt healthcheck-client.key`,
	})
	if err != nil {
		return nil, err
	}
	ca, own, _ := strings.Cut(out, "@\n")
	pair, err := tls.X509KeyPair([]byte(own), []byte(own))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, fmt.Errorf("%s: etcd's CA or client certificate is damaged", host.Name())
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, nil
}

// Members lists the members as a majority of them sees it.
func (c Client) Members(ctx context.Context) (members []facts.EtcdMember, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	list, err := c.etcd.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	for _, each := range list.Members {
		member := facts.EtcdMember{ID: each.ID, Name: each.Name, PeerURL: each.PeerURLs[0], Learner: each.IsLearner}
		if parsed, err := url.Parse(member.PeerURL); err == nil {
			member.Address, _ = netip.ParseAddr(parsed.Hostname())
		}
		members = append(members, member)
	}
	return members, nil
}

// Data returns the revision of the member's data and the cluster that the data belongs to. The reads need a quorum.
func (c Client) Data(ctx context.Context) (data facts.EtcdData, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	for _, key := range []string{facts.SystemNamespaceKey, facts.KubeadmConfigKey, facts.ClusterInfoKey} {
		answer, err := c.etcd.Get(ctx, key)
		if err != nil {
			return data, err
		}
		data.Revision = answer.Header.Revision
		if len(answer.Kvs) > 0 && key == facts.SystemNamespaceKey {
			data.Cluster = facts.UIDIn(answer.Kvs[0].Value)
		} else if len(answer.Kvs) > 0 {
			data.Installed = true
		}
	}
	return data, nil
}

// Snapshot passes the member's database to use, as a stream that touches no disk of the host's. It fails if the member has no quorum.
func (c Client) Snapshot(ctx context.Context, use func(io.Reader) error) error {
	// Check the quorum with a read first. A member that is cut off answers no read, but would still give a snapshot of stale data.
	if _, err := c.Data(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotLimit)
	defer cancel()
	snapshot, err := c.etcd.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Snapshot.Close()
	return use(snapshot.Snapshot)
}

// AddLearner announces a member that has no vote yet, and so cannot cost the quorum if it never starts.
func (c Client) AddLearner(ctx context.Context, peerURL string) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := c.etcd.MemberAddAsLearner(ctx, []string{peerURL})
	return err
}

// Promote gives a learner its vote. It fails until the learner has caught up.
func (c Client) Promote(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := c.etcd.MemberPromote(ctx, id)
	return unless(err, rpctypes.ErrMemberNotLearner)
}

// Remove takes a member out. etcd refuses if the rest would have no quorum.
func (c Client) Remove(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := c.etcd.MemberRemove(ctx, id)
	return unless(err, rpctypes.ErrMemberNotFound)
}

// Readdress gives a member another address for its peers.
func (c Client) Readdress(ctx context.Context, id uint64, peerURL string) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := c.etcd.MemberUpdate(ctx, id, []string{peerURL})
	return err
}

// Yield hands the leadership to another member if this one has it, which spares the writers an election.
func (c Client) Yield(ctx context.Context, to uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := c.etcd.MoveLeader(ctx, to)
	return unless(err, rpctypes.ErrNotLeader)
}

func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
