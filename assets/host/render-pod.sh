# shellcheck shell=sh
# render-pod BIN_DIR NAME: have kubeadm write a static pod's manifest anew, from the config on standard input.
# It ends by printing "unchanged" if the manifest is as it was.
. ./lib.sh
PATH=$1:$PATH
manifest=/etc/kubernetes/manifests/$2.yaml
take_config
keep "$2" "$manifest"
keep "$2" "$state/rendered/$2.yaml"
before=$(cat "$manifest" 2>/dev/null) || true
if [ "$2" = etcd ]; then
  kubeadm init phase etcd local --config "$config"
else
  kubeadm init phase control-plane "${2#kube-}" --config "$config"
fi
cp "$manifest" "$state/rendered/"
sync "$manifest" "$state/rendered/$2.yaml"
[ "$before" != "$(cat "$manifest")" ] || echo unchanged
