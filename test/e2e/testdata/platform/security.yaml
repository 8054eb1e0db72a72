apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cert-manager, namespace: cert-manager}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: certificates}
---
apiVersion: helm.toolkit.fluxcd.io/v2beta1
kind: HelmRelease
metadata: {name: trust, namespace: cert-manager}
spec:
  interval: 10m
  chart: {spec: {chart: charts/objects}}
  values:
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}, data: {root: internal}}]
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: issuers, namespace: cert-manager}
spec:
  interval: 10m
  chart: {spec: {chart: charts/objects}}
  dependsOn: [{name: configuration, namespace: mesh}]
  values:
    objects: [{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: internal-ca}, spec: {selfSigned: {}}}]
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: plain}
spec: {selfSigned: {}}
