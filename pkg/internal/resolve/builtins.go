package resolve

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file turns kubespray's switches into releases of each project's own chart.

// tree is part of a chart's values, which have no type.
type tree = map[string]any

var builtins = []struct {
	name     string
	releases func(*reader) []spec.Addon
}{
	{"metrics_server_enabled", (*reader).metricsServer},
	{"cert_manager_enabled", (*reader).certManager},
	{"argocd_enabled", (*reader).argoCD},
	{"metallb_enabled", (*reader).metalLB},
	{"local_path_provisioner_enabled", (*reader).localPathProvisioner},
	{"gateway_api_enabled", (*reader).gatewayAPI},
	{"prometheus_operator_crds_enabled", (*reader).prometheusCRDs},
	{"ingress_nginx_enabled", fromFile("ingress-nginx")},
	{"dashboard_enabled", fromFile("kubernetes-dashboard")},
	{"local_volume_provisioner_enabled", fromFile("local-volume-provisioner")},
	{"csi_snapshot_controller_enabled", fromFile("snapshot-controller")},
	{"node_feature_discovery_enabled", fromFile("node-feature-discovery")},
	{"kubelet_csr_approver_enabled", fromFile("kubelet-csr-approver")},
	{"registry_enabled", fromFile("registry")},
	{"kube_network_plugin_multus", fromFile("multus")},
}

var label = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// builtin returns the add-on for one of kubespray's switches. deployment names the Deployment whose presence shows that kubespray has installed
// it.
func builtin(namespace, name, deployment string, version spec.Version, chart spec.Chart, values tree) spec.Addon {
	return spec.Addon{
		AddonID: spec.AddonID{Namespace: namespace, Name: name}, Chart: chart, Release: spec.Release{Name: name, Namespace: namespace, Values: render.JSON(withoutUnset(values))},
		Builtin: &spec.Builtin{Version: version.String(), Sign: spec.ObjectName{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: deployment}},
	}
}

// objectNames takes one object from each line: its kind and its name. Only a kind that starts with Cluster has no namespace.
func objectNames(namespace string, lines ...string) []spec.ObjectName {
	return lists.Map(lines, func(line string) spec.ObjectName {
		kind, name, _ := strings.Cut(line, " ")
		object := spec.ObjectName{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
		if strings.Contains(kind, "Role") {
			object.APIVersion = "rbac.authorization.k8s.io/v1"
		} else if kind == "Deployment" || kind == "DaemonSet" {
			object.APIVersion = "apps/v1"
		}
		if strings.HasPrefix(kind, "Cluster") {
			object.Namespace = ""
		}
		return object
	})
}

// withoutUnset drops empty values, so that the chart's defaults apply. Helm would read a null as an instruction to delete the default.
func withoutUnset(values tree) tree {
	kept := tree{}
	for key, value := range values {
		if inner, isTree := value.(tree); isTree {
			value = withoutUnset(inner)
		}
		if written := strings.TrimSpace(string(render.JSON(value))); written != "null" && written != `""` && written != "{}" && written != "[]" {
			kept[key] = value
		}
	}
	return kept
}

// releasedChart returns an add-on's version and its chart, which is attached to a GitHub release of the project. The release's tag is prefix
// plus the chart's version.
func (r *reader) releasedChart(name, variable, project, prefix string) (spec.Version, spec.Chart) {
	version := r.Version(variable)
	return version, r.chartFor(version, name, variable, project, prefix)
}

func (r *reader) chartFor(version spec.Version, name, variable, project, prefix string) spec.Chart {
	chartVersion, checksum := r.Checksums().Chart(name, version.String())
	if chartVersion == "" {
		next := vars.CatalogueAdvice + " Or remove the variable, or turn the built-in add-on off and write a HelmRelease for it."
		if catalogue.Predates(name, version.String()) {
			next = "Remove the variable, which gives a newer version. Or turn the built-in add-on off and write a HelmRelease for it."
		}
		r.Invalid(variable, fmt.Sprintf("is %s, and kubejet knows no chart of %s for it", version, name), next)
	}
	return spec.Chart{Name: name, Version: chartVersion, File: spec.Artifact{
		Name: "chart " + name, Version: chartVersion, Checksum: r.chartChecksum(name, checksum), URLVariable: "github_url or " + chartsURL, ChecksumVariable: chartChecksums,
		URL: fmt.Sprintf("%s/%s/releases/download/%s%s/%s-%[4]s.tgz", r.URL("github_url"), project, prefix, chartVersion, name),
	}}
}

const chartChecksums = "kubejet_chart_checksums"

func (r *reader) chartChecksum(name, known string) string {
	own := r.Table(chartChecksums)[name]
	if own == "" {
		return known
	} else if !vars.ChecksumForm.MatchString(vars.WithAlgorithm(own)) {
		r.Invalid(chartChecksums, "has no checksum for "+name, vars.ChecksumAdvice)
	}
	return vars.WithAlgorithm(own)
}

// registryChart returns an add-on's version and its chart, which is in an OCI registry and has the application's version. The registry has no
// chart before oldest.
func (r *reader) registryChart(name, variable, folder, prefix string, oldest spec.Version) (spec.Version, spec.Chart) {
	version := r.Version(variable)
	if version.Compare(oldest) < 0 {
		r.Invalid(variable, fmt.Sprintf("is %s, and kubejet installs %s from %s on", version, name, oldest), "Remove it, or turn the built-in add-on off and write a HelmRelease for it.")
	}
	return version, spec.Chart{Name: name, Version: prefix + version.String(), Repository: spec.Repository{URL: "oci://" + folder}, Checksum: r.chartChecksum(name, "")}
}

func (r *reader) chartImage(role string) tree {
	return tree{"repository": r.Repo(role), "tag": r.Text(role + "_image_tag")}
}

func (r *reader) metricsServer() []spec.Addon {
	version, chart := r.releasedChart("metrics-server", "metrics_server_version", "kubernetes-sigs/metrics-server", "metrics-server-helm-chart-")
	args := []string{
		"--cert-dir=/tmp", "--kubelet-use-node-status-port", "--kubelet-preferred-address-types=" + r.Text("metrics_server_kubelet_preferred_address_types"),
		"--metric-resolution=" + r.Duration("metrics_server_metric_resolution").String(),
	}
	if r.Flag("metrics_server_kubelet_insecure_tls") {
		args = append(args, "--kubelet-insecure-tls")
	}
	port, onHost := r.Port("metrics_server_container_port"), r.Flag("metrics_server_host_network")
	if onHost && port == spec.KubeletPort {
		r.Invalid("metrics_server_host_network", "is true, and the kubelet has the port 10250 of each host", "Set metrics_server_container_port to another, such as 4443.")
	}
	return []spec.Addon{builtin("kube-system", "metrics-server", "metrics-server", version, chart, tree{
		"image": r.chartImage("metrics_server"), "replicas": r.Number("metrics_server_replicas", 1, 100), "containerPort": port,
		"hostNetwork": tree{"enabled": onHost}, "defaultArgs": args, "nodeSelector": r.Table("metrics_server_nodeselector"), "affinity": r.Object("metrics_server_extra_affinity"),
		"tolerations": append(r.Tolerations("metrics_server_extra_tolerations"), corev1.Toleration{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}),
		"resources": tree{
			"requests": tree{"cpu": r.Text("metrics_server_requests_cpu"), "memory": r.Text("metrics_server_requests_memory")},
			"limits":   tree{"cpu": r.Text("metrics_server_limits_cpu"), "memory": r.Text("metrics_server_limits_memory")},
		},
	})}
}

func (r *reader) certManager() []spec.Addon {
	version, chart := r.registryChart("cert-manager", "cert_manager_version", r.Text("quay_image_repo")+"/jetstack/charts", "v", spec.Version{Major: 1, Minor: 15})
	part := func(role string) tree {
		values := tree{
			"image": r.chartImage(role), "tolerations": r.Tolerations("cert_manager_tolerations"), "affinity": r.Object("cert_manager_affinity"), "nodeSelector": r.Table("cert_manager_nodeselector"),
		}
		if user := r.Number("cert_manager_user", 1, 1<<31-1); user > 0 {
			values["securityContext"] = tree{"runAsUser": user}
		}
		return values
	}
	values := part("cert_manager_controller")
	maps.Copy(values, tree{
		"crds": tree{"enabled": true}, "global": tree{"leaderElection": tree{"namespace": r.Text("cert_manager_leader_election_namespace")}},
		"webhook": part("cert_manager_webhook"), "cainjector": part("cert_manager_cainjector"), "extraArgs": r.List("cert_manager_controller_extra_args"),
		"podDnsPolicy": r.Text("cert_manager_dns_policy"), "podDnsConfig": r.Object("cert_manager_dns_config"),
		"http_proxy": r.Text("cert_manager_http_proxy"), "https_proxy": r.Text("cert_manager_https_proxy"), "no_proxy": r.Text("cert_manager_no_proxy"),
		// A mirror that was filled for kubespray lacks the image of this check. kubejet waits for the webhook itself.
		"startupapicheck": tree{"enabled": false}, "acmesolver": tree{"image": tree{"repository": r.Text("quay_image_repo") + "/jetstack/cert-manager-acmesolver"}},
	})
	namespace := r.Matching("cert_manager_namespace", label, "cert-manager")
	if ca := strings.Join(r.Lines("cert_manager_trusted_internal_ca"), "\n"); ca != "" {
		const name, file = "ca-internal-truststore", "internal-ca.pem"
		values["extraObjects"] = []string{string(render.YAML(tree{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": tree{"name": name, "namespace": namespace}, "data": tree{file: ca + "\n"},
		}))}
		values["volumes"] = []tree{{"name": name, "configMap": tree{"name": name}}}
		values["volumeMounts"] = []corev1.VolumeMount{{Name: name, MountPath: "/etc/ssl/certs/" + file, SubPath: file}}
	}
	return []spec.Addon{builtin(namespace, "cert-manager", "cert-manager", version, chart, values)}
}

func (r *reader) localPathProvisioner() []spec.Addon {
	const name = "local-path-provisioner"
	version, chart := r.registryChart(name, "local_path_provisioner_version", r.Text("github_image_repo")+"/rancher/"+name+"/charts", "", spec.Version{Patch: 32})
	helper := r.chartImage("local_path_provisioner_helper")
	values := tree{
		"image": r.chartImage("local_path_provisioner"), "helperImage": helper,
		"nodePathMap": []tree{{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": []string{r.Path("local_path_provisioner_claim_root")}}},
		// Volumes record their provisioner's name, so use the name that kubespray uses.
		"storageClass": tree{
			"name": r.Matching("local_path_provisioner_storage_class", vars.DNSName, "local-path"), "provisionerName": "rancher.io/local-path",
			"defaultClass": r.Flag("local_path_provisioner_is_default_storageclass"), "reclaimPolicy": r.Choice("local_path_provisioner_reclaim_policy", "Delete", "Retain"),
		},
	}
	values["resources"] = r.Object("local_path_provisioner_resources")
	addon := builtin(r.Matching("local_path_provisioner_namespace", label, "local-path-storage"), name, name, version, chart, values)
	addon.Builtin.Replaces = objectNames(addon.Namespace,
		"ServiceAccount "+name+"-service-account", "ClusterRole "+name+"-role", "ClusterRoleBinding "+name+"-bind")
	addon.Builtin.Images = []string{fmt.Sprint(helper["repository"], ":", helper["tag"])}
	return []spec.Addon{addon}
}

func (r *reader) gatewayAPI() []spec.Addon {
	chart := "gateway-api-" + r.Choice("gateway_api_channel", "standard", "experimental")
	return r.definitions("gateway-api", chart, "gateway_api_version", "gateway_api_crds_download_url", "gateways.gateway.networking.k8s.io")
}

func (r *reader) prometheusCRDs() []spec.Addon {
	const name = "prometheus-operator-crds"
	return r.definitions(name, name, "prometheus_operator_crds_version", "prometheus_operator_crds_download_url", "servicemonitors.monitoring.coreos.com")
}

// definitions is the add-on for a project's file of CRDs, which is made into a chart. sign names one of them.
func (r *reader) definitions(name, chartName, versionVariable, urlVariable, sign string) []spec.Addon {
	version := r.Version(versionVariable)
	chart := spec.Chart{Name: chartName, Version: version.String(), Plain: true, File: spec.Artifact{
		Name: chartName, Version: version.String(), URL: r.URL(urlVariable), URLVariable: urlVariable,
		Checksum: r.chartChecksum(chartName, r.Checksums().Of(chartName, version.String(), "any")), ChecksumVariable: chartChecksums,
	}}
	chart.Tree = spec.Artifact{URL: r.Text(publicPrefix + urlVariable)}.TreePath()
	if chart.File.Checksum == "" {
		r.Invalid(versionVariable, fmt.Sprintf("is %s, and kubejet knows no checksum of its manifest", version),
			fmt.Sprintf("%s Or give it as `%s: {%s: sha256:HEX}`.", vars.CatalogueAdvice, chartChecksums, chartName))
	}
	addon := builtin("kube-system", name, "", version, chart, nil)
	addon.Builtin.Sign = spec.ObjectName{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: sign}
	return []spec.Addon{addon}
}
