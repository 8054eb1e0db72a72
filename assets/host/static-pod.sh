# shellcheck shell=sh
# static-pod BIN_DIR NAME state|log|stop|suspend|kick: report on or stop the newest container of a static pod, or remove those that have exited.
# suspend also marks the pod as pending, so that a later step checks that it has come back.
. ./lib.sh
crictl=$1/crictl
id=$("$crictl" ps -a -q --latest --name "^$2\$" --label io.kubernetes.pod.namespace=kube-system)
[ -n "$id" ] || exit 0
case $3 in
  state)
    "$crictl" inspect -o go-template --template \
      '{{index .status.labels "io.kubernetes.pod.uid"}} {{.status.state}} {{or .status.metadata.attempt 0}} {{.status.id}}
      {{index .status.annotations "io.kubernetes.container.hash"}}' "$id"
    ;;
  # suspend allows only one second.
  # An API server whose etcd is stopping finishes no request, and would block its clients for the whole grace period.
  suspend) set_pending "$2" && "$crictl" stop -t 1 "$id" >/dev/null ;;
  stop) "$crictl" stop -t 30 "$id" >/dev/null ;;
  kick) "$crictl" ps -q --state exited --name "^$2\$" --label io.kubernetes.pod.namespace=kube-system | xargs -r "$crictl" rm >/dev/null || true ;;
  # Older programs print every goroutine's stack after the line that says why they exit.
  log) "$crictl" logs --tail 30000 "$id" 2>&1 | grep -vE '^(\s|$|goroutine |created by |[a-z]\S*\(.*\)$)' | tail -n 6 | cut -c1-300 ;;
esac
