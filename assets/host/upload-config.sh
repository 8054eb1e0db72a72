# shellcheck shell=sh
# upload-config BIN_DIR SERVER: have this kubeadm store the config on standard input, and the rules that its release needs.
. ./lib.sh
PATH=$1:$PATH
take_config
# kubeadm writes the server of this file into cluster-info, and kubespray's admin.conf names loopback.
kubeconfig=$(mktemp /run/kubejet-config.XXXXXX)
trap 'rm -f "$config" "$kubeconfig"' EXIT
sed "s|server: .*|server: $2|" /etc/kubernetes/admin.conf >"$kubeconfig"
kubeadm init phase upload-config kubelet --config "$config"
kubeadm init phase bootstrap-token --skip-token-print --config "$config" --kubeconfig "$kubeconfig"
# This comes last, since its version says that all is done.
kubeadm init phase upload-config kubeadm --config "$config"
