package main

import (
	"flag"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// pushLayouts pushes every image of the OCI layouts under the name that addImage gave it.
func pushLayouts(args []string) error {
	flags := flag.NewFlagSet("push [flags] LAYOUT...", flag.ExitOnError)
	registry := flags.String("registry", "", "ADDRESS:PORT of a registry that speaks plain HTTP")
	if err := flags.Parse(args); err != nil {
		return err
	}
	address, err := name.NewRegistry(*registry, name.Insecure, name.StrictValidation)
	if err != nil {
		return err
	}
	for _, dir := range flags.Args() {
		if err := pushLayout(dir, address); err != nil {
			return err
		}
	}
	return nil
}

func pushLayout(dir string, registry name.Registry) error {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return err
	}
	images := map[name.Reference]remote.Taggable{}
	for _, entry := range manifest.Manifests {
		tag, err := name.NewTag(registry.Name()+"/"+entry.Annotations[nameAnnotation], name.Insecure)
		if err != nil {
			return err
		}
		if images[tag], err = index.Image(entry.Digest); err != nil {
			return err
		}
	}
	// The default transport would heed the machine's proxy variables, and no proxy is in reach.
	return remote.MultiWrite(images, remote.WithTransport(&http.Transport{}))
}
