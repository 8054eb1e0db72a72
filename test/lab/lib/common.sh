# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this file
# Names and helpers that all of the lab's scripts share.
set -euo pipefail
shopt -s nullglob inherit_errexit
umask 022
PATH=$PATH:/usr/sbin:/sbin

scripts=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
cache=${KUBEJET_LAB:-/var/tmp/kubejet-lab}
[[ $cache == /* ]] || cache=$PWD/$cache
export KUBEJET_LAB=$cache
parts=$cache/parts

# A machine has one lab, so a lab's live state is found whichever cache it was started from.
live=/run/kubejet-lab
site_netns=kubejet-lab
subnet=10.77.0
operator=$subnet.1
prefix6=fd77::
operator6=${prefix6}1

say() { echo "lab: $*" >&2; }
die() { say "$@"; exit 1; }

# usage prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2; exit 2; }

# become_root "$@" runs the script again through sudo.
become_root() {
  ((EUID == 0)) && return
  local name kept=()
  for name in PATH "${!KUBEJET_LAB@}" GOPROXY GOSUMDB GOTOOLCHAIN {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
    [[ -v $name ]] && kept+=("$name=${!name}")
  done
  exec sudo -H env "${kept[@]}" "$0" "$@"
}

in_site() { nsenter --net="/run/netns/$site_netns" "$@"; }

# in_parallel COMMAND ITEM... runs COMMAND for all items at once, and fails if any run failed.
in_parallel() {
  local item pid pids=() status=0
  for item in "${@:2}"; do "$1" "$item" & pids+=($!); done
  for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
  return "$status"
}

check_name() { [[ $1 =~ ^[a-zA-Z0-9][a-zA-Z0-9._-]*$ ]] || die "'$1' is no name: use letters, digits, '.', '_' and '-'"; }
