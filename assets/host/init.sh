# shellcheck shell=sh
# init BIN_DIR SKIPPED_PHASES LOOPBACK_URL: run the phases of `kubeadm init` that concern this host alone, with the config on standard input.
. ./lib.sh
take_config
await_kubeadm
skip=$2
manifests=/etc/kubernetes/manifests
if [ -e $manifests/etcd.yaml ] || [ -e $manifests/kube-apiserver.yaml ] || [ -e "$state/restore" ]; then
  # An earlier run got this far. All phases can be repeated except preflight, which expects a blank host.
  skip=$skip,preflight
  # kubeadm would refuse this certificate if it now wanted other names in it.
  rm -f /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/pki/apiserver.key
  # A whole kubeconfig stays. In place of a missing one, a running kubelet makes an empty file for its pod, which kubeadm refuses.
  for name in controller-manager scheduler; do
    if grep -qs client-key-data /etc/kubernetes/$name.conf; then skip=$skip,kubeconfig/$name; else rm -f /etc/kubernetes/$name.conf; fi
  done
fi
lasting_kubeadm "$1" init --config "$config" --skip-phases "$skip"
# On loopback another API server can stand in for this host's. Kubespray's dial it too.
sed -i "s|server: .*|server: $3|" /etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf
[ -e "$state/host-etcd" ] || cp $manifests/etcd.yaml "$state/rendered/"
cp $manifests/kube-apiserver.yaml $manifests/kube-controller-manager.yaml $manifests/kube-scheduler.yaml "$state/rendered/"
if [ ! -e /root/.kube/config ]; then
  mkdir -p /root/.kube
  ln -sf /etc/kubernetes/admin.conf /root/.kube/config
fi
sync -f /etc/kubernetes "$state"
