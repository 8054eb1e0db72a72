# shellcheck shell=bash disable=SC2154 # the variables come from common.sh
# Snapshots: one tar file per host, written and read side by side. They are kept in the cache.

select_snapshot() {
  check_name "$1"
  snapshot=$cache/snapshots/$1
}

# A disk holds only what differs from the blank host, and expects the mirror that filled it.
snapshot_basis() { cat "$cache/key.pub" "$parts"/{rootfs,mirror,"mirror-$default_kube_version"}.done; }

snapshot_is_usable() { [[ -e $snapshot/basis && $(<"$snapshot/basis") == "$(snapshot_basis)" ]]; }

disk_tar() { tar --xattrs --xattrs-include='*' --numeric-owner --blocking-factor=512 -C "$live/hosts" "$@"; }
pack_disk() { disk_tar --warning=no-file-ignored --sparse -cf "$snapshot/$1.tar" "$1"; }
unpack_disk() { disk_tar -xf "$1"; }

# write_snapshot HOST...; the basis comes last, so a half-written snapshot is never loaded.
write_snapshot() {
  rm -rf "$snapshot"
  mkdir -p "${snapshot%/*}"
  mkdir -m 700 "$snapshot"
  in_parallel pack_disk "$@"
  snapshot_basis >"$snapshot/basis"
}

read_snapshot() { in_parallel unpack_disk "$snapshot"/*.tar; }
