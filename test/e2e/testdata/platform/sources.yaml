# Источники: на площадке их заменяет зеркало.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: public, namespace: flux-system}
spec: {url: "https://charts.example", interval: 1h}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: certificates, namespace: cert-manager}
spec: {url: "oci://registry.example/charts/certificates", ref: {tag: 1.0.0}}
