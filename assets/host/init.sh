# shellcheck shell=sh
# init BIN_DIR: run the phases of `kubeadm init` that concern this host alone, with the config on standard input.
. ./lib.sh
take_config
await_kubeadm
skip=wait-control-plane,upload-config,upload-certs,mark-control-plane,bootstrap-token,kubelet-finalize,addon,show-join-command
if [ -e /etc/kubernetes/manifests/etcd.yaml ]; then
  # An earlier run got this far. The phases can be repeated, but for the checks that the host is blank,
  # and kubeadm refuses these files where it would now write them differently.
  skip=$skip,preflight
  rm -f /etc/kubernetes/kubelet.conf /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/pki/apiserver.key
fi
lasting_kubeadm "$1" init --config "$config" --skip-phases "$skip"
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do cp "/etc/kubernetes/manifests/$pod.yaml" "$state/rendered/"; done
if [ ! -e /root/.kube/config ]; then
  mkdir -p /root/.kube
  ln -sf /etc/kubernetes/admin.conf /root/.kube/config
fi
sync -f /etc/kubernetes "$state"
