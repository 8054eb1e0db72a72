# shellcheck shell=sh
# renew-on-timer BIN_DIR API_PORT: renew a control plane's certificates and restart its pods. kubejet writes this file, and undoes any edit.
. ./lib.sh
PATH=$1:$PATH
begin_timer k8s-certs-renew
exec 9<>/run/kubejet.lock
flock 9
printf '%s\n%s\n' "$$" "the timer k8s-certs-renew, since $(date -u '+%F %T UTC')" >/run/kubejet.lock
set_pending renewal
renew_all kubeadm
stop_containers 30 kube-apiserver kube-controller-manager kube-scheduler
# The wait is short, since it keeps every other run out.
deadline=$(($(date +%s) + 240))
until ask_health -o /dev/null "https://127.0.0.1:$2/readyz" | grep -q ' 200$'; do
  [ "$(date +%s)" -lt $deadline ] || exit 1
  sleep 1
done
rm -f "$state/owed/renewal"
end_timer k8s-certs-renew
