apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: configuration, namespace: mesh}
spec:
  interval: 10m
  chart: {spec: {chart: ./charts/configuration}}
  dependsOn:
    - name: base
    - name: gateway
    - {name: cert-manager, namespace: cert-manager}
    - {name: trust, namespace: cert-manager}
  values: {domain: base.example}
