# shellcheck shell=sh
# try-pod BIN_DIR SNAPSHOTTER IMAGE PROGRAM FLAG...: have a program of the control plane parse its flags, and stop at its version.
. ./runtime.sh
PATH=$1:$PATH snapshotter=$2 image=$3
shift 3
out=$(run_image "$snapshotter" "$image" '' "$@" --version 2>&1) && exit 0
printf '%s\n' "$out" | grep -E '^(Error|ctr:|docker:|E[0-9]{4})' | head -n 3 | cut -c1-300 >&2
exit 1
