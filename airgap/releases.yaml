# What goes with each Kubernetes minor when the inventory names no version.
# The keys are kubespray's variables. Every file that they imply has a row in checksums.tsv.
# The API servers of 1.22 and 1.23 send etcd a malformed host name, which its recent builds refuse.
default: "1.34"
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
common:
  cilium_version: 1.19.6
  flannel_version: 0.28.4
  flannel_cni_version: 1.7.1-flannel1
  nginx_image_tag: 1.30.1-alpine
  haproxy_image_tag: 3.2.19-alpine
  nodelocaldns_version: 1.25.0
  dnsautoscaler_version: 1.8.8
  kube_vip_version: 1.0.3
