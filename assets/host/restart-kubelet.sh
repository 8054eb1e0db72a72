# shellcheck shell=sh
# restart-kubelet BIN_DIR POD...: restart the kubelet, and end the running containers of these static pods.
# They are ended last, so that at no moment are both they and the kubelet stopped.
. ./lib.sh
crictl=$1/crictl
shift
old=$(for pod; do "$crictl" ps -q --name "^$pod\$" --label io.kubernetes.pod.namespace=kube-system || true; done)
systemctl stop kubelet
# This sets the count of crashes back to zero.
systemctl reset-failed kubelet
systemctl start kubelet
# They get the two seconds that the kubelet would give them, and it ends any that are left.
for id in $old; do "$crictl" stop -t 2 "$id" >/dev/null & done
wait
