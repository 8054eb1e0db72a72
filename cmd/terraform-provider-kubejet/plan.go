package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// ModifyPlan touches no host. It runs again at apply, when all the inputs are known.
func (c *clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var prior stored
	var wanted inputs
	if report(&resp.Diagnostics, decode(req.State.Raw, &prior)) || report(&resp.Diagnostics, decode(req.Config.Raw, &wanted)) {
		return
	}
	if req.Plan.Raw.IsNull() {
		report(&resp.Diagnostics, prior.mayDestroy())
		return
	}
	hash, hosts := types.StringUnknown(), wanted.inline()
	if wanted.unwritten() {
		warn(&resp.Diagnostics, problems{{Cause: "There is no " + wanted.Inventory + " yet, so it is read at apply", Next: "If this configuration does not write it, correct the path."}})
	} else if req.Config.Raw.IsFullyKnown() && !c.pending {
		found, err := runner{settings: c.settings, inputs: wanted}.inspect(ctx)
		// A destroy begins with an ordinary plan, which so has to get by without the bundle.
		if prior.ID != "" && problemsOf(err).have("bundle-unreadable") {
			warn(&resp.Diagnostics, problems{{Cause: "The bundle of " + prior.ID + " cannot be read", Next: "Only a destroy works without it. For any other change, put it back."}})
			found, err = runner{settings: c.settings, inputs: wanted.withoutBundles()}.inspect(ctx)
			found.objections = nil // the bundle may have the checksums that are missed
		}
		if report(&resp.Diagnostics, err) {
			return
		}
		if found.hash == prior.ContentHash && len(prior.Drift) == 0 {
			resp.Diagnostics.Append(prior.write(ctx, &resp.Plan)...)
			return
		}
		// On a cluster that another tool built, fewer variables are refused, and only the hosts can tell which.
		if len(found.objections) > 0 && (prior.BuiltBy == "" || prior.BuiltBy == "kubejet") {
			report(&resp.Diagnostics, found.objections)
			return
		}
		hash, hosts = types.StringValue(found.hash), found.hosts
	}
	unknown := types.StringUnknown()
	planned := map[string]any{"content_hash": hash, "version": unknown, "api_url": unknown, "nodes": plannedNodes(hosts), "drift": []string{}}
	if prior.ID != "" {
		planned["id"], planned["built_by"] = prior.ID, prior.BuiltBy
	}
	resp.Diagnostics.Append(setAll(ctx, &resp.Plan, planned)...)
	warn(&resp.Diagnostics, removals(prior.observed, hosts))
}

// plannedNodes has the names, so that the diff shows each that comes or goes.
func plannedNodes(hosts roster) types.Map {
	if len(hosts) == 0 {
		return types.MapUnknown(nodeType)
	}
	nodes := map[string]attr.Value{}
	for name := range hosts {
		nodes[name] = types.ObjectUnknown(nodeType.AttrTypes)
	}
	return types.MapValueMust(nodeType, nodes)
}

// removals is one warning, since Terraform folds those that it takes for alike.
func removals(prior observed, hosts roster) problems {
	names := strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(prior.Nodes)), hosts.has), ", ")
	switch {
	case names == "":
		return nil
	case len(hosts) == 0:
		return problems{{Cause: "The hosts of " + prior.ID + " are known only at apply", Next: "Any of these that is not among them is then removed: " + names + "."}}
	}
	return problems{{Cause: "This removes " + names + " from " + prior.ID, Next: "Each is drained, and its host is cleaned."}}
}

func (s stored) mayDestroy() error {
	if s.AllowDestroy {
		return nil
	}
	return problems{{
		Cause: "destroying " + s.ID + " would delete all its data, and allow_destroy is not set",
		Next:  "Set allow_destroy = true, apply that, and then destroy. To leave the cluster running, take the resource out of the state.",
	}}
}
