apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: base, namespace: mesh}
spec:
  interval: 10m
  targetNamespace: mesh-base
  install: {createNamespace: true}
  chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: public, namespace: flux-system}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2beta2
kind: HelmRelease
metadata: {name: gateway, namespace: mesh}
spec:
  interval: 10m
  chart: {spec: {chart: web, version: 1.2.0, sourceRef: {kind: HelmRepository, name: public, namespace: flux-system}}}
  valuesFrom: [{kind: Secret, name: gateway-login, valuesKey: word, targetPath: password}]
  postRenderers:
    - kustomize:
        patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "afterwards"}]'}]
---
apiVersion: v1
kind: Secret
metadata: {name: gateway-login, namespace: mesh}
stringData: {word: first-of-two}
