# shellcheck shell=sh
# etcd-unpack BIN_DIR DATA_DIR SIZE IMAGE SNAPSHOTTER RELEASE FLAG...: make a member's data from the snapshot on standard input, beside what it has.
# etcd's tools come from IMAGE, from the staged archive with the checksum RELEASE or, if both are empty, from the host.
. ./lib.sh
claim
PATH=$1:$PATH work=$2/kubejet-restore size=$3 image=$4 snapshotter=$5 release=$6
# An etcdutl from the staged archive is put into BIN_DIR, where the host is known to allow programs to run.
brought=$1/.etcdutl.kubejet
shift 6
take_turn etcd-restore
rm -rf --one-file-system "$work"
(umask 077 && mkdir -p "$work")
trap 'rm -f "$work/snapshot.db" "$brought"' EXIT
# The snapshot is there twice for a moment, and the running etcd must not find its disk full.
need_room "$work" $((2 * size))
cat >"$work/snapshot.db"

run() {
  [ -z "$image" ] || set -- run_image "$snapshotter" "$image" "$work" "$@"
  "$@" >&2 </dev/null
}
if [ -n "$release" ]; then
  tar -xzOf "$state/staged/$release" --wildcards '*/etcdutl' >"$brought"
  chmod 755 "$brought"
  tool=$brought
elif run etcdutl version 2>/dev/null; then
  tool=etcdutl
else
  # Older images and kubespray 2.18 to 2.22 have no etcdutl. Before 3.6, etcdctl can restore a snapshot too.
  tool=etcdctl
fi
# Both tools verify the checksum at the end of the snapshot.
run "$tool" snapshot restore "$work/snapshot.db" --data-dir "$work/data" "$@"
sync -f "$work"
