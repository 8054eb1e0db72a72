# shellcheck shell=sh
# move-runtime BIN_DIR VERB OLD ARG...: take a drained node from the runtime OLD, which is docker or crio, to containerd, or back.
# Each verb can be run again from any point. Nothing of the old runtime is deleted but its pods.
#   room          fail unless the disk can take copies of those of Docker's images that standard input names
#   carry         save them
#   enter SNAPSHOTTER   stop the old runtime, and start the kubelet on containerd with the saved images
#   keep PART     save the files that PART has replaced, for the way back
#   recall PART   make those the files that a rollback of PART puts back
#   leave         stop the kubelet, its pods and containerd
#   return        start the old runtime and the kubelet
. ./lib.sh
PATH=$1:$PATH verb=$2 old=$3
shift 3
carried=$state/incoming/images.tar

old_units() {
  if [ "$old" = docker ]; then
    set -- docker.socket docker.service cri-dockerd.socket cri-dockerd.service cri-docker.socket cri-docker.service
  else
    set -- crio.service
  fi
  for unit; do ! systemctl cat "$unit" >/dev/null 2>&1 || echo "$unit"; done
}

# to_carry leaves out names with a digest, which Docker does not save.
to_carry() {
  wanted=$(cat - "$state/wanted-images" 2>/dev/null || true)
  held=$(docker_images) || return 1
  printf '%s\n' "$held" | grep -v @ | grep -xF -e "$wanted" || true
}

start_kubelet() {
  systemctl reset-failed kubelet
  systemctl start kubelet
}

[ "$verb" = room ] || take_turn runtime
case $verb in
  room | carry)
    [ "$old" = docker ] && systemctl -q is-active docker || exit 0
    images=$(to_carry)
    [ -n "$images" ] || exit 0
    # For a moment each is there three more times: in the archive, as containerd's layers, and unpacked.
    bytes=0
    for size in $(printf '%s\n' "$images" | xargs docker image inspect -f '{{.Id}} {{.Size}}' | sort -u | cut -d ' ' -f 2); do bytes=$((bytes + 3 * size)); done
    [ "$verb" = room ] || rm -f "$carried"
    need_room /var/lib $bytes
    [ "$verb" = carry ] || exit 0
    # shellcheck disable=SC2086 # The names have no blanks.
    docker save -o "$carried.part" $images
    mv "$carried.part" "$carried"
    ;;
  enter)
    systemctl stop kubelet
    if systemctl -q is-active "$old"; then
      if [ "$old" = docker ]; then remove_docker_pods; else CONTAINER_RUNTIME_ENDPOINT=unix:///run/crio/crio.sock remove_pods 120; fi
    fi
    old_units | xargs -r systemctl -q disable --now
    systemctl -q enable containerd
    systemctl reset-failed containerd 2>/dev/null || true
    systemctl restart containerd
    timeout 60 sh -c 'until crictl version >/dev/null 2>&1; do sleep 0.2; done' || crictl version
    [ ! -e "$carried" ] || import_images "$1" <"$carried"
    rm -f "$carried" "$state/shared-runtime"
    start_kubelet
    ;;
  keep)
    rm -rf "$state/before-move.new"
    cp -al "$state/previous/$1" "$state/before-move.new"
    rm -rf "$state/before-move" "$state/wanted-images"
    mv "$state/before-move.new" "$state/before-move"
    ;;
  recall)
    set_pending "$1"
    [ -d "$state/previous/$1" ] || mv "$state/before-move" "$state/previous/$1"
    ;;
  leave)
    systemctl stop kubelet
    # It may be Docker's own containerd, or one that never started.
    if [ "$(runtime_name)" = containerd ] && crictl version >/dev/null 2>&1; then remove_pods 120; fi
    [ "$(runtime_name)" != containerd ] || systemctl -q disable --now containerd
    rm -f "$carried"
    ;;
  return)
    systemctl daemon-reload
    if [ "$old" = docker ]; then
      : >"$state/shared-runtime"
      ! systemctl cat containerd >/dev/null 2>&1 || systemctl -q enable --now containerd
    fi
    old_units | xargs -r systemctl reset-failed 2>/dev/null || true
    old_units | xargs -r systemctl -q enable --now
    start_kubelet
    ;;
esac
