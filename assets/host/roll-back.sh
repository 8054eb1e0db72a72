# shellcheck shell=sh
# roll-back PART: put back the files that keep() saved.
. ./lib.sh
saved=$state/previous/$1
[ -d "$saved" ] || exit 0
rm -rf "$saved/.written"
find "$saved/files" ! -type d | while IFS= read -r old; do
  path=${old#"$saved/files"}
  cp -a "$old" "$saved/copy"
  place "$saved/copy" "$path"
  case $path in "$state"/*) ;; *) grep -qxF -e "$path" "$state/owned/$1" || printf '%s\n' "$path" >>"$state/owned/$1" ;; esac
done
[ ! -e "$saved/absent" ] || xargs -rd '\n' rm -f <"$saved/absent"
