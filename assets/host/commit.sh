# shellcheck shell=sh
# commit PART: record that the part's change works. This clears its pending mark and deletes the files saved for a rollback.
. ./lib.sh
copies=$state/previous/$1/.written
if [ -d "$copies" ]; then
  # cp fails if another part makes the same folder at that moment, and mkdir -p does not.
  find "$copies" -type d -printf "$state/written/%P\0" | xargs -0 mkdir -p
  cp -aT "$copies" "$state/written"
fi
rm -rf "${state:?}/previous/$1"
rm -f "$state/owed/$1"
