package main

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// kubejetProvider takes the logins and the secrets, since a provider's settings never reach the state.
type kubejetProvider struct{}

// settings are the provider's.
type settings struct {
	User                   string          `json:"user"`
	PrivateKeyFile         string          `json:"private_key_file"`
	ConnectionPasswordFile string          `json:"connection_password_file"`
	BecomePasswordFile     string          `json:"become_password_file"`
	VaultPasswordFile      string          `json:"vault_password_file"`
	SecretVariables        json.RawMessage `json:"secret_variables"`
	// pending is set while one of them depends on a resource that has yet to be made.
	pending bool
}

func (kubejetProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "kubejet"
}

func (kubejetProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(about string) schema.Attribute { return schema.StringAttribute{Optional: true, Description: about} }
	resp.Schema = schema.Schema{Description: "Kubernetes clusters over SSH, from a kubespray inventory.", Attributes: map[string]schema.Attribute{
		"user":                     text("The SSH user, where a host names none."),
		"private_key_file":         text("The SSH key, where a host names none."),
		"connection_password_file": text("A file with the SSH password."),
		"become_password_file":     text("A file with the sudo password."),
		"vault_password_file":      text("A file with the password of the inventory's vaults."),
		"secret_variables":         schema.DynamicAttribute{Optional: true, Sensitive: true, Description: "Variables that must not be in the state."},
	}}
}

func (kubejetProvider) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	configured := settings{pending: !req.Config.Raw.IsFullyKnown()}
	report(&resp.Diagnostics, decode(req.Config.Raw, &configured))
	resp.ResourceData, resp.EphemeralResourceData = configured, configured
}

func (kubejetProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (kubejetProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &clusterResource{} }}
}

func (kubejetProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return &kubeconfigResource{} }}
}
