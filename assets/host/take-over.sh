# shellcheck shell=sh
# take-over BUILDER ROLES: begin or refresh kubejet's records on a host of an adopted cluster.
# ROLES holds any of the words plane and etcd. The cluster's record comes on standard input. Nothing outside the records is touched.
. ./lib.sh
builder=$1 roles=" $2 "
is() { case $roles in *" $1 "*) return 0 ;; esac && return 1; }

if [ ! -e "$state/format" ] && [ "$builder" = kubespray ] && { [ -e /etc/kubernetes/kubelet.env ] || { is etcd && [ -e /etc/etcd.env ]; }; }; then
  (umask 077 && mkdir -p "$state")
  : >"$state/kubespray-host"
fi
claim
take_turn take-over
note() {
  cat >"$state/incoming/note"
  cmp -s "$state/incoming/note" "$state/$1" || place "$state/incoming/note" "$state/$1"
  rm -f "$state/incoming/note"
}
if is plane; then note cluster.json; fi
echo "$builder" | note builder
if [ -e "$state/kubespray-host" ] && ! command -v dockerd >/dev/null; then rm -f "$state/shared-runtime"; fi
if is etcd; then : >"$state/host-etcd"; fi

is plane || exit 0
# Save copies of the manifests, from which a deleted one can be restored. Skip a pending manifest, which has not yet been seen to work.
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  [ ! -s /etc/kubernetes/manifests/$pod.yaml ] || [ -e "$state/owed/$pod" ] || note rendered/$pod.yaml </etc/kubernetes/manifests/$pod.yaml
done
