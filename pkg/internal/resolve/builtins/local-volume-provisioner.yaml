namespace: {{label "local_volume_provisioner_namespace"}}
version: {{json (.Version "local_volume_provisioner_version").String}}
sign: {apiVersion: apps/v1, kind: DaemonSet, name: local-volume-provisioner}
privileged: true
chart: {repository: "https://kubernetes-sigs.github.io/sig-storage-local-static-provisioner", name: local-static-provisioner, version: 2.8.0}
values:
  fullnameOverride: local-volume-provisioner
  image: {{image "local_volume_provisioner"}}
  nodeLabels: {{list "local_volume_provisioner_nodelabels"}}
  tolerations: {{tolerations "local_volume_provisioner_tolerations"}}
  useNodeNameOnly: {{flag "local_volume_provisioner_use_node_name_only"}}
  classes:
{{- range $name, $class := .VolumeClasses}}
    - name: {{json $name}}
      hostDir: {{json .HostDir}}
      mountDir: {{json .MountDir}}
      volumeMode: {{json .VolumeMode}}
      fsType: {{json .FSType}}
      namePattern: {{json .NamePattern}}
      blockCleanerCommand: {{json .BlockCleaner}}
      storageClass: {reclaimPolicy: {{json (or .ReclaimPolicy "Delete")}}}
{{- end}}
