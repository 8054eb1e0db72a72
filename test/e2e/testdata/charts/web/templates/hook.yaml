apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-first
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: first, image: docker.io/library/busybox:lab, command: ["true"]}]
