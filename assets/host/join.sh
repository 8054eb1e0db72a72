# shellcheck shell=sh
# join BIN_DIR DISCOVERY_FILE DISCOVERY: run `kubeadm join` with the config on standard input.
. ./lib.sh
take_config
# Stop an earlier join that has no certificate yet. Its token may be gone, and it would then take five minutes to give up.
[ -s /var/lib/kubelet/pki/kubelet-client-current.pem ] || systemctl stop kubejet-kubeadm 2>/dev/null || true
await_kubeadm
set_stage joining
# If an interrupted run already joined this host, finish that join instead of resetting the host.
if [ -s /var/lib/kubelet/pki/kubelet-client-current.pem ] && [ -s /etc/kubernetes/kubelet.conf ]; then
  rm -f /etc/kubernetes/bootstrap-kubelet.conf "$2"
  systemctl start kubelet
  exit 0
fi
systemctl stop kubelet
rm -f /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt /var/lib/kubelet/pki/kubelet-client-*
trap 'rm -f "$config" "$2"' EXIT
(umask 077 && printf '%s' "$3" >"$2")
lasting_kubeadm "$1" join --config "$config"
sync -f /etc/kubernetes /var/lib/kubelet
