{{- $version := .Version "node_feature_discovery_version"}}
namespace: {{label "node_feature_discovery_namespace"}}
version: {{json $version.String}}
sign: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: nodefeaturerules.nfd.k8s-sigs.io}
# Its workers read the host's /sys and /boot.
privileged: true
chart: {repository: "https://kubernetes-sigs.github.io/node-feature-discovery/charts", name: node-feature-discovery, version: {{json $version.String}}}
values:
  image: {repository: {{repo "node_feature_discovery"}}, tag: {{text "node_feature_discovery_image_tag"}}}
  master:
    replicaCount: {{number "node_feature_discovery_master_replicas"}}
    instance: {{text "node_feature_discovery_master_instance"}}
    config: {{object "node_feature_discovery_master_config"}}
  worker:
    config: {{object "node_feature_discovery_worker_config"}}
    tolerations: {{tolerations "node_feature_discovery_worker_tolerations"}}
  gc:
    replicaCount: {{number "node_feature_discovery_gc_replicas"}}
    interval: {{text "node_feature_discovery_gc_interval"}}
