package main

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var (
	nodeType = types.ObjectType{AttrTypes: map[string]attr.Type{"role": types.StringType, "address": types.StringType, "state": types.StringType, "version": types.StringType}}
	// oneSource is for the attribute inventory.
	oneSource = []validator.String{stringvalidator.LengthAtLeast(1), stringvalidator.ExactlyOneOf(path.MatchRoot("hosts"))}
)

func optionalText(about string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Description: about}
}

func optionalList(about string) schema.Attribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, Description: about}
}

func optionalFlag(about string) schema.Attribute {
	return schema.BoolAttribute{Optional: true, Description: about}
}

func computedText(about string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Description: about}
}

func hostAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"address": schema.StringAttribute{Required: true, Description: "Where SSH connects.", Validators: []validator.String{stringvalidator.LengthAtLeast(1)}},
		"roles": schema.SetAttribute{
			Required: true, ElementType: types.StringType, Description: "Of control_plane, worker and etcd. If no host has etcd, the control planes do.",
			Validators: []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.ValueStringsAre(stringvalidator.OneOf(slices.Sorted(maps.Keys(groupOfRole))...))},
		},
		"user":   optionalText("The SSH user."),
		"port":   schema.Int64Attribute{Optional: true, Description: "The SSH port.", Validators: []validator.Int64{int64validator.Between(1, math.MaxUint16)}},
		"ip":     optionalText("The node's address, if it is not that of the default route."),
		"labels": schema.MapAttribute{Optional: true, ElementType: types.StringType, Description: "The Node's labels."},
		"taints": optionalList("The Node's taints, as KEY=VALUE:EFFECT."),
	}
}

func (*clusterResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "A Kubernetes cluster on hosts that exist.", Attributes: map[string]schema.Attribute{
		"inventory": schema.StringAttribute{Optional: true, Description: "The path of a kubespray inventory.", Validators: oneSource},
		"hosts": schema.MapNestedAttribute{
			Optional: true, Description: "The hosts by name, in place of an inventory.",
			NestedObject: schema.NestedAttributeObject{Attributes: hostAttributes()}, Validators: []validator.Map{mapvalidator.SizeAtLeast(1)},
		},
		"variables":          schema.DynamicAttribute{Optional: true, Description: "An object of kubespray's variables. They win over the inventory's."},
		"bundle":             optionalText("The path of a bundle with all files and images."),
		"base_bundles":       optionalList("The bundles that it was made on top of."),
		"verify_key":         optionalText("The path of the minisign key that must have signed them."),
		"ignore_variables":   optionalList("As --ignore-var."),
		"ignore_checks":      optionalList("As --ignore-check."),
		"allow_destroy":      optionalFlag("Lets a destroy remove the cluster and all its data."),
		"allow_dead_removal": optionalFlag("Lets an update remove a node whose host is off, without cleaning it."),
		"accept_data_loss":   optionalFlag("Lets an update remove a node with local volumes or ownerless pods."),
		"timeout_sec": schema.Int64Attribute{
			Optional: true, Description: "The bound on each operation. Null or 0 is none.", Validators: []validator.Int64{int64validator.Between(0, math.MaxInt32)},
		},

		"id":           computedText("The cluster's identity."),
		"content_hash": computedText("Changes with the inventory's files and its add-ons."),
		"version":      computedText("The version of Kubernetes."),
		"built_by":     computedText("kubejet, kubespray or kubeadm."),
		"api_url":      computedText("Where the API answers this machine."),
		"nodes":        schema.MapAttribute{Computed: true, ElementType: nodeType, Description: "The members by name."},
		"drift":        schema.ListAttribute{Computed: true, ElementType: types.StringType, Description: "What differed from the inputs at the last refresh."},
	}}
}
