namespace: {{label "dashboard_namespace"}}
sign: {apiVersion: apps/v1, kind: Deployment, name: kubernetes-dashboard}
warning: the project Kubernetes Dashboard is retired, and gets no more security fixes
advice: Plan a move to another, such as Headlamp.
# This is the last chart of the dashboard's version 2, which is the one that kubespray installs.
chart: {repository: "https://kubernetes-retired.github.io/dashboard", name: kubernetes-dashboard, version: 6.0.8}
values:
  image: {repository: {{repo "dashboard"}}, tag: {{text "dashboard_image_tag"}}}
  replicaCount: {{number "dashboard_replicas"}}
  extraArgs:
    - --token-ttl={{.Number "dashboard_token_ttl" 0 31536000}}
{{- if .Flag "dashboard_skip_login"}}
    - --enable-skip-login
{{- end}}
  resources:
    requests: {cpu: {{quantity "dashboard_cpu_requests"}}, memory: {{quantity "dashboard_memory_requests"}}}
    limits: {cpu: {{quantity "dashboard_cpu_limit"}}, memory: {{quantity "dashboard_memory_limit"}}}
{{- if .Flag "dashboard_master_toleration"}}
  tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
{{- end}}
  metricsScraper:
    enabled: true
    image: {repository: {{text "dashboard_metrics_scraper_repo"}}, tag: {{text "dashboard_metrics_scraper_tag"}}}
