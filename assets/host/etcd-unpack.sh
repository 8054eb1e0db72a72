# shellcheck shell=sh
# etcd-unpack BIN_DIR DATA_DIR CHECKSUM IMAGE SNAPSHOTTER FLAG...: make a member's data from the snapshot on standard input, beside what it has.
# etcdutl comes from IMAGE or, if that is empty, from the host.
. ./lib.sh
claim
PATH=$1:$PATH work=$2/kubejet-restore checksum=$3 image=$4 snapshotter=$5
take_turn etcd-restore
rm -rf --one-file-system "$work"
(umask 077 && mkdir -p "$work")
shift 5
cat >"$work/snapshot.db"
sum=$(sha256sum <"$work/snapshot.db")
[ "${sum%% *}" = "$checksum" ] || { rm -rf "$work" && echo 'the snapshot was damaged on its way' >&2 && exit 1; }
set -- etcdutl snapshot restore "$work/snapshot.db" --data-dir "$work/data" "$@"
[ -z "$image" ] ||
  set -- ctr -n k8s.io run --rm --snapshotter "$snapshotter" --mount "type=bind,src=$work,dst=$work,options=rbind:rw" "$image" "kubejet-restore-$$" "$@"
"$@" >&2 </dev/null
rm "$work/snapshot.db"
sync -f "$work"
