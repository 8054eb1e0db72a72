# shellcheck shell=sh
# renew-for-upgrade BIN_DIR: renew a control plane's certificates. Its pods are about to restart anyway.
. ./lib.sh
renew_all "$1/kubeadm"
