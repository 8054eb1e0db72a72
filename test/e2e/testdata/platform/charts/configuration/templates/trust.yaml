apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  root: {{ dig "data" "root" "nothing" (lookup "v1" "ConfigMap" "cert-manager" "trust") }}
