# shellcheck shell=sh
# sysctls [PATH VALUE]...: set sysctls. Only a wrong value is written, since in a container most of /proc/sys is read-only.
while [ $# -gt 0 ]; do
  [ "$(tr -s '\t' ' ' <"/proc/sys/$1")" = "$2" ] || printf '%s\n' "$2" >"/proc/sys/$1"
  shift 2
done
