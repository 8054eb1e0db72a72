# shellcheck shell=sh
# give BIN_DIR VERB ARG...: print what a new node cannot get from the mirror. It leaves this host as it was.
#   binary PATH                   a program
#   release CHECKSUM              the archive with that checksum, if kubespray's download is still there
#   programs NAME DIR             a gzipped tar of what came from an archive
#   digest IMAGE                  the digest that an image's name stands for
#   blob DIGEST                   a part of an image
#   snapshot SNAPSHOTTER CHAIN    a gzipped tar of an image's files, for one whose layers containerd has discarded
#   paths PATH...                 a gzipped tar of these files and folders
#   pod-files PATH...             a tar of these files and folders, but for those that each control plane makes for itself
PATH=$1:$PATH verb=$2
shift 2
# containerd's notices of deprecation would stand before the cause of a failure.
ctr() { CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=true command ctr -n k8s.io "$@"; }

# gzipped COMMAND... fails if either side of the pipe does.
gzipped() {
  status=$( { { "$@" && echo 0 >&4; } | gzip -1 >&3; } 4>&1)
  [ "$status" = 0 ]
} 3>&1

case $verb in
  binary) cat "$1" ;;
  release)
    for file in /tmp/releases/*gz; do
      [ "$("${1%%:*}sum" 2>/dev/null <"$file")" != "${1#*:}  -" ] || exec cat "$file"
    done 2>/dev/null
    exit 1
    ;;
  programs)
    cd "$2" || exit
    case $1 in
      containerd) set -- containerd containerd-shim containerd-shim-runc-v? ctr ;;
      etcd) set -- etcd etcdctl etcdutl ;;
      cni-plugins) set -- bandwidth bridge dhcp dummy firewall host-device host-local ipvlan loopback macvlan portmap ptp sbr static tap tuning vlan vrf ;;
    esac
    for name; do
      shift
      [ ! -x "$name" ] || set -- "$@" "$name"
    done
    gzipped tar -chf - "$@"
    ;;
  digest) ctr images ls "name==\"$1\"" | grep -oE ' sha256:[0-9a-f]{64} ' ;;
  blob) ctr content get "$1" ;;
  snapshot)
    view=kubejet-copy-$$ snapshotter=$1
    # Remove the views that killed runs of this script left behind.
    ctr snapshots --snapshotter "$snapshotter" ls | grep -oE '^kubejet-copy-[0-9]+' | while read -r old; do
      [ -d "/proc/${old##*-}" ] || ctr snapshots --snapshotter "$snapshotter" rm "$old"
    done
    trap 'ctr snapshots --snapshotter "$snapshotter" rm "$view"' EXIT
    trap 'exit 1' HUP INT TERM PIPE
    # `prepare` protects its snapshot from containerd's garbage collector as it makes it. One made by `view` can vanish at any moment.
    ctr snapshots --snapshotter "$snapshotter" prepare "$view" "$2" >&2
    # The mount is in its own namespace, so it disappears when the command ends. File capabilities are kept because CoreDNS needs one.
    gzipped unshare -m sh -euc "$(ctr snapshots --snapshotter "$snapshotter" mounts /mnt "$view")
      exec tar -C /mnt --numeric-owner --xattrs --xattrs-include=security.capability -cf - ."
    ;;
  paths) gzipped tar -cf - "$@" ;;
  pod-files)
    for path; do
      [ ! -e "$path" ] || find -H "$path" -maxdepth 4 \( -type f -o -xtype f \) -size -2048k ! -name '*~' ! -name '*.old' ! -name '*.log' ! -name '*.before-restore-*'
    done | grep -vE -e '^/etc/kubernetes/((super-)?admin|controller-manager|scheduler|kubelet)\.conf$' -e '^/etc/kubernetes/manifests/' \
      -e '^/etc/kubernetes/(pki|ssl)/((ca|sa|apiserver(-(kubelet|etcd)-client)?|front-proxy-(ca|client))\.(crt|key|pub)$|etcd/)' |
      sort -u | tar -cPhf - --hard-dereference -T -
    ;;
esac
