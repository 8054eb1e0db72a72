package resolve

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// admissionPlugin is an entry of the API server's AdmissionConfiguration.
type admissionPlugin struct {
	Name          string         `json:"name"`
	Configuration map[string]any `json:"configuration"`
}

func (s *apiServer) admission() {
	const listed = "kube_apiserver_enable_admission_plugins"
	plugins := s.List(listed)
	// This flag replaces kubeadm's default value, which enables NodeRestriction, so keep that plugin on.
	if len(plugins) > 0 && !slices.Contains(slices.Concat(plugins, s.List("kube_apiserver_disable_admission_plugins")), "NodeRestriction") {
		plugins = append([]string{"NodeRestriction"}, plugins...)
	}
	if len(plugins) > 0 {
		s.Args["enable-admission-plugins"] = strings.Join(plugins, ",")
	}
	var configured []admissionPlugin
	if s.ConfiguresAdmission = s.Flag("kube_apiserver_admission_control_config_file"); s.ConfiguresAdmission {
		// As in kubespray, only a plugin that is listed is configured, also one that is on by default.
		configured = slices.DeleteFunc(s.admissionSettings(), func(p admissionPlugin) bool { return p.Configuration == nil || !slices.Contains(plugins, p.Name) })
	}
	if slices.Contains(plugins, "EventRateLimit") && (len(configured) == 0 || configured[0].Name != "EventRateLimit") {
		s.Invalid(listed, "has EventRateLimit, which keeps the API server from starting without limits",
			"Set kube_apiserver_admission_event_rate_limits and kube_apiserver_admission_control_config_file.")
	}
	if len(configured) > 0 {
		s.write("admission-control-config-file", spec.PodFile{
			Path: spec.KubeDir + "/admission-controls.yaml", Explicit: s.explicitSettings(configured),
			Content: render.YAML(map[string]any{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": configured}),
		})
	}
}

// explicitSettings has, under each plugin's name, those of its settings that the inventory sets. Only Pod Security has any defaults.
func (s *apiServer) explicitSettings(plugins []admissionPlugin) json.RawMessage {
	all := map[string]json.RawMessage{}
	for _, plugin := range plugins {
		settings := maps.Clone(plugin.Configuration)
		delete(settings, "apiVersion")
		delete(settings, "kind")
		all[plugin.Name] = render.JSON(settings)
	}
	for variable, field := range podSecurityFields {
		if all["PodSecurity"] != nil && s.Flag("kube_pod_security_use_default") && !s.Defined(variable) {
			all["PodSecurity"] = render.Overlay(all["PodSecurity"], vars.Nested(field, nil))
		}
	}
	return render.JSON(all)
}

var podSecurityFields = map[string]string{
	"kube_pod_security_default_enforce": "defaults.enforce", "kube_pod_security_default_enforce_version": "defaults.enforce-version",
	"kube_pod_security_default_audit": "defaults.audit", "kube_pod_security_default_audit_version": "defaults.audit-version",
	"kube_pod_security_default_warn": "defaults.warn", "kube_pod_security_default_warn_version": "defaults.warn-version",
	"kube_pod_security_exemptions_namespaces": "exemptions.namespaces", "kube_pod_security_exemptions_usernames": "exemptions.usernames",
	"kube_pod_security_exemptions_runtime_class_names": "exemptions.runtimeClasses",
}

func (s *apiServer) admissionSettings() []admissionPlugin {
	plugins := []admissionPlugin{{"EventRateLimit", s.eventLimits()}, {"PodSecurity", s.podSecurity()}}
	if selector := s.Text("kube_apiserver_admission_plugins_podnodeselector_default_node_selector"); selector != "" {
		plugins = append(plugins, admissionPlugin{"PodNodeSelector", map[string]any{
			"podNodeSelectorPluginConfig": map[string]string{"clusterDefaultNodeSelector": selector},
		}})
	}
	var limited []json.RawMessage
	if s.Decode("kube_resource_quota_limited_resources", "a list", &limited); len(limited) > 0 {
		plugins = append(plugins, admissionPlugin{"ResourceQuota", map[string]any{
			"apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration", "limitedResources": limited,
		}})
	}
	return plugins
}

func (s *apiServer) eventLimits() map[string]any {
	var written map[string]struct {
		Type       string
		QPS, Burst vars.Number
		CacheSize  vars.Number `json:"cache_size"`
	}
	if s.Decode("kube_apiserver_admission_event_rate_limits", "a map of names to type, qps and burst", &written); len(written) == 0 {
		return nil
	}
	var limits []map[string]any
	for _, name := range slices.Sorted(maps.Keys(written)) {
		limit := written[name]
		limits = append(limits, map[string]any{"type": limit.Type, "qps": limit.QPS, "burst": limit.Burst, "cacheSize": limit.CacheSize})
	}
	return map[string]any{"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration", "limits": limits}
}

func (s *apiServer) podSecurity() map[string]any {
	const variable, apiVersion = "kube_pod_security_use_default", "pod-security.admission.config.k8s.io/v1"
	if !s.Flag(variable) && s.Defined(variable) && !s.Manages(facts.APIFeatures) {
		// Another tool's file may set Pod Security defaults and exemptions. The nulls remove them.
		return map[string]any{"apiVersion": apiVersion, "kind": "PodSecurityConfiguration", "defaults": nil, "exemptions": nil}
	} else if !s.Flag(variable) {
		return nil
	}
	defaults := map[string]string{}
	for _, mode := range []string{"enforce", "audit", "warn"} {
		name := "kube_pod_security_default_" + mode
		defaults[mode], defaults[mode+"-version"] = s.Choice(name, "privileged", "baseline", "restricted"), s.Text(name+"_version")
	}
	const exempt = "kube_pod_security_exemptions_namespaces"
	if defaults["enforce"] != "privileged" && !slices.Contains(s.List(exempt), "kube-system") {
		s.Invalid(exempt, "lacks kube-system, where kube-proxy has to run privileged", "Add it to the list.")
	}
	return map[string]any{
		"apiVersion": apiVersion, "kind": "PodSecurityConfiguration", "defaults": defaults,
		"exemptions": map[string][]string{
			"namespaces": s.List(exempt), "usernames": s.List("kube_pod_security_exemptions_usernames"),
			"runtimeClasses": s.List("kube_pod_security_exemptions_runtime_class_names"),
		},
	}
}
