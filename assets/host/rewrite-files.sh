# shellcheck shell=sh
# rewrite-files read PATTERN...: print a tar of the files that match, each under its real path.
# rewrite-files write PENDING FILE...: note what has to restart, and replace these files, in this order, with those of the tar on standard input.
# A certificate is of no use without its key, so a write that a power cut has interrupted is finished before anything else is done.
. ./lib.sh
tree=$state/incoming/rewrite verb=$1
shift
claim
take_turn rewrite

finish() {
  [ -e "$tree/.ready" ] || return 0
  while IFS= read -r file; do
    [ -e "$tree$file" ] || continue
    [ ! -e "$file" ] || { chown --reference="$file" "$tree$file" && chmod --reference="$file" "$tree$file"; }
    cp -p "$tree$file" "$tree/.copy"
    # /etc/hosts may be a mount.
    if [ "$file" = /etc/hosts ]; then cat "$tree/.copy" >"$file"; else place "$tree/.copy" "$file"; fi
    # Kubespray has the whole system trust etcd's CA.
    case $file in
      /usr/local/share/ca-certificates/*) update-ca-certificates >&2 ;;
      /etc/pki/ca-trust/*) update-ca-trust extract ;;
    esac
  done <"$tree/.ready"
  sync -f /etc /var/lib/kubelet "$state" 2>/dev/null || true
  rm "$tree/.ready"
}

finish
rm -rf "$tree"
if [ "$verb" = read ]; then
  IFS=
  # shellcheck disable=SC2048,SC2086 # They are patterns.
  for file in $*; do readlink -e "$file" || true; done | pack_files
  exit 0
fi
pending=$1
shift
mkdir -m 700 "$tree"
tar -xpf - -C "$tree" --no-same-owner --touch
# shellcheck disable=SC2086 # It is a list of names.
set_pending $pending
printf '%s\n' "$@" >"$tree/.list"
sync -f "$tree"
mv "$tree/.list" "$tree/.ready"
sync "$tree"
finish
rm -rf "$tree"
