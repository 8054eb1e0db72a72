// Package airgap exists only to embed the release catalogue. It promises nothing to importers.
package airgap

import _ "embed"

// Checksums has one row for each official release file. The figures are those of kubespray's checksum tables,
// of Cilium's chart index, and of the manifests at Calico's and flannel's release tags.
//
//go:embed checksums.tsv
var Checksums string

// Releases names the versions that go with each Kubernetes minor.
//
//go:embed releases.yaml
var Releases []byte

// Charts has, for each version of a built-in add-on, the newest chart that runs it. The figures are those of each project's chart index.
//
//go:embed charts.tsv
var Charts string
