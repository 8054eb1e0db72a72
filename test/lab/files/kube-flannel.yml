# The least that runs flannel in the lab. Objects, containers and images have the names that they
# have in flannel's own release, since kubejet finds what to patch by those.
apiVersion: v1
kind: Namespace
metadata: {name: kube-flannel, labels: {pod-security.kubernetes.io/enforce: privileged}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kube-flannel}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: flannel}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
subjects: [{kind: ServiceAccount, name: flannel, namespace: kube-flannel}]
roleRef: {kind: ClusterRole, name: flannel, apiGroup: rbac.authorization.k8s.io}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-flannel-cfg, namespace: kube-flannel}
data:
  net-conf.json: |
    {"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}
  cni-conf.json: |
    {"cniVersion": "0.3.1", "name": "cbr0", "plugins": [
      {"type": "flannel", "delegate": {"isDefaultGateway": true, "hairpinMode": true}},
      {"type": "portmap", "capabilities": {"portMappings": true}}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-flannel-ds, namespace: kube-flannel, labels: {app: flannel}}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes:
        - {name: config, configMap: {name: kube-flannel-cfg}}
        - {name: host-plugins, hostPath: {path: /opt/cni/bin}}
        - {name: host-networks, hostPath: {path: /etc/cni/net.d}}
        - {name: host-subnet, hostPath: {path: /run/flannel}}
        - {name: host-xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      initContainers:
        - name: install-cni-plugin
          image: ghcr.io/flannel-io/flannel-cni-plugin:v@FLANNEL_CNI@
          command: [cp, -f, /flannel, /host/flannel]
          volumeMounts: [{name: host-plugins, mountPath: /host}]
        - name: install-cni
          image: ghcr.io/flannel-io/flannel:v@FLANNEL@
          command: [cp, -f, /config/cni-conf.json, /host/10-flannel.conflist]
          volumeMounts: [{name: config, mountPath: /config}, {name: host-networks, mountPath: /host}]
      containers:
        - name: kube-flannel
          image: ghcr.io/flannel-io/flannel:v@FLANNEL@
          command: [/opt/bin/flanneld]
          args: [--kube-subnet-mgr, --ip-masq]
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel}
            - {name: host-subnet, mountPath: /run/flannel}
            - {name: host-xtables-lock, mountPath: /run/xtables.lock}
