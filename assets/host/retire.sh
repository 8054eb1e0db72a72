# shellcheck shell=sh
# retire BIN_DIR: stop this control plane's API server and controllers gracefully. Its etcd keeps running until its member is removed.
. ./lib.sh
set_stage leaving
for name in kube-vip.yml kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml; do rm -f "/etc/kubernetes/manifests/$name"; done
# Asked to stop, the API server takes itself out of the API's Service, and the others give up their leases.
"$1/crictl" ps -q --name '^kube-(vip|apiserver|controller-manager|scheduler)$' 2>/dev/null | xargs -r "$1/crictl" stop -t 30 >/dev/null 2>&1 || true
