# The public address serves `bundle create --public`. On the site, kubejet_charts_url takes its place.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: istio, namespace: istio-system}
spec: {url: "https://istio-release.storage.googleapis.com/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istio-base, namespace: istio-system}
spec:
  chart:
    spec:
      chart: base
      version: 1.28.3
      sourceRef: {kind: HelmRepository, name: istio}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istiod, namespace: istio-system}
spec:
  chart:
    spec:
      chart: istiod
      version: 1.28.3
      sourceRef: {kind: HelmRepository, name: istio}
  dependsOn: [{name: istio-base}]
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: gateway, namespace: istio-system}
spec:
  chart:
    spec:
      chart: gateway
      version: 1.28.3
      sourceRef: {kind: HelmRepository, name: istio}
  dependsOn: [{name: istiod}]
  upgrade: {remediation: {remediateLastFailure: true}}
  values: {service: {type: NodePort}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gateway, namespace: istio-system}
spec:
  secretName: gateway-tls
  dnsNames: ["*.apps.example"]
  issuerRef: {kind: ClusterIssuer, name: internal-ca}
