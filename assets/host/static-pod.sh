# shellcheck shell=sh
# static-pod BIN_DIR NAME state|log|stop|suspend|kick|unstick: report on or stop the newest container of a static pod, or remove those that have exited.
# suspend also marks the pod as pending, so that a later step checks that it has come back.
# unstick stops an API server that has given up its first repair of the Services' addresses, and then prints its id.
. ./lib.sh
PATH=$1:$PATH

describe() {
  if [ "$(runtime_name)" = docker ]; then
    docker inspect -f '{{index .Config.Labels "io.kubernetes.pod.uid"}} CONTAINER_{{if .State.Running}}RUNNING{{else}}EXITED{{end}}
      {{index .Config.Labels "annotation.io.kubernetes.container.restartCount"}} {{.Id}} {{index .Config.Labels "annotation.io.kubernetes.container.hash"}}' "$id"
  else
    crictl inspect -o go-template --template '{{index .status.labels "io.kubernetes.pod.uid"}} {{.status.state}}
      {{or .status.metadata.attempt 0}} {{.status.id}} {{index .status.annotations "io.kubernetes.container.hash"}}' "$id"
  fi
}

# The kubelet takes an exited container for a crash, and waits up to five minutes before the next.
# stop does this too, so that a run which is killed just then does not leave the API down for that long.
kick() {
  for exited in $(containers exited "$1"); do cri rm "$exited" >/dev/null || true; done
}

# A server that is told to stop ends that controller too, and then many others.
is_stuck() {
  [ "$(newest running "$1")" = "$id" ] &&
    [ "$(cri logs --tail 30000 "$id" 2>&1 | grep -oE 'Shutting down (ipallocator-repair-controller|kubernetes service endpoint)')" = 'Shutting down ipallocator-repair-controller' ]
}

act() {
  case $3 in
    state) describe ;;
    # suspend allows only one second.
    # An API server whose etcd is stopping finishes no request, and would block its clients for the whole grace period.
    suspend) set_pending "$2" && cri stop -t 1 "$id" >/dev/null ;;
    # An API server closes its port at once. Before 1.27, or without a flag that kubespray does not set, it then lingers for its watches, which never end.
    stop) cri stop -t 5 "$id" >/dev/null && kick "$2" ;;
    kick) kick "$2" ;;
    unstick) ! is_stuck "$2" || { cri stop -t 1 "$id" >/dev/null && kick "$2" && echo "$id"; } ;;
    # Older programs print every goroutine's stack after the line that says why they exit.
    log) cri logs --tail 30000 "$id" 2>&1 | grep -vE '^(\s|$|goroutine |created by |[a-z]\S*\(.*\)$)' | tail -n 6 | cut -c1-300 ;;
  esac
}

# The kubelet may delete the container meanwhile, and then the next newest counts.
while :; do
  id=$(newest all "$2")
  if [ -z "$id" ] || act "$@"; then exit 0; fi
  is_gone "$id" "$2" || exit 1
done
