# Settings of the cluster. They have kubespray's names; docs/variables.md lists them all.

# Without this, a new cluster gets the default that `kubejet version` shows,
# and a running one keeps its version.
# kube_version: 1.34.11

# flannel works on any network. So do calico and cilium, which also enforce NetworkPolicy.
# bridge needs all hosts on one segment, and no image.
kube_network_plugin: flannel
kube_proxy_mode: iptables
etcd_deployment_type: kubeadm
enable_nodelocaldns: false
enable_dns_autoscaler: false

# These ranges must not be in use at the site, and cannot be changed later.
kube_service_addresses: 10.233.0.0/18
kube_pods_subnet: 10.233.64.0/18

# Labels and taints usually go into host_vars/NAME.yml.
# node_labels: {topology.kubernetes.io/zone: room-1}
# node_taints: ["dedicated=database:NoSchedule"]
