package ops

import (
	"context"
	"slices"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file keeps the control planes' record of which etcd is the cluster's.

// recordData notes on the control planes how far etcd has come. The record is a safeguard, so a host that cannot take it stops nothing.
func (s *Session) recordData(ctx context.Context, site *facts.Site, data facts.EtcdData) {
	planes := slices.DeleteFunc(s.ownControlPlanes(site), func(name string) bool { return slices.Contains(s.leaving, name) })
	forEach(s.Forks, planes, func(_ int, name string) {
		_, _ = s.hosts[name].Run(ctx, remote.Command{Name: "etcd-record", Script: render.Script("etcd-record"), Args: []string{data.Record()}, Patience: time.Minute})
	})
}

// recordLiveData does that at the end of a run, if the API answers and its data is the cluster's.
func (s *Session) recordLiveData(ctx context.Context, site *facts.Site) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := s.api.Client(ctx)
	if err != nil {
		return
	}
	if data, err := probe.Data(ctx, client); err == nil && data.Installed && site.Misfit(data) == "" {
		s.recordData(ctx, site, data)
	}
}

// acceptData is the step that puts the present data on record, for a user who has waived the check of it.
func (s *Session) acceptData(site *facts.Site) step.Plan {
	if !slices.Contains(s.Waived, preflight.WrongDataID) || site.API == nil || site.API.Data.Behind(site.RecordedData()) == "" {
		return nil
	}
	return step.Plan{{
		Name: "etcd-record", Title: "take etcd's present data for the cluster's", Changes: []step.Change{converge.Fault("it " + site.Misfit(site.API.Data))},
		Run: func(ctx context.Context, _ *step.Job) error {
			s.recordData(ctx, site, site.API.Data)
			return nil
		},
	}}
}
