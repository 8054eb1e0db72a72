apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {key: {{ .Values.password | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {greeting: {{ .Values.greeting | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: docker.io/library/busybox:lab
          imagePullPolicy: Always
          command: [sh, -c, {{ printf "%s && exec httpd -f" .Values.start | quote }}]
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
---
# Its program would fill this.
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-keys, labels: {app: {{ .Release.Name }}}}
