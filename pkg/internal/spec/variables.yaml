# What kubejet does with each of kubespray's variables. docs/variables.md is generated from this file.
#
#   class    honoured, no-bearing, different, warned or refused
#   names    separated by blanks. NAME_* is a family, and yields to an exact name. Only no-bearing has families,
#            so that a variable of the user's own is never refused
#   accepts  more names, each with the values that are not objected to: kubespray's defaults in any release from 2.18 on,
#            and what kubejet does anyway. A different, warned or refused name that is not here accepts false, 0 and empty
#   when     NAME=VALUE; otherwise the rule's variables have no bearing
#   workers  true if the rule concerns a joining worker
#   addon    true if it does not even concern a joining control plane
#   adopted  the class on a cluster that another tool built. Without it the rule does not apply there, since a new node copies its reference node
#   why      reads on from "NAME is VALUE, but"

# Honoured

- topic: Connection
  class: honoured
  names: >-
    ansible_host ansible_ssh_host ansible_port ansible_ssh_port ansible_user ansible_ssh_user ansible_private_key_file
    ansible_ssh_private_key_file ansible_password ansible_ssh_pass ansible_ssh_password ansible_become_password
    ansible_become_pass ansible_sudo_pass ansible_ssh_common_args ansible_ssh_extra_args ansible_connection
    ansible_ssh_args ansible_ssh_timeout ansible_timeout
- topic: Hosts
  class: honoured
  names: ip access_ip node_labels node_taints bin_dir nginx_config_dir additional_sysctl http_proxy https_proxy no_proxy additional_no_proxy additional_no_proxy_list
- topic: Add-ons
  class: honoured
  why: "[add-ons](addons.md) says how each counts"
  names: >-
    kubejet_addons_dir kubejet_charts_url kubejet_chart_checksums gcr_image_repo
    helm_enabled helm_version get_helm_url helm_download_url helm_archive_checksum helm_archive_checksums
    argocd_enabled argocd_version argocd_namespace
    cert_manager_enabled cert_manager_version cert_manager_namespace cert_manager_leader_election_namespace cert_manager_tolerations
    cert_manager_affinity cert_manager_nodeselector cert_manager_dns_policy cert_manager_dns_config cert_manager_controller_extra_args
    cert_manager_trusted_internal_ca cert_manager_user cert_manager_http_proxy cert_manager_https_proxy cert_manager_no_proxy
    cert_manager_controller_image_repo cert_manager_controller_image_tag cert_manager_cainjector_image_repo cert_manager_cainjector_image_tag
    cert_manager_webhook_image_repo cert_manager_webhook_image_tag
    gateway_api_enabled gateway_api_version gateway_api_channel gateway_api_experimental_channel gateway_api_crds_download_url
    local_path_provisioner_enabled local_path_provisioner_version local_path_provisioner_namespace local_path_provisioner_storage_class
    local_path_provisioner_is_default_storageclass local_path_provisioner_reclaim_policy local_path_provisioner_claim_root
    local_path_provisioner_image_repo local_path_provisioner_image_tag
    local_path_provisioner_helper_image_repo local_path_provisioner_helper_image_tag
    metallb_enabled metallb_version metallb_namespace metallb_config metallb_speaker_enabled metallb_log_level metallb_port
    metallb_memberlist_port metallb_loadbalancer_class metallb_controller_image_repo metallb_speaker_image_repo metallb_image_tag
    metallb_controller_nodeselector metallb_controller_tolerations metallb_speaker_nodeselector metallb_speaker_tolerations
    metrics_server_enabled metrics_server_version metrics_server_image_repo metrics_server_image_tag metrics_server_replicas
    metrics_server_container_port metrics_server_host_network metrics_server_kubelet_insecure_tls
    metrics_server_kubelet_preferred_address_types metrics_server_metric_resolution metrics_server_requests_cpu
    metrics_server_requests_memory metrics_server_limits_cpu metrics_server_limits_memory metrics_server_nodeselector
    metrics_server_extra_tolerations metrics_server_extra_affinity
    argocd_admin_password local_path_provisioner_resources kubejet_flux_root
    metallb_ip_range metallb_additional_address_pools metallb_peers metallb_protocol metallb_pool_name metallb_auto_assign matallb_auto_assign
    metallb_avoid_buggy_ips
    prometheus_operator_crds_enabled prometheus_operator_crds_version prometheus_operator_crds_download_url
    ingress_nginx_enabled ingress_nginx_version ingress_nginx_namespace ingress_nginx_class ingress_nginx_without_class ingress_nginx_default
    ingress_nginx_host_network ingress_nginx_insecure_port ingress_nginx_secure_port ingress_nginx_service_type ingress_nginx_service_annotations
    ingress_nginx_service_nodeport_http ingress_nginx_service_nodeport_https ingress_nginx_configmap ingress_nginx_configmap_tcp_services
    ingress_nginx_configmap_udp_services ingress_nginx_extra_args ingress_nginx_nodeselector ingress_nginx_tolerations
    ingress_nginx_termination_grace_period_seconds ingress_nginx_probe_initial_delay_seconds ingress_nginx_publish_service
    ingress_publish_status_address ingress_nginx_webhook_enabled ingress_nginx_controller_image_repo ingress_nginx_controller_image_tag
    ingress_nginx_kube_webhook_certgen_image_repo ingress_nginx_kube_webhook_certgen_image_tag
    ingress_nginx_kube_webhook_certgen_imae_repo ingress_nginx_kube_webhook_certgen_imae_tag
    dashboard_enabled dashboard_namespace dashboard_replicas dashboard_token_ttl dashboard_skip_login dashboard_master_toleration
    dashboard_cpu_requests dashboard_memory_requests dashboard_cpu_limit dashboard_memory_limit dashboard_image_repo dashboard_image_tag
    dashboard_metrics_scraper_repo dashboard_metrics_scraper_tag
    local_volume_provisioner_enabled local_volume_provisioner_version local_volume_provisioner_namespace local_volume_provisioner_nodelabels
    local_volume_provisioner_tolerations local_volume_provisioner_use_node_name_only local_volume_provisioner_storage_classes
    local_volume_provisioner_storage_class local_volume_provisioner_base_dir local_volume_provisioner_mount_dir
    local_volume_provisioner_directory_mode local_volume_provisioner_image_repo local_volume_provisioner_image_tag
    csi_snapshot_controller_enabled snapshot_controller_namespace snapshot_controller_replicas snapshot_controller_image_repo
    snapshot_controller_image_tag
    node_feature_discovery_enabled node_feature_discovery_version node_feature_discovery_namespace node_feature_discovery_image_repo
    node_feature_discovery_image_tag node_feature_discovery_master_replicas node_feature_discovery_master_instance
    node_feature_discovery_master_config node_feature_discovery_worker_config node_feature_discovery_worker_tolerations
    node_feature_discovery_gc_replicas node_feature_discovery_gc_interval
    kubelet_csr_approver_enabled kubelet_csr_approver_namespace kubelet_csr_approver_repository_url kubelet_csr_approver_chart_version
    kubelet_csr_approver_values
    kube_network_plugin_multus multus_version multus_image_repo multus_image_tag multus_namespace_isolation
    registry_enabled registry_namespace registry_version registry_image_repo registry_image_tag registry_port registry_config registry_htpasswd
    registry_tls_secret registry_replica_count registry_storage_class registry_storage_access_mode registry_disk_size registry_service_type
    registry_service_annotations registry_service_cluster_ip registry_service_loadbalancer_ip registry_service_nodeport registry_ingress_host
    registry_ingress_annotations registry_ingress_tls_secret
- topic: Versions
  class: honoured
  why: a leading `v` is optional. One that is unset follows the running cluster, or else the catalogue's entry for `kube_version`
  names: >-
    kube_version containerd_version runc_version cni_version crictl_version etcd_version coredns_version
    flannel_version flannel_cni_version pod_infra_version nodelocaldns_version dnsautoscaler_version kube_vip_version
- topic: Files
  class: honoured
  why: a checksum that is unset comes from the catalogue
  names: >-
    github_url dl_k8s_io_url host_architecture image_arch containerd_static_binary
    kubeadm_download_url kubeadm_binary_checksum kubeadm_checksums kubelet_download_url kubelet_binary_checksum kubelet_checksums
    kubectl_download_url kubectl_binary_checksum kubectl_checksums runc_download_url runc_binary_checksum runc_checksums
    crictl_download_url crictl_binary_checksum crictl_checksums cni_download_url cni_binary_checksum cni_binary_checksums
    containerd_download_url containerd_checksum containerd_archive_checksum containerd_archive_checksums
    containerd_static_archive_checksum containerd_static_archive_checksums
- topic: Images
  class: honoured
  names: >-
    kube_image_repo docker_image_repo quay_image_repo github_image_repo kubeadm_image_repo pod_infra_image_repo pod_infra_image_tag
    coredns_image_repo coredns_image_tag etcd_image_repo etcd_image_tag nginx_image_repo nginx_image_tag
    flannel_image_repo flannel_image_tag flannel_init_image_repo flannel_init_image_tag
- topic: Hosts with no way to the mirror
  class: honoured
  why: with either, kubejet downloads on this machine, or else through a control plane, and sends each host its files and images
  names: download_run_once download_localhost
- topic: containerd
  class: honoured
  names: >-
    containerd_storage_dir containerd_snapshotter containerd_enable_selinux containerd_base_runtime_spec_rlimit_nofile
    containerd_extra_runtime_args containerd_registries_mirrors
- topic: Network and DNS
  class: honoured
  why: >-
    `kube_network_plugin` has to be `calico`, `cilium`, `flannel`, `bridge`, `custom_cni`, `cni` or `none`. Any other is refused, with no waiver
  names: >-
    cluster_name dns_domain upstream_dns_servers kube_network_plugin kube_pods_subnet kube_service_addresses
    kube_network_node_prefix kube_apiserver_node_port_range
- topic: Flannel
  class: honoured
  when: kube_network_plugin=flannel
  names: flannel_backend_type flannel_vxlan_vni flannel_vxlan_port flannel_vxlan_direct_routing flannel_interface flannel_interface_regexp
- topic: Calico
  class: honoured
  when: kube_network_plugin=calico
  why: >-
    `peers` must be the same for all nodes. The backend, and a pool's name, range and block size, cannot change later. From 3.33 on,
    `kubejet_calico_image_*` names the one image that Calico has in the place of `calico_cni_image_*` and `calico_policy_image_*`
  names: >-
    calico_version calico_cni_version calico_policy_version calico_node_image_repo calico_node_image_tag calico_cni_image_repo
    calico_cni_image_tag calico_policy_image_repo calico_policy_image_tag kubejet_calico_image_repo kubejet_calico_image_tag
    calico_network_backend calico_vxlan_mode calico_vxlan_mode_ipv6 calico_ipip_mode calico_ipip_mode_ipv6 calico_vxlan_port calico_vxlan_vni
    calico_pool_name calico_pool_cidr calico_pool_cidr_ipv6 calico_pool_blocksize calico_pool_blocksize_ipv6 nat_outgoing nat_outgoing_ipv6
    calico_mtu calico_veth_mtu calico_ip_auto_method calico_ip6_auto_method calico_wireguard_enabled calico_ipam_strictaffinity
    global_as_num calico_bgp_listen_port peer_with_router peers calico_advertise_cluster_ips calico_advertise_service_external_ips
    calico_advertise_service_loadbalancer_ips calico_cni_name calico_loglevel calico_cni_log_file_path calico_allow_ip_forwarding
    calico_ds_nodeselector calico_node_cpu_requests calico_node_memory_requests calico_node_cpu_limit calico_node_memory_limit
    calico_node_extra_envs calico_policy_controller_deployment_nodeselector policy_controller_extra_tolerations
    calico_policy_controller_cpu_requests calico_policy_controller_memory_requests calico_policy_controller_cpu_limit
    calico_policy_controller_memory_limit calico_endpoint_to_host_action calico_feature_detect_override calico_felix_chaininsertmode
    calico_felix_floating_ips calico_felix_log_severity_screen calico_felix_mtu_iface_pattern calico_felix_prometheusgometricsenabled
    calico_felix_prometheusmetricsenabled calico_felix_prometheusmetricsport calico_felix_prometheusprocessmetricsenabled calico_healthhost
    calico_iptables_backend calico_iptables_lock_timeout_secs calico_nftable_mode calico_node_ignorelooserpf calico_node_startup_loglevel
    calico_usage_reporting typha_enabled typha_replicas typha_max_connections_lower_limit typha_prometheusmetricsenabled
    typha_prometheusmetricsport calico_typha_version calico_typha_image_repo calico_typha_image_tag
- topic: Cilium
  class: honoured
  when: kube_network_plugin=cilium
  why: >-
    what is unset has the chart's default, but for one operator, Hubble off, and Envoy inside the agent. `cilium_extra_values` is laid over all
  names: >-
    cilium_version cilium_image_repo cilium_image_tag cilium_operator_image_repo cilium_operator_image_tag cilium_extra_values
    cilium_tunnel_mode cilium_kube_proxy_replacement cilium_pool_cidr cilium_pool_cidr_ipv6 cilium_pool_mask_size cilium_pool_mask_size_ipv6
    cilium_agent_extra_args cilium_agent_health_port cilium_agent_scrape_port cilium_auto_direct_node_routes cilium_bpf_map_dynamic_size_ratio
    cilium_cgroup_auto_mount cilium_cgroup_host_root cilium_cluster_id cilium_cluster_name cilium_cni_exclusive cilium_cni_log_file
    cilium_config_extra_vars cilium_cpu_limit cilium_cpu_requests cilium_debug cilium_dns_proxy_enable_transparent_mode
    cilium_enable_bandwidth_manager cilium_enable_bandwidth_manager_bbr cilium_enable_bgp_control_plane cilium_enable_bpf_masquerade
    cilium_enable_host_firewall cilium_enable_host_legacy_routing cilium_enable_ipv4_masquerade cilium_enable_ipv6_masquerade
    cilium_enable_prometheus cilium_encryption_enabled cilium_encryption_node_encryption cilium_encryption_type cilium_gateway_api_enabled
    cilium_ipam_mode cilium_l2announcements cilium_loadbalancer_mode cilium_memory_limit cilium_memory_requests cilium_monitor_aggregation
    cilium_mtu cilium_native_routing_cidr cilium_native_routing_cidr_ipv6 cilium_operator_extra_args cilium_operator_replicas
    cilium_policy_audit_mode cilium_preallocate_bpf_maps cilium_enable_ipv6 cilium_enable_portmap cilium_loadbalancer_ip_pools
    cilium_bgp_advertisements cilium_bgp_cluster_configs cilium_bgp_node_config_overrides cilium_bgp_peer_configs cilium_bgp_peering_policies
    cilium_enable_hubble cilium_enable_hubble_ui cilium_enable_hubble_metrics cilium_hubble_metrics cilium_hubble_scrape_port
    cilium_hubble_relay_image_repo cilium_hubble_relay_image_tag cilium_hubble_ui_image_repo cilium_hubble_ui_image_tag
    cilium_hubble_ui_backend_image_repo cilium_hubble_ui_backend_image_tag
- topic: A network of the site's own
  class: honoured
  when: kube_network_plugin=custom_cni
  why: a chart needs `kubejet_cni_manifest_checksum`, and is applied as plain objects
  names: >-
    custom_cni_manifests custom_cni_chart_release_name custom_cni_chart_namespace custom_cni_chart_repository_url custom_cni_chart_ref
    custom_cni_chart_version custom_cni_chart_values
- topic: Control plane
  class: honoured
  why: "`loadbalancer_apiserver_port`, if set, has to equal `kube_apiserver_port`"
  names: >-
    kube_apiserver_port loadbalancer_apiserver_port loadbalancer_apiserver_healthcheck_port supplementary_addresses_in_ssl_keys
    kube_kubeadm_apiserver_extra_args kube_kubeadm_controller_extra_args kube_kubeadm_scheduler_extra_args apiserver_extra_volumes
    controller_manager_extra_volumes scheduler_extra_volumes kube_feature_gates kube_apiserver_feature_gates
    kube_controller_feature_gates kube_scheduler_feature_gates kube_apiserver_enable_admission_plugins kube_profiling
    kubeadm_patches kubeadm_ignore_preflight_errors
- topic: etcd
  class: honoured
  why: >-
    `etcd_deployment_type: host` makes etcd a service of the hosts in the group `etcd`. With `kubeadm` it is a static pod on
    every control plane. Unset, it is `host` where that group is not the control planes, and otherwise `kubeadm`. A running cluster keeps its kind
  names: etcd_data_dir etcd_deployment_type etcd_kubeadm_enabled etcd_download_url etcd_binary_checksum etcd_binary_checksums
- topic: Renewal on a timer
  class: honoured
  names: auto_renew_certificates auto_renew_certificates_systemd_calendar
- topic: kube-proxy
  class: honoured
  names: >-
    kube_proxy_mode kube_proxy_scheduler kube_proxy_strict_arp kube_proxy_masquerade_all kube_proxy_conntrack_max_per_core
    kube_proxy_conntrack_min kube_proxy_metrics_bind_address kube_proxy_nodeport_addresses kube_proxy_nodeport_addresses_cidr
    kube_proxy_feature_gates
- topic: kubelet
  class: honoured
  names: >-
    kubelet_max_pods kubelet_fail_swap_on kubelet_fail_cgroup_v1 kubelet_logfiles_max_nr kubelet_logfiles_max_size eviction_hard
    kubelet_feature_gates kubelet_custom_flags kubelet_config_extra_args kube_resolv_conf
    kube_cpu_reserved kube_memory_reserved kube_ephemeral_storage_reserved kube_pid_reserved
    system_cpu_reserved system_memory_reserved system_ephemeral_storage_reserved system_pid_reserved
- topic: Host upkeep and protection
  class: honoured
  why: >-
    `ntp_enabled` starts the time service that the host has. SELinux keeps its mode unless `preinstall_selinux_state` is set
  names: ntp_enabled preinstall_selinux_state
- topic: The clock
  class: honoured
  when: ntp_enabled=true
  why: "[hosts](hosts.md#the-clock-and-the-resolver) says what each changes"
  names: >-
    ntp_manage_config ntp_servers ntp_tinker_panic ntp_restrict ntp_filter_interface ntp_interfaces ntp_force_sync_immediately ntp_timezone
- topic: The host's resolver
  class: honoured
  why: with `resolvconf_mode` at `host_resolvconf`, the other two are added to what the host has
  names: resolvconf_mode searchdomains nameservers
- topic: Additional runtimes
  class: honoured
  why: kubejet names them in containerd's config, and the site installs their programs
  names: containerd_additional_runtimes containerd_default_runtime nri_enabled
- topic: kubelet's unit
  class: honoured
  why: a hardened kubelet may always talk to localhost, the control planes and the balancer
  names: kubelet_systemd_hardening kubelet_secure_addresses kubelet_systemd_wants_dependencies
- topic: The scheduler's config file
  class: honoured
  names: >-
    kube_scheduler_client_conn_extra_opts kube_scheduler_config_extra_opts kube_scheduler_extenders
    kube_scheduler_leader_elect_extra_opts kube_scheduler_profiles
- topic: A kubeconfig for the operator
  class: honoured
  why: "`apply` writes `admin.conf` into `artifacts_dir`, unless the one there works for this cluster"
  names: kubeconfig_localhost artifacts_dir
- topic: containerd's settings
  class: honoured
  why: >-
    one that is unset leaves the component its own default. `containerd_extra_args` is merged into config.toml. The two variables
    of kubespray 2.22 and before count for registries that `containerd_registries_mirrors` does not name
  names: >-
    containerd_debug_address containerd_debug_format containerd_debug_gid containerd_debug_level containerd_debug_uid
    containerd_grpc_max_recv_message_size containerd_grpc_max_send_message_size containerd_metrics_address
    containerd_metrics_grpc_histogram containerd_oom_score containerd_disable_apparmor containerd_disable_hugetlb_controller
    containerd_enable_unprivileged_icmp containerd_enable_unprivileged_ports containerd_max_container_log_line_size
    containerd_tolerate_missing_hugetlb_controller enable_cdi containerd_image_pull_progress_timeout containerd_limit_core
    containerd_limit_mem_lock containerd_limit_open_file_num containerd_limit_proc_num containerd_extra_args
    containerd_registry_auth containerd_registries containerd_insecure_registries
- topic: Dual stack
  class: honoured
  why: it is chosen when the cluster is installed. Nodes talk to each other and to the API over IPv4
  names: ipv6_stack enable_dual_stack_networks
- topic: IPv6 addresses
  class: honoured
  when: ipv6_stack=true
  names: ip6 kube_pods_subnet_ipv6 kube_service_addresses_ipv6 kube_network_node_prefix_ipv6
- topic: The way to the API
  class: honoured
  why: >-
    whether nodes use their local proxy or `loadbalancer_apiserver` is chosen when the cluster is installed. With both, the
    balancer is for clients outside
  names: >-
    loadbalancer_apiserver apiserver_loadbalancer_domain_name loadbalancer_apiserver_localhost loadbalancer_apiserver_type
    loadbalancer_apiserver_cpu_requests loadbalancer_apiserver_memory_requests kube_vip_enabled
- topic: HAProxy
  class: honoured
  when: loadbalancer_apiserver_type=haproxy
  names: haproxy_config_dir haproxy_image_repo haproxy_image_tag loadbalancer_apiserver_keepalive_timeout
- topic: kube-vip
  class: honoured
  when: kube_vip_enabled=true
  names: >-
    kube_vip_address kube_vip_arp_enabled kube_vip_controlplane_enabled kube_vip_cp_detect kube_vip_ddns_enabled kube_vip_dns_mode
    kube_vip_enable_node_labeling kube_vip_enableServicesElection kube_vip_interface kube_vip_lb_enable kube_vip_lb_fwdmethod
    kube_vip_leader_election_enabled kube_vip_leaseduration kube_vip_leasename kube_vip_renewdeadline kube_vip_retryperiod
    kube_vip_services_enabled kube_vip_services_interface kube_vip_svc_leasename kube_vip_bgp_enabled kube_vip_bgp_peeraddress
    kube_vip_bgp_peeras kube_vip_bgp_peerpass kube_vip_bgp_routerid kube_vip_bgp_sourceif kube_vip_bgp_sourceip kube_vip_bgppeers
    kube_vip_local_as kube_vip_image_repo kube_vip_image_tag kube_vip_cidr kube_vip_metrics_enabled kube_vip_metrics_port
- topic: Flags of the control plane
  class: honoured
  why: >-
    one that is unset leaves the component its own default. A value that differs between control planes becomes a patch on each
  names: >-
    authorization_modes event_ttl_duration kube_api_aggregator_routing kube_api_runtime_config
    kube_apiserver_disable_admission_plugins kube_apiserver_etcd_compaction_interval
    kube_apiserver_pod_eviction_not_ready_timeout_seconds kube_apiserver_pod_eviction_unreachable_timeout_seconds
    kube_apiserver_request_timeout kube_apiserver_service_account_lookup kubelet_preferred_address_types
    kube_controller_manager_bind_address kube_controller_manager_leader_elect_lease_duration
    kube_controller_manager_leader_elect_renew_deadline kube_controller_node_monitor_grace_period
    kube_controller_node_monitor_period kube_controller_terminated_pod_gc_threshold kube_scheduler_bind_address
    kube_scheduler_leader_elect_lease_duration kube_scheduler_leader_elect_renew_deadline etcd_compaction_retention
    etcd_election_timeout etcd_heartbeat_interval etcd_log_level etcd_max_request_bytes etcd_max_snapshots etcd_max_wals
    etcd_metrics etcd_quota_backend_bytes etcd_snapshot_count etcd_tls_cipher_suites etcd_extra_vars etcd_listen_metrics_urls
    tls_min_version tls_cipher_suites
- topic: Keys and certificates
  class: honoured
  why: a value other than the default needs Kubernetes 1.31, and counts for what is issued afterwards
  names: kube_asymmetric_encryption_algorithm kube_cert_validity_period kube_ca_cert_validity_period
- topic: Security of the API
  class: honoured
  why: >-
    `kube_api_anonymous_auth: false` leaves the health paths open, needs Kubernetes 1.32, and cannot be combined with OIDC
  names: >-
    kube_encrypt_secret_data kubernetes_audit kubernetes_audit_webhook kube_oidc_auth kube_webhook_token_auth
    kube_webhook_authorization kube_api_anonymous_auth remove_anonymous_access kube_apiserver_admission_control_config_file
- topic: Encryption of Secrets
  class: honoured
  when: kube_encrypt_secret_data=true
  why: once the cluster has a key, it keeps it and these settings
  names: kube_encrypt_token kube_encryption_algorithm kube_encryption_resources
- topic: Audit log
  class: honoured
  when: kubernetes_audit=true
  why: >-
    the default policy is kubejet's own: changes to built-in kinds whole, and of Secrets, reads and custom kinds only who did what
  names: >-
    audit_log_maxage audit_log_maxbackups audit_log_maxsize audit_log_path audit_log_hostpath audit_policy_file
    audit_policy_custom_rules
- topic: Audit webhook
  class: honoured
  when: kubernetes_audit_webhook=true
  names: >-
    audit_webhook_batch_max_size audit_webhook_batch_max_wait audit_webhook_config_file audit_webhook_server_url
    audit_webhook_server_extra_args audit_webhook_mode
- topic: OIDC
  class: honoured
  when: kube_oidc_auth=true
  names: >-
    kube_oidc_url kube_oidc_client_id kube_oidc_username_claim kube_oidc_username_prefix kube_oidc_groups_claim
    kube_oidc_groups_prefix kube_oidc_ca_file kube_oidc_ca_cert
- topic: Authentication webhook
  class: honoured
  when: kube_webhook_token_auth=true
  names: kube_webhook_token_auth_url kube_webhook_token_auth_url_skip_tls_verify kube_webhook_token_auth_ca_data
- topic: Authorization webhook
  class: honoured
  when: kube_webhook_authorization=true
  names: kube_webhook_authorization_url kube_webhook_authorization_url_skip_tls_verify
- topic: Admission
  class: honoured
  when: kube_apiserver_admission_control_config_file=true
  why: only a plugin that `kube_apiserver_enable_admission_plugins` lists is configured
  names: >-
    kube_apiserver_admission_event_rate_limits kube_apiserver_admission_plugins_podnodeselector_default_node_selector
    kube_resource_quota_limited_resources kube_pod_security_use_default kube_pod_security_default_enforce
    kube_pod_security_default_enforce_version kube_pod_security_default_audit kube_pod_security_default_audit_version
    kube_pod_security_default_warn kube_pod_security_default_warn_version kube_pod_security_exemptions_namespaces
    kube_pod_security_exemptions_usernames kube_pod_security_exemptions_runtime_class_names
- topic: kube-proxy's settings
  class: honoured
  why: one that is unset leaves the component its own default. `kube_proxy_remove` needs a network of your own
  names: >-
    kube_proxy_bind_address kube_proxy_client_accept_content_types kube_proxy_client_burst kube_proxy_client_content_type
    kube_proxy_client_qps kube_proxy_config_sync_period kube_proxy_conntrack_tcp_close_wait_timeout
    kube_proxy_conntrack_tcp_established_timeout kube_proxy_enable_profiling kube_proxy_exclude_cidrs
    kube_proxy_healthz_bind_address kube_proxy_masquerade_bit kube_proxy_min_sync_period kube_proxy_oom_score_adj
    kube_proxy_sync_period kube_proxy_tcp_fin_timeout kube_proxy_tcp_timeout kube_proxy_udp_timeout kube_proxy_remove
- topic: kubelet's settings
  class: honoured
  why: >-
    one that is unset leaves the component its own default. With `kubelet_rotate_server_certificates`, each `apply` approves the
    requests that are waiting
  names: >-
    kube_read_only_port kubelet_bind_address kubelet_cpu_manager_policy kubelet_cpu_manager_policy_options
    kubelet_enforce_node_allocatable kubelet_event_record_qps kubelet_image_gc_high_threshold kubelet_image_gc_low_threshold
    kubelet_make_iptables_util_chains kubelet_max_parallel_image_pulls kubelet_pod_pids_limit kubelet_protect_kernel_defaults
    kubelet_seccomp_default kubelet_shutdown_grace_period kubelet_shutdown_grace_period_critical_pods
    kubelet_status_update_frequency kubelet_streaming_connection_idle_timeout kubelet_topology_manager_policy
    kubelet_topology_manager_scope kubelet_swap_behavior kube_log_level kubelet_node_custom_flags kubelet_node_config_extra_args
    kubelet_rotate_server_certificates kube_reserved kube_reserved_cgroups kube_reserved_cgroups_for_service_slice system_reserved
    system_reserved_cgroups system_reserved_cgroups_for_service_slice
- topic: Cluster DNS
  class: honoured
  why: >-
    `dns_mode` is `coredns`, `manual` or `none`. A name server that is turned off later stays until you delete it, since running
    pods still ask it
  names: >-
    dns_mode manual_dns_server enable_nodelocaldns enable_dns_autoscaler dns_etchosts old_dns_domains
    dns_upstream_forward_extra_opts
- topic: CoreDNS
  class: honoured
  when: dns_mode=coredns
  why: >-
    `coredns_replicas` counts while the autoscaler is off
  names: >-
    coredns_replicas coredns_deployment_nodeselector dns_extra_tolerations dns_cpu_requests dns_memory_requests dns_cpu_limit
    dns_memory_limit coredns_external_zones coredns_additional_configs coredns_rewrite_block coredns_default_zone_cache_block
    coredns_additional_error_config coredns_kubernetes_extra_domains coredns_kubernetes_extra_opts
    enable_coredns_reverse_dns_lookups enable_coredns_k8s_endpoint_pod_names enable_coredns_k8s_external coredns_k8s_external_zone
- topic: Node-local DNS cache
  class: honoured
  when: enable_nodelocaldns=true
  names: >-
    nodelocaldns_image_repo nodelocaldns_image_tag nodelocaldns_ip nodelocaldns_health_port nodelocaldns_prometheus_port
    nodelocaldns_bind_metrics_host_ip nodelocaldns_ds_nodeselector nodelocaldns_cpu_requests nodelocaldns_memory_requests
    nodelocaldns_memory_limit nodelocaldns_external_zones nodelocaldns_additional_configs
- topic: DNS autoscaler
  class: honoured
  when: enable_dns_autoscaler=true
  names: >-
    dnsautoscaler_image_repo dnsautoscaler_image_tag dns_min_replicas dns_nodes_per_replica dns_cores_per_replica
    dns_prevent_single_point_failure dns_autoscaler_deployment_nodeselector dns_autoscaler_extra_tolerations
    dns_autoscaler_cpu_requests dns_autoscaler_memory_requests
- topic: Rolling changes
  class: honoured
  why: a `drain_grace_period` of -1 gives each pod the time that it asks for, where kubespray gives all 300 seconds. `drain_retries` follows the [defaults](settings.md#defaults) of the cluster
  names: serial drain_grace_period drain_timeout drain_retries drain_retry_delay_seconds
- topic: Upgrades and reboots
  class: honoured
  why: "`node remove` always evicts every pod, and stops if it cannot"
  names: >-
    drain_nodes drain_pod_selector drain_fallback_enabled drain_fallback_grace_period drain_fallback_timeout drain_fallback_retries
    drain_fallback_retry_delay_seconds upgrade_node_always_cordon upgrade_node_uncordon_after_drain_failure upgrade_node_fail_if_drain_fails
    upgrade_node_confirm upgrade_node_pause_seconds upgrade_node_post_upgrade_confirm upgrade_node_post_upgrade_pause_seconds
    kubeadm_upgrade_auto_cert_renewal
- topic: kubejet's own
  class: honoured
  why: >-
    `kubejet_name` is the cluster's [name in plans and in the status](commands.md#before-it-asks).
    `kubejet_dns_forward: false` is for a site with no name server: CoreDNS then forwards nothing.
    `kubejet_remove_settings` [takes a setting out](foreign-clusters.md#take-a-setting-out) of a cluster that another tool built. [Firewalls](hosts.md#firewalls),
    [networks](networks.md), [mirrors](mirrors.md), [bundles](bundles.md) and the runbooks for
    [upgrades](runbooks/upgrade.md), [backups](runbooks/back-up-and-restore.md) and [the company's CA](runbooks/use-the-companys-ca.md) describe the rest
  names: >-
    kubejet_dns_forward kubejet_manage_firewalld kubejet_manage_ufw kubejet_external_ranges
    kubejet_cni_manifest_url kubejet_cni_manifest_checksum kubejet_hooks kubejet_remove_settings
    kubejet_upgrade_versions kubejet_etcd_backup_schedule kubejet_etcd_backup_dir kubejet_etcd_backup_keep
    kubejet_mirrors kubejet_rename_images kubejet_extra_images kubejet_extra_files kubejet_cilium_repo_url kubejet_site
    kubejet_name kubejet_relay kubejet_bundles kubejet_verify_key kubejet_ca_cert kubejet_ca_key

# Deliberately different. Only a value other than kubespray's own gets a warning

- topic: fapolicyd
  class: different
  why: kubejet leaves it on, and preflight prints the rules that it needs
  accepts:
    disable_fapolicyd: [true, false]
- topic: Host name and /etc/hosts
  class: different
  why: kubejet leaves the host's name and /etc/hosts alone; the Node takes the inventory's name all the same
  names: etc_hosts_localhost_entries
  accepts:
    override_system_hostname: [true, false]
    populate_inventory_to_hosts_file: [true, false]
    populate_loadbalancer_apiserver_to_hosts_file: [true, false]
    populate_localhost_entries_to_hosts_file: [true, false]
- topic: The rest of the host's resolver
  class: different
  why: kubejet only adds searchdomains and nameservers to a host's resolver, and a host does not resolve the cluster's names
  names: dns_late cloud_resolver disable_host_nameservers disable_ipv6_dns systemd_resolved_disable_stub_listener
  accepts:
    ndots: [2]
    dns_timeout: [2]
    dns_attempts: [2]
    remove_default_searchdomains: [true, false]
    resolveconf_cloud_init_conf: [/etc/resolveconf_cloud_init.conf]
- topic: Certificates' place
  class: different
  why: the PKI is in kubeadm's /etc/kubernetes/pki
  accepts:
    kube_cert_dir: [/etc/kubernetes/ssl, /etc/kubernetes/pki]
    kube_cert_compat_dir: [/etc/kubernetes/pki]
    kube_apiserver_client_cert: ["{{ kube_cert_dir }}/ca.crt"]
    kube_apiserver_client_key: ["{{ kube_cert_dir }}/ca.key"]
    kube_etcd_cacert_file: [ca.pem]
    kube_etcd_cert_file: ["node-{{ inventory_hostname }}.pem"]
    kube_etcd_key_file: ["node-{{ inventory_hostname }}-key.pem"]
    etcd_cert_dir: [/etc/ssl/etcd/ssl]
    etcd_cert_dir_mode: ["0700"]
    etcd_config_dir: [/etc/ssl/etcd]
- topic: DNS Service
  class: different
  why: the DNS Service is kubeadm's kube-dns, on the tenth address of kube_service_addresses
  names: coredns_ordinal_suffix
  accepts:
    coredns_svc_name: [coredns, kube-dns]
    skydns_server: ["{{ kube_service_addresses | ipaddr('net') | ipaddr(3) | ipaddr('address') }}", "{{ kube_service_addresses | ipaddr('net') | ipaddr(10) | ipaddr('address') }}"]
    skydns_server_secondary: ["{{ kube_service_addresses | ipaddr('net') | ipaddr(4) | ipaddr('address') }}"]
- topic: Owners
  class: different
  why: all files belong to root, and kubejet creates no user
  accepts:
    kube_owner: [kube, root]
    kube_cert_group: [kube-cert, root]
    cni_bin_owner: [kube, root]
    etcd_owner: [etcd, root]
    etcd_cert_group: [root]
- topic: Image layers
  class: different
  why: containerd keeps an image's layers, so that it can be exported again
  accepts:
    containerd_discard_unpacked_layers: [true, false]
- topic: kubejet's own files
  class: different
  why: sysctls go to /etc/sysctl.d/99-zz-kubejet.conf and kubeadm's patches to /etc/kubernetes/patches
  accepts:
    sysctl_file_path: [/etc/sysctl.d/99-sysctl.conf]
    kubeadm_patches_dir: [/etc/kubernetes/patches]
- topic: Checks that stay on
  class: different
  why: kubejet always verifies the certificates of downloads and the keys of hosts, and has the kubelet authorize by webhook
  accepts:
    download_validate_certs: [true]
    ansible_host_key_checking: [true]
    ansible_ssh_host_key_checking: [true]
    kubelet_authorization_mode_webhook: [true]
- topic: Computed no_proxy
  class: different
  why: no_proxy never lists the other nodes, so adding one restarts nothing
  accepts:
    no_proxy_exclude_workers: [true, false]
- topic: The time service's package
  class: different
  when: ntp_enabled=true
  why: kubejet sets up the time service that the host has, and installs none
  names: ntp_package ntp_driftfile

# Warned of

- topic: A second DNS cache
  class: warned
  why: each node runs one cache, so its pods have no DNS for the seconds in which that restarts
  next: Set it to false to silence this.
  names: enable_nodelocaldns_secondary
- topic: Conveniences for the operator
  class: warned
  why: kubejet installs no tools for the operator but kubectl and Helm, on the control planes
  next: Install it yourself, and set the variable to false.
  names: kubectl_localhost krew_enabled
- topic: Another ssh program
  class: warned
  workers: true
  why: kubejet has its own SSH client
  next: Put the options that you need in ansible_ssh_common_args or ~/.ssh/config.
  accepts:
    ansible_ssh_executable: [ssh, /usr/bin/ssh]
- topic: Kubespray's computed values
  class: warned
  why: kubejet works this out by itself
  next: Remove it. Addresses follow from ip and access_ip.
  names: >-
    etcd_access_address etcd_access_addresses etcd_address etcd_client_url etcd_peer_url etcd_peer_addresses etcd_hosts
    etcd_metrics_addresses etcd_node_cert_hosts first_kube_control_plane first_kube_control_plane_address
    kube_apiserver_access_address kube_apiserver_address kube_apiserver_endpoint kube_apiserver_global_endpoint kubelet_address
    proxy_env proxy_env_defaults kubeadm_init_phases_skip kubeadm_join_phases_skip
    containerd_runc_runtime containerd_base_runtime_specs containerd_default_base_runtime_spec_patch ssl_ca_dirs etcd_memory_limit

# Refused

- topic: Becoming root
  class: refused
  adopted: refused
  workers: true
  why: kubejet becomes root with plain sudo only
  next: Log in as root, or as a user who may use sudo.
  names: ansible_su
  accepts:
    ansible_become_method: [sudo, ansible.builtin.sudo]
    ansible_become_user: [root]
    ansible_sudo_user: [root]
    ansible_become_exe: [sudo, /usr/bin/sudo]
    ansible_become_flags: ["", -H -S -n]
    ansible_sudo_exe: [sudo, /usr/bin/sudo]
    ansible_sudo_flags: ["", -H -S -n]
- topic: Node name
  class: refused
  adopted: refused
  workers: true
  why: a Node always has its host's name in the inventory
  next: Rename the host in the inventory; ansible_host keeps its address.
  accepts:
    kube_override_hostname: ["{{ inventory_hostname }}", ""]
- topic: Layout
  class: refused
  adopted: refused
  workers: true
  why: kubejet keeps kubeadm's and containerd's usual paths
  next: Remove it. To put a folder on another disk, mount the disk there.
  accepts:
    kube_config_dir: [/etc/kubernetes]
    kube_manifest_dir: [/etc/kubernetes/manifests]
    kubelet_flexvolumes_plugins_dir: [/usr/libexec/kubernetes/kubelet-plugins/volume/exec]
    containerd_bin_dir: ["{{ bin_dir }}"]
    runc_bin_dir: ["{{ bin_dir }}"]
    containerd_cfg_dir: [/etc/containerd]
    containerd_state_dir: [/run/containerd]
    containerd_systemd_dir: [/etc/systemd/system/containerd.service.d]
    cri_socket:
      - unix:///run/containerd/containerd.sock
      - unix:///var/run/containerd/containerd.sock
      - unix:////var/run/containerd/containerd.sock
      - /var/run/containerd/containerd.sock
- topic: Kubespray's additional runtimes
  class: refused
  workers: true
  why: a new cluster gets no other runtime than runc. A new node of an adopted cluster gets those of its peer
  next: Remove it, or install that runtime on each new host yourself.
  names: kata_containers_enabled gvisor_enabled crun_enabled youki_enabled
- topic: Docker and CRI-O
  class: refused
  workers: true
  why: a new cluster gets containerd. One that runs Docker or CRI-O can be taken over, and moved to containerd
  next: Set container_manager to containerd.
  names: cri_dockerd_enabled
  accepts:
    container_manager: [containerd]
- topic: Other runtimes
  class: refused
  adopted: refused
  workers: true
  why: kubejet installs containerd with runc and systemd's cgroups only
  next: Remove it, or keep kubespray for these hosts.
  accepts:
    containerd_use_systemd_cgroup: [true]
    kubelet_cgroup_driver: [systemd]
    deploy_container_engine: [true, "inventory_hostname in groups['k8s_cluster'] or etcd_deployment_type != 'host'"]
- topic: containerd's other settings
  class: refused
  workers: true
  why: kubejet does not pass this to containerd
  next: Write its settings in containerd_extra_args.
  names: containerd_tracing_enabled
- topic: Versions and images that follow others
  class: refused
  workers: true
  why: kubejet derives this from kube_version and kubeadm_image_repo
  next: Remove it.
  accepts:
    kubeadm_version: ["{{ kube_version }}"]
    kube_proxy_image_repo: ["{{ kube_image_repo }}/kube-proxy", "{{ kubeadm_image_repo }}/kube-proxy"]
- topic: Pull policy
  class: different
  why: the cluster's own pods pull an image only when the node lacks it
  accepts:
    k8s_image_pull_policy: [IfNotPresent]
- topic: Host upkeep
  class: refused
  adopted: warned
  workers: true
  why: kubejet does not manage a host's packages, updates or trusted certificates
  next: Set that up with your own tools, and remove the variable.
  names: >-
    system_upgrade epel_enabled rh_subscription_username rh_subscription_org_id
    ubuntu_kernel_unattended_upgrades_disabled ubuntu_stop_unattended_upgrades coreos_locksmithd_disable https_proxy_cert_file
  accepts:
    coreos_auto_upgrade: [true]
- topic: Swap
  class: refused
  workers: true
  why: kubejet turns swap off unless kubelet_fail_swap_on is false
  next: Use kubelet_fail_swap_on instead.
  when: kubelet_fail_swap_on=true
  accepts:
    disable_swap: [true]
- topic: IPv6 alone
  class: refused
  adopted: refused
  workers: true
  why: this version builds IPv4 and dual-stack clusters, with IPv4 first
  next: Remove it, or keep kubespray for this cluster.
  accepts:
    ipv4_stack: [true]
    kube_service_subnets: ["{{ kube_service_addresses }}", "{{ kube_service_addresses }},{{ kube_service_addresses_ipv6 }}"]
    kube_pods_subnets: ["{{ kube_pods_subnet }}", "{{ kube_pods_subnet }},{{ kube_pods_subnet_ipv6 }}"]
- topic: The workers' proxy
  class: refused
  adopted: refused
  workers: true
  why: the proxy's pod has a fixed name
  next: Remove it.
  accepts:
    loadbalancer_apiserver_pod_name: [nginx-proxy, haproxy]
- topic: Static pods on workers
  class: warned
  workers: true
  why: every kubelet reads /etc/kubernetes/manifests, from which a worker runs its proxy to the API
  next: Remove it. Kubespray dropped it in 2.31.
  accepts:
    kubelet_static_pod_path: [/etc/kubernetes/manifests]
- topic: Cloud providers
  class: refused
  workers: true
  why: kubejet sets up no cloud provider
  next: Remove it, and the hosts are treated as bare machines. The cloud's storage driver can still be an add-on.
  names: cloud_provider external_cloud_provider
- topic: kubelet's other settings
  class: refused
  workers: true
  why: kubejet does not pass this to the kubelet
  next: Set the matching field of KubeletConfiguration in kubelet_config_extra_args, or the flag in kubelet_custom_flags.
  names: kubelet_tracing dynamic_kubelet_configuration
  accepts:
    kubelet_authentication_token_webhook: [true]
    kubelet_rotate_certificates: [true]
    kubelet_healthz_bind_address: [127.0.0.1]
    kubelet_healthz_port: [10248]
- topic: kubelet on control planes
  class: refused
  why: kubejet has no separate kubelet variables for control planes
  next: Set eviction_hard, kube_pid_reserved and the like in group_vars/kube_control_plane.
  names: >-
    eviction_hard_control_plane kube_master_ephemeral_storage_reserved kube_master_pid_reserved
    system_master_ephemeral_storage_reserved system_master_pid_reserved
  accepts:
    kube_master_cpu_reserved: [200m]
    kube_master_memory_reserved: [512Mi]
    system_master_cpu_reserved: [250m]
    system_master_memory_reserved: [256Mi]
- topic: Authentication and authorization
  class: refused
  why: kubejet does not set up this way to log in or to authorize
  next: Give the API server's own flags in kube_kubeadm_apiserver_extra_args, and mount their files with apiserver_extra_volumes.
  names: >-
    kube_token_auth kube_apiserver_use_authentication_config_file kube_apiserver_use_authorization_config_file
    kube_apiserver_insecure_port
  accepts:
    rbac_enabled: [true]
- topic: Mounts of the audit files
  class: refused
  when: kubernetes_audit=true
  why: kubejet mounts the policy and the log at the paths that audit_policy_file and audit_log_path give
  next: Remove it.
  accepts:
    audit_log_mountpath: [/var/log/audit, "{{ audit_log_path | dirname }}"]
    audit_policy_hostpath: [/etc/kubernetes/audit-policy, "{{ audit_policy_file | dirname }}"]
    audit_policy_mountpath: [/etc/kubernetes/audit-policy, "{{ audit_policy_file | dirname }}"]
- topic: PodSecurityPolicy
  class: refused
  why: Kubernetes 1.25 removed it
  next: Use kube_pod_security_use_default instead.
  names: podsecuritypolicy_enabled
- topic: Certificates
  class: refused
  adopted: warned
  why: the cluster's own CAs sign all certificates, and etcd's name only their host
  next: Remove it.
  names: kube_external_ca_mode etcd_cert_alt_ips
  accepts:
    cert_management: [script]
    certificates_duration: [36500]
    certificates_key_size: [2048]
    etcd_cert_alt_names: ["", ["etcd.kube-system.svc.{{ dns_domain }}", etcd.kube-system.svc, etcd.kube-system, etcd]]
- topic: API server's address
  class: refused
  adopted: refused
  why: a control plane's own components find its API server on loopback
  next: Remove it, and limit who reaches the port in the firewall.
  accepts:
    kube_apiserver_bind_address: [0.0.0.0, "::"]
- topic: API server's flags
  class: refused
  why: kubejet does not pass this to the API server
  next: Set the matching flag in kube_kubeadm_apiserver_extra_args.
  names: kube_apiserver_tracing
  accepts:
    kube_apiserver_storage_backend: [etcd3]
- topic: kubeadm's phases
  class: refused
  why: kubejet chooses kubeadm's phases and feature gates by itself
  next: Remove it.
  names: kubeadm_feature_gates kubeadm_join_phases_skip_default
  accepts:
    kubeadm_init_phases_skip_default: ["", [addon/coredns]]
- topic: etcd's flags
  class: refused
  why: kubejet does not pass this to etcd
  next: Add the flag in etcd_extra_vars, or patch the pod with kubeadm_patches.
  names: etcd_cpu_limit etcd_experimental_enable_distributed_tracing
  accepts:
    etcd_metrics_port: [2381]
    etcd_peer_client_auth: [true]
    etcd_secure_client: [true]
    etcd_experimental_initial_corrupt_check: [true]
    etcd_experimental_watch_progress_notify_interval: [5s]
- topic: A second etcd for events
  class: refused
  why: kubejet runs one etcd
  next: Remove it.
  names: etcd_events_cluster_enabled etcd_events_cluster_setup
- topic: kube-proxy's other settings
  class: refused
  why: kubejet does not pass this to kube-proxy
  next: Remove it.
  names: kube_proxy_client_kubeconfig kube_proxy_port_range
  accepts:
    kube_proxy_nodeselector: [kubernetes.io/os]
    kube_proxy_udp_idle_timeout: [250ms]
- topic: Another cluster DNS
  class: refused
  workers: true
  why: with dns_mode coredns, kubejet installs CoreDNS
  next: "Set dns_mode: manual, and name your own server in manual_dns_server."
  accepts:
    deploy_coredns: [true]
- topic: CoreDNS's settings
  class: refused
  why: CoreDNS keeps the network, the port and the objects that kubeadm gives it
  next: Remove it. A disruption budget can be applied with kubectl.
  names: coredns_host_network coredns_pod_disruption_budget
  accepts:
    coredns_port: [53]
- topic: CoreDNS's placement
  class: different
  why: CoreDNS keeps kubeadm's affinity, and its autoscaler has none
  names: coredns_affinity dns_autoscaler_affinity
- topic: Flannel's pod
  class: refused
  when: kube_network_plugin=flannel
  why: kubejet keeps the resources and addresses of flannel's own manifest
  next: Remove it, or point kubejet_cni_manifest_url at a manifest of your own.
  names: flannel_public_ip
  accepts:
    flannel_cpu_limit: [200m, 300m]
    flannel_cpu_requests: [50m, 150m]
    flannel_memory_limit: [500M]
    flannel_memory_requests: [64M]
- topic: Calico's other parts
  class: refused
  when: kube_network_plugin=calico
  workers: true
  why: kubejet sets Calico up with Kubernetes as its datastore, its own IPAM and iptables or nftables, and with no API server, reflectors or TLS for Typha
  next: Remove it.
  names: >-
    typha_secure calico_apiserver_enabled calico_bpf_enabled calico_ipam_host_local calico_ipam_maxblocksperhost calico_feature_control
    calico_use_default_route_src_ipaddr calico_no_global_as_num local_as calico_rr_id calico_group_id peer_with_calico_rr ipip ipip_mode
  accepts:
    calico_datastore: [kdd]
    calico_ipam_autoallocateblocks: [true]
    calcio_ipam_autoallocateblocks: [true]
    calico_ipv4pool_ipip: ["Off", false]
    calico_cni_pool: [true]
    calico_cni_pool_ipv6: [true]
    enable_network_policy: [true]
- topic: A second network
  class: refused
  why: kubejet installs one network
  next: Remove it.
  names: cilium_deploy_additionally
- topic: A login for the network's chart
  class: refused
  when: kube_network_plugin=custom_cni
  why: kubejet takes logins from kubejet_mirrors
  next: Move it there.
  names: custom_cni_chart_repository_username custom_cni_chart_repository_password
- topic: Calico's probes and logs
  class: different
  when: kube_network_plugin=calico
  why: kubejet keeps the probes and logs of Calico's own manifest
  accepts:
    calico_node_livenessprobe_timeout: [10]
    calico_node_readinessprobe_timeout: [10]
    calico_policy_controller_log_level: [info]
    calico_felix_reporting_interval: [0s]
- topic: Cilium's other parts
  class: refused
  when: kube_network_plugin=cilium
  why: kubejet does not pass it on to Cilium's chart
  next: Set the chart's own value in cilium_extra_values, or create the objects yourself, and list any further image in kubejet_extra_images.
  names: >-
    cilium_ip_masq_agent_enable cilium_ipsec_enabled cilium_ipsec_key cilium_ipsec_node_encryption cilium_hubble_export_dynamic_enabled
    cilium_agent_custom_args cilium_agent_extra_env_vars cilium_agent_extra_volume_mounts cilium_agent_extra_volumes
    cilium_operator_custom_args cilium_operator_extra_volume_mounts cilium_operator_extra_volumes cilium_install_extra_flags
    cilium_clusterrole_rules_operator_extra_vars cilium_wireguard_userspace_fallback cilium_enable_well_known_identities
  accepts:
    cilium_identity_allocation_mode: [crd]
    cilium_enable_ipv4: [true]
    cilium_monitor_aggregation_flags: [all]
    cilium_operator_api_serve_addr: ["127.0.0.1:9234"]
    cilium_operator_scrape_port: [9963]
    cilium_operator_tolerations: [[{operator: Exists}]]
- topic: Other add-ons
  class: refused
  addon: true
  why: kubejet has no release of its own for it
  next: Set it to false, and put its HelmRelease or its manifests into the folder addons.
  names: >-
    aws_ebs_csi_enabled azure_csi_enabled cephfs_provisioner_enabled cinder_csi_enabled
    gcp_pd_csi_enabled ingress_alb_enabled nvidia_accelerator_enabled rbd_provisioner_enabled scheduler_plugins_enabled
    upcloud_csi_enabled vsphere_csi_enabled
- topic: Kubespray's network checker
  class: warned
  addon: true
  why: kubejet checks the network itself, and installs no checker
  next: Set it to false. `kubejet doctor` checks the network at any time.
  names: deploy_netchecker
- topic: ingress-nginx's other settings
  class: warned
  addon: true
  when: ingress_nginx_enabled=true
  why: kubejet does not pass it on to ingress-nginx's chart
  next: Remove it. Tracing is turned on with enable-opentelemetry in ingress_nginx_configmap, and metrics with --enable-metrics in ingress_nginx_extra_args.
  names: ingress_nginx_opentelemetry_enabled
  accepts:
    ingress_nginx_metrics_port: [10254]
- topic: The dashboard's own certificate
  class: refused
  addon: true
  when: dashboard_enabled=true
  why: kubejet has the dashboard make its certificate
  next: Set it to false, or turn dashboard_enabled off and write a HelmRelease.
  names: dashboard_use_custom_certs
- topic: Multus's other settings
  class: refused
  addon: true
  when: kube_network_plugin_multus=true
  why: Multus makes its config from the pod network's, in the usual folders
  next: Remove it, or turn kube_network_plugin_multus off and put your own manifest into the folder addons.
  accepts:
    multus_conf_file: [auto]
    multus_cni_conf_dir_host: [/etc/cni/net.d]
    multus_cni_bin_dir_host: [/opt/cni/bin]
- topic: Ansible tasks after an upgrade
  class: warned
  why: kubejet runs no Ansible tasks
  next: Write them as commands in kubejet_hooks.
  names: post_upgrade_hooks

# Of no bearing

- topic: Ansible's mechanics
  class: no-bearing
  why: there is no Python, no playbook and no task to retry; sudo is used whenever the user is not root
  names: >-
    ansible_* ansible_become ansible_sudo credentials_dir retry_stagger unsafe_show_logs ignore_assert_errors
    leave_etc_backup_files ssh_bastion_* is_etcd_master is_kube_master is_fedora_coreos host_os kubectl kubectl_alias
    kube_script_dir kubernetes_user_manifests_path k8s_namespace namespace proxy_disable_env kube_apiserver_count kube_apiserver_ip
    control_plane_health_retries control_plane_node_become_ready_tries discovery_timeout kubeadm_init_timeout kubeadm_join_timeout
    kubeadm_certificate_key kubeadm_config_* kubeadm_refresh_token kubeadm_use_file_discovery kubeadm_scale_down_coredns_enabled
    use_localhost_as_kubeapi_loadbalancer containerd_use_config_path adduser addusers dns_servers kube_dns_servers
- topic: The address in the operator's kubeconfig
  class: no-bearing
  why: kubejet takes an address that answers this machine, and tries ansible_host too
  names: kubeconfig_localhost_ansible_host
- topic: Kubespray's checks and packages
  class: no-bearing
  why: preflight has its own checks, and names the tools that a host lacks
  names: >-
    allow_unsupported_distribution_setup supported_os_distributions containerd_supported_distributions debian_os_family_extensions
    redhat_os_family_extensions minimal_master_memory_mb minimal_node_memory_mb ping_access_ip kube_version_min_required
    conntrack_modules kube_proxy_ipvs_modules sysctl_ignore_unknown_keys common_required_pkgs pkg_install_* fedora_coreos_packages
    centos_fastestmirror_enabled openeuler_metalink_enabled rhel_enable_repos use_oracle_public_repo yum_repo_dir growpart_azure_enabled
    skip_http_proxy_on_os_packages podman_remove_packages_yum containerd_package containerd_package_info containerd_repo_info
    containerd_debian_repo_* containerd_fedora_repo_* containerd_ubuntu_repo_* runc_package_name
- topic: Kubespray's downloads
  class: no-bearing
  why: kubejet fetches each file that it needs once, and skips what a host has
  names: >-
    download_* downloads skip_downloads skip_kubeadm_images local_release_dir kubeadm_images kubeadm_image_pull_serial
    container_manager_on_localhost image_command_* image_info_* image_pull_* crictl_image_* coredns_image_is_namespaced
    coredns_supported_versions crictl_supported_versions etcd_supported_versions pod_infra_supported_versions
    flannel_cni_download_url flannel_cni_binary_* nerdctl_* skopeo_* yq_* install_socat_*
    storage_googleapis_url
- topic: Names for your own templates
  class: no-bearing
  why: they act only where another variable uses them, as in kubespray
  names: kube_major_version registry_host registry_addr files_repo yum_repo debian_repo ubuntu_repo
- topic: Other playbooks
  class: no-bearing
  why: they steer kubespray's upgrade, removal, reset and recovery; kubejet's commands have flags instead
  names: >-
    upgrade_* kubeadm_upgrade_* system_upgrade_reboot
    allow_ungraceful_removal delete_node_* reset_* skip_confirmation flush_iptables cri_stop_containers_grace_period
    etcd_snapshot etcd_backup_*
- topic: How kubespray sets etcd up
  class: no-bearing
  why: they steer its roles, its scripts and etcd in Docker
  names: etcd_blkio_weight etcd_cluster_setup etcd_retries etcd_script_dir force_etcd_cert_refresh etcd_events_* etcd_metrics_service_labels
- topic: Other network plugins
  class: no-bearing
  why: they count only under a plugin or a part of one that is refused, or steer a tool that kubejet does not use
  names: >-
    calico_* calico_ctl_version calicoctl_* typha_* peer_with_* cluster_id canal_* cilium_* ciliumcli_* kube_ovn_*
    enable_ssl encap_checksum traffic_mirror kube_router_* macvlan_interface enable_nat_default_gateway weave_* custom_cni_*
- topic: Other runtimes' settings
  class: no-bearing
  why: they count only under another runtime than containerd with runc, whose settings kubejet leaves alone and warns of
  names: docker_* cri_dockerd_* crio_* crun_* youki_* kata_* gvisor_* runc_enabled runc_runtime
- topic: Cloud providers' settings
  class: no-bearing
  why: they count only under a cloud provider or a storage driver, which are refused
  names: >-
    aws_* azure_* cinder_* gcp_pd_* oci_* openstack_* upcloud_* vsphere_* csi_* snapshot_classes snapshot_controller_*
    external_hcloud_* external_huawei_* external_huaweicloud_* external_openstack_* external_oracle_* external_vsphere_*
    persistent_volumes_enabled expand_persistent_volumes node_volume_attach_limit parameters restrict_az_provisioning storage_account_type storage_classes
    volume_cross_zone_attachment
- topic: Add-ons' settings
  class: no-bearing
  why: they concern how kubespray installs an add-on, or one that is refused or warned of
  names: >-
    addon_resizer_* agent_report_interval alb_ingress_* argocd_* cephfs_provisioner_* cert_manager_* dashboard_* gateway_api_*
    helm_* ingress_nginx_* krew_* kubelet_csr_approver_* local_path_provisioner_*
    local_volume_provisioner_* metallb_* metrics_server_* multus_* netcheck_* netchecker_*
    node_feature_discovery_* nvidia_* prometheus_operator_* rbd_provisioner_* registry_* scheduler_plugins_*
    nodelocaldns_second_health_port nodelocaldns_secondary_*
- topic: Kubespray's own names for things
  class: no-bearing
  why: they name a volume or a member of etcd, or steer a task of kubespray's, and nothing depends on them
  names: audit_log_name audit_policy_name secrets_encryption_query access_ip6 etcd_member_name cilium_hubble_install
- topic: Details of what is off
  class: no-bearing
  why: they count only under a switch that is refused
  names: >-
    kube_token_dir kube_apiserver_authentication_config_*
    kube_apiserver_authorization_config_* kube_apiserver_insecure_* kube_apiserver_tracing_* podsecuritypolicy_*
    ntp_* rh_subscription_* containerd_tracing_* kubelet_tracing_* etcd_experimental_distributed_tracing_*
    kube_node_addresses kube_service_cgroups kubelet_kubelet_cgroups kubelet_kubelet_cgroups_cgroupfs
    kubelet_runtime_cgroups kubelet_runtime_cgroups_cgroupfs kubelet_config_extra_args_cgroupfs default_kubelet_config_dir
    dynamic_kubelet_configuration_dir kubelet_config_dir coredns_pod_disruption_budget_max_unavailable
