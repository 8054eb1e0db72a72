# shellcheck shell=sh
# change PART CHECK PROGRAMS OBSOLETE...: install the tar of files on standard input and the programs that
# fetch.sh laid out, and delete the obsolete paths. CHECK is "check" when the node must be verified afterwards.
. ./lib.sh
part=$1 check=$2 programs=$3
shift 3
claim
files=$part.files
take_turn "$files"
exec 7>&8
rm -rf "${state:?}/incoming/$files"
mkdir "$state/incoming/$files"
tar -xpf - -C "$state/incoming/$files" --no-same-owner --touch

# try NEW PATH checks that a new program which may need the host's libraries can run.
# It runs a copy in PATH's folder, where the host is known to allow programs to run.
try() {
  case ${2##*/} in containerd | runc | etcd) ;; kubelet) [ -e "$2" ] || return 0 ;; *) return 0 ;; esac
  mkdir -p "${2%/*}"
  trial=${2%/*}/.${2##*/}.kubejet
  ln -f "$1" "$trial" 2>/dev/null || cp "$1" "$trial"
  chmod 755 "$trial"
  "$trial" --version >/dev/null || { rm -f "$trial" && echo "the new ${2##*/} does not run on this host, and was not installed" >&2 && exit 1; }
  rm "$trial"
}
for name in $programs; do
  find "$state/incoming/$name" -type f -perm -u+x | while IFS= read -r new; do try "$new" "${new#"$state/incoming/$name"}"; done
done

# .written holds copies of the files as kubejet rendered them. commit.sh copies them into kubejet's records once the change works.
if [ -d "$state/incoming/$files/.written" ]; then
  mkdir -p "$state/previous/$part/files"
  rm -rf "$state/previous/$part/.written"
  mv "$state/incoming/$files/.written" "$state/previous/$part/"
fi

set_pending "$part" ${check:+"$check"}
for name in $programs "$files"; do
  tree=$state/incoming/$name
  [ "$name" = "$files" ] || take_turn "$name"
  find "$tree" -type f | while IFS= read -r new; do
    path=${new#"$tree"}
    # Of an archive, only the files that differ are replaced.
    if [ "$name" != "$files" ] && [ -x "$path" ] && cmp -s "$new" "$path" && grep -qsxF -e "$path" "$state"/owned/*; then continue; fi
    keep "$part" "$path"
    place "$new" "$path"
  done
  rm -rf "$tree"
done
for name in $programs; do stamps "$state/programs/$name" >"$state/programs/$name.stamps"; done

for path; do
  keep "$part" "$path"
  if [ -e "$state/original$path" ]; then place "$state/original$path" "$path"; else rm -f "$path"; fi
  grep -vxF -e "$path" "$state/owned/$part" >"$state/owned/.$part" || true
  mv "$state/owned/.$part" "$state/owned/$part"
done
