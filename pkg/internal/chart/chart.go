// Package chart renders a Helm chart into plain objects, with no cluster and no release.
package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Render gives the chart's CRDs and templates as one manifest.
func Render(archive []byte, release spec.Release, kube spec.Version) ([]byte, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, kube.Tag()) {
		return nil, fmt.Errorf("the chart is for Kubernetes %s, not %s", wanted, kube)
	}
	values := map[string]any{}
	if err := json.Unmarshal(release.Values, &values); err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = common.KubeVersion{Version: kube.Tag(), Major: fmt.Sprint(kube.Major), Minor: fmt.Sprint(kube.Minor)}
	options := common.ReleaseOptions{Name: release.Name, Namespace: release.Namespace, Revision: 1, IsInstall: true}
	// A schema may refer to others by URL, and nothing here is to reach for the internet.
	all, err := util.ToRenderValuesWithSchemaValidation(loaded, values, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(loaded, all)
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, definition := range loaded.CRDObjects() {
		documents = append(documents, string(definition.File.Data))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			documents = append(documents, files[name])
		}
	}
	return []byte(strings.Join(documents, "\n---\n")), nil
}
