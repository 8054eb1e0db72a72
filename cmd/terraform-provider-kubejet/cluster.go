package main

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// unfinished stands for the content hash after an update that failed, so that the next plan has it again.
const unfinished = "unfinished"

type clusterResource struct{ settings }

var (
	_ resource.ResourceWithConfigure   = &clusterResource{}
	_ resource.ResourceWithModifyPlan  = &clusterResource{}
	_ resource.ResourceWithImportState = &clusterResource{}
)

func (*clusterResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (c *clusterResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	c.settings, _ = req.ProviderData.(settings) // there are none during validation
}

// open reads the inputs, and finds the hosts that they have dropped.
func (c *clusterResource) open(ctx context.Context, in inputs, known roster) (*change, inspection, error) {
	opened := &change{runner: runner{settings: c.settings, inputs: in}}
	found, err := opened.inspect(ctx)
	opened.leaving = known.without(found.hosts)
	return opened, found, err
}

// Create leaves no state when it fails. Terraform would taint that, and destroy the cluster at the next apply.
func (c *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var planned stored
	if report(&resp.Diagnostics, decode(req.Plan.Raw, &planned)) {
		return
	}
	work, found, err := c.open(ctx, planned.inputs, nil)
	bounded, cancel := work.bounded(ctx)
	defer cancel()
	if err == nil {
		err = work.settle(bounded)
	}
	if err == nil {
		err = work.conclude(bounded, &planned.observed, found)
	}
	if warn(&resp.Diagnostics, work.warnings); report(&resp.Diagnostics, err) {
		return
	}
	resp.State.Raw = req.Plan.Raw
	resp.Diagnostics.Append(planned.write(ctx, &resp.State)...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, rosterKey, marshal(found.hosts))...)
}

// conclude gives the result the shape that the plan has promised. The next refresh tells of any drift that is left.
func (c *change) conclude(ctx context.Context, result *observed, found inspection) error {
	out, err := c.run(ctx, "status")
	if err != nil {
		return err
	}
	result.see(out, nil)
	result.ContentHash, result.Drift = cmp.Or(result.ContentHash, found.hash), nil
	for name := range found.hosts {
		result.Nodes[name] = cmp.Or(result.Nodes[name], node{State: "NotJoined"})
	}
	result.APIURL, err = c.apiURL(ctx)
	return err
}

func (c *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var prior, planned stored
	known := readRoster(ctx, req.Private, &resp.Diagnostics)
	if report(&resp.Diagnostics, errors.Join(decode(req.State.Raw, &prior), decode(req.Plan.Raw, &planned))) {
		return
	}
	if req.Plan.Raw.IsFullyKnown() {
		resp.State.Raw = req.Plan.Raw // only a setting of the resource itself has changed
		return
	}
	work, found, err := c.open(ctx, planned.inputs, known)
	if report(&resp.Diagnostics, err) {
		return
	}
	bounded, cancel := work.bounded(ctx)
	defer cancel()
	if err = work.update(bounded, prior.ID); err == nil {
		err = work.conclude(bounded, &planned.observed, found)
	}
	if warn(&resp.Diagnostics, work.warnings); report(&resp.Diagnostics, err) {
		// Any of the new hosts may have joined, and any of the old ones may be left.
		planned.observed, found.hosts = prior.observed, known.with(found.hosts)
		planned.ContentHash = unfinished
	}
	resp.State.Raw = req.Plan.Raw
	resp.Diagnostics.Append(planned.write(ctx, &resp.State)...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, rosterKey, marshal(found.hosts))...)
}

// Read keeps the state wherever it cannot see, and says so.
func (c *clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state stored
	known := readRoster(ctx, req.Private, &resp.Diagnostics)
	if report(&resp.Diagnostics, decode(req.State.Raw, &state)) || c.pending {
		return
	}
	work, found, err := c.open(ctx, state.inputs, known)
	bounded, cancel := work.bounded(ctx)
	defer cancel()
	var out output
	if err == nil {
		out, err = work.run(bounded, "status")
	}
	if err == nil && out.Cluster.isGone() {
		resp.State.RemoveResource(ctx)
		return
	}
	imported := state.ID == ""
	if err == nil && (!imported || !out.Cluster.Installed) {
		err = expectCluster(out.Cluster, cmp.Or(state.ID, "a cluster"))
	}
	if err == nil && !out.Cluster.APIAnswers {
		err = append(problems{{Cause: "the cluster's API does not answer"}}, out.Warnings...)
	}
	if err != nil {
		unread(&resp.Diagnostics, state.ID, err)
		return
	}
	warn(&resp.Diagnostics, out.Warnings)
	state.see(out, work.leaving)
	state.ContentHash = cmp.Or(state.ContentHash, found.hash)
	if url, err := work.apiURL(bounded); err == nil {
		state.APIURL = url
	}
	// A host that has left stays known while an update is unfinished, so that the next one cleans it.
	maps.DeleteFunc(work.leaving, func(name string, _ entry) bool { return state.Nodes[name] == node{} && state.ContentHash != unfinished })
	resp.Diagnostics.Append(state.write(ctx, &resp.State)...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, rosterKey, marshal(work.leaving.with(found.hosts)))...)
}

// unread is an error only for an import, which has no earlier state to go by.
func unread(diagnostics *diag.Diagnostics, identity string, err error) {
	if identity == "" {
		report(diagnostics, err)
		return
	}
	first := problemsOf(err)[0]
	diagnostics.AddWarning("Cannot read "+identity+", so its last known state is kept", err.Error()+"\n\n"+first.advice())
}

func (c *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state stored
	known := readRoster(ctx, req.Private, &resp.Diagnostics)
	if report(&resp.Diagnostics, decode(req.State.Raw, &state)) || report(&resp.Diagnostics, state.mayDestroy()) {
		return
	}
	work, _, err := c.open(ctx, state.withoutBundles(), known)
	if report(&resp.Diagnostics, err) {
		return
	}
	ctx, cancel := work.bounded(ctx)
	defer cancel()
	out, err := work.run(ctx, "reset", "--confirm="+state.ID)
	warn(&resp.Diagnostics, out.Warnings)
	report(&resp.Diagnostics, err)
}

// ImportState takes the path of the cluster's inventory.
func (*clusterResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("inventory"), req, resp)
}
