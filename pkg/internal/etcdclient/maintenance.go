package etcdclient

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// defragLimit is for a database of 8 GB on a slow disk.
const defragLimit = 30 * time.Minute

// Database asks the member about itself, which needs no quorum. It leaves the quota out, which only etcd 3.6 tells.
func (c Client) Database(ctx context.Context) (facts.EtcdDatabase, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	status, err := c.etcd.Status(ctx, c.etcd.Endpoints()[0])
	if err != nil {
		return facts.EtcdDatabase{}, err
	}
	database := facts.EtcdDatabase{
		ID: status.Header.MemberId, Leader: status.Leader == status.Header.MemberId, Version: status.Version, Bytes: status.DbSize, InUse: status.DbSizeInUse, Alarms: []string{},
	}
	// An alarm is among the errors, in a form like "memberID:42 alarm:NOSPACE".
	for _, complaint := range status.Errors {
		_, alarm, isAlarm := strings.Cut(complaint, "alarm:")
		if alarm = strings.TrimSpace(alarm); !isAlarm {
			database.Troubles = append(database.Troubles, complaint)
		} else if !slices.Contains(database.Alarms, alarm) {
			database.Alarms = append(database.Alarms, alarm)
		}
	}
	return database, nil
}

// Compact frees all but the present version of each key. The API servers do that every five minutes, but cannot while the database is full.
func (c Client) Compact(ctx context.Context) error {
	data, err := c.Data(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, defragLimit)
	defer cancel()
	_, err = c.etcd.Compact(ctx, data.Revision, clientv3.WithCompactPhysical())
	return unless(err, rpctypes.ErrCompacted)
}

// Defragment gives the member's free pages back. It answers no other call meanwhile.
func (c Client) Defragment(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, defragLimit)
	defer cancel()
	_, err := c.etcd.Defragment(ctx, c.etcd.Endpoints()[0])
	return err
}

// AllowWrites clears the alarms of a full database, and no other.
func (c Client) AllowWrites(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	list, err := c.etcd.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range list.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE && err == nil {
			_, err = c.etcd.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
		}
	}
	return err
}
