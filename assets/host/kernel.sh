# shellcheck shell=sh
# kernel MODULES [PATH VALUE]...: load modules and set sysctls. Only a wrong value is written,
# since in a container most of /proc/sys is read-only.
for module in $1; do modprobe "$module"; done
shift
while [ $# -gt 0 ]; do
  [ "$(tr -s '\t' ' ' <"/proc/sys/$1")" = "$2" ] || printf '%s\n' "$2" >"/proc/sys/$1"
  shift 2
done
