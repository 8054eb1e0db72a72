# shellcheck shell=sh
# join BIN_DIR DISCOVERY_FILE DISCOVERY CA: mark this host as a worker that is joining, run kubeadm's checks with the config on standard input,
# and write the certificate CA.
. ./lib.sh
take_config
take_turn join
set_stage joining
rm -f /etc/kubernetes/bootstrap-kubelet.conf

# If an interrupted run has come as far as the kubelet, the checks have passed, and now they would take its files for another cluster's.
[ ! -s /var/lib/kubelet/pki/kubelet-client-current.pem ] || [ ! -s /etc/kubernetes/kubelet.conf ] || exit 0

systemctl stop kubelet
rm -f /etc/kubernetes/kubelet.conf /etc/kubernetes/pki/ca.crt /var/lib/kubelet/pki/kubelet-client-*
trap 'rm -f "$config" "$2"' EXIT
(umask 077 && printf '%s' "$3" >"$2")
PATH=$1:$PATH kubeadm join phase preflight --config "$config"
printf '%s' "$4" >"$state/incoming/ca.crt"
place "$state/incoming/ca.crt" /etc/kubernetes/pki/ca.crt
