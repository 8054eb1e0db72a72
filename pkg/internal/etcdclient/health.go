package etcdclient

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// electionLimit is how long a member with no leader gets to find one, so that no plan rests on one bad moment.
const electionLimit = 3 * time.Second

// Unwell is what a member says is wrong with it, in the words of its page /health.
type Unwell string

func (u Unwell) Error() string { return "it answers: " + string(u) }

// Health fails unless the host's member has a quorum and no alarm. It asks as the API server does, and so needs no page /health.
func Health(ctx context.Context, host remote.Runner) error {
	// The client would go on dialling a member that is down.
	connection, err := host.Dial(ctx, "tcp", spec.Endpoint{Host: "127.0.0.1", Port: spec.EtcdClientPort}.String())
	if err != nil {
		return err
	}
	connection.Close()
	return On(ctx, host, func(client Client) error { return client.health(ctx) })
}

func (c Client) health(ctx context.Context) error {
	database, err := c.Database(ctx)
	if err != nil {
		return err
	}
	if len(database.Alarms) > 0 {
		return Unwell("ALARM " + database.Alarms[0])
	}
	limit, unwell := callLimit, error(nil)
	if slices.Contains(database.Troubles, rpctypes.ErrNoLeader.Error()) {
		limit, unwell = electionLimit, Unwell("RAFT NO LEADER")
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if _, err := c.etcd.Get(ctx, facts.SystemNamespaceKey); err != nil {
		return cmp.Or(unwell, err)
	}
	return nil
}
