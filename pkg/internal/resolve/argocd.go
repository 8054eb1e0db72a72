package resolve

import (
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

const argoChart, argoVersion = "argo-cd", "argocd_version"

// olderArgoCharts give the last chart of each minor that is older than the catalogue's.
var olderArgoCharts = map[string]string{"2.6": "5.29.1", "2.7": "5.42.3", "2.8": "5.50.1", "2.9": "5.54.0", "2.10": "6.7.18"}

func (r *reader) argoCD() []spec.Addon {
	version := r.Version(argoVersion)
	from := func(root, path string) tree { return tree{"repository": r.Text(root) + path} }
	image := from("quay_image_repo", "/argoproj/argocd")
	chart, exact := r.argoChart(version)
	if !exact {
		image["tag"] = version.Tag()
	}
	addon := builtin(r.Matching("argocd_namespace", label, "argocd"), "argocd", "argocd-server", version, chart, tree{
		"global": tree{"image": image}, "dex": tree{"image": from("github_image_repo", "/dexidp/dex")}, "redis": tree{"image": from("docker_image_repo", "/library/redis")},
	})
	const name, bcryptLimit = "argocd_admin_password", 72
	if password := r.Secret(name); len(password) > bcryptLimit {
		r.Invalid(name, "is longer than the 72 bytes that Argo CD takes", "Choose a shorter one.")
	} else if password != "" {
		// With no time given, the chart takes that of each revision, which ends the administrator's sessions.
		const path = "configs.secret.argocdServerAdminPassword"
		addon.Builtin.Password = &spec.Password{Text: password, Path: path, SincePath: path + "Mtime"}
	}
	return []spec.Addon{addon}
}

// argoChart is the chart of this version or, since many have none, the last one of its minor.
func (r *reader) argoChart(version spec.Version) (chart spec.Chart, exact bool) {
	released := func(version spec.Version) spec.Chart {
		return r.chartFor(version, argoChart, argoVersion, "argoproj/argo-helm", "argo-cd-")
	}
	if own, _ := r.Checksums().Chart(argoChart, version.String()); own != "" {
		return released(version), true
	}
	if older := olderArgoCharts[version.Line()]; older != "" {
		// The repository's index has the chart's checksum.
		return spec.Chart{Name: argoChart, Version: older, Repository: spec.Repository{URL: "https://argoproj.github.io/argo-helm"}, Checksum: r.chartChecksum(argoChart, "")}, false
	}
	known := lists.Filter(catalogue.Versions(argoChart), func(each string) bool { return strings.HasPrefix(each, version.Line()+".") })
	if slices.Reverse(known); len(known) > 0 {
		version, _ = spec.ParseVersion(known[0]) // the catalogue's versions are valid
	}
	return released(version), false
}
