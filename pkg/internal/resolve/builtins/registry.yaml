{{- $port := port "registry_port"}}
{{- $class := .Text "registry_storage_class"}}
{{- $tls := .Text "registry_tls_secret"}}
{{- $logins := .Secret "registry_htpasswd"}}
{{- $mode := .Choice "registry_storage_access_mode" "ReadWriteOnce" "ReadWriteMany"}}
namespace: {{label "registry_namespace"}}
sign: {apiVersion: v1, kind: Service, name: registry}
{{- if not $class}}
warning: registry_storage_class is not set, so the registry loses its images whenever its pod is made anew
advice: Name a storage class in it.
{{- end}}
objects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: registry-config}
    stringData:
      config.yml: {{json (printf "%s" (.Object "registry_config"))}}
      htpasswd: {{json $logins}}
  - apiVersion: v1
    kind: Service
    metadata: {name: registry, annotations: {{table "registry_service_annotations"}}}
    spec:
      type: {{json (.Choice "registry_service_type" "ClusterIP" "NodePort" "LoadBalancer")}}
      clusterIP: {{text "registry_service_cluster_ip"}}
      loadBalancerIP: {{text "registry_service_loadbalancer_ip"}}
      selector: {k8s-app: registry}
      ports:
        - name: registry
          port: {{$port}}
{{- if and (.Text "registry_service_nodeport") (eq (.Text "registry_service_type") "ClusterIP")}}
{{- refuse "registry_service_nodeport" "is set, and a Service of the type ClusterIP has no such port" "Set registry_service_type: NodePort."}}
{{- else if .Text "registry_service_nodeport"}}
          nodePort: {{nodePort "registry_service_nodeport"}}
{{- end}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: registry}
    spec:
{{- if and $class (eq $mode "ReadWriteMany")}}
      replicas: {{number "registry_replica_count"}}
{{- else}}
      replicas: 1
      # The new pod needs the old one's volume.
      strategy: {type: Recreate}
{{- end}}
      selector: {matchLabels: {k8s-app: registry}}
      template:
        metadata:
          labels: {k8s-app: registry}
          # The registry reads its config only when it starts.
          annotations: {kubejet.io/config: {{digest (.Object "registry_config")}}}
        spec:
          automountServiceAccountToken: false
          securityContext: {runAsUser: 1000, runAsNonRoot: true, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: registry
              image: {{image "registry"}}
              command: [/bin/registry, serve, /etc/registry/config.yml]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              ports: [{name: registry, containerPort: {{$port}}}]
              readinessProbe: {tcpSocket: {port: registry}, periodSeconds: 2}
              env:
                - {name: REGISTRY_HTTP_ADDR, value: ":{{$port}}"}
                - {name: REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY, value: /var/lib/registry}
{{- if $logins}}
                - {name: REGISTRY_AUTH, value: htpasswd}
                - {name: REGISTRY_AUTH_HTPASSWD_REALM, value: registry}
                - {name: REGISTRY_AUTH_HTPASSWD_PATH, value: /etc/registry/htpasswd}
{{- end}}
{{- if $tls}}
                - {name: REGISTRY_HTTP_TLS_CERTIFICATE, value: /etc/registry-tls/tls.crt}
                - {name: REGISTRY_HTTP_TLS_KEY, value: /etc/registry-tls/tls.key}
{{- end}}
              volumeMounts:
                - {name: data, mountPath: /var/lib/registry}
                - {name: config, mountPath: /etc/registry, readOnly: true}
{{- if $tls}}
                - {name: tls, mountPath: /etc/registry-tls, readOnly: true}
{{- end}}
          volumes:
            - {name: config, secret: {secretName: registry-config}}
{{- if $tls}}
            - {name: tls, secret: {secretName: {{json $tls}}}}
{{- end}}
{{- if not $class}}
            - {name: data, emptyDir: {}}
{{- else}}
            - {name: data, persistentVolumeClaim: {claimName: registry-pvc}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: registry-pvc, annotations: {helm.sh/resource-policy: keep}}
    spec:
      storageClassName: {{json $class}}
      accessModes: [{{json $mode}}]
      resources: {requests: {storage: {{quantity "registry_disk_size"}}}}
{{- end}}
{{- with .Text "registry_ingress_host"}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: registry, annotations: {{table "registry_ingress_annotations"}}}
    spec:
{{- if $.Text "registry_ingress_tls_secret"}}
      tls: [{hosts: [{{json .}}], secretName: {{text "registry_ingress_tls_secret"}}}]
{{- end}}
      rules:
        - host: {{json .}}
          http:
            paths: [{path: /, pathType: Prefix, backend: {service: {name: registry, port: {name: registry}}}}]
{{- end}}
