# shellcheck shell=sh
# reload-proxy CONTAINER_ID SIGNAL: have nginx or HAProxy read its config again, and see that it did.
# The proxy silently keeps its old config if the new one is bad, so a reload counts as done only when a new worker process appears.
. ./runtime.sh
case $(runtime_name) in
  containerd) master=$(cat "/run/containerd/io.containerd.runtime.v2.task/k8s.io/$1/init.pid") ;;
  docker) master=$(docker inspect -f '{{.State.Pid}}' "$1") ;;
  crio) master=$(cat "/run/containers/storage/overlay-containers/$1/userdata/pidfile") ;;
esac
workers() { grep -lsx "PPid:.$master" /proc/[0-9]*/status || true; }

# new_worker OLD waits up to 20 seconds for a worker that is not in the list OLD.
new_worker() {
  for _ in $(seq 200); do
    if workers | grep -qvxF -e "$1"; then return 0; fi
    [ -d "/proc/$master" ] || return 1
    sleep 0.1
  done
  return 1
}

# Wait for a first worker: until then the master process has no signal handler.
new_worker none
old=$(workers)
kill -s "$2" "$master"
new_worker "$old" || { echo "the proxy did not accept its new config" >&2; exit 1; }
