# shellcheck shell=sh
# kubeadm BIN_DIR ARG...: run a short kubeadm command with the config on standard input.
. ./lib.sh
PATH=$1:$PATH
shift
take_config
kubeadm "$@" --config "$config"
