# shellcheck shell=sh
# vacate-pod NAME UID: end a static pod, so that the manifest which is written next starts at once.
# A pod that finds the one before it still there is put off for 10 to 15 seconds. Here that befalls a copy with one more label,
# which the next manifest supersedes. If none comes, the copy starts: there is a manifest that works at every moment.
. ./lib.sh
manifest=/etc/kubernetes/manifests/$1.yaml copy=$state/incoming/$1.yaml
label='    kubejet.io/superseded: "true"'
# With a manifest that would not change, the pod would not end.
if grep -qxF "$label" "$manifest" || ! grep -qx '  labels:' "$manifest"; then exit 0; fi
keep "$1" "$manifest"
(umask 077 && sed "0,/^  labels:$/s||&\\n$label|" "$manifest" >"$copy")
place "$copy" "$manifest"

# Its cgroup is the last thing that the kubelet takes away. The grace period is 30 seconds.
exists() { [ -e "$1" ]; }
for _ in $(seq 350); do
  exists /sys/fs/cgroup/kubepods*/*/*"pod$2"* || exists /sys/fs/cgroup/pids/kubepods*/*/*"pod$2"* || break
  sleep 0.1
done
# The kubelet takes a moment more to note it. Coming too early only costs those seconds.
sleep 0.5
