package bundle

import (
	"net/url"
	"path"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// SBOM lists the bundle's files and images in CycloneDX. It does not look inside them.
func (b *Bundle) SBOM() *cdx.BOM {
	hashes := func(blob Blob) *[]cdx.Hash {
		return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: blob.Digest.Encoded()}}
	}
	components := []cdx.Component{}
	for _, file := range b.Files {
		purl := "pkg:generic/" + url.QueryEscape(file.Name)
		if file.Version != "" {
			purl += "@" + url.QueryEscape(file.Version)
		}
		components = append(components, cdx.Component{
			BOMRef: file.Path + "@" + file.Digest.String(), Type: cdx.ComponentTypeFile, Name: file.Name, Version: file.Version, Description: file.Path,
			Hashes: hashes(file.Blob), PackageURL: purl + "?" + url.Values{"checksum": {file.Checksum}}.Encode(),
		})
	}
	for _, image := range b.Images {
		repository := strings.TrimSuffix(image.Name, ":"+image.Tag)
		tag := image.plainTag()
		for _, platform := range image.Platforms {
			if platform.Arch == "" {
				continue
			}
			qualifiers := url.Values{"arch": {platform.Arch}, "repository_url": {repository}, "tag": {tag}}
			purl := "pkg:oci/" + path.Base(repository) + "@" + url.QueryEscape(platform.Manifest.Digest.String()) + "?" + qualifiers.Encode()
			components = append(components, cdx.Component{
				BOMRef: purl, Type: cdx.ComponentTypeContainer, Name: repository, Version: tag, Hashes: hashes(BlobOf(platform.Manifest)), PackageURL: purl,
			})
		}
	}
	bom := cdx.NewBOM()
	bom.Components = &components
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{Type: cdx.ComponentTypePlatform, Name: "kubejet-bundle-" + b.ID, Version: b.Kubernetes}}
	return bom
}
