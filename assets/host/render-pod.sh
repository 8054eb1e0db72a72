# shellcheck shell=sh
# render-pod BIN_DIR NAME: print the manifest that kubeadm makes of the config on standard input. The kubelet does not get to see it.
. ./lib.sh
PATH=$1:$PATH name=$2
take_config
if [ "$name" = etcd ]; then set -- etcd local; else set -- control-plane "${name#kube-}"; fi
# shellcheck disable=SC2016 # The inner shell expands it.
unshare -m sh -euc 'mount -t tmpfs none "${0%/*}"; "$@" >&2; cat "$0"' "/etc/kubernetes/manifests/$name.yaml" kubeadm init phase "$@" --config "$config"
