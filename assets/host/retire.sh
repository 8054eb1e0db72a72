# shellcheck shell=sh
# retire BIN_DIR: stop this control plane's API server and controllers gracefully. Its etcd keeps running until its member is removed.
. ./lib.sh
PATH=$1:$PATH
set_stage leaving
for name in kube-vip.yml kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml; do rm -f "/etc/kubernetes/manifests/$name"; done
# Asked to stop, the API server takes itself out of the API's Service, and the others give up their leases.
stop_containers 30 kube-vip kube-apiserver kube-controller-manager kube-scheduler 2>/dev/null || true
