# The lowest layer of variables, as kubespray's role defaults are. Names that start with _kubejet are private:
# the release that fits kube_version, and what was seen of the cluster and the host.
_kubejet_running: {}
_kubejet_old_glibc: false
_kubejet_release: "{{ _kubejet_releases.get(_kubejet_minor, {}) | combine(_kubejet_running) }}"
# Up to kubespray 2.27 versions had a "v", and the URLs in inventories of that time rely on it.
_kubejet_v: "{{ 'v' if (kube_version | string).startswith('v') else '' }}"
_kubejet_kube: "{{ (kube_version | string).lstrip('v') }}"
_kubejet_minor: "{{ _kubejet_kube.split('.')[:2] | join('.') }}"

# Versions
kube_version: "{{ _kubejet_running.kube_version | default(_kubejet_default_version) }}"
kube_major_version: "{{ _kubejet_v }}{{ _kubejet_minor }}"
kubeadm_version: "{{ kube_version }}"
containerd_version: "{{ _kubejet_release.containerd_version }}"
runc_version: "{{ _kubejet_v }}{{ _kubejet_release.runc_version }}"
cni_version: "{{ _kubejet_v }}{{ _kubejet_release.cni_version }}"
crictl_version: "{{ _kubejet_v }}{{ _kubejet_release.crictl_version }}"
etcd_version: "{{ _kubejet_v }}{{ _kubejet_release.etcd_version }}"
coredns_version: "{{ _kubejet_v }}{{ _kubejet_release.coredns_version }}"
flannel_version: "{{ _kubejet_v }}{{ _kubejet_release.flannel_version }}"
flannel_cni_version: "{{ _kubejet_v }}{{ _kubejet_release.flannel_cni_version }}"
pod_infra_version: "{{ _kubejet_release.pod_infra_version }}"

# Files
host_architecture: "{{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(ansible_architecture, ansible_architecture) }}"
host_os: linux
image_arch: "{{ host_architecture }}"
github_url: https://github.com
dl_k8s_io_url: https://dl.k8s.io
containerd_static_binary: "{{ _kubejet_old_glibc and containerd_version.lstrip('v') is version('1.7.16', '>=') }}"
kubeadm_download_url: "{{ dl_k8s_io_url }}/release/v{{ _kubejet_kube }}/bin/linux/{{ image_arch }}/kubeadm"
kubelet_download_url: "{{ dl_k8s_io_url }}/release/v{{ _kubejet_kube }}/bin/linux/{{ image_arch }}/kubelet"
kubectl_download_url: "{{ dl_k8s_io_url }}/release/v{{ _kubejet_kube }}/bin/linux/{{ image_arch }}/kubectl"
containerd_download_url: >-
  {{ github_url }}/containerd/containerd/releases/download/v{{ containerd_version.lstrip('v') }}/containerd-{{
  'static-' if containerd_static_binary | bool else '' }}{{ containerd_version.lstrip('v') }}-linux-{{ image_arch }}.tar.gz
runc_download_url: "{{ github_url }}/opencontainers/runc/releases/download/v{{ runc_version.lstrip('v') }}/runc.{{ image_arch }}"
crictl_download_url: >-
  {{ github_url }}/kubernetes-sigs/cri-tools/releases/download/v{{ crictl_version.lstrip('v') }}/crictl-v{{
  crictl_version.lstrip('v') }}-linux-{{ image_arch }}.tar.gz
cni_download_url: >-
  {{ github_url }}/containernetworking/plugins/releases/download/v{{ cni_version.lstrip('v') }}/cni-plugins-linux-{{
  image_arch }}-v{{ cni_version.lstrip('v') }}.tgz
kubejet_cni_manifest_url: "{{ github_url }}/flannel-io/flannel/raw/v{{ flannel_version.lstrip('v') }}/Documentation/kube-flannel.yml"

# Images
kube_image_repo: registry.k8s.io
docker_image_repo: docker.io
quay_image_repo: quay.io
github_image_repo: ghcr.io
gcr_image_repo: gcr.io
kubeadm_image_repo: "{{ kube_image_repo }}"
pod_infra_image_repo: "{{ kube_image_repo }}/pause"
pod_infra_image_tag: "{{ pod_infra_version }}"
coredns_image_repo: "{{ kube_image_repo }}/coredns/coredns"
coredns_image_tag: "v{{ coredns_version.lstrip('v') }}"
etcd_image_repo: "{{ quay_image_repo }}/coreos/etcd"
etcd_image_tag: "v{{ etcd_version.lstrip('v') }}"
nginx_image_repo: "{{ docker_image_repo }}/library/nginx"
nginx_image_tag: "{{ _kubejet_release.nginx_image_tag }}"
flannel_image_repo: "{{ docker_image_repo }}/flannel/flannel"
flannel_image_tag: "v{{ flannel_version.lstrip('v') }}"
flannel_init_image_repo: "{{ docker_image_repo }}/flannel/flannel-cni-plugin"
flannel_init_image_tag: "v{{ flannel_cni_version.lstrip('v') }}"

# Hosts
bin_dir: /usr/local/bin
kube_config_dir: /etc/kubernetes
nginx_config_dir: /etc/nginx
containerd_storage_dir: /var/lib/containerd
containerd_snapshotter: overlayfs
containerd_base_runtime_spec_rlimit_nofile: 65535

# Cluster
cluster_name: cluster.local
dns_domain: "{{ cluster_name }}"
kube_apiserver_port: 6443
kube_apiserver_node_port_range: 30000-32767
etcd_data_dir: /var/lib/etcd
kube_network_plugin: calico
kube_service_addresses: 10.233.0.0/18
kube_pods_subnet: 10.233.64.0/18
kube_service_subnets: "{{ kube_service_addresses }}"
kube_pods_subnets: "{{ kube_pods_subnet }}"
kube_network_node_prefix: 24
flannel_backend_type: vxlan
flannel_vxlan_vni: 1
flannel_vxlan_port: 8472
kubejet_dns_forward: true

# kube-proxy
kube_proxy_mode: ipvs
kube_proxy_scheduler: rr
kube_proxy_conntrack_max_per_core: 32768
kube_proxy_conntrack_min: 131072
kube_proxy_metrics_bind_address: 127.0.0.1:10249
kube_proxy_nodeport_addresses: "[{{ kube_proxy_nodeport_addresses_cidr | default('') }}]"

# kubelet
kubelet_max_pods: 110
kubelet_fail_swap_on: true
kubelet_fail_cgroup_v1: true
kubelet_logfiles_max_nr: 5
kubelet_logfiles_max_size: 10Mi
kube_cpu_reserved: 100m
kube_memory_reserved: 256Mi
kube_ephemeral_storage_reserved: 500Mi
kube_pid_reserved: 1000
system_cpu_reserved: 500m
system_memory_reserved: 512Mi
system_ephemeral_storage_reserved: 500Mi
system_pid_reserved: 1000

# Rolling changes
serial: 20%
drain_grace_period: -1
drain_timeout: 360s

# The rest is only for inventories' own templates to refer to. The first block says what kubejet does, where kubespray differs.
kube_cert_dir: /etc/kubernetes/pki
etcd_config_dir: /etc/kubernetes/pki/etcd
kube_owner: root
kube_cert_group: root
kube_apiserver_ip: "{{ kube_service_addresses | ipaddr('net') | ipaddr(1) | ipaddr('address') }}"
skydns_server: "{{ kube_service_addresses | ipaddr('net') | ipaddr(10) | ipaddr('address') }}"

kube_manifest_dir: "{{ kube_config_dir }}/manifests"
containerd_cfg_dir: /etc/containerd
credentials_dir: "{{ inventory_dir }}/credentials"
artifacts_dir: "{{ inventory_dir }}/artifacts"
local_release_dir: /tmp/releases
storage_googleapis_url: https://storage.googleapis.com
get_helm_url: https://get.helm.sh
container_manager: containerd
kube_reserved: false
kube_reserved_cgroups_for_service_slice: kube.slice
system_reserved_cgroups_for_service_slice: system.slice
kube_reserved_cgroups: "/{{ kube_reserved_cgroups_for_service_slice }}"
kube_service_cgroups: "{{ kube_reserved_cgroups_for_service_slice if kube_reserved | bool else 'system.slice' }}"
kubelet_rotate_server_certificates: false
kube_api_anonymous_auth: true
remove_anonymous_access: false
authorization_modes: [Node, RBAC]
loadbalancer_apiserver_type: nginx
loadbalancer_apiserver_localhost: "{{ loadbalancer_apiserver is not defined }}"
kube_apiserver_use_authorization_config_file: false
enable_dual_stack_networks: false
ipv4_stack: true
ipv6_stack: "{{ enable_dual_stack_networks }}"
enable_network_policy: true
enable_nodelocaldns: true
nodelocaldns_ip: 169.254.25.10
metallb_enabled: false
cilium_enable_hubble: false

# Versions of what kubejet does not install, which the URLs of an offline.yml name.
calico_version: "{{ _kubejet_v }}3.30.6"
calico_ctl_version: "{{ calico_version }}"
cilium_version: "{{ _kubejet_v }}1.19.3"
cilium_cli_version: "{{ _kubejet_v }}0.18.9"
crio_version: "{{ kube_major_version }}.0"
helm_version: "{{ _kubejet_v }}3.18.4"
krew_version: "{{ _kubejet_v }}0.4.4"
skopeo_version: "{{ _kubejet_v }}1.16.1"
yq_version: "{{ _kubejet_v }}4.42.1"
cri_dockerd_version: 0.3.23
crun_version: "1.17"
gvisor_version: "20260112.0"
kata_containers_version: 3.7.0
nerdctl_version: 2.2.1
youki_version: 0.5.7
