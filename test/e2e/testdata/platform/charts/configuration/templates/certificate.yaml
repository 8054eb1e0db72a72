apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gateway}
spec:
  secretName: gateway-tls
  dnsNames: [{{ .Values.domain }}]
  issuerRef: {kind: ClusterIssuer, name: internal-ca}
