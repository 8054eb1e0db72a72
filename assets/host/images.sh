# shellcheck shell=sh
# images BIN_DIR VERB ARG...: put images into the runtime, and keep them there. Only containerd shares layers with an archive, and pins.
#   held                     print the digests of all that it stores
#   pull FROM NAME           pull FROM as the kubelet would, and call it NAME too
#   import SNAPSHOTTER [FOLDER HEX...]
#                            import the OCI archive on standard input, with these further blobs of that folder
#   pin NAME...              keep the kubelet from deleting these
#   unpin NAME...            let it delete all that were pinned here, but these
. ./lib.sh
PATH=$1:$PATH verb=$2
shift 2
images() { ctr -n k8s.io images "$@" >/dev/null; }

# whole_archive puts the further blobs in the place of the two empty blocks that end a tar.
whole_archive() {
  [ $# -gt 1 ] || exec cat
  cd "$2" || exit
  shift 2
  head -c -1024
  tar -cf - --transform 's,^,blobs/sha256/,' "$@"
}

case $(runtime_name)/$verb in
  containerd/held) ctr -n k8s.io content ls -q ;;
  docker/pull)
    docker pull -q "$1" 2>/dev/null || docker pull -q "$1"
    [ "$1" = "$2" ] || docker tag "$1" "$2"
    ;;
  */pull)
    set_pending images
    # Try twice, in case the mirror is busy.
    crictl pull "$1" 2>/dev/null || crictl pull "$1"
    [ "$1" = "$2" ] || images tag --force "$1" "$2"
    ;;
  docker/import) whole_archive "$@" | docker load -q >/dev/null ;;
  */import)
    set_pending images
    drop_stale_relay
    whole_archive "$@" | import_images "$1"
    ;;
  containerd/pin)
    for name; do images label "$name" io.cri-containerd.pinned=pinned io.kubejet.pinned=true; done
    # Wait until the CRI sees the last image; it learns of images in order, after a short delay. Until then the kubelet would try to pull them.
    for _ in $(seq 100); do ! crictl inspecti -q "$name" >/dev/null 2>&1 || break; sleep 0.1; done
    rm -f "$state/owed/images"
    ;;
  # A move to containerd takes these along.
  */pin)
    printf '%s\n' "$@" >>"$state/wanted-images"
    rm -f "$state/owed/images"
    ;;
  containerd/unpin)
    ctr -n k8s.io images ls -q 'labels."io.kubejet.pinned"' | grep -vxF -e "$(printf '%s\n' "$@")" | while read -r name; do
      images label "$name" io.cri-containerd.pinned= io.kubejet.pinned=
    done
    ;;
  */unpin) rm -f "$state/wanted-images" ;;
esac
