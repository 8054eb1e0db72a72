# shellcheck shell=sh
# lock FILE HOLDER: hold the lock for as long as a line arrives at least every 30 seconds.
exec 9<>"$1"
if ! flock -n 9; then
  tail -n +2 "$1" >&2
  exit 75
fi
printf '%s\n%s\n' "$$" "$2" >"$1"
echo held
while timeout --foreground 30 sh -c 'read -r _' 9>&-; do :; done
: >"$1"
