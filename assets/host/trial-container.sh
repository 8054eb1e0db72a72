# shellcheck shell=sh
# trial-container BIN_DIR IMAGE: run CoreDNS's image once, as the kubelet would ask for it, so that it gets the label and the profile of any pod.
PATH=$1:$PATH
work=$(mktemp -d)
pod=
trap '[ -z "$pod" ] || cri rmp -f "$pod" >/dev/null; rm -rf "$work"' EXIT
cri() { crictl --timeout 60s "$@"; }

# Network mode 2 is the host's network namespace. The node has no pod network yet.
linux='"security_context": {"namespace_options": {"network": 2}}'
cat >"$work/pod.json" <<JSON
{"metadata": {"name": "kubejet-trial-$$", "namespace": "kubejet", "uid": "kubejet-trial-$$"}, "log_directory": "$work", "linux": {"cgroup_parent": "system.slice", $linux}}
JSON
cat >"$work/container.json" <<JSON
{"metadata": {"name": "trial"}, "image": {"image": "$2"}, "command": ["/coredns", "-version"], "log_path": "log", "linux": {$linux}}
JSON
pod=$(cri runp "$work/pod.json")
container=$(cri create --no-pull "$pod" "$work/container.json" "$work/pod.json")
cri start "$container" >/dev/null
for _ in $(seq 120); do
  case $(cri inspect -o go-template --template '{{.status.state}} {{.status.exitCode}}' "$container") in
    'CONTAINER_EXITED 0') exit 0 ;;
    CONTAINER_EXITED*) break ;;
    *) sleep 0.5 ;;
  esac
done
echo 'the trial container did not run to its end' >&2
cat "$work/log" >&2
exit 1
