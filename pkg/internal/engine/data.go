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

// This file maintains a record on each control plane that identifies the cluster's etcd data, so that wrong data can be detected.

// RecordData writes the current state of etcd's data to the record on each control plane that stays.
// The record is only a safeguard, so failures to write it are ignored.
func RecordData(ctx context.Context, c Command, seen *observe.Snapshot, data facts.EtcdData) {
	lists.InParallel(c.Forks, lists.Except(seen.ControlPlanes(), seen.Request.Leaving), func(name string) error {
		_, err := seen.Runners[name].Run(ctx, remote.Command{
			Name: "etcd-record", Script: render.Script("etcd-record"), Args: []string{data.Record()}, Patience: time.Minute,
		})
		return err
	})
}

// recordLiveData calls RecordData after the last stage, if the API answers and serves this cluster's data.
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
