# shellcheck shell=sh
# history add MOST: add the lines on standard input to this control plane's history, and keep the newest MOST. It prints "first" if there was none.
# history read: print it.
. ./lib.sh
file=$state/history
if [ "$1" = read ]; then
  [ ! -e "$file" ] || cat "$file"
  exit 0
fi
# A host that is blank, or blank again, gets no record.
[ -e "$state/format" ] || exit 0
umask 077
take_turn history
[ -e "$file" ] || echo first
{ [ ! -e "$file" ] || cat "$file"; cat; } | tail -n "$2" >"$state/incoming/history"
place "$state/incoming/history" "$file"
