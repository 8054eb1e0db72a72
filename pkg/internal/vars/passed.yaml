# Variables that are passed on to a component as they are, when the inventory sets them.
# The value is a flag, a variable of the environment, or the dotted paths of fields in a config file.

kube-apiserver:
  authorization_modes: authorization-mode
  event_ttl_duration: event-ttl
  kube_api_aggregator_routing: enable-aggregator-routing
  kube_api_runtime_config: runtime-config
  kube_apiserver_disable_admission_plugins: disable-admission-plugins
  kube_apiserver_etcd_compaction_interval: etcd-compaction-interval
  kube_apiserver_pod_eviction_not_ready_timeout_seconds: default-not-ready-toleration-seconds
  kube_apiserver_pod_eviction_unreachable_timeout_seconds: default-unreachable-toleration-seconds
  kube_apiserver_request_timeout: request-timeout
  kube_apiserver_service_account_lookup: service-account-lookup
  kubelet_preferred_address_types: kubelet-preferred-address-types
  tls_cipher_suites: tls-cipher-suites
  tls_min_version: tls-min-version
oidc:
  kube_oidc_url: oidc-issuer-url
  kube_oidc_client_id: oidc-client-id
  kube_oidc_username_claim: oidc-username-claim
  kube_oidc_username_prefix: oidc-username-prefix
  kube_oidc_groups_claim: oidc-groups-claim
  kube_oidc_groups_prefix: oidc-groups-prefix
audit-log:
  audit_log_maxage: audit-log-maxage
  audit_log_maxbackups: audit-log-maxbackup
  audit_log_maxsize: audit-log-maxsize
audit-batch:
  audit_webhook_batch_max_size: audit-webhook-batch-max-size
  audit_webhook_batch_max_wait: audit-webhook-batch-max-wait
kube-controller-manager:
  kube_controller_manager_bind_address: bind-address
  kube_controller_manager_leader_elect_lease_duration: leader-elect-lease-duration
  kube_controller_manager_leader_elect_renew_deadline: leader-elect-renew-deadline
  kube_controller_node_monitor_grace_period: node-monitor-grace-period
  kube_controller_node_monitor_period: node-monitor-period
  kube_controller_terminated_pod_gc_threshold: terminated-pod-gc-threshold
  tls_cipher_suites: tls-cipher-suites
  tls_min_version: tls-min-version
kube-scheduler:
  kube_scheduler_bind_address: bind-address
  kube_scheduler_leader_elect_lease_duration: leader-elect-lease-duration
  kube_scheduler_leader_elect_renew_deadline: leader-elect-renew-deadline
  tls_cipher_suites: tls-cipher-suites
  tls_min_version: tls-min-version
etcd:
  etcd_compaction_retention: auto-compaction-retention
  etcd_election_timeout: election-timeout
  etcd_heartbeat_interval: heartbeat-interval
  etcd_log_level: log-level
  etcd_max_request_bytes: max-request-bytes
  etcd_max_snapshots: max-snapshots
  etcd_max_wals: max-wals
  etcd_metrics: metrics
  etcd_quota_backend_bytes: quota-backend-bytes
  etcd_snapshot_count: snapshot-count
  etcd_tls_cipher_suites: cipher-suites

kubelet:
  kube_read_only_port: readOnlyPort
  kubelet_bind_address: address
  kubelet_cpu_manager_policy: cpuManagerPolicy
  kubelet_cpu_manager_policy_options: cpuManagerPolicyOptions
  kubelet_enforce_node_allocatable: enforceNodeAllocatable
  kubelet_event_record_qps: eventRecordQPS
  kubelet_image_gc_high_threshold: imageGCHighThresholdPercent
  kubelet_image_gc_low_threshold: imageGCLowThresholdPercent
  kubelet_make_iptables_util_chains: makeIPTablesUtilChains
  kubelet_max_parallel_image_pulls: maxParallelImagePulls
  kubelet_pod_pids_limit: podPidsLimit
  kubelet_protect_kernel_defaults: protectKernelDefaults
  kubelet_seccomp_default: seccompDefault
  kubelet_shutdown_grace_period: shutdownGracePeriod
  kubelet_shutdown_grace_period_critical_pods: shutdownGracePeriodCriticalPods
  kubelet_status_update_frequency: nodeStatusUpdateFrequency
  kubelet_streaming_connection_idle_timeout: streamingConnectionIdleTimeout
  kubelet_topology_manager_policy: topologyManagerPolicy
  kubelet_topology_manager_scope: topologyManagerScope
  tls_cipher_suites: tlsCipherSuites
  tls_min_version: tlsMinVersion
kubelet-with-swap:
  kubelet_swap_behavior: memorySwap.swapBehavior

kube-proxy:
  kube_proxy_bind_address: bindAddress
  kube_proxy_client_accept_content_types: clientConnection.acceptContentTypes
  kube_proxy_client_burst: clientConnection.burst
  kube_proxy_client_content_type: clientConnection.contentType
  kube_proxy_client_qps: clientConnection.qps
  kube_proxy_config_sync_period: configSyncPeriod
  kube_proxy_conntrack_tcp_close_wait_timeout: conntrack.tcpCloseWaitTimeout
  kube_proxy_conntrack_tcp_established_timeout: conntrack.tcpEstablishedTimeout
  kube_proxy_enable_profiling: enableProfiling
  kube_proxy_exclude_cidrs: ipvs.excludeCIDRs
  kube_proxy_healthz_bind_address: healthzBindAddress
  kube_proxy_masquerade_bit: iptables.masqueradeBit nftables.masqueradeBit
  kube_proxy_min_sync_period: iptables.minSyncPeriod ipvs.minSyncPeriod nftables.minSyncPeriod
  kube_proxy_oom_score_adj: oomScoreAdj
  kube_proxy_sync_period: iptables.syncPeriod ipvs.syncPeriod nftables.syncPeriod
  kube_proxy_tcp_fin_timeout: ipvs.tcpFinTimeout
  kube_proxy_tcp_timeout: ipvs.tcpTimeout
  kube_proxy_udp_timeout: ipvs.udpTimeout

containerd:
  containerd_debug_address: debug.address
  containerd_debug_format: debug.format
  containerd_debug_gid: debug.gid
  containerd_debug_level: debug.level
  containerd_debug_uid: debug.uid
  containerd_grpc_max_recv_message_size: grpc.max_recv_message_size
  containerd_grpc_max_send_message_size: grpc.max_send_message_size
  containerd_metrics_address: metrics.address
  containerd_metrics_grpc_histogram: metrics.grpc_histogram
  containerd_oom_score: oom_score
containerd-runtime:
  containerd_disable_apparmor: disable_apparmor
  containerd_disable_hugetlb_controller: disable_hugetlb_controller
  containerd_enable_unprivileged_icmp: enable_unprivileged_icmp
  containerd_enable_unprivileged_ports: enable_unprivileged_ports
  containerd_max_container_log_line_size: max_container_log_line_size
  containerd_tolerate_missing_hugetlb_controller: tolerate_missing_hugetlb_controller
  enable_cdi: enable_cdi
containerd-images:
  containerd_image_pull_progress_timeout: image_pull_progress_timeout
containerd-service:
  containerd_limit_core: LimitCORE
  containerd_limit_mem_lock: LimitMEMLOCK
  containerd_limit_open_file_num: LimitNOFILE
  containerd_limit_proc_num: LimitNPROC

kube-vip:
  kube_vip_address: address
  kube_vip_arp_enabled: vip_arp
  kube_vip_controlplane_enabled: cp_enable
  kube_vip_cp_detect: cp_detect
  kube_vip_ddns_enabled: vip_ddns
  kube_vip_dns_mode: dns_mode
  kube_vip_enable_node_labeling: enable_node_labeling
  kube_vip_enableServicesElection: svc_election
  kube_vip_interface: vip_interface
  kube_vip_lb_enable: lb_enable
  kube_vip_lb_fwdmethod: lb_fwdmethod
  kube_vip_leader_election_enabled: vip_leaderelection
  kube_vip_leaseduration: vip_leaseduration
  kube_vip_leasename: vip_leasename
  kube_vip_renewdeadline: vip_renewdeadline
  kube_vip_retryperiod: vip_retryperiod
  kube_vip_services_enabled: svc_enable
  kube_vip_services_interface: vip_servicesinterface
  kube_vip_svc_leasename: svc_leasename
kube-vip-bgp:
  kube_vip_bgp_enabled: bgp_enable
  kube_vip_bgp_peeraddress: bgp_peeraddress
  kube_vip_bgp_peeras: bgp_peeras
  kube_vip_bgp_peerpass: bgp_peerpass
  kube_vip_bgp_routerid: bgp_routerid
  kube_vip_bgp_sourceif: bgp_sourceif
  kube_vip_bgp_sourceip: bgp_sourceip
  kube_vip_bgppeers: bgp_peers
  kube_vip_local_as: bgp_as
calico-node:
  calico_endpoint_to_host_action: FELIX_DEFAULTENDPOINTTOHOSTACTION
  calico_feature_detect_override: FELIX_FEATUREDETECTOVERRIDE
  calico_felix_chaininsertmode: FELIX_CHAININSERTMODE
  calico_felix_floating_ips: FELIX_FLOATINGIPS
  calico_felix_log_severity_screen: FELIX_LOGSEVERITYSCREEN
  calico_felix_mtu_iface_pattern: FELIX_MTUIFACEPATTERN
  calico_felix_prometheusgometricsenabled: FELIX_PROMETHEUSGOMETRICSENABLED
  calico_felix_prometheusmetricsenabled: FELIX_PROMETHEUSMETRICSENABLED
  calico_felix_prometheusmetricsport: FELIX_PROMETHEUSMETRICSPORT
  calico_felix_prometheusprocessmetricsenabled: FELIX_PROMETHEUSPROCESSMETRICSENABLED
  calico_healthhost: FELIX_HEALTHHOST
  calico_iptables_backend: FELIX_IPTABLESBACKEND
  calico_iptables_lock_timeout_secs: FELIX_IPTABLESLOCKTIMEOUTSECS
  calico_nftable_mode: FELIX_NFTABLESMODE
  calico_node_ignorelooserpf: FELIX_IGNORELOOSERPF
  calico_node_startup_loglevel: CALICO_STARTUP_LOGLEVEL
  calico_usage_reporting: FELIX_USAGEREPORTINGENABLED
  calico_vxlan_vni: FELIX_VXLANVNI
cilium:
  cilium_agent_extra_args: extraArgs
  cilium_agent_health_port: healthPort
  cilium_agent_scrape_port: prometheus.port
  cilium_auto_direct_node_routes: autoDirectNodeRoutes
  cilium_bpf_map_dynamic_size_ratio: bpf.mapDynamicSizeRatio
  cilium_cgroup_auto_mount: cgroup.autoMount.enabled
  cilium_cgroup_host_root: cgroup.hostRoot
  cilium_cluster_id: cluster.id
  cilium_cluster_name: cluster.name
  cilium_cni_exclusive: cni.exclusive
  cilium_cni_log_file: cni.logFile
  cilium_config_extra_vars: extraConfig
  cilium_cpu_limit: resources.limits.cpu
  cilium_cpu_requests: resources.requests.cpu
  cilium_debug: debug.enabled
  cilium_dns_proxy_enable_transparent_mode: dnsProxy.enableTransparentMode
  cilium_enable_bandwidth_manager: bandwidthManager.enabled
  cilium_enable_bandwidth_manager_bbr: bandwidthManager.bbr
  cilium_enable_bgp_control_plane: bgpControlPlane.enabled
  cilium_enable_bpf_masquerade: bpf.masquerade
  cilium_enable_host_firewall: hostFirewall.enabled
  cilium_enable_host_legacy_routing: bpf.hostLegacyRouting
  cilium_enable_ipv4_masquerade: enableIPv4Masquerade
  cilium_enable_ipv6_masquerade: enableIPv6Masquerade
  cilium_enable_prometheus: prometheus.enabled
  cilium_encryption_enabled: encryption.enabled
  cilium_encryption_node_encryption: encryption.nodeEncryption
  cilium_encryption_type: encryption.type
  cilium_gateway_api_enabled: gatewayAPI.enabled gatewayAPI.gatewayClass.create
  cilium_ipam_mode: ipam.mode
  cilium_l2announcements: l2announcements.enabled
  cilium_loadbalancer_mode: loadBalancer.mode
  cilium_memory_limit: resources.limits.memory
  cilium_memory_requests: resources.requests.memory
  cilium_monitor_aggregation: bpf.monitorAggregation
  cilium_mtu: MTU
  cilium_native_routing_cidr: ipv4NativeRoutingCIDR
  cilium_native_routing_cidr_ipv6: ipv6NativeRoutingCIDR
  cilium_operator_extra_args: operator.extraArgs
  cilium_operator_replicas: operator.replicas
  cilium_policy_audit_mode: policyAuditMode
  cilium_preallocate_bpf_maps: bpf.preallocateMaps
