# shellcheck shell=sh
# render-pod BIN_DIR NAME [aside]: have kubeadm write a static pod's manifest anew, from the config on standard input.
# It ends by printing "unchanged" if the manifest is as it was. With "aside" it only prints the manifest.
. ./lib.sh
PATH=$1:$PATH name=$2 aside=${3:-}
manifest=/etc/kubernetes/manifests/$name.yaml
take_config
if [ "$name" = etcd ]; then set -- etcd local; else set -- control-plane "${name#kube-}"; fi
set -- kubeadm init phase "$@" --config "$config"
if [ -n "$aside" ]; then
  # shellcheck disable=SC2016 # The inner shell expands it.
  unshare -m sh -euc 'mount -t tmpfs none "${0%/*}"; "$@" >&2; cat "$0"' "$manifest" "$@"
  exit
fi
keep "$name" "$manifest"
keep "$name" "$state/rendered/$name.yaml"
before=$(cat "$manifest" 2>/dev/null) || true
"$@"
cp "$manifest" "$state/rendered/"
sync "$manifest" "$state/rendered/$name.yaml"
[ "$before" != "$(cat "$manifest")" ] || echo unchanged
