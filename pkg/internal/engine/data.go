package engine

import (
	"context"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/observe"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// This file keeps the control planes' record of which etcd is the cluster's.

// RecordData notes on the control planes how far etcd has come. The record is a safeguard, so a host that cannot take it stops nothing.
func RecordData(ctx context.Context, c Command, seen *observe.Snapshot, data facts.EtcdData) {
	lists.InParallel(c.Forks, lists.Except(seen.ControlPlanes(), seen.Request.Leaving), func(name string) error {
		_, err := seen.Runners[name].Run(ctx, remote.Command{
			Name: "etcd-record", Script: render.Script("etcd-record"), Args: []string{data.Record()}, Patience: time.Minute,
		})
		return err
	})
}

// recordLiveData does that after the last stage, if the API answers and its data is the cluster's.
func recordLiveData(ctx context.Context, c Command, last *Proposal) {
	if last.Destroys {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := last.Seen.Access.Client(ctx)
	if err != nil {
		return
	}
	if data, err := probe.Data(ctx, client); err == nil && data.Installed && last.Seen.Misfit(data) == "" {
		RecordData(ctx, c, last.Seen, data)
	}
}
