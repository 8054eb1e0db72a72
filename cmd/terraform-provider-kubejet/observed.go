package main

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// observed are the computed attributes.
type observed struct {
	ID          string          `json:"id"`
	ContentHash string          `json:"content_hash"`
	Version     string          `json:"version"`
	BuiltBy     string          `json:"built_by"`
	APIURL      string          `json:"api_url"`
	Nodes       map[string]node `json:"nodes"`
	Drift       []string        `json:"drift"`
}

type node struct {
	Role    string `json:"role" tfsdk:"role"`
	Address string `json:"address" tfsdk:"address"`
	State   string `json:"state" tfsdk:"state"`
	Version string `json:"version" tfsdk:"version"`
}

// stored is a resource's whole state.
type stored struct {
	inputs
	observed
}

// attributes is a plan or a state.
type attributes interface {
	SetAttribute(context.Context, path.Path, any) diag.Diagnostics
}

func setAll(ctx context.Context, into attributes, values map[string]any) (diagnostics diag.Diagnostics) {
	for name, value := range values {
		diagnostics.Append(into.SetAttribute(ctx, path.Root(name), value)...)
	}
	return diagnostics
}

func (o observed) write(ctx context.Context, into attributes) diag.Diagnostics {
	return setAll(ctx, into, map[string]any{
		"id": o.ID, "content_hash": o.ContentHash, "version": o.Version, "built_by": o.BuiltBy, "api_url": o.APIURL,
		"nodes": o.Nodes, "drift": append([]string{}, o.Drift...),
	})
}

// see takes the status in. A node that neither the inputs nor the state has ever listed is not the resource's.
func (o *observed) see(out output, leaving roster) {
	status := out.Cluster
	o.ID, o.Version, o.BuiltBy = status.Identity, status.Version, cmp.Or(status.BuiltBy, "kubejet")
	o.Nodes, o.Drift = map[string]node{}, slices.Clone(status.Drift)
	for _, each := range status.Nodes {
		switch {
		case !each.InInventory:
		case each.joined():
			o.Nodes[each.Name] = node{each.Role, each.Address, each.State, each.Version}
		case !leaving.has(each.Name):
			o.Drift = append(o.Drift, each.Name+": join")
		}
		for _, step := range each.Drift {
			o.Drift = append(o.Drift, each.Name+": "+step)
		}
	}
	if out.Warnings.have(behind...) {
		o.Drift = append(o.Drift, "upgrade")
	}
}

// isGone is true only if every host has answered, and none holds a cluster.
func (s clusterStatus) isGone() bool {
	return !s.Installed && !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return !n.Reachable || n.joined() })
}

// rosterKey is where the private state keeps the logins of the hosts, for the day that the inputs drop one.
const rosterKey = "hosts-1"

type privateState interface {
	GetKey(context.Context, string) ([]byte, diag.Diagnostics)
}

func readRoster(ctx context.Context, private privateState, diagnostics *diag.Diagnostics) (known roster) {
	written, found := private.GetKey(ctx, rosterKey)
	if diagnostics.Append(found...); written != nil {
		report(diagnostics, json.Unmarshal(written, &known))
	}
	return known
}
