# shellcheck shell=sh
# etcd-swap BIN_DIR DATA_DIR CHECKSUM IS_PLANE IS_MEMBER KIND FOUNDERS: stop this host's etcd and control plane, and put the unpacked data and
# the tar of keys on standard input in place. The host is then an initial member that has yet to start. No data or key is deleted.
. ./lib.sh
claim
PATH=$1:$PATH data=$2 is_plane=$4 is_member=$5 kind=$6
take_turn etcd-restore
tree=$state/incoming/keys aside=before-restore-$(date -u +%Y%m%d-%H%M%S-%N)
rm -rf "$tree"
mkdir "$tree"
tar -xpf - -C "$tree" --no-same-owner --touch
[ "$is_member" = false ] || [ -d "$data/kubejet-restore/data/member" ]
note() { printf '%s\n' "$2" >"$state/incoming/note" && place "$state/incoming/note" "$state/$1"; }
note restore "$3 begun"

if [ "$is_plane" = true ]; then
  await_kubeadm
  rm -f "$state/etcd-record"
  note founders "$7"
  set_stage founding
  systemctl stop kubelet 2>/dev/null || true
  for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do rm -f "/etc/kubernetes/manifests/$pod.yaml"; done
  # Remove the pods' sandboxes, so that the kubelet starts the new pods at once, with no crash back-off.
  systemctl start "$(runtime_name)"
  if [ "$(runtime_name)" = docker ]; then
    docker ps -aq -f 'name=^k8s_[^_]*_(etcd|kube-apiserver|kube-controller-manager|kube-scheduler)-[^_]*_kube-system_' | xargs -r docker rm -f >/dev/null
  else
    remove_pods 60 --namespace kube-system --name '^(etcd|kube-apiserver|kube-controller-manager|kube-scheduler)-' --label tier=control-plane
  fi
  # Delete these certificates and kubeconfigs, since they may have expired. kubeadm issues the missing ones again.
  (cd /etc/kubernetes && rm -f admin.conf super-admin.conf controller-manager.conf scheduler.conf \
    pki/apiserver*.crt pki/apiserver*.key pki/front-proxy-client.* pki/etcd/server.* pki/etcd/peer.* pki/etcd/healthcheck-client.*) 2>/dev/null || true
  for part in etcd kube-apiserver kube-controller-manager kube-scheduler renewal; do rm -rf "$state/owed/$part" "$state/previous/$part"; done
fi
if [ "$kind" = host ]; then
  : >"$state/host-etcd"
  if [ "$is_member" = true ]; then
    systemctl -q disable --now etcd
    echo '# A restore has begun.' >"$state/etcd-start.env"
    rm -rf "$state/owed/etcd" "$state/previous/etcd"
  fi
  (umask 077 && mkdir -p /etc/ssl/etcd/ssl)
  rm -f /etc/ssl/etcd/ssl/member-*.pem /etc/ssl/etcd/ssl/admin-*.pem /etc/ssl/etcd/ssl/node*.pem
  [ -e /etc/ssl/etcd/ssl/ca-key.pem ] || rm -f /etc/ssl/etcd/ssl/ca.pem
fi
if [ "$is_member" = true ]; then
  [ ! -e "$data/member" ] || mv "$data/member" "$data/member.$aside"
  mv "$data/kubejet-restore/data/member" "$data/member"
  rm -rf "$data/kubejet-restore"
  sync -f "$data"
fi
find "$tree" -type f | while IFS= read -r new; do
  path=${new#"$tree"}
  if [ -e "$path" ] && [ "${path%/*}" != "$state" ] && ! cmp -s "$new" "$path"; then cp -a "$path" "$path.$aside"; fi
  place "$new" "$path"
done
rm -rf "$tree"
sync -f /etc "$state"
note restore "$3 swapped"
