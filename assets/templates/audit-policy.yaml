# Written by kubejet, which undoes any edit. Set audit_policy_custom_rules instead. The first rule that matches counts.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # The cluster's own heartbeat would drown all else.
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]
  - level: None
    resources: [{group: "", resources: [events]}, {group: events.k8s.io}]
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler]
    resources: [{group: coordination.k8s.io}]
  - level: None
    userGroups: [system:nodes]
    resources: [{group: coordination.k8s.io}, {group: "", resources: [nodes/status]}]
  # The content of these must not reach a log.
  - level: Metadata
    resources: [{group: "", resources: [secrets, configmaps, serviceaccounts/token]}, {group: authentication.k8s.io}]
  - level: Metadata
    verbs: [get, list, watch]
  # Changes to Kubernetes' own kinds are kept whole. Those to custom ones may hold secrets.
  - level: RequestResponse
    resources:
      - group: ""
      - group: admissionregistration.k8s.io
      - group: apiextensions.k8s.io
      - group: apiregistration.k8s.io
      - group: apps
      - group: autoscaling
      - group: batch
      - group: certificates.k8s.io
      - group: networking.k8s.io
      - group: policy
      - group: rbac.authorization.k8s.io
      - group: storage.k8s.io
  - level: Metadata
