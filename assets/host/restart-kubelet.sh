# shellcheck shell=sh
# restart-kubelet BIN_DIR POD...: restart the kubelet, and while it is stopped end the containers of these static pods.
. ./lib.sh
PATH=$1:$PATH
shift
systemctl stop kubelet
# Give the containers the two seconds that the kubelet would give them. The kubelet ends any that are left when it starts again.
stop_containers 2 "$@" 2>/dev/null || true
# This sets the count of crashes back to zero.
systemctl reset-failed kubelet
systemctl start kubelet
