# shellcheck shell=sh
# upload-config BIN_DIR SERVER: have this kubeadm store the config on standard input, and the rules that its release needs.
. ./lib.sh
PATH=$1:$PATH
take_config
# Use a copy of admin.conf that names SERVER: kubeadm writes the kubeconfig's server into cluster-info, and kubespray's admin.conf names loopback.
kubeconfig=$(mktemp /run/kubejet-config.XXXXXX)
trap 'rm -f "$config" "$kubeconfig"' EXIT
sed "s|server: .*|server: $2|" /etc/kubernetes/admin.conf >"$kubeconfig"
kubeadm init phase upload-config kubelet --config "$config"
kubeadm init phase bootstrap-token --skip-token-print --config "$config" --kubeconfig "$kubeconfig"
# Upload kubeadm's config last: the version in it tells a later run that all of these steps are done.
kubeadm init phase upload-config kubeadm --config "$config"
