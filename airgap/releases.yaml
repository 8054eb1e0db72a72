# What goes with each Kubernetes minor when the inventory names no version.
# The keys are kubespray's variables. The default is the newest minor whose files all have a row in checksums.tsv.
# A later one works once a site has given its checksums.
# The API servers of 1.22 and 1.23 send etcd a malformed host name, which its recent builds refuse.
default: "1.36"
minors:
  "1.22": {kube_version: 1.22.15, containerd_version: 1.6.38, runc_version: 1.1.15, cni_version: 1.3.0, crictl_version: 1.22.0, etcd_version: 3.5.6, coredns_version: 1.8.4, pod_infra_version: "3.5", calico_version: 3.25.2}
  "1.23": {kube_version: 1.23.16, containerd_version: 1.6.38, runc_version: 1.1.15, cni_version: 1.3.0, crictl_version: 1.23.0, etcd_version: 3.5.6, coredns_version: 1.8.6, pod_infra_version: "3.6", calico_version: 3.25.2}
  "1.24": {kube_version: 1.24.17, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.3.0, crictl_version: 1.24.0, etcd_version: 3.5.33, coredns_version: 1.8.6, pod_infra_version: "3.7", calico_version: 3.26.5}
  "1.25": {kube_version: 1.25.16, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.3.0, crictl_version: 1.25.0, etcd_version: 3.5.33, coredns_version: 1.9.3, pod_infra_version: "3.8", calico_version: 3.26.5}
  "1.26": {kube_version: 1.26.15, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.3.0, crictl_version: 1.26.1, etcd_version: 3.5.33, coredns_version: 1.9.3, pod_infra_version: "3.9", calico_version: 3.26.5}
  "1.27": {kube_version: 1.27.16, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.3.0, crictl_version: 1.27.1, etcd_version: 3.5.33, coredns_version: 1.10.1, pod_infra_version: "3.9", calico_version: 3.28.5}
  "1.28": {kube_version: 1.28.15, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.3.0, crictl_version: 1.28.0, etcd_version: 3.5.33, coredns_version: 1.10.1, pod_infra_version: "3.9", calico_version: 3.28.5}
  "1.29": {kube_version: 1.29.15, containerd_version: 1.7.34, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.29.0, etcd_version: 3.5.33, coredns_version: 1.11.1, pod_infra_version: "3.9", calico_version: 3.29.7}
  "1.30": {kube_version: 1.30.14, containerd_version: 2.1.9, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.30.1, etcd_version: 3.5.33, coredns_version: 1.11.3, pod_infra_version: "3.9", calico_version: 3.29.7}
  "1.31": {kube_version: 1.31.14, containerd_version: 2.1.9, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.31.1, etcd_version: 3.5.33, coredns_version: 1.11.3, pod_infra_version: "3.10", calico_version: 3.30.7}
  "1.32": {kube_version: 1.32.11, containerd_version: 2.2.7, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.32.0, etcd_version: 3.5.33, coredns_version: 1.11.3, pod_infra_version: "3.10", calico_version: 3.31.7}
  "1.33": {kube_version: 1.33.11, containerd_version: 2.2.7, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.33.0, etcd_version: 3.5.33, coredns_version: 1.12.0, pod_infra_version: "3.10", calico_version: 3.31.7}
  "1.34": {kube_version: 1.34.11, containerd_version: 2.2.7, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.34.0, etcd_version: 3.6.14, coredns_version: 1.12.1, pod_infra_version: "3.10.1", calico_version: 3.31.7}
  "1.35": {kube_version: 1.35.8, containerd_version: 2.2.7, runc_version: 1.3.6, cni_version: 1.9.1, crictl_version: 1.35.0, etcd_version: 3.6.14, coredns_version: 1.12.4, pod_infra_version: "3.10.1", calico_version: 3.31.7}
  "1.36": {kube_version: 1.36.4, containerd_version: 2.3.4, runc_version: 1.4.3, cni_version: 1.9.1, crictl_version: 1.36.0, etcd_version: 3.6.14, coredns_version: 1.14.2, pod_infra_version: "3.10.2", calico_version: 3.31.7}
  "1.37": {kube_version: 1.37.2, containerd_version: 2.3.4, runc_version: 1.4.3, cni_version: 1.9.1, crictl_version: 1.36.0, etcd_version: 3.7.4, coredns_version: 1.14.6, pod_infra_version: "3.10.2", calico_version: 3.32.1}
common:
  cilium_version: 1.19.6
  flannel_version: 0.28.4
  flannel_cni_version: 1.7.1-flannel1
  nginx_image_tag: 1.30.1-alpine
  haproxy_image_tag: 3.2.19-alpine
  nodelocaldns_version: 1.25.0
  dnsautoscaler_version: 1.8.8
  kube_vip_version: 1.0.3
# When each project stops mending a line, from kubernetes.io/releases and containerd's RELEASES.md.
end_of_life:
  kube_version: {
    "1.22": "2022-10-28", "1.23": "2023-02-28", "1.24": "2023-07-28", "1.25": "2023-10-28", "1.26": "2024-02-28", "1.27": "2024-07-16",
    "1.28": "2024-10-22", "1.29": "2025-02-28", "1.30": "2025-07-15", "1.31": "2025-11-11", "1.32": "2026-02-28", "1.33": "2026-06-28",
    "1.34": "2026-10-27", "1.35": "2027-02-28", "1.36": "2027-06-28", "1.37": "2027-10-28"}
  containerd_version: {
    "1.6": "2025-08-23", "1.7": "2026-09-30", "2.0": "2027-03-31", "2.1": "2026-07-03", "2.2": "2026-11-06", "2.3": "2028-04-30", "2.4": "2027-05-16"}

# The newest Kubernetes that each project tests a line with, from its own list of requirements. For a later line no limit is known.
newest_kubernetes:
  calico_version: {
    "3.20": "1.21", "3.21": "1.22", "3.22": "1.23", "3.23": "1.23", "3.24": "1.25", "3.25": "1.26", "3.26": "1.28", "3.27": "1.29", "3.28": "1.30", "3.29": "1.32", "3.30": "1.35"}
  cilium_version: {
    "1.10": "1.21", "1.11": "1.23", "1.12": "1.24", "1.13": "1.26", "1.14": "1.27", "1.15": "1.29", "1.16": "1.30", "1.17": "1.32", "1.18": "1.33"}
