# shellcheck shell=sh
# links FOLDER (LINK TARGET)...: make the folder, and each link in whose place there is nothing.
mkdir -p "$1"
shift
while [ $# -gt 0 ]; do
  (umask 077 && mkdir -p "${1%/*}")
  [ -e "$1" ] || ln -sfn "$2" "$1"
  shift 2
done
