namespace: {{label "kubelet_csr_approver_namespace"}}
sign: {apiVersion: apps/v1, kind: Deployment, name: kubelet-csr-approver}
chart:
  repository: {{json (.URL "kubelet_csr_approver_repository_url")}}
  name: kubelet-csr-approver
  version: {{text "kubelet_csr_approver_chart_version"}}
values:
  # It cannot verify a node whose name is not in DNS. `apply` can approve a request that is left open, but not a denied one.
  skipDenyStep: true
  global: {clusterDomain: {{text "dns_domain"}}}
  image: {repository: {{json (print (.Text "github_image_repo") "/postfinance/kubelet-csr-approver")}}}
moreValues: {{object "kubelet_csr_approver_values"}}
