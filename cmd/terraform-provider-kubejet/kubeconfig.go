package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfigResource is ephemeral, so that the admin's key is in no plan and no state.
type kubeconfigResource struct{ settings }

var _ ephemeral.EphemeralResourceWithConfigure = &kubeconfigResource{}

func (*kubeconfigResource) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_kubeconfig"
}

func (k *kubeconfigResource) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	k.settings, _ = req.ProviderData.(settings) // there are none during validation
}

func (*kubeconfigResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	result := func(secret bool, about string) schema.Attribute {
		return schema.StringAttribute{Computed: true, Sensitive: secret, Description: about}
	}
	resp.Schema = schema.Schema{Description: "An admin's access to a cluster.", Attributes: map[string]schema.Attribute{
		"cluster":                schema.DynamicAttribute{Required: true, Description: "The whole kubejet_cluster resource."},
		"kubeconfig":             result(true, "The text of a kubeconfig."),
		"host":                   result(false, "The API's URL."),
		"tls_server_name":        result(false, "The name to expect in its certificate."),
		"cluster_ca_certificate": result(false, "The CA, in PEM."),
		"client_certificate":     result(false, "The admin's certificate, in PEM."),
		"client_key":             result(true, "The admin's key, in PEM."),
	}}
}

func (k *kubeconfigResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var config struct{ Cluster stored }
	if err := decode(req.Config.Raw, &config); err != nil || config.Cluster.ID == "" {
		resp.Diagnostics.AddError("cluster is not a kubejet_cluster", "Give the whole resource, as in `cluster = kubejet_cluster.main`.")
		return
	}
	cluster := runner{settings: k.settings, inputs: config.Cluster.inputs}
	ctx, cancel := cluster.bounded(ctx)
	defer cancel()
	found, err := cluster.access(ctx)
	if err == nil {
		err = expectCluster(clusterStatus{Installed: true, Identity: found.identity}, config.Cluster.ID)
	}
	if report(&resp.Diagnostics, err) {
		return
	}
	resp.Diagnostics.Append(setAll(ctx, &resp.Result, map[string]any{
		"kubeconfig": found.text, "host": found.Host, "tls_server_name": found.ServerName,
		"cluster_ca_certificate": string(found.CAData), "client_certificate": string(found.CertData), "client_key": string(found.KeyData),
	})...)
}

type access struct {
	rest.Config
	text, identity string
}

// apiURL makes no credential, since every refresh asks for it.
func (r runner) apiURL(ctx context.Context) (string, error) {
	r.inputs = r.withoutBundles()
	out, err := r.run(ctx, "kubeconfig", "--server-only")
	return out.Server, err
}

func (r runner) access(ctx context.Context) (access, error) {
	r.inputs = r.withoutBundles()
	out, err := r.run(ctx, "kubeconfig")
	if err != nil {
		return access{}, err
	}
	file, err := clientcmd.Load([]byte(out.Kubeconfig))
	if err != nil {
		return access{}, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return access{}, err
	}
	return access{*config, out.Kubeconfig, file.Contexts[file.CurrentContext].Cluster}, nil
}
