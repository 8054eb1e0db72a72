package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Setting is the cluster that a chart is rendered for.
type Setting struct {
	Kube spec.Version
	// APIs are the cluster's APIs, as group/version and group/version/Kind. If Lookup is nil, they are added to Helm's built-in list.
	APIs []string
	// Lookup is nil where there is no cluster to ask.
	Lookup *rest.Config
	// Upgrades is the release's current revision number, or 0 for an install.
	Upgrades int
	// NoSchema leaves out the check of the values against the chart's schema.
	NoSchema bool
}

// enabled loads the chart without the subcharts that the values turn off, and returns it with the decoded values.
func (c *Chart) enabled(written json.RawMessage) (*helmchart.Chart, map[string]any, error) {
	loaded, err := c.Load()
	if err != nil {
		return nil, nil, err
	}
	values, err := Values(written)
	if err == nil {
		err = chartutil.ProcessDependencies(loaded, values)
	}
	return loaded, values, err
}

// CRDs are the chart's crds folders, as one manifest.
func (c *Chart) CRDs(values json.RawMessage) ([]byte, error) {
	loaded, _, err := c.enabled(values)
	if err != nil {
		return nil, err
	}
	var definitions []string
	for _, definition := range loaded.CRDObjects() {
		definitions = append(definitions, string(definition.File.Data))
	}
	return []byte(strings.Join(definitions, separator)), nil
}

// Render gives the filled-in templates, hooks too, as one manifest.
func (c *Chart) Render(release spec.Release, setting Setting) ([]byte, error) {
	loaded, values, err := c.enabled(release.Values)
	if err != nil {
		return nil, err
	}
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, setting.Kube.Tag()) {
		return nil, fmt.Errorf("the chart is for Kubernetes %s, not %s", wanted, setting.Kube)
	}
	options := common.ReleaseOptions{
		Name: release.Name, Namespace: release.Namespace, Revision: setting.Upgrades + 1, IsInstall: setting.Upgrades == 0, IsUpgrade: setting.Upgrades > 0,
	}
	all, err := util.ToRenderValuesWithSchemaValidation(loaded, values, options, setting.capabilities(), setting.NoSchema || SchemaNeedsInternet(loaded))
	if err != nil {
		return nil, err
	}
	var renderer engine.Engine
	if setting.Lookup != nil {
		renderer = engine.New(setting.Lookup)
	}
	files, err := renderer.Render(loaded, all)
	if err != nil {
		return nil, err
	}
	return joined(files)
}

const separator = "\n---\n"

func (s Setting) capabilities() *common.Capabilities {
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = common.KubeVersion{Version: s.Kube.Tag(), Major: fmt.Sprint(s.Kube.Major), Minor: fmt.Sprint(s.Kube.Minor)}
	if capabilities.APIVersions = slices.Concat(capabilities.APIVersions, s.APIs); s.Lookup != nil {
		capabilities.APIVersions = s.APIs
	}
	return capabilities
}

// joined joins the rendered files into one manifest. It validates each document here, so that an error can name its file.
func joined(files map[string]string) ([]byte, error) {
	var documents []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		split := releaseutil.SplitManifests(files[name])
		keys := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(split)))
		sort.Sort(keys)
		for _, key := range keys {
			var head *struct{ Kind string }
			if err := yaml.Unmarshal([]byte(split[key]), &head); err != nil {
				return nil, fmt.Errorf("what %s renders is not an object in YAML: %w", name, err)
			} else if head != nil && head.Kind == "" {
				return nil, fmt.Errorf("%s renders an object with no kind", name)
			} else if head != nil {
				documents = append(documents, split[key])
			}
		}
	}
	return []byte(strings.Join(documents, separator)), nil
}

// Render gives an archive's CRDs and templates as one manifest, with no cluster.
func Render(archive []byte, release spec.Release, kube spec.Version) ([]byte, error) {
	loaded, err := FromArchive(archive)
	if err != nil {
		return nil, err
	}
	definitions, err := loaded.CRDs(release.Values)
	if err != nil {
		return nil, err
	}
	templates, err := loaded.Render(release, Setting{Kube: kube})
	return slices.Concat(definitions, []byte(separator), templates), err
}
