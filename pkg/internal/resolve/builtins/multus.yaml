{{- if and (eq (.Text "kube_network_plugin") "cilium") (or (not (.Defined "cilium_cni_exclusive")) (.Flag "cilium_cni_exclusive"))}}
{{- refuse "kube_network_plugin_multus" "is true, and Cilium would set Multus's config aside" "Set cilium_cni_exclusive: false."}}
{{- end}}
namespace: kube-system
version: {{json (.Version "multus_version").String}}
sign: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: network-attachment-definitions.k8s.cni.cncf.io}
inEveryPodsWay: true
objects:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: network-attachment-definitions.k8s.cni.cncf.io, annotations: {helm.sh/resource-policy: keep}}
    spec:
      group: k8s.cni.cncf.io
      scope: Namespaced
      names: {kind: NetworkAttachmentDefinition, plural: network-attachment-definitions, singular: network-attachment-definition, shortNames: [net-attach-def]}
      versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {config: {type: string}}}}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: multus}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: multus}
    rules:
      - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [pods, pods/status], verbs: [get, update]}
      - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: multus}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: multus}
    subjects: [{kind: ServiceAccount, name: multus, namespace: kube-system}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-multus-ds}
    spec:
      selector: {matchLabels: {app: multus}}
      template:
        metadata: {labels: {app: multus}}
        spec:
          hostNetwork: true
          serviceAccountName: multus
          priorityClassName: system-node-critical
          tolerations: [{operator: Exists}]
          initContainers:
            - name: install
              image: {{image "multus"}}
              command: [/install_multus, --type, thin]
              securityContext: {privileged: true}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [{name: programs, mountPath: /host/opt/cni/bin}]
          containers:
            - name: multus
              image: {{image "multus"}}
              command:
                - /thin_entrypoint
                - --namespace-isolation={{flag "multus_namespace_isolation"}}
                # With this it also renews its token, and follows the config of the pod network.
                - --cleanup-config-on-exit=true
              resources: {requests: {cpu: 10m, memory: 50Mi}}
              securityContext: {privileged: true}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [{name: configs, mountPath: /host/etc/cni/net.d}, {name: programs, mountPath: /host/opt/cni/bin}]
          volumes: [{name: configs, hostPath: {path: /etc/cni/net.d}}, {name: programs, hostPath: {path: /opt/cni/bin}}]
  # This pod starts only if the pod network still works through Multus.
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: multus-trial
      annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded,hook-failed"}
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          priorityClassName: system-cluster-critical
          tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
          containers: [{name: trial, image: {{image "multus"}}, command: [/usr/src/multus-cni/bin/multus, --version]}]
