// Command terraform-provider-kubejet is the provider for Terraform and OpenTofu. It runs kubejet's command line in its own process.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

func main() {
	err := providerserver.Serve(context.Background(), func() provider.Provider {
		// Helm writes its remarks on values there, and they may quote a secret. Serving has redirected it, so this comes after.
		log.SetOutput(io.Discard)
		return kubejetProvider{}
	}, providerserver.ServeOpts{Address: "registry.terraform.io/kubejet/kubejet"})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
