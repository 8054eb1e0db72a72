# shellcheck shell=sh
# kubelet-leave BIN_DIR ROOT_DIR: on a drained node, stop the kubelet and the pods that are left, and take their volumes out of its folder.
. ./lib.sh
PATH=$1:$PATH
set_pending kubelet
systemctl stop kubelet
remove_all_pods
wipe_kubelet_root "$2"
