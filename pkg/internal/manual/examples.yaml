# Model-written examples for the variables that have no default. `kubejet explain` shows one unless a page has its own.
access_ip: 192.0.2.21
additional_no_proxy_list: [.corp.example]
additional_sysctl: [{name: vm.max_map_count, value: 262144}]
ansible_become_pass: "{{ vault_ansible_become_pass }}"
ansible_become_password: "{{ vault_ansible_become_password }}"
ansible_connection: local
ansible_password: "{{ vault_ansible_password }}"
ansible_private_key_file: ~/.ssh/id_ed25519
ansible_ssh_args: -o ProxyJump=bastion.corp.example
ansible_ssh_host: 192.0.2.21
ansible_ssh_pass: "{{ vault_ansible_ssh_pass }}"
ansible_ssh_password: "{{ vault_ansible_ssh_password }}"
ansible_ssh_port: 2222
ansible_ssh_timeout: 30
ansible_ssh_user: admin
ansible_sudo_pass: "{{ vault_ansible_sudo_pass }}"
ansible_timeout: 30
apiserver_extra_volumes: [{name: extra, hostPath: /srv/extra, mountPath: /srv/extra, readOnly: true}]
apiserver_loadbalancer_domain_name: api.corp.example
argocd_admin_password: "{{ vault_argocd_admin_password }}"
argocd_enabled: true
audit_policy_custom_rules: "- level: Metadata"
audit_webhook_server_extra_args: {tls-server-name: audit.corp.example}
audit_webhook_server_url: https://auth.corp.example
calico_advertise_cluster_ips: true
calico_advertise_service_external_ips: [192.0.2.128/28]
calico_advertise_service_loadbalancer_ips: [192.0.2.128/28]
calico_allow_ip_forwarding: true
calico_feature_detect_override: ChecksumOffloadBroken=true
calico_felix_chaininsertmode: Append
calico_felix_floating_ips: Enabled
calico_felix_log_severity_screen: Warning
calico_felix_mtu_iface_pattern: ^eth.*
calico_felix_prometheusgometricsenabled: true
calico_felix_prometheusmetricsenabled: true
calico_felix_prometheusmetricsport: 9091
calico_felix_prometheusprocessmetricsenabled: true
calico_healthhost: 0.0.0.0
calico_ip6_auto_method: interface=eth1
calico_ip_auto_method: interface=eth1
calico_ipam_strictaffinity: true
calico_iptables_backend: NFT
calico_iptables_lock_timeout_secs: 10
calico_mtu: 1450
calico_nftable_mode: Enabled
calico_node_cpu_limit: 500m
calico_node_extra_envs: {FELIX_HEALTHPORT: "9099"}
calico_node_ignorelooserpf: true
calico_node_startup_loglevel: info
calico_policy_controller_cpu_limit: 500m
calico_pool_cidr: 10.233.64.0/18
calico_pool_cidr_ipv6: fd85:ee78:d8a6:8607::1:0/112
calico_usage_reporting: true
calico_veth_mtu: 1450
calico_vxlan_vni: 4096
calico_wireguard_enabled: true
cert_manager_affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: infra, operator: Exists}]}}]}}
cert_manager_controller_extra_args: [--v=4]
cert_manager_dns_config: {nameservers: [192.0.2.53]}
cert_manager_enabled: true
cert_manager_http_proxy: http://proxy.corp.example:3128
cert_manager_https_proxy: http://proxy.corp.example:3128
cert_manager_no_proxy: localhost,.corp.example
cert_manager_nodeselector: {kubernetes.io/os: linux}
cert_manager_tolerations: [{key: dedicated, operator: Exists}]
cert_manager_trusted_internal_ca: "{{ corp_ca }}"
cert_manager_user: 1001
cilium_agent_extra_args: [--debug]
cilium_agent_health_port: 9879
cilium_agent_scrape_port: 9962
cilium_auto_direct_node_routes: true
cilium_bgp_advertisements: [{name: pods, spec: {advertisements: [{advertisementType: PodCIDR}]}}]
cilium_bgp_cluster_configs: [{name: site, spec: {bgpInstances: [{name: main, localASN: 64512}]}}]
cilium_bgp_node_config_overrides: [{name: w1, spec: {bgpInstances: [{name: main, routerID: 192.0.2.21}]}}]
cilium_bgp_peer_configs: [{name: router, spec: {gracefulRestart: {enabled: true}}}]
cilium_bgp_peering_policies: [{name: site, spec: {virtualRouters: [{localASN: 64512, neighbors: [{peerAddress: 192.0.2.1/32, peerASN: 64512}]}]}}]
cilium_bpf_map_dynamic_size_ratio: 0.0025
cilium_cgroup_auto_mount: true
cilium_cgroup_host_root: /run/cilium/cgroupv2
cilium_cluster_id: 1
cilium_cluster_name: production
cilium_cni_exclusive: true
cilium_cni_log_file: /var/run/cilium/cilium-cni.log
cilium_config_extra_vars: {enable-endpoint-routes: "true"}
cilium_cpu_limit: 500m
cilium_cpu_requests: 500m
cilium_debug: true
cilium_dns_proxy_enable_transparent_mode: true
cilium_enable_bandwidth_manager: true
cilium_enable_bandwidth_manager_bbr: true
cilium_enable_bgp_control_plane: true
cilium_enable_bpf_masquerade: true
cilium_enable_host_firewall: true
cilium_enable_host_legacy_routing: true
cilium_enable_hubble_metrics: true
cilium_enable_ipv4_masquerade: true
cilium_enable_ipv6: true
cilium_enable_ipv6_masquerade: true
cilium_enable_portmap: true
cilium_enable_prometheus: true
cilium_encryption_enabled: true
cilium_encryption_node_encryption: true
cilium_gateway_api_enabled: true
cilium_hubble_metrics: [dns, drop]
cilium_ipam_mode: kubernetes
cilium_l2announcements: true
cilium_loadbalancer_ip_pools: [{name: main, cidrs: [192.0.2.128/28]}]
cilium_loadbalancer_mode: snat
cilium_memory_limit: 512Mi
cilium_memory_requests: 512Mi
cilium_monitor_aggregation: medium
cilium_mtu: 1450
cilium_native_routing_cidr: 10.233.64.0/18
cilium_native_routing_cidr_ipv6: fd85:ee78:d8a6:8607::1:0/112
cilium_operator_extra_args: [--debug]
cilium_operator_replicas: 2
cilium_policy_audit_mode: true
cilium_pool_cidr: 10.233.64.0/18
cilium_pool_cidr_ipv6: fd85:ee78:d8a6:8607::1:0/112
cilium_pool_mask_size: 24
cilium_pool_mask_size_ipv6: 120
cilium_preallocate_bpf_maps: true
cni_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
cni_binary_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
containerd_additional_runtimes: [{name: kata, type: io.containerd.kata.v2}]
containerd_archive_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
containerd_archive_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
containerd_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
containerd_debug_address: /run/containerd/debug.sock
containerd_debug_format: json
containerd_debug_gid: 0
containerd_debug_level: info
containerd_debug_uid: 0
containerd_default_runtime: runc
containerd_disable_apparmor: true
containerd_disable_hugetlb_controller: true
containerd_enable_unprivileged_icmp: true
containerd_enable_unprivileged_ports: true
containerd_extra_args: "temp = '/srv/tmp'"
containerd_extra_runtime_args: {netns_mounts_under_state_dir: true}
containerd_grpc_max_recv_message_size: 16777216
containerd_grpc_max_send_message_size: 16777216
containerd_image_pull_progress_timeout: 10m
containerd_insecure_registries: {registry.corp.example: "http://registry.corp.example"}
containerd_max_container_log_line_size: 32768
containerd_metrics_address: 127.0.0.1:1338
containerd_metrics_grpc_histogram: true
containerd_oom_score: -999
containerd_registries: {registry.corp.example: "http://registry.corp.example"}
containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://harbor.corp.example"}]}]
containerd_static_archive_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
containerd_static_archive_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
containerd_tolerate_missing_hugetlb_controller: true
controller_manager_extra_volumes: [{name: extra, hostPath: /srv/extra, mountPath: /srv/extra, readOnly: true}]
coredns_additional_configs: log
coredns_additional_error_config: 'consolidate 5m ".* i/o timeout$"'
coredns_default_zone_cache_block: cache 60
coredns_kubernetes_extra_domains: corp.local
coredns_kubernetes_extra_opts: [ttl 30]
coredns_replicas: 2
coredns_rewrite_block: rewrite name old.corp.example new.corp.example
crictl_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
crictl_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
csi_snapshot_controller_enabled: true
custom_cni_chart_ref: cilium
custom_cni_chart_release_name: cilium
custom_cni_chart_repository_url: https://charts.corp.example
custom_cni_chart_values: {operator: {replicas: 1}}
custom_cni_chart_version: 1.18.6
dashboard_enabled: true
dashboard_replicas: 2
dashboard_skip_login: true
dns_autoscaler_extra_tolerations: [{key: dedicated, operator: Exists}]
dns_cpu_limit: 500m
dns_etchosts: 192.0.2.9 wiki.corp.example
dns_extra_tolerations: [{key: dedicated, operator: Exists}]
dns_upstream_forward_extra_opts: {policy: sequential}
download_localhost: true
download_run_once: true
drain_fallback_enabled: true
drain_pod_selector: app!=database
enable_cdi: true
enable_coredns_k8s_endpoint_pod_names: true
enable_coredns_k8s_external: true
etcd_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
etcd_binary_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
etcd_compaction_retention: "8"
etcd_election_timeout: 5000
etcd_extra_vars: {ETCD_MAX_TXN_OPS: 256}
etcd_heartbeat_interval: 250
etcd_kubeadm_enabled: true
etcd_listen_metrics_urls: http://0.0.0.0:2381
etcd_log_level: info
etcd_max_request_bytes: 1572864
etcd_max_snapshots: 5
etcd_max_wals: 5
etcd_metrics: extensive
etcd_quota_backend_bytes: 8589934592
etcd_snapshot_count: 10000
etcd_tls_cipher_suites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]
event_ttl_duration: 1h
flannel_interface: eth1
flannel_interface_regexp: eth[0-9]
flannel_vxlan_direct_routing: true
gateway_api_enabled: true
helm_archive_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
helm_archive_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
helm_enabled: true
ingress_nginx_configmap: {proxy-body-size: 50m}
ingress_nginx_configmap_tcp_services: {5432: "shop/db:5432"}
ingress_nginx_configmap_udp_services: {53: "kube-system/coredns:53"}
ingress_nginx_default: true
ingress_nginx_enabled: true
ingress_nginx_extra_args: [--v=4]
ingress_nginx_host_network: true
ingress_nginx_insecure_port: 80
ingress_nginx_kube_webhook_certgen_imae_tag: v1.6.4
ingress_nginx_nodeselector: {kubernetes.io/os: linux}
ingress_nginx_probe_initial_delay_seconds: 60
ingress_nginx_publish_service: ingress-nginx/ingress-nginx
ingress_nginx_secure_port: 443
ingress_nginx_service_annotations: {corp.example/team: platform}
ingress_nginx_service_nodeport_http: 30080
ingress_nginx_service_nodeport_https: 30443
ingress_nginx_termination_grace_period_seconds: 60
ingress_nginx_tolerations: [{key: dedicated, operator: Exists}]
ingress_nginx_webhook_enabled: true
ingress_publish_status_address: 192.0.2.10
ip: 192.0.2.21
ip6: "2001:db8::21"
kube_api_aggregator_routing: true
kube_api_runtime_config: [resource.k8s.io/v1beta1=true]
kube_apiserver_admission_control_config_file: true
kube_apiserver_admission_event_rate_limits: {server: {type: Server, qps: 50, burst: 100}}
kube_apiserver_admission_plugins_podnodeselector_default_node_selector: pool=general
kube_apiserver_disable_admission_plugins: [DefaultStorageClass]
kube_apiserver_enable_admission_plugins: [NodeRestriction, AlwaysPullImages]
kube_apiserver_etcd_compaction_interval: 2m
kube_apiserver_feature_gates: [ContextualLogging=true]
kube_apiserver_pod_eviction_not_ready_timeout_seconds: 60
kube_apiserver_pod_eviction_unreachable_timeout_seconds: 60
kube_apiserver_request_timeout: 2m
kube_apiserver_service_account_lookup: true
kube_controller_feature_gates: [ContextualLogging=true]
kube_controller_manager_bind_address: 0.0.0.0
kube_controller_manager_leader_elect_lease_duration: 30s
kube_controller_manager_leader_elect_renew_deadline: 20s
kube_controller_node_monitor_grace_period: 2m
kube_controller_node_monitor_period: 5s
kube_controller_terminated_pod_gc_threshold: 1000
kube_encrypt_token: "{{ vault_kube_encrypt_token }}"
kube_feature_gates: [ContextualLogging=true]
kube_kubeadm_apiserver_extra_args: {tls-server-name: audit.corp.example}
kube_kubeadm_controller_extra_args: {v: "3"}
kube_kubeadm_scheduler_extra_args: {v: "3"}
kube_log_level: 2
kube_network_plugin_multus: true
kube_oidc_auth: true
kube_oidc_ca_cert: "{{ corp_ca }}"
kube_oidc_ca_file: /etc/kubernetes/ssl/corp-ca.crt
kube_oidc_client_id: kubernetes
kube_oidc_groups_claim: groups
kube_oidc_groups_prefix: "oidc:"
kube_oidc_url: https://auth.corp.example
kube_oidc_username_claim: email
kube_oidc_username_prefix: "oidc:"
kube_pod_security_exemptions_runtime_class_names: [kata]
kube_pod_security_exemptions_usernames: [backup-robot]
kube_pod_security_use_default: true
kube_profiling: true
kube_proxy_bind_address: 0.0.0.0
kube_proxy_client_accept_content_types: application/json
kube_proxy_client_burst: 20
kube_proxy_client_content_type: application/json
kube_proxy_client_qps: 10
kube_proxy_config_sync_period: 2m
kube_proxy_conntrack_tcp_close_wait_timeout: 2m
kube_proxy_conntrack_tcp_established_timeout: 2m
kube_proxy_enable_profiling: true
kube_proxy_exclude_cidrs: [192.0.2.0/24]
kube_proxy_feature_gates: [ContextualLogging=true]
kube_proxy_healthz_bind_address: 0.0.0.0
kube_proxy_masquerade_all: true
kube_proxy_masquerade_bit: 14
kube_proxy_min_sync_period: 2m
kube_proxy_nodeport_addresses_cidr: [192.0.2.0/24]
kube_proxy_oom_score_adj: -999
kube_proxy_remove: true
kube_proxy_sync_period: 2m
kube_proxy_tcp_fin_timeout: 2m
kube_proxy_tcp_timeout: 2m
kube_proxy_udp_timeout: 2m
kube_read_only_port: 10255
kube_resolv_conf: /run/systemd/resolve/resolv.conf
kube_resource_quota_limited_resources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]}]
kube_scheduler_bind_address: 0.0.0.0
kube_scheduler_client_conn_extra_opts: {qps: 100}
kube_scheduler_config_extra_opts: {percentageOfNodesToScore: 50}
kube_scheduler_extenders: [{urlPrefix: "http://127.0.0.1:8888", filterVerb: filter}]
kube_scheduler_feature_gates: [ContextualLogging=true]
kube_scheduler_leader_elect_extra_opts: {retryPeriod: 4s}
kube_scheduler_leader_elect_lease_duration: 30s
kube_scheduler_leader_elect_renew_deadline: 20s
kube_scheduler_profiles: [{schedulerName: default-scheduler}]
kube_vip_bgp_enabled: true
kube_vip_bgp_peeraddress: 192.0.2.10
kube_vip_bgp_peerpass: "{{ vault_kube_vip_bgp_peerpass }}"
kube_vip_bgp_routerid: 192.0.2.10
kube_vip_bgp_sourceif: eth1
kube_vip_bgp_sourceip: 192.0.2.10
kube_vip_bgppeers: ["192.0.2.1:65000::false"]
kube_vip_cp_detect: true
kube_vip_ddns_enabled: true
kube_vip_enableServicesElection: true
kube_vip_enable_node_labeling: true
kube_vip_interface: eth1
kube_vip_lb_enable: true
kube_vip_metrics_enabled: true
kube_vip_services_enabled: true
kube_vip_services_interface: eth1
kube_webhook_authorization: true
kube_webhook_authorization_url: https://auth.corp.example
kube_webhook_authorization_url_skip_tls_verify: true
kube_webhook_token_auth: true
kube_webhook_token_auth_ca_data: "{{ corp_ca }}"
kube_webhook_token_auth_url: https://auth.corp.example
kube_webhook_token_auth_url_skip_tls_verify: true
kubeadm_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
kubeadm_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
kubeadm_ignore_preflight_errors: [NumCPU]
kubeadm_patches: [{target: kube-scheduler, patch: {metadata: {labels: {team: platform}}}}]
kubeconfig_localhost: true
kubectl_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
kubectl_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
kubejet_cni_manifest_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
kubejet_manage_ufw: true
kubejet_relay: false
kubejet_remove_settings: {kube-apiserver: [event-ttl]}
kubelet_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
kubelet_bind_address: 0.0.0.0
kubelet_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
kubelet_config_extra_args: {serializeImagePulls: false}
kubelet_cpu_manager_policy: none
kubelet_cpu_manager_policy_options: {full-pcpus-only: "true"}
kubelet_csr_approver_enabled: true
kubelet_csr_approver_values: {providerRegex: "^w[0-9]+$"}
kubelet_custom_flags: [--v=4]
kubelet_enforce_node_allocatable: pods
kubelet_event_record_qps: 10
kubelet_feature_gates: [ContextualLogging=true]
kubelet_image_gc_high_threshold: 80
kubelet_image_gc_low_threshold: 70
kubelet_make_iptables_util_chains: true
kubelet_max_parallel_image_pulls: 3
kubelet_node_config_extra_args: {serializeImagePulls: false}
kubelet_node_custom_flags: [--v=4]
kubelet_pod_pids_limit: 4096
kubelet_preferred_address_types: InternalIP,Hostname
kubelet_protect_kernel_defaults: true
kubelet_seccomp_default: true
kubelet_shutdown_grace_period: 2m
kubelet_shutdown_grace_period_critical_pods: 20s
kubelet_status_update_frequency: 10s
kubelet_streaming_connection_idle_timeout: 2m
kubelet_swap_behavior: LimitedSwap
kubelet_systemd_wants_dependencies: [rpc-statd.service]
kubelet_topology_manager_policy: none
kubelet_topology_manager_scope: pod
kubernetes_audit: true
kubernetes_audit_webhook: true
loadbalancer_apiserver_healthcheck_port: 8081
loadbalancer_apiserver_port: 6443
local_path_provisioner_enabled: true
local_path_provisioner_resources: {requests: {cpu: 50m, memory: 64Mi}}
local_volume_provisioner_base_dir: /mnt/disks
local_volume_provisioner_enabled: true
local_volume_provisioner_mount_dir: /mnt/disks
local_volume_provisioner_nodelabels: [topology.kubernetes.io/zone]
local_volume_provisioner_storage_class: local-storage
local_volume_provisioner_storage_classes: {local-storage: {host_dir: /mnt/disks, mount_dir: /mnt/disks}}
local_volume_provisioner_tolerations: [{key: dedicated, operator: Exists}]
local_volume_provisioner_use_node_name_only: true
manual_dns_server: 192.0.2.53
matallb_auto_assign: true
metallb_additional_address_pools: {second: {ip_range: [192.0.2.144/28], protocol: layer2}}
metallb_avoid_buggy_ips: true
metallb_config: {address_pools: {primary: {ip_range: [192.0.2.128/28]}}, layer2: [primary]}
metallb_controller_nodeselector: {kubernetes.io/os: linux}
metallb_controller_tolerations: [{key: dedicated, operator: Exists}]
metallb_ip_range: [192.0.2.128/28]
metallb_loadbalancer_class: corp.example/metallb
metallb_peers: [{peer_address: 192.0.2.1, peer_asn: 64512, my_asn: 64513}]
metallb_speaker_nodeselector: {kubernetes.io/os: linux}
metallb_speaker_tolerations: [{key: dedicated, operator: Exists}]
metrics_server_extra_affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: infra, operator: Exists}]}}]}}
metrics_server_extra_tolerations: [{key: dedicated, operator: Exists}]
metrics_server_host_network: true
metrics_server_limits_cpu: 500m
metrics_server_limits_memory: 512Mi
metrics_server_nodeselector: {kubernetes.io/os: linux}
multus_namespace_isolation: true
no_proxy: localhost,.corp.example
node_feature_discovery_enabled: true
node_feature_discovery_gc_interval: 1h
node_feature_discovery_gc_replicas: 2
node_feature_discovery_master_config: {extraLabelNs: [corp.example]}
node_feature_discovery_master_instance: main
node_feature_discovery_master_replicas: 2
node_feature_discovery_worker_config: {core: {sleepInterval: 60s}}
node_feature_discovery_worker_tolerations: [{key: dedicated, operator: Exists}]
node_labels: {topology.kubernetes.io/zone: a}
node_taints: ["dedicated=database:NoSchedule"]
nodelocaldns_additional_configs: log
nodelocaldns_bind_metrics_host_ip: true
nri_enabled: true
ntp_filter_interface: true
ntp_force_sync_immediately: true
ntp_interfaces: [listen lo]
ntp_restrict: [127.0.0.1]
ntp_tinker_panic: true
old_dns_domains: [old.local]
policy_controller_extra_tolerations: [{key: dedicated, operator: Exists}]
preinstall_selinux_state: permissive
prometheus_operator_crds_enabled: true
registry_enabled: true
registry_htpasswd: "{{ vault_registry_htpasswd }}"
registry_ingress_annotations: {corp.example/team: platform}
registry_ingress_host: registry.corp.example
registry_ingress_tls_secret: registry-tls
registry_replica_count: 2
registry_service_annotations: {corp.example/team: platform}
registry_service_cluster_ip: 10.233.0.50
registry_service_loadbalancer_ip: 192.0.2.10
registry_service_nodeport: 30080
registry_storage_class: local-storage
registry_tls_secret: registry-tls
runc_binary_checksum: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
runc_checksums: {amd64: {1.2.3: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
scheduler_extra_volumes: [{name: extra, hostPath: /srv/extra, mountPath: /srv/extra, readOnly: true}]
snapshot_controller_replicas: 2
supplementary_addresses_in_ssl_keys: [api.corp.example, 192.0.2.10]
system_reserved: true
tls_cipher_suites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]
tls_min_version: VersionTLS12
typha_enabled: true
typha_prometheusmetricsenabled: true
upgrade_node_always_cordon: true
upgrade_node_confirm: true
upgrade_node_post_upgrade_confirm: true
upstream_dns_servers: [192.0.2.53]
kubejet_chart_checksums: {metrics-server: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
