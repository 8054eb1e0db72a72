# The least that runs Calico in the lab. Objects, containers and images have the names that they have in Calico's
# own release, since kubejet finds what to patch by those. The recipe adds the definitions of Calico's kinds.
apiVersion: v1
kind: ConfigMap
metadata: {name: calico-config, namespace: kube-system}
data: {calico_backend: bird, veth_mtu: "0", cni_network_config: "{}"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-node, namespace: kube-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-cni-plugin, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: calico}
rules:
  - {apiGroups: [crd.projectcalico.org], resources: ["*"], verbs: ["*"]}
  - apiGroups: ["", discovery.k8s.io, networking.k8s.io]
    resources: [nodes, pods, namespaces, serviceaccounts, services, endpoints, endpointslices, configmaps, networkpolicies]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch, update]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [calico-cni-plugin], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: calico}
roleRef: {kind: ClusterRole, name: calico, apiGroup: rbac.authorization.k8s.io}
subjects:
  - {kind: ServiceAccount, name: calico-node, namespace: kube-system}
  - {kind: ServiceAccount, name: calico-cni-plugin, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: calico-node, namespace: kube-system, labels: &node {k8s-app: calico-node}}
spec:
  selector: {matchLabels: *node}
  template:
    metadata: {labels: *node}
    spec:
      hostNetwork: true
      serviceAccountName: calico-node
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 0
      initContainers:
        - name: install-cni
          image: quay.io/calico/cni:lab
          command: [/opt/cni/bin/install]
          securityContext: {privileged: true}
          env:
            - {name: SLEEP, value: "false"}
            - {name: CNI_CONF_NAME, value: 10-calico.conflist}
            - {name: KUBERNETES_NODE_NAME, valueFrom: &name {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: CNI_MTU, valueFrom: &mtu {configMapKeyRef: {name: calico-config, key: veth_mtu}}}
            - {name: CNI_NETWORK_CONFIG, valueFrom: {configMapKeyRef: {name: calico-config, key: cni_network_config}}}
          volumeMounts:
            - {name: plugins, mountPath: /host/opt/cni/bin}
            - {name: config, mountPath: /host/etc/cni/net.d}
      containers:
        - name: calico-node
          image: quay.io/calico/node:lab
          securityContext: {privileged: true}
          env:
            - {name: DATASTORE_TYPE, value: kubernetes}
            - {name: WAIT_FOR_DATASTORE, value: "true"}
            - {name: IP, value: autodetect}
            - {name: FELIX_HEALTHENABLED, value: "true"}
            - {name: FELIX_IPV6SUPPORT, value: "false"}
            - {name: NODENAME, valueFrom: *name}
            - {name: FELIX_VXLANMTU, valueFrom: *mtu}
            - {name: FELIX_IPINIPMTU, valueFrom: *mtu}
            - {name: CALICO_NETWORKING_BACKEND, valueFrom: {configMapKeyRef: {name: calico-config, key: calico_backend}}}
          readinessProbe:
            exec: {command: [/bin/calico-node, -felix-ready, -bird-ready]}
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /host/etc/cni/net.d}
            - {name: state, mountPath: /var/lib/calico}
            - {name: sockets, mountPath: /var/run/calico}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: plugins, hostPath: {path: /opt/cni/bin}}
        - {name: config, hostPath: {path: /etc/cni/net.d}}
        - {name: state, hostPath: {path: /var/lib/calico, type: DirectoryOrCreate}}
        - {name: sockets, hostPath: {path: /var/run/calico, type: DirectoryOrCreate}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: calico-kube-controllers, namespace: kube-system}
spec:
  selector: {matchLabels: &controllers {k8s-app: calico-kube-controllers}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: *controllers}
    spec:
      serviceAccountName: calico-node
      priorityClassName: system-cluster-critical
      tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
      containers:
        - name: calico-kube-controllers
          image: quay.io/calico/kube-controllers:lab
          env:
            - {name: DATASTORE_TYPE, value: kubernetes}
            - {name: ENABLED_CONTROLLERS, value: node}
          readinessProbe:
            exec: {command: [/usr/bin/check-status, -r]}
            timeoutSeconds: 10
