# shellcheck shell=sh
# renew BIN_DIR: renew a control plane's certificates, with the config on standard input so that kubeadm does not ask the API.
. ./lib.sh
take_config
set_pending renewal check
renew_all "$1/kubeadm" --config "$config"
