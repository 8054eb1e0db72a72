# shellcheck shell=sh
# examine BIN_DIR DIR...: print what the doctor needs beyond the probe, in the same form, and change nothing.
. ./runtime.sh
set +e
PATH=$1:$PATH
shift

# quote indents and shortens log lines, so that none is mistaken for an @section heading.
quote() { cut -c1-2000 | sed 's/^/ /'; }

echo @disks
for dir in / /var/log /var/lib/kubelet /var/lib/docker /var/lib/containers "$@"; do
  [ ! -d "$dir" ] || timeout 3 stat -f -c '%b %a %S %c %d %n' "$dir"
done

echo @cni-programs
find -L /opt/cni/bin -maxdepth 1 -type f -perm -u+x -printf '%f\n' 2>/dev/null

runtime=$(runtime_name)
running() {
  if [ "$runtime" = docker ]; then
    timeout 15 docker ps -f label=io.kubernetes.pod.namespace=kube-system --format '{{.Label "io.kubernetes.container.name"}}'
  else
    listed=$(timeout 15 crictl --timeout 15s ps -o json --label io.kubernetes.pod.namespace=kube-system) || return 1
    printf '%s\n' "$listed" | sed -n 's/^ *"io.kubernetes.container.name": *"\(.*\)".*/\1/p'
  fi
}
if names=$(running 2>/dev/null); then printf '%s\n' @running "$runtime" "$names"; fi

echo @connected
ss -Htnp state established | sed -n 's/.*users:(("\(kube-proxy\)".*/\1/p' | sort -u

echo @drops
{ iptables-save -c || nft list ruleset; } 2>/dev/null | grep -iwE 'drop|reject' | grep -vE 'KUBE-|cali[-:]|CILIUM|^\[0:0\]|^:' | head -n 200 | quote

for unit in "$runtime" kubelet etcd kubejet-etcd-backup k8s-certs-renew; do
  echo "@log $unit"
  timeout 3 journalctl -q -o cat -n 20 -u "$unit" 2>/dev/null | quote
done
# Read the pods' logs from their files, which works even when the runtime is down.
for name in etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy nginx-proxy haproxy; do
  newest=$(find /var/log/pods/kube-system_"$name"-*/"$name" -name '*.log' -printf '%T@ %p\n' 2>/dev/null | sort -n | sed -n '$s/^[^ ]* //p')
  echo "@log $name"
  [ -z "$newest" ] || tail -n 2000 "$newest" | grep -v 'TLS handshake error' | tail -n 20 | cut -d ' ' -f 4- | quote
done
exit 0
