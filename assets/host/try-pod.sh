# shellcheck shell=sh
# try-pod BIN_DIR SNAPSHOTTER IMAGE PROGRAM FLAG...: have a program of the control plane parse its flags, and stop at its version.
PATH=$1:$PATH snapshotter=$2 image=$3
shift 3
out=$(ctr -n k8s.io run --rm --snapshotter "$snapshotter" "$image" "kubejet-trial-$$" "$@" --version 2>&1) && exit 0
printf '%s\n' "$out" | grep -E '^(Error|ctr:|E[0-9]{4})' | head -n 3 | cut -c1-300 >&2
exit 1
