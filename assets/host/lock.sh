# shellcheck shell=sh
# lock FILE HOLDER: hold the lock for as long as a line arrives at least every 30 seconds. It prints "held", and when the lock was last used.
used=$(stat -c %y "$1" 2>/dev/null) || used=never
exec 9<>"$1"
if ! flock -n 9; then
  tail -n +2 "$1" >&2
  exit 75
fi
printf '%s\n%s\n' "$$" "$2" >"$1"
echo "held $used"
# Others tell a live holder by its descriptor 9, which dash would move aside for a redirection outside a subshell.
while (exec 9>&- && exec timeout --foreground 30 sh -c 'read -r _'); do :; done
: >"$1"
