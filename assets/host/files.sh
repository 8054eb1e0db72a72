# shellcheck shell=sh
# files PATH...: print a tar of those of the files that exist.
. ./lib.sh
printf '%s\n' "$@" | pack_files
