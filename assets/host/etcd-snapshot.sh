# shellcheck shell=sh
# etcd-snapshot BIN_DIR DATA_DIR FILE: save a snapshot with the etcdctl of the running container.
pki=/etc/kubernetes/pki/etcd
id=$("$1/crictl" ps -q --latest --state running --name '^etcd$' --label io.kubernetes.pod.namespace=kube-system)
"$1/crictl" exec "$id" etcdctl --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key \
  --endpoints https://127.0.0.1:2379 snapshot save "$2/kubejet-snapshot.db"
mkdir -p "${3%/*}"
chmod 600 "$2/kubejet-snapshot.db"
mv -f "$2/kubejet-snapshot.db" "$3"
