{{- $version := .Version "ingress_nginx_version"}}
namespace: {{label "ingress_nginx_namespace"}}
version: {{json $version.String}}
sign: {apiVersion: apps/v1, kind: DaemonSet, name: ingress-nginx-controller}
warning: the project ingress-nginx is retired, and gets no more security fixes
advice: Plan a move to another ingress controller, or to the Gateway API.
# Its pods take the host's ports 80 and 443.
privileged: true
chart:
  repository: https://kubernetes.github.io/ingress-nginx
  name: ingress-nginx
  # The chart's minor is the controller's.
  version: 4.{{$version.Minor}}.{{if eq $version.Minor 15}}1{{else}}0{{end}}
values:
  tcp: {{table "ingress_nginx_configmap_tcp_services"}}
  udp: {{table "ingress_nginx_configmap_udp_services"}}
  controller:
    kind: DaemonSet
    image: {repository: {{repo "ingress_nginx_controller"}}, tag: {{text "ingress_nginx_controller_image_tag"}}, digest: ""}
    config: {{table "ingress_nginx_configmap"}}
    nodeSelector: {{table "ingress_nginx_nodeselector"}}
    tolerations: {{tolerations "ingress_nginx_tolerations"}}
    terminationGracePeriodSeconds: {{number "ingress_nginx_termination_grace_period_seconds"}}
    livenessProbe: {initialDelaySeconds: {{number "ingress_nginx_probe_initial_delay_seconds"}}}
    readinessProbe: {initialDelaySeconds: {{number "ingress_nginx_probe_initial_delay_seconds"}}}
    ingressClass: {{text "ingress_nginx_class"}}
    ingressClassResource: {name: {{text "ingress_nginx_class"}}, default: {{flag "ingress_nginx_default"}}}
    watchIngressWithoutClass: {{flag "ingress_nginx_without_class"}}
    extraArgs: {{flags "ingress_nginx_extra_args" "publish-status-address" (.Text "ingress_publish_status_address")}}
    publishService: {enabled: {{not (.Text "ingress_publish_status_address")}}, pathOverride: {{text "ingress_nginx_publish_service"}}}
    admissionWebhooks:
      enabled: {{flag "ingress_nginx_webhook_enabled"}}
      patch:
        image: {repository: {{repo "ingress_nginx_kube_webhook_certgen"}}, tag: {{text "ingress_nginx_kube_webhook_certgen_image_tag"}}, digest: ""}
{{- if .Flag "ingress_nginx_host_network"}}
    hostNetwork: true
    dnsPolicy: ClusterFirstWithHostNet
    reportNodeInternalIp: {{not (.Text "ingress_publish_status_address")}}
    service: {enabled: false}
{{- else}}
    hostPort: {enabled: true, ports: {http: {{port "ingress_nginx_insecure_port"}}, https: {{port "ingress_nginx_secure_port"}}}}
    service:
      type: {{json (.Choice "ingress_nginx_service_type" "LoadBalancer" "NodePort" "ClusterIP")}}
      annotations: {{table "ingress_nginx_service_annotations"}}
      nodePorts: {http: {{nodePort "ingress_nginx_service_nodeport_http"}}, https: {{nodePort "ingress_nginx_service_nodeport_https"}}}
{{- end}}
