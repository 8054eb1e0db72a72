# A stand-in with the names of MetalLB's chart. Its speaker holds a port of the host, as the real one does.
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
metadata: {name: metallb-controller}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: controller}}
  template:
    metadata: {labels: {app.kubernetes.io/component: controller}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: controller, image: "{{ .Values.controller.image.repository }}:{{ .Values.controller.image.tag }}", command: [httpd, -f]}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metallb-speaker}
spec:
  {{- if eq .Values.speaker.logLevel "error" }}
  minReadySeconds: wrong
  {{- end }}
  selector: {matchLabels: {app.kubernetes.io/component: speaker}}
  template:
    metadata: {labels: {app.kubernetes.io/component: speaker}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: speaker
          image: {{ .Values.speaker.image.repository }}:{{ .Values.speaker.image.tag }}
          command: [httpd, -f, -p, "7472"]
          ports: [{containerPort: 7472}]
          readinessProbe: {tcpSocket: {port: 7472}, periodSeconds: 1}
