# shellcheck shell=sh
# restart-kubelet BIN_DIR POD...: restart the kubelet, and while it is stopped end the containers of these static pods.
. ./lib.sh
crictl=$1/crictl
shift
systemctl stop kubelet
# Give the containers the two seconds that the kubelet would give them. The kubelet ends any that are left when it starts again.
for pod; do
  "$crictl" ps -q --name "^$pod\$" --label io.kubernetes.pod.namespace=kube-system | xargs -r "$crictl" stop -t 2 >/dev/null 2>&1 &
done
wait
# This sets the count of crashes back to zero.
systemctl reset-failed kubelet
systemctl start kubelet
