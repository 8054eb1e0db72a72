# shellcheck shell=sh
# vacate-pod BIN_DIR NAME UID: end a static pod, so that the manifest which is written next starts at once.
# The kubelet delays a new static pod by 10 to 15 seconds if the old one is still there. So this script writes a copy of the manifest with one more
# label: the old pod ends, the copy takes the delay, and the next manifest replaces the copy. If no next manifest comes, the copy starts, so there
# is a working manifest at every moment.
. ./lib.sh
PATH=$1:$PATH
shift
manifest=/etc/kubernetes/manifests/$1.yaml copy=$state/incoming/$1.yaml
label='    kubejet.io/superseded: "true"'
# Do nothing if the label is there already or cannot be added: with an unchanged manifest the pod would not end.
if grep -qxF "$label" "$manifest" || ! grep -qx '  labels:' "$manifest"; then exit 0; fi
set_pending "$1"
keep "$1" "$manifest"
(umask 077 && sed "0,/^  labels:$/s||&\\n$label|" "$manifest" >"$copy")
place "$copy" "$manifest"
# Without a flag that kubespray does not set, an API server lingers for its watches until it is killed.
[ "$1" != kube-apiserver ] || stop_containers 5 "$1" || true

# Wait for the pod's cgroup to go, which is the last thing that the kubelet removes. The grace period is 30 seconds.
exists() { [ -e "$1" ]; }
for _ in $(seq 350); do
  exists /sys/fs/cgroup/kubepods*/*/*"pod$2"* || exists /sys/fs/cgroup/pids/kubepods*/*/*"pod$2"* || break
  sleep 0.1
done
# The kubelet needs a moment more to notice that the pod is gone. If this pause is too short, the only cost is the 10 to 15 second delay.
sleep 1
