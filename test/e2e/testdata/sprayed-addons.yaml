# Two add-ons under the names and selectors that kubespray gives them. Model-written; MetalLB's programs are stand-ins.
apiVersion: v1
kind: Namespace
metadata: {name: metallb-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ipaddresspools.metallb.io}
spec:
  group: metallb.io
  scope: Namespaced
  names: {kind: IPAddressPool, plural: ipaddresspools}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: metallb-system}
spec:
  selector: {matchLabels: {app: metallb, component: controller}}
  template:
    metadata: {labels: {app: metallb, component: controller}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: controller, image: "REGISTRY/metallb/controller:v0.13.9", command: [httpd, -f]}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: speaker, namespace: metallb-system}
spec:
  selector: {matchLabels: {app: metallb, component: speaker}}
  template:
    metadata: {labels: {app: metallb, component: speaker}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers: [{name: speaker, image: "REGISTRY/metallb/speaker:v0.13.9", command: [httpd, -f, -p, "7472"], ports: [{containerPort: 7472}]}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics-server, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: metrics-server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics-server, namespace: kube-system}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: metrics-server, version: 0.8.1}}
  template:
    metadata: {labels: {app.kubernetes.io/name: metrics-server, version: 0.8.1}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: metrics-server, image: "REGISTRY/busybox:lab", command: [httpd, -f]}]
---
apiVersion: v1
kind: Service
metadata: {name: metrics-server, namespace: kube-system}
spec:
  selector: {app.kubernetes.io/name: metrics-server}
  ports: [{port: 443, targetPort: https}]
