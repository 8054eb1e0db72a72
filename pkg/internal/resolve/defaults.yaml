# The lowest layer of variables, as kubespray's role defaults are. Names that start with _kubejet are private:
# the release that fits kube_version, and what was seen of the cluster and the host.
_kubejet_running: {}
_kubejet_images: {}
_kubejet_addons: {}
_kubejet_checksums: ""
_kubejet_static_from: ""
_kubejet_foreign: false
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
calico_version: "{{ _kubejet_v }}{{ _kubejet_release.calico_version }}"
calico_cni_version: "{{ calico_version }}"
calico_policy_version: "{{ calico_version }}"
calico_typha_version: "{{ calico_version }}"
cilium_version: "{{ _kubejet_v }}{{ _kubejet_release.cilium_version }}"
pod_infra_version: "{{ _kubejet_release.pod_infra_version }}"
nodelocaldns_version: "{{ _kubejet_release.nodelocaldns_version }}"
dnsautoscaler_version: "{{ _kubejet_v }}{{ _kubejet_release.dnsautoscaler_version }}"
kube_vip_version: "{{ _kubejet_v }}{{ _kubejet_release.kube_vip_version }}"

# Files
host_architecture: "{{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(ansible_architecture, ansible_architecture) }}"
host_os: linux
image_arch: "{{ host_architecture }}"
github_url: https://github.com
dl_k8s_io_url: https://dl.k8s.io
kubejet_cilium_repo_url: https://helm.cilium.io
containerd_static_binary: "{{ _kubejet_static_from != '' and containerd_version.lstrip('v') is version(_kubejet_static_from, '>=') }}"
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
etcd_download_url: >-
  {{ github_url }}/etcd-io/etcd/releases/download/v{{ etcd_version.lstrip('v') }}/etcd-v{{
  etcd_version.lstrip('v') }}-linux-{{ image_arch }}.tar.gz
kubejet_cni_manifest_url: >-
  {% if kube_network_plugin == 'calico' %}{{ github_url }}/projectcalico/calico/raw/v{{ calico_version.lstrip('v') }}/manifests/calico.yaml{%
  elif kube_network_plugin == 'cilium' %}{{ kubejet_cilium_repo_url }}/cilium-{{ cilium_version.lstrip('v') }}.tgz{%
  elif kube_network_plugin == 'custom_cni' %}{{ custom_cni_chart_repository_url.rstrip('/') }}/{{ custom_cni_chart_ref | basename }}-{{ custom_cni_chart_version }}.tgz{%
  elif kube_network_plugin == 'flannel' %}{{ github_url }}/flannel-io/flannel/raw/v{{ flannel_version.lstrip('v') }}/Documentation/kube-flannel.yml{% endif %}
_kubejet_rendered: "{{ lookup('template', _kubejet_template, convert_data=false) }}"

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
calico_node_image_repo: "{{ quay_image_repo }}/calico/node"
calico_node_image_tag: "v{{ calico_version.lstrip('v') }}"
calico_cni_image_repo: "{{ quay_image_repo }}/calico/cni"
calico_cni_image_tag: "v{{ calico_cni_version.lstrip('v') }}"
calico_policy_image_repo: "{{ quay_image_repo }}/calico/kube-controllers"
calico_policy_image_tag: "v{{ calico_policy_version.lstrip('v') }}"
calico_typha_image_repo: "{{ quay_image_repo }}/calico/typha"
calico_typha_image_tag: "v{{ calico_typha_version.lstrip('v') }}"
kubejet_calico_image_repo: "{{ quay_image_repo }}/calico/calico"
kubejet_calico_image_tag: "v{{ calico_version.lstrip('v') }}"
cilium_image_repo: "{{ quay_image_repo }}/cilium/cilium"
cilium_image_tag: "v{{ cilium_version.lstrip('v') }}"
cilium_operator_image_repo: "{{ quay_image_repo }}/cilium/operator"
cilium_operator_image_tag: "v{{ cilium_version.lstrip('v') }}"
cilium_hubble_relay_image_repo: "{{ quay_image_repo }}/cilium/hubble-relay"
cilium_hubble_relay_image_tag: "v{{ cilium_version.lstrip('v') }}"
cilium_hubble_ui_image_repo: "{{ quay_image_repo }}/cilium/hubble-ui"
cilium_hubble_ui_image_tag: v0.13.5
cilium_hubble_ui_backend_image_repo: "{{ quay_image_repo }}/cilium/hubble-ui-backend"
cilium_hubble_ui_backend_image_tag: v0.13.5
haproxy_image_repo: "{{ docker_image_repo }}/library/haproxy"
haproxy_image_tag: "{{ _kubejet_release.haproxy_image_tag }}"
nodelocaldns_image_repo: "{{ kube_image_repo }}/dns/k8s-dns-node-cache"
nodelocaldns_image_tag: "{{ nodelocaldns_version }}"
dnsautoscaler_image_repo: "{{ kube_image_repo }}/cpa/cluster-proportional-autoscaler"
dnsautoscaler_image_tag: "v{{ dnsautoscaler_version.lstrip('v') }}"
kube_vip_image_repo: "{{ github_image_repo }}/kube-vip/kube-vip{{ '-iptables' if kube_vip_lb_fwdmethod == 'masquerade' else '' }}"
kube_vip_image_tag: "v{{ kube_vip_version.lstrip('v') }}"

# Add-ons
kubejet_addons_dir: addons
get_helm_url: https://get.helm.sh
helm_version: "{{ _kubejet_v }}3.18.4"
helm_download_url: "{{ get_helm_url }}/helm-v{{ helm_version.lstrip('v') }}-linux-{{ image_arch }}.tar.gz"
argocd_version: "{{ _kubejet_v }}{{ _kubejet_addons.argocd_enabled | default('3.4.4') }}"
argocd_namespace: argocd
cert_manager_version: "{{ _kubejet_v }}{{ _kubejet_addons.cert_manager_enabled | default('1.20.3') }}"
cert_manager_namespace: cert-manager
cert_manager_leader_election_namespace: kube-system
cert_manager_dns_policy: ClusterFirst
cert_manager_http_proxy: "{{ http_proxy | default('') }}"
cert_manager_https_proxy: "{{ https_proxy | default('') }}"
cert_manager_no_proxy: "{{ no_proxy | default('') }}"
cert_manager_controller_image_repo: "{{ quay_image_repo }}/jetstack/cert-manager-controller"
cert_manager_controller_image_tag: "v{{ cert_manager_version.lstrip('v') }}"
cert_manager_cainjector_image_repo: "{{ quay_image_repo }}/jetstack/cert-manager-cainjector"
cert_manager_cainjector_image_tag: "v{{ cert_manager_version.lstrip('v') }}"
cert_manager_webhook_image_repo: "{{ quay_image_repo }}/jetstack/cert-manager-webhook"
cert_manager_webhook_image_tag: "v{{ cert_manager_version.lstrip('v') }}"
gateway_api_version: "{{ _kubejet_v }}{{ _kubejet_addons.gateway_api_enabled | default('1.4.1') }}"
gateway_api_experimental_channel: false
gateway_api_channel: "{{ 'experimental' if gateway_api_experimental_channel | bool else 'standard' }}"
gateway_api_crds_download_url: "{{ github_url }}/kubernetes-sigs/gateway-api/releases/download/v{{ gateway_api_version.lstrip('v') }}/{{ gateway_api_channel }}-install.yaml"
local_path_provisioner_version: "{{ _kubejet_v }}{{ _kubejet_addons.local_path_provisioner_enabled | default('0.0.36') }}"
local_path_provisioner_namespace: local-path-storage
local_path_provisioner_storage_class: local-path
local_path_provisioner_is_default_storageclass: true
local_path_provisioner_reclaim_policy: Delete
local_path_provisioner_claim_root: /opt/local-path-provisioner/
local_path_provisioner_image_repo: "{{ docker_image_repo }}/rancher/local-path-provisioner"
local_path_provisioner_image_tag: "v{{ local_path_provisioner_version.lstrip('v') }}"
local_path_provisioner_helper_image_repo: "{{ docker_image_repo }}/library/busybox"
local_path_provisioner_helper_image_tag: 1.37.0
metallb_enabled: false
metallb_version: "{{ _kubejet_v }}{{ _kubejet_addons.metallb_enabled | default('0.15.3') }}"
metallb_namespace: metallb-system
metallb_speaker_enabled: true
metallb_log_level: info
metallb_protocol: layer2
metallb_pool_name: loadbalanced
metallb_auto_assign: true
metallb_port: 7472
metallb_memberlist_port: 7946
metallb_controller_image_repo: "{{ quay_image_repo }}/metallb/controller"
metallb_speaker_image_repo: "{{ quay_image_repo }}/metallb/speaker"
metallb_image_tag: "v{{ metallb_version.lstrip('v') }}"
metrics_server_version: "{{ _kubejet_v }}{{ _kubejet_addons.metrics_server_enabled | default('0.8.1') }}"
metrics_server_image_repo: "{{ kube_image_repo }}/metrics-server/metrics-server"
metrics_server_image_tag: "v{{ metrics_server_version.lstrip('v') }}"
metrics_server_replicas: 1
metrics_server_container_port: 10250
metrics_server_kubelet_insecure_tls: true
metrics_server_kubelet_preferred_address_types: InternalIP,ExternalIP,Hostname
metrics_server_metric_resolution: 15s
metrics_server_requests_cpu: 100m
metrics_server_requests_memory: 200Mi
prometheus_operator_crds_version: "{{ _kubejet_addons.prometheus_operator_crds_enabled | default('0.88.1') }}"
prometheus_operator_crds_download_url: >-
  {{ github_url }}/prometheus-operator/prometheus-operator/releases/download/v{{ prometheus_operator_crds_version.lstrip('v') }}/stripped-down-crds.yaml
ingress_nginx_version: "{{ _kubejet_v }}{{ _kubejet_addons.ingress_nginx_enabled | default('1.15.1') }}"
ingress_nginx_namespace: ingress-nginx
ingress_nginx_class: nginx
ingress_nginx_without_class: true
ingress_nginx_service_type: LoadBalancer
ingress_nginx_controller_image_repo: "{{ kube_image_repo }}/ingress-nginx/controller"
ingress_nginx_controller_image_tag: "v{{ ingress_nginx_version.lstrip('v') }}"
# Older releases of kubespray spell these two so.
ingress_nginx_kube_webhook_certgen_imae_repo: "{{ kube_image_repo }}/ingress-nginx/kube-webhook-certgen"
ingress_nginx_kube_webhook_certgen_imae_tag: ""
ingress_nginx_kube_webhook_certgen_image_repo: "{{ ingress_nginx_kube_webhook_certgen_imae_repo }}"
ingress_nginx_kube_webhook_certgen_image_tag: "{{ ingress_nginx_kube_webhook_certgen_imae_tag }}"
dashboard_namespace: kube-system
dashboard_image_repo: "{{ docker_image_repo }}/kubernetesui/dashboard"
dashboard_image_tag: v2.7.0
dashboard_metrics_scraper_repo: "{{ docker_image_repo }}/kubernetesui/metrics-scraper"
dashboard_metrics_scraper_tag: v1.0.8
dashboard_token_ttl: 900
dashboard_master_toleration: true
dashboard_cpu_requests: 50m
dashboard_memory_requests: 64M
dashboard_cpu_limit: 100m
dashboard_memory_limit: 256M
local_volume_provisioner_version: "{{ _kubejet_v }}{{ _kubejet_addons.local_volume_provisioner_enabled | default('2.8.0') }}"
local_volume_provisioner_namespace: kube-system
local_volume_provisioner_directory_mode: "0700"
local_volume_provisioner_image_repo: "{{ kube_image_repo }}/sig-storage/local-volume-provisioner"
local_volume_provisioner_image_tag: "v{{ local_volume_provisioner_version.lstrip('v') }}"
snapshot_controller_namespace: kube-system
snapshot_controller_image_repo: "{{ kube_image_repo }}/sig-storage/snapshot-controller"
snapshot_controller_image_tag: v8.5.0
node_feature_discovery_version: "{{ _kubejet_addons.node_feature_discovery_enabled | default('0.18.3') }}"
node_feature_discovery_namespace: node-feature-discovery
node_feature_discovery_image_repo: "{{ kube_image_repo }}/nfd/node-feature-discovery"
node_feature_discovery_image_tag: "v{{ node_feature_discovery_version.lstrip('v') }}"
kubelet_csr_approver_namespace: kube-system
kubelet_csr_approver_repository_url: https://postfinance.github.io/kubelet-csr-approver
kubelet_csr_approver_chart_version: 1.2.14
multus_version: "{{ _kubejet_v }}{{ _kubejet_addons.kube_network_plugin_multus | default('4.2.2') }}"
multus_image_repo: "{{ github_image_repo }}/k8snetworkplumbingwg/multus-cni"
multus_image_tag: "v{{ multus_version.lstrip('v') }}"
registry_namespace: kube-system
registry_version: 2.8.1
registry_image_repo: "{{ docker_image_repo }}/library/registry"
registry_image_tag: "{{ registry_version }}"
registry_port: 5000
registry_service_type: ClusterIP
registry_storage_access_mode: ReadWriteOnce
registry_disk_size: 10Gi
registry_config: {version: 0.1, storage: {cache: {blobdescriptor: inmemory}}, http: {headers: {X-Content-Type-Options: [nosniff]}}}

# Hosts
bin_dir: /usr/local/bin
kube_config_dir: /etc/kubernetes
nginx_config_dir: /etc/nginx
haproxy_config_dir: /etc/haproxy
containerd_storage_dir: /var/lib/containerd
containerd_snapshotter: overlayfs
containerd_base_runtime_spec_rlimit_nofile: 65535
containerd_limit_core: infinity
containerd_limit_mem_lock: infinity
containerd_limit_open_file_num: 1048576
containerd_limit_proc_num: infinity
resolvconf_mode: host_resolvconf
ntp_servers: [0.pool.ntp.org iburst, 1.pool.ntp.org iburst, 2.pool.ntp.org iburst, 3.pool.ntp.org iburst]
artifacts_dir: "{{ inventory_dir }}/artifacts"

# Cluster
cluster_name: cluster.local
dns_domain: "{{ cluster_name }}"
kube_apiserver_port: 6443
kube_apiserver_node_port_range: 30000-32767
etcd_data_dir: /var/lib/etcd
kube_network_plugin: calico
kube_service_addresses: 10.233.0.0/18
kube_pods_subnet: 10.233.64.0/18
kube_network_node_prefix: 24
enable_dual_stack_networks: false
ipv6_stack: "{{ enable_dual_stack_networks }}"
kube_service_addresses_ipv6: fd85:ee78:d8a6:8607::1000/116
kube_pods_subnet_ipv6: fd85:ee78:d8a6:8607::1:0000/112
kube_network_node_prefix_ipv6: 120
flannel_backend_type: vxlan
flannel_vxlan_vni: 1
flannel_vxlan_port: 8472
calico_network_backend: vxlan
calico_vxlan_mode: Always
calico_vxlan_mode_ipv6: Always
calico_ipip_mode: Never
calico_ipip_mode_ipv6: Never
calico_vxlan_port: 4789
calico_pool_name: default-pool
calico_pool_blocksize: 26
calico_pool_blocksize_ipv6: 122
nat_outgoing: true
nat_outgoing_ipv6: false
global_as_num: 64512
calico_bgp_listen_port: 179
calico_cni_name: k8s-pod-network
calico_loglevel: info
calico_endpoint_to_host_action: RETURN
calico_cni_log_file_path: /var/log/calico/cni/cni.log
calico_ds_nodeselector: "kubernetes.io/os: linux"
calico_node_cpu_requests: 150m
calico_node_memory_requests: 64M
calico_node_memory_limit: 500M
calico_policy_controller_deployment_nodeselector: "kubernetes.io/os: linux"
calico_policy_controller_cpu_requests: 30m
calico_policy_controller_memory_requests: 64M
calico_policy_controller_memory_limit: 256M
typha_replicas: 1
typha_max_connections_lower_limit: 300
typha_prometheusmetricsport: 9093
cilium_enable_hubble: false
cilium_enable_hubble_ui: "{{ cilium_enable_hubble }}"
cilium_hubble_scrape_port: 9965
cilium_tunnel_mode: vxlan
cilium_encryption_type: ipsec
custom_cni_chart_namespace: kube-system

# The way to the API
loadbalancer_apiserver_type: nginx
loadbalancer_apiserver_localhost: "{{ loadbalancer_apiserver is not defined }}"
loadbalancer_apiserver_cpu_requests: 25m
loadbalancer_apiserver_memory_requests: 32M
loadbalancer_apiserver_keepalive_timeout: 5m
kube_vip_enabled: false
kube_vip_arp_enabled: false
kube_vip_cidr: 32
kube_vip_dns_mode: first
kube_vip_lb_fwdmethod: local
kube_vip_leader_election_enabled: "{{ kube_vip_arp_enabled }}"
kube_vip_leasename: plndr-cp-lock
kube_vip_svc_leasename: plndr-svcs-lock
kube_vip_leaseduration: 5
kube_vip_renewdeadline: 3
kube_vip_retryperiod: 1
kube_vip_local_as: 65000
kube_vip_bgp_peeras: 65000
kube_vip_metrics_port: 2112

# The API server
kube_api_anonymous_auth: true
remove_anonymous_access: false
authorization_modes: [Node, RBAC]
kube_asymmetric_encryption_algorithm: RSA-2048
kube_cert_validity_period: 8760h
kube_ca_cert_validity_period: 87600h
kube_encryption_algorithm: secretbox
kube_encryption_resources: [secrets]
audit_policy_file: /etc/kubernetes/audit-policy/apiserver-audit-policy.yaml
audit_log_path: /var/log/audit/kube-apiserver-audit.log
audit_log_hostpath: /var/log/kubernetes/audit
audit_log_maxage: 30
audit_log_maxbackups: 10
audit_log_maxsize: 100
audit_webhook_config_file: /etc/kubernetes/audit-policy/apiserver-audit-webhook-config.yaml
audit_webhook_mode: batch
audit_webhook_batch_max_size: 100
audit_webhook_batch_max_wait: 1s
kube_pod_security_default_enforce: baseline
kube_pod_security_default_audit: restricted
kube_pod_security_default_warn: restricted
kube_pod_security_default_enforce_version: "v{{ _kubejet_minor }}"
kube_pod_security_default_audit_version: "v{{ _kubejet_minor }}"
kube_pod_security_default_warn_version: "v{{ _kubejet_minor }}"
kube_pod_security_exemptions_namespaces: [kube-system]

# DNS
dns_mode: coredns
kubejet_dns_forward: true
kubejet_relay: true
enable_coredns_reverse_dns_lookups: true
coredns_k8s_external_zone: k8s_external.local
coredns_deployment_nodeselector: "kubernetes.io/os: linux"
dns_cpu_requests: 100m
dns_memory_requests: 70Mi
dns_memory_limit: 300Mi
enable_nodelocaldns: true
nodelocaldns_ip: 169.254.25.10
nodelocaldns_health_port: 9254
nodelocaldns_prometheus_port: 9253
nodelocaldns_ds_nodeselector: "kubernetes.io/os: linux"
nodelocaldns_cpu_requests: 100m
nodelocaldns_memory_requests: 70Mi
nodelocaldns_memory_limit: 200Mi
enable_dns_autoscaler: true
# Kubespray's default counts the hosts, so that adding a second node changes the autoscaler's rule.
dns_min_replicas: "{{ 2 if _kubejet_defaults > 0 else [2, groups['k8s_cluster'] | length] | min }}"
dns_nodes_per_replica: 16
dns_cores_per_replica: 256
dns_prevent_single_point_failure: "{{ dns_min_replicas | int > 1 }}"
dns_autoscaler_deployment_nodeselector: "kubernetes.io/os: linux"
dns_autoscaler_cpu_requests: 20m
dns_autoscaler_memory_requests: 10Mi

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
kube_reserved: false
kube_reserved_cgroups_for_service_slice: kube.slice
kube_reserved_cgroups: "/{{ kube_reserved_cgroups_for_service_slice }}"
system_reserved_cgroups_for_service_slice: system.slice
system_reserved_cgroups: "/{{ system_reserved_cgroups_for_service_slice }}"
kubelet_rotate_server_certificates: false

# Rolling changes
serial: 20%
drain_grace_period: -1
drain_timeout: 360s
drain_nodes: true
drain_retries: "{{ 3 if _kubejet_defaults > 0 else 0 }}"
drain_retry_delay_seconds: 10
drain_fallback_grace_period: 300
drain_fallback_timeout: 360s
drain_fallback_retries: 0
drain_fallback_retry_delay_seconds: 10
upgrade_node_uncordon_after_drain_failure: true
upgrade_node_fail_if_drain_fails: true
kubeadm_upgrade_auto_cert_renewal: true
upgrade_node_pause_seconds: 0
upgrade_node_post_upgrade_pause_seconds: 0

# Timers
auto_renew_certificates_systemd_calendar: Mon *-*-1,2,3,4,5,6,7 03:00:00
kubejet_etcd_backup_dir: /var/backups/kubejet
kubejet_etcd_backup_keep: 7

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
local_release_dir: /tmp/releases
storage_googleapis_url: https://storage.googleapis.com
container_manager: containerd
kube_service_cgroups: "{{ kube_reserved_cgroups_for_service_slice if kube_reserved | bool else 'system.slice' }}"
kube_apiserver_use_authorization_config_file: false
ipv4_stack: true
kube_service_subnets: "{{ kube_service_addresses }}{{ ',' ~ kube_service_addresses_ipv6 if ipv6_stack | bool else '' }}"
kube_pods_subnets: "{{ kube_pods_subnet }}{{ ',' ~ kube_pods_subnet_ipv6 if ipv6_stack | bool else '' }}"
enable_network_policy: true

# Versions of what kubejet does not install, which the URLs of an offline.yml name.
calico_ctl_version: "{{ calico_version }}"
cilium_cli_version: "{{ _kubejet_v }}0.18.9"
crio_version: "{{ kube_major_version }}.0"
krew_version: "{{ _kubejet_v }}0.4.4"
skopeo_version: "{{ _kubejet_v }}1.16.1"
yq_version: "{{ _kubejet_v }}4.42.1"
cri_dockerd_version: 0.3.23
crun_version: "1.17"
gvisor_version: "20260112.0"
kata_containers_version: 3.7.0
nerdctl_version: 2.2.1
youki_version: 0.5.7
