# shellcheck shell=sh
# report BIN_DIR: print this host's state for a support report. It reads no key, kubeconfig, manifest or application's log.
. ./runtime.sh
set +e
PATH=$1:$PATH
exec 2>&1

show() {
  printf '\n$ %s\n' "$*"
  timeout 10 "$@" | tail -n 400 | cut -c1-2000
}

show cat /etc/os-release /proc/version /proc/uptime /proc/loadavg /proc/swaps /etc/resolv.conf
show date -u
show grep Mem /proc/meminfo
show df -hl -x overlay
show ip -d address
show ip route
show ss -ltnp
show iptables -S
show systemctl --failed --no-pager
show ls -l /etc/kubernetes/manifests /etc/cni/net.d /opt/cni/bin /var/lib/kubejet/owed
if [ "$(runtime_name)" = docker ]; then
  # Docker's own columns include each container's command, which may hold a password.
  show docker ps -a --format '{{.Names}} {{.Image}} {{.Status}}'
  show docker images
else
  show crictl ps -a
  show crictl images
fi
for unit in "$(runtime_name)" kubelet etcd; do show journalctl -q --no-pager -n 400 -u "$unit"; done
for name in etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy nginx-proxy haproxy; do
  find /var/log/pods/kube-system_"$name"-*/"$name" -name '*.log' 2>/dev/null | while IFS= read -r log; do show grep -v 'TLS handshake error' "$log"; done
done
exit 0
